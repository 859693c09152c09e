"""studio start, stop and status."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli.invocation import Invocation, invocation, option
from partialab.cli.terminal import say

if TYPE_CHECKING:
    from partialab.studio.server import ServerInfo

app = typer.Typer(
    help="A private Label Studio on loopback, shared by all your projects.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def start(
    context: typer.Context,
    port: Annotated[int | None, option("N", "Default: the last one, or 8080, if free.")] = None,
) -> None:
    """Start the server, installing it first if need be."""
    from partialab.studio.server import PrivateServer

    call = invocation(context)
    _show(call, PrivateServer().start(port=port, progress=call.progress))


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
    """Show the server's address and login."""
    from partialab.studio.server import PrivateServer

    _show(invocation(context), PrivateServer().status())


def _facts(info: ServerInfo | None) -> dict[str, object]:
    keys = ("url", "api_key", "email", "password", "pid")
    return {
        "running": bool(info and info.running),
        **{key: getattr(info, key, None) for key in keys},
    }


def _show(call: Invocation, info: ServerInfo | None) -> None:
    if call.printed_json(_facts(info)):
        return
    if info is None or not info.running:
        say("Label Studio is not running. `partialab studio start` starts it.")
        return
    say(f"Label Studio is running at {info.url}")
    say(f"  Email:    {info.email}")
    say(f"  Password: {info.password}")
