"""init, import, status and export."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

from partialab.cli.invocation import (
    Encoder,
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
from partialab.units import counted, duration


def init(
    context: typer.Context,
    types: Annotated[str | None, option("a,b", "The types that a span can have.")] = None,
    facet: Annotated[
        list[str] | None, option("NAME=a,b", "A named facet and its types. Repeat for several.")
    ] = None,
    encoder: Encoder = None,
    language: Annotated[str | None, option("CODE", "The text's language, such as en.")] = None,
) -> None:
    """Create a project, or add types to one."""
    from partialab.project.project import Project

    call = invocation(context)
    facets = {key: names(value) or [] for key, value in pairs(facet, "--facet NAME=a,b").items()}
    project = Project.create(
        call.folder,
        types=names(types) or (),
        facets=facets,
        encoder=encoder,
        language=language,
        db=call.db,
        progress=call.progress,
    )
    state = project.status()
    if not call.printed_json({"project": str(project.folder), "facets": state.facets}):
        say(f"The project is in {project.folder}.")
        _say_facets(state.facets)
        say(f"Next: {state.next}")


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


def status(context: typer.Context) -> None:
    """Show what is stored, asked and spent, the model's score, and what to do next."""
    call = invocation(context)
    state = call.project().status()
    if call.printed_json(state.as_dict()):
        return
    say(f"Text:     {counted(state.sentences, 'distinct sentence')} ({tally(state.splits)})")
    if state.left_out:
        say(f"          {state.left_out:,} in the pool are also in dev or test, and not trained on")
    if state.held_out:
        say(f"          {state.held_out:,} are held out at random, to score the model")
    say(f"Labels:   {counted(state.spans, 'span')}; sentences by kind: {tally(state.kinds)}")
    _say_facets(state.facets)
    waiting = f" ({tally(state.open_by_kind)}), about {duration(state.open_seconds)}"
    say(
        f"Open:     {counted(state.open_questions, 'question')}{waiting * bool(state.open_by_kind)}"
    )
    money = "" if state.spent_money is None else f", costing {state.spent_money:,.2f}"
    say(f"Spent:    {duration(state.spent_seconds)} on {counted(state.answers, 'answer')}{money}")
    if model := state.model:
        scores = model["scores"]
        score = f"; F1 {scores['f1']:.3f} on the {model['scored_on']} set" if scores else ""
        stale = "; out of date" * model["stale"]
        say(f"Model:    trained on {counted(model['sentences'], 'sentence')}{score}{stale}")
    say(f"Next:     {state.next}")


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


def tally(counts: Mapping[str, int]) -> str:
    """Such as ``3 full, 1 type``, leaving out what there is none of."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


def _say_facets(facets: Mapping[str, Sequence[str]]) -> None:
    for name, types in facets.items():
        say(f"Types:    {f'{name}: ' * (len(facets) > 1)}{', '.join(types)}")
