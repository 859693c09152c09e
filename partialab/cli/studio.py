"""The studio commands: start, stop, status and add-user."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli.options import Invocation, invocation, option
from partialab.cli.terminal import say

if TYPE_CHECKING:
    from partialab.studio.server import ServerInfo

app = typer.Typer(
    help="Manage the private Label Studio that all your projects share.", no_args_is_help=True
)


@app.command()
def start(
    context: typer.Context,
    port: Annotated[int | None, option("N", "Default: the previous port, or 8080 if free.")] = None,
    host: Annotated[
        str | None,
        option("ADDRESS", "Default: loopback. 0.0.0.0 opens it to your network, unencrypted."),
    ] = None,
) -> None:
    """Start the server. It is installed on first use."""
    from partialab.studio.server import PrivateServer

    call = invocation(context)
    _show(call, PrivateServer().start(port=port, host=host, progress=call.progress))


@app.command()
def stop(context: typer.Context) -> None:
    """Stop the server. Its projects and answers are kept."""
    from partialab.studio.server import PrivateServer

    server = PrivateServer()
    stopped = server.stop()
    if not invocation(context).printed_json({**_facts(server.status()), "stopped": stopped}):
        say("Stopped Label Studio." if stopped else "Label Studio was not running.")


@app.command()
def status(context: typer.Context) -> None:
    """Show the server's address, email and password."""
    from partialab.studio.server import PrivateServer

    _show(invocation(context), PrivateServer().status())


@app.command("add-user")
def add_user(context: typer.Context, email: str) -> None:
    """Create an account for a colleague, and show its password once."""
    from partialab.studio import accounts

    call, email = invocation(context), accounts.checked_email(email)
    info = accounts.own_server(call.progress)
    password, url = accounts.add_user(info, email), info.network_url or info.url
    if not call.printed_json({"url": url, "email": email, "password": password}):
        _say_login(
            f"This password is only shown once. Your colleague can log in at {url}", email, password
        )


def _say_login(heading: str, email: str, password: str) -> None:
    say(heading)
    say(f"  Email:    {email}")
    say(f"  Password: {password}")


def _facts(info: ServerInfo | None) -> dict[str, object]:
    keys = ("url", "api_key", "email", "password", "pid", "network_url")
    return {
        "running": bool(info and info.running),
        **{key: getattr(info, key, None) for key in keys},
    }


def _show(call: Invocation, info: ServerInfo | None) -> None:
    if call.printed_json(_facts(info)):
        return
    if info is None or not info.running:
        say("Label Studio is not running. To start it, run `partialab studio start`.")
        return
    shared = f", and open to the network at {info.network_url}" if info.network_url else ""
    _say_login(f"Label Studio is running at {info.url}{shared}", info.email, info.password)
