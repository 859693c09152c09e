"""The options before the command, and those that several commands share."""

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


DryRun = Annotated[bool, flag("--dry-run", "Say what would happen, and change nothing.")]
Device = Annotated[str, option("D", "auto, cpu, cuda, cuda:N or mps.")]
Encoder = Annotated[str | None, option("NAME", "A Hugging Face model, or a folder with one.")]
Facets = Annotated[str | None, option("NAME,...", "Keep only these facets of the labels.")]
Format = Annotated[
    str | None,
    option(
        "F",
        "jsonl, text, document, csv, conll, label-studio, doccano, prodigy, brat, spacy, "
        "huggingface or semeval. Default: detected.",
    ),
]
Model = Annotated[Path | None, option("DIR", "A saved model. Default: models/latest.")]
Output = Annotated[Path | None, option("FILE", "Write here.", "-o", "--output")]
OutputFormat = Annotated[
    str | None,
    option("F", "jsonl, conll, label-studio, csv, huggingface or text. Default: by -o, or jsonl."),
]
Questions = Annotated[
    str | None, option("K,...", "Ask only these of full, segmentation, type, focus and sentence.")
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="The random seed.")]


@dataclass(frozen=True)
class Invocation:
    """Where the project is, and how to print."""

    folder: Path
    db: str | None
    as_json: bool
    progress: TerminalProgress = field(default_factory=TerminalProgress)

    def project(self) -> Project:
        """The existing project."""
        from partialab.project.project import Project

        return Project.open(self.folder, db=self.db, progress=self.progress)

    def printed_json(self, result: Mapping[str, Any]) -> bool:
        """Print ``result`` if JSON was asked for, and say whether it was."""
        if self.as_json:
            print(json.dumps(result))
        return self.as_json

    def output_file(self, output: Path | None) -> Path | None:
        """The file to write, or None for standard output, which ``--json`` needs for itself."""
        if output == Path("-"):
            output = None
        if self.as_json and output is None:
            raise UsageError("With --json, name a file for the records with -o.")
        if output:
            outputs.check_file(output, project=self.folder)
        return output


def invocation(context: typer.Context) -> Invocation:
    """The options that came before the command."""
    found: Invocation = context.obj
    return found


def names(text: str | None) -> list[str] | None:
    """The items of ``a, b``."""
    if text is None:
        return None
    items = [item.strip() for item in text.split(",")]
    if not all(items):
        raise UsageError(f"{text!r} has an empty name. Write names with commas between: a,b.")
    return list(dict.fromkeys(items))


def pairs(items: Sequence[str] | None, shape: str) -> dict[str, str]:
    """The two sides of each ``a=b``. ``shape`` is how the option should be written."""
    found = {}
    for item in items or ():
        left, equals, right = item.partition("=")
        if not (left and equals):
            raise UsageError(f"{item!r} is not of the form {shape}.")
        found[left] = right
    return found


Executor = Annotated[
    str | None, option("NAME", "Where to work: local processes, or a plugin such as ray[:ADDRESS].")
]
Jobs = Annotated[
    int | None, option("N", "Workers, of one core each. Default: all that --executor has.")
]
