"""The global options, and the options that several commands share."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab import outputs
from partialab.cli.terminal import TerminalProgress
from partialab.errors import UsageError

if TYPE_CHECKING:
    from partialab.project.project import Project

Commands = dict[str, Callable[..., None]]
"""What a module of commands offers, by name."""


def option(metavar: str, help: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=help)


def flag(name: str, help: str) -> Any:
    """An option that takes no value."""
    return typer.Option(name, help=help)


DryRun = Annotated[bool, flag("--dry-run", "Show what would happen, but change nothing.")]
Device = Annotated[str, option("DEVICE", "Where to run the model: auto, cpu, cuda, cuda:N or mps.")]
Encoder = Annotated[str | None, option("NAME", "The Hugging Face model's name or folder.")]
Facets = Annotated[str | None, option("NAME,...", "Use only these facets (sets of types).")]
Model = Annotated[Path | None, option("DIR", "The model to use. Default: models/latest.")]
Output = Annotated[Path | None, option("FILE", "The file to write.", "-o", "--output")]
_WRITERS = "jsonl, conll, label-studio, csv, huggingface or text"
OutputFormat = Annotated[str | None, option("NAME", f"{_WRITERS}. Default: from -o, or jsonl.")]
Questions = Annotated[
    str | None,
    option("KIND,...", "Ask only these kinds: full, segmentation, type, focus or sentence."),
]
Executor = Annotated[
    str | None, option("NAME", "What runs the workers: local, or a plugin such as ray[:ADDRESS].")
]
Jobs = Annotated[int | None, option("N", "How many workers. Default: one per executor core.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="The random seed.")]


@dataclass(frozen=True)
class Invocation:
    """The global options: where the project is, and how to print results."""

    folder: Path
    db: str | None
    as_json: bool
    progress: TerminalProgress = field(default_factory=TerminalProgress)

    def project(self) -> Project:
        """Open the project, which must exist."""
        from partialab.project.project import Project

        return Project.open(self.folder, db=self.db, progress=self.progress)

    def printed_json(self, result: Mapping[str, Any]) -> bool:
        """Print ``result`` if --json was given. Returns whether it was printed."""
        if self.as_json:
            print(json.dumps(result))
        return self.as_json

    def output_file(self, output: Path | None) -> Path | None:
        """The checked file to write, or None for standard output."""
        if output == Path("-"):
            output = None
        if self.as_json and output is None:
            raise UsageError(
                "--json uses standard output, so the records need a file. Add -o FILE."
            )
        if output:
            outputs.check_file(output, project=self.folder)
        return output


def invocation(context: typer.Context) -> Invocation:
    """The global options of the current command."""
    found: Invocation = context.obj
    return found


def names(text: str | None) -> list[str] | None:
    """Split a comma-separated list, such as ``a, b``."""
    if text is None:
        return None
    items = [item.strip() for item in text.split(",")]
    if not all(items):
        raise UsageError(f"Empty name in {text!r}. Separate the names with commas, as in a,b.")
    return list(dict.fromkeys(items))


def pairs(items: Sequence[str] | None, shape: str) -> dict[str, str]:
    """Parse ``a=b`` values. ``shape`` shows the expected form in the error message."""
    found = {}
    for item in items or ():
        left, equals, right = item.partition("=")
        if not (left and equals):
            raise UsageError(f"Invalid value {item!r}. Expected {shape}.")
        found[left] = right
    return found
