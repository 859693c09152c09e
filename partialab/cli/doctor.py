"""doctor."""

from __future__ import annotations

from typing import Annotated

import typer

from partialab.cli.invocation import Commands, Device, invocation, option
from partialab.cli.terminal import say


def doctor(
    context: typer.Context,
    device: Device = "auto",
    url: Annotated[str | None, option("URL", "A Label Studio. Also LABEL_STUDIO_URL.")] = None,
) -> None:
    """Check the device, encoder, database, model and server, and say how to mend each."""
    from partialab.project.doctor import doctor as run

    call = invocation(context)
    found = run(call.folder, db=call.db, device=device, url=url, progress=call.progress)
    if not call.printed_json(found.as_dict()):
        for check in found.checks:
            say(f"{check.state:<8} {check.name:<9} {check.message}")
    if not found.ok:
        raise typer.Exit(1)


COMMANDS: Commands = {"doctor": doctor}
