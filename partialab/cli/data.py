"""import and export."""

from __future__ import annotations

import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab.cli.invocation import (
    Commands,
    Device,
    DryRun,
    Facets,
    Model,
    Output,
    OutputFormat,
    flag,
    invocation,
    names,
    option,
    pairs,
)
from partialab.cli.reader_options import with_reading
from partialab.cli.terminal import records_stream, say, warn
from partialab.units import counted, tally

if TYPE_CHECKING:
    from partialab.project.data.imports import Imported


@with_reading
def import_files(
    context: typer.Context,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Files or folders. - is standard input.")
    ],
    kind: Annotated[
        str | None,
        option("K", "Keep only this much: full, segmentation, type, spans, sentence or none."),
    ] = None,
    split: Annotated[
        str | None,
        option("S", "pool (the default); dev or test, to score on; transfer, for another task's."),
    ] = None,
    facets: Facets = None,
    map: Annotated[list[str] | None, option("OLD=NEW", "Rename a type. Repeatable.")] = None,
    skip_bad: Annotated[bool, flag("--skip-bad", "Leave bad records out, and list them.")] = False,
    dry_run: DryRun = False,
    suggestions: Annotated[
        bool, flag("--suggestions", "Show the spans to annotators, and never train on them.")
    ] = False,
    **reading: Any,
) -> None:
    """Store sentences and labels. Creates the project if there is none."""
    from partialab.project.project import Project

    call = invocation(context)
    with Project.for_import(
        call.folder, db=call.db, progress=call.progress, keep=not dry_run
    ) as project:
        result = project.import_files(
            [file for name in files for file in _expanded(name)],
            kind=kind,
            split=split,
            facets=names(facets),
            map=pairs(map, "--map OLD=NEW"),
            skip_bad=skip_bad,
            dry_run=dry_run,
            suggestions=suggestions,
            **reading,
        )
    for fault in result.faults:
        warn(fault, label="Skipped")
    if not call.printed_json(result.as_dict()):
        _say_imported(result)


def _expanded(name: str) -> list[str]:
    """The files that ``*`` stands for. The shells of Windows leave that to the program."""
    if "*" not in name or Path(name).exists():
        return [name]
    pattern = "*".join(map(glob.escape, name.split("*")))
    return sorted(glob.glob(pattern)) or [name]  # noqa: PTH207


def _say_imported(result: Imported) -> None:
    if result.formats or not result.pulled:
        say(
            f"{'Would import' if result.dry_run else 'Imported'} "
            f"{counted(result.sentences, 'new sentence')} and {counted(result.spans, 'span')}; "
            f"{counted(result.duplicates, 'duplicate')}, {result.skipped:,} skipped."
        )
    if result.formats:
        say(f"  files read: {tally(result.formats)}; sentences by label: {tally(result.kinds)}")
    if result.pulled:
        verb = "Would store" if result.dry_run else "Stored"
        say(f"{verb} {counted(result.pulled, 'answer')} to this project's questions.")
    counts = {
        "sentences with a new suggestion": result.suggestions,
        "labels that replace an earlier version from the same file": result.corrected,
    }
    for what, count in (counts | result.notes).items():
        if count:
            say(f"  {what}: {count:,}")
    if result.import_id is not None:
        say(f"`partialab undo {result.import_id}` takes this import back.")


def export(
    context: typer.Context,
    output: Output = None,
    output_format: OutputFormat = None,
    complete: Annotated[
        bool, flag("--complete", "Let the model fill in what is unknown, marked as predicted.")
    ] = False,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Write every sentence with its labels."""
    call = invocation(context)
    output = call.output_file(output)
    result = call.project().export(
        output or records_stream(),
        output_format=output_format,
        complete=complete,
        model=model,
        device=device,
    )
    for what, count in result["left_out"].items():
        warn(f"{what}: {count:,}")
    if not call.printed_json({**result, "output": str(output)}) and output:
        filled = f", {result['completed']:,} of them completed by the model" if complete else ""
        say(f"Exported {counted(result['records'], 'sentence')} to {output}{filled}.")


COMMANDS: Commands = {"import": import_files, "export": export}
