"""Write docs/commands.md from the real help: python -m docs.commands"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from partialab.cli import app

PAGE = Path(__file__).with_suffix(".md")
_HEAD = """\
# Commands

`python -m docs.commands` writes this page from `--help`. [Projects](projects.md) says what the
commands have in common.
"""


def _sections(command: Any, name: str, parent: Any) -> Iterator[str]:
    options = {"terminal_width": 100, "max_content_width": 100}
    context = command.make_context(name, [], parent, resilient_parsing=True, **options)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context).rstrip()}\n```\n"
    for word, child in getattr(command, "commands", {}).items():
        yield from _sections(child, word, context)


def page() -> str:
    return _HEAD + "".join(_sections(typer.main.get_command(app), "partialab", None))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
