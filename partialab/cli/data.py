"""import and export."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from partialab.cli.invocation import (
    Commands,
    Facets,
    Format,
    Output,
    OutputFormat,
    invocation,
    names,
    option,
    pairs,
)
from partialab.cli.terminal import say, warn
from partialab.units import counted


def import_files(
    context: typer.Context,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="- is standard input.")],
    kind: Annotated[
        str | None,
        option("K", "Keep only this much: full, segmentation, type, spans, sentence or none."),
    ] = None,
    split: Annotated[
        str | None, option("S", "pool (the default), or dev or test, which are never trained on.")
    ] = None,
    format: Format = None,
    facets: Facets = None,
    map: Annotated[list[str] | None, option("OLD=NEW", "Rename a type. Repeatable.")] = None,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Leave bad records out.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Store nothing.")] = False,
) -> None:
    """Store sentences and labels. Creates the project if there is none."""
    from partialab.project.project import Project

    call = invocation(context)
    with Project.for_import(
        call.folder, db=call.db, progress=call.progress, keep=not dry_run
    ) as project:
        result = project.import_files(
            files,
            kind=kind,
            split=split,
            format=format,
            facets=names(facets),
            map=pairs(map, "--map OLD=NEW"),
            skip_bad=skip_bad,
            dry_run=dry_run,
        )
    for fault in result.faults:
        warn(fault, label="Skipped")
    if call.printed_json(result.as_dict()):
        return
    say(
        f"{'Would import' if dry_run else 'Imported'} {counted(result.sentences, 'new sentence')} "
        f"and {counted(result.spans, 'span')}; {counted(result.duplicates, 'duplicate')}, "
        f"{result.skipped} skipped."
    )
    if result.corrected:
        say(f"  labels that replace an earlier version from the same file: {result.corrected:,}")
    for what, count in result.notes.items():
        say(f"  {what}: {count:,}")


def export(
    context: typer.Context, output: Output = None, output_format: OutputFormat = None
) -> None:
    """Write every sentence with its labels."""
    call = invocation(context)
    output = call.output_file(output)
    result = call.project().export(output or sys.stdout, output_format=output_format)
    for what, count in result["left_out"].items():
        warn(f"{what}: {count:,}")
    if not call.printed_json({**result, "output": str(output)}) and output:
        say(f"Wrote {counted(result['records'], 'record')} to {output}.")


COMMANDS: Commands = {"import": import_files, "export": export}
