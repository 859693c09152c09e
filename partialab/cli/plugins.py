"""plugins."""

from __future__ import annotations

import typer

from partialab.cli.invocation import Commands, invocation
from partialab.cli.terminal import table


def plugins(context: typer.Context) -> None:
    """List the installed readers, writers, tokenizers, encoders, policies and executors."""
    from partialab.plugins import installed

    found = installed()
    if invocation(context).printed_json({"plugins": found}):
        return
    names: dict[tuple[str, str], list[str]] = {}
    for each in found:
        row = names.setdefault((str(each["kind"]), f"{each['package']} {each['version']}"), [])
        row.append(f"{each['name']} (broken)" if each["error"] else str(each["name"]))
    rows = ([*key, ", ".join(row)] for key, row in names.items())
    table(["Kind", "Package", "Names"], rows, numbers=range(0))


COMMANDS: Commands = {"plugins": plugins}
