"""The global options, and the options that several commands share."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab import outputs
from partialab.cli.terminal import TerminalProgress
from partialab.errors import UsageError

if TYPE_CHECKING:
    from partialab.project.project import Project


def option(metavar: str, help: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=help)


def flag(name: str, help: str) -> Any:
    """An option that takes no value."""
    return typer.Option(name, help=help)


DryRun = Annotated[bool, flag("--dry-run", "Show what would happen, but change nothing.")]
Yes = Annotated[bool, flag("--yes", "Do not ask first.")]
Annotator = Annotated[
    str | None,
    option("NAME[:ARG]", "Who answers: Label Studio (default), gold:FILE or a plugin."),
]
Threshold = Annotated[float, option("P", "Leave out the spans that score under this, such as 0.8.")]
Device = Annotated[str, option("DEVICE", "Where to run the model: auto, cpu, cuda, cuda:N or mps.")]
Encoder = Annotated[str | None, option("NAME", "The Hugging Face model's name or folder.")]
Facets = Annotated[str | None, option("NAME,...", "Use only these facets (sets of types).")]
Model = Annotated[Path | None, option("DIR", "The model to use. Default: models/latest.")]
Output = Annotated[Path | None, option("FILE", "The file to write.", "-o", "--output")]
_WRITERS = "jsonl, conll, label-studio, csv, spans, huggingface or text"
OutputFormat = Annotated[str | None, option("NAME", f"{_WRITERS}. Default: from -o, or jsonl.")]
Questions = Annotated[
    str | None,
    option("KIND,...", "Kinds: full, segmentation, type, focus, sentence, term or a plugin's."),
]
Executor = Annotated[
    str | None, option("NAME", "What runs the workers: local, or a plugin such as ray[:ADDRESS].")
]
Jobs = Annotated[int | None, option("N", "How many workers. Default: one per executor core.")]
To = Annotated[Path | None, option("DIR", "Write task files here instead of using a server.")]
Url = Annotated[
    str | None,
    option("URL", "Label Studio's URL. Default: $LABEL_STUDIO_URL, or a private server.", "--url"),
]
Goal = Annotated[
    str,
    option("GOAL", "model: the best tagger for new text. labels: the best labels for the pool."),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="The random seed.")]


@dataclass(frozen=True)
class Invocation:
    """Where the project is, how to print results, and the arguments ``given`` to the command."""

    folder: Path
    db: str | None
    as_json: bool
    given: Mapping[str, Any] = field(default_factory=dict)
    progress: TerminalProgress = field(default_factory=TerminalProgress)

    def arguments(self, **changes: Any) -> dict[str, Any]:
        """The command's arguments with ``changes``, for the function whose names they share."""
        return {**self.given, **changes}

    def project(self) -> Project:
        """Open the project, which must exist."""
        from partialab.project.project import Project

        return Project.open(self.folder, db=self.db, progress=self.progress)

    def model_folder(self, model: Path | None) -> Path:
        """``model``, or else models/latest, with a warning if the project has changed since."""
        if model is not None:
            return model
        from partialab.project.models.saved import latest_for_predicting
        from partialab.project.workspace import Workspace

        return latest_for_predicting(Workspace(self.folder, self.db, self.progress))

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
            raise UsageError("With --json, the records must go to a file. Add -o FILE.")
        if output:
            outputs.check_file(output, project=self.folder)
        return output


def invocation(context: typer.Context) -> Invocation:
    """The global options of the current command."""
    found: Invocation = context.obj
    return replace(found, given=context.params)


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


_READERS = (
    "jsonl, text, document, csv, conll, label-studio, doccano, prodigy, brat, spacy, "
    "huggingface, parquet, webanno or semeval"
)


def _reader_options(
    *,
    format: Annotated[str | None, option("NAME", f"{_READERS}. Default: detected.")] = None,
    text_column: Annotated[
        str | None, option("NAME", "The JSON key, or the column's name or number, of the text.")
    ] = None,
    id_column: Annotated[str | None, option("NAME", "The JSON key or column of the id.")] = None,
    label_columns: Annotated[
        list[str] | None,
        option("NAME", "The JSON key or column of the labels. Can be repeated.", "--label-column"),
    ] = None,
    default_label: Annotated[
        str | None, option("LABEL", "The label that means no span, if the file does not use O.")
    ] = None,
    tag_names: Annotated[
        str | None, option("O,B-X,...", "The names of the integer tags 0, 1 and so on.")
    ] = None,
    empty_is_labelled: Annotated[
        bool, flag("--empty-is-labelled", "Read an empty list as no spans, not as unlabelled.")
    ] = False,
    keep_predicted: Annotated[
        bool, flag("--keep-predicted", "Read spans that are marked as predicted as labels.")
    ] = False,
    offsets: Annotated[
        str | None, option("UNIT", "How offsets count, such as code-points, utf-16 or inclusive.")
    ] = None,
    sentences: Annotated[
        str, option("HOW", "split, keep, long (split only those), or auto: as the project does.")
    ] = "auto",
    encoding: Annotated[str | None, option("NAME", "Such as utf-8. Default: detected.")] = None,
    separator: Annotated[str | None, option("CHAR", "For CSV files. Default: detected.")] = None,
    sheet: Annotated[str | None, option("NAME", "The sheet to read in an Excel file.")] = None,
) -> None:
    """The options that say how to read a file, for every command that reads one."""


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's ``**reading`` parameter with the options of ``_reader_options``."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters += inspect.signature(_reader_options, eval_str=True).parameters.values()

    @wraps(command)
    def run(**given: Any) -> None:
        command(**{**given, "tag_names": names(given["tag_names"])})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
