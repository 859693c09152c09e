"""The commands that move data in and out: import, export, imports, undo and forget."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab.cli import options
from partialab.cli.options import flag, invocation, names, option, pairs, with_reading
from partialab.cli.terminal import records_stream, say, table, warn
from partialab.units import counted, tally, texts

if TYPE_CHECKING:
    from partialab.project.data.imports import Imported
    from partialab.project.data.removal import Removed
    from partialab.store.removal import PastImport

_CHANGES_SHOWN = 10


@with_reading
def import_files(
    context: typer.Context,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Files, folders, or - for stdin.")
    ],
    kind: Annotated[
        str | None,
        option("KIND", "Reduce labels to full, segmentation, type, spans, sentence or none."),
    ] = None,
    split: Annotated[
        str | None,
        option("NAME", "pool (default) to train on, dev or test, or transfer for another task."),
    ] = None,
    facets: options.Facets = None,
    map: Annotated[list[str] | None, option("OLD=NEW", "Rename a type. Can be repeated.")] = None,
    skip_bad: Annotated[bool, flag("--skip-bad", "Skip invalid records, and list them.")] = False,
    dry_run: options.DryRun = False,
    suggestions: Annotated[
        bool, flag("--suggestions", "Show the spans to annotators instead of training on them.")
    ] = False,
    replace: Annotated[
        bool, flag("--replace", "Let the file's labels and metadata replace the project's.")
    ] = False,
    separate: Annotated[
        bool, flag("--separate", "Allow an id that already names another text.")
    ] = False,
    machine: Annotated[
        str | None, option("NAME", "Store the labels as this machine's votes, not as people's.")
    ] = None,
    **reading: Any,
) -> None:
    """Import text and labels from files. Creates the project if there is none."""
    from partialab.project.project import Project

    call = invocation(context)
    paths = [file for name in files for file in _expanded(name)]
    renames = pairs(map, "--map OLD=NEW")
    with Project.for_import(
        call.folder, db=call.db, progress=call.progress, keep=not dry_run
    ) as project:
        result = project.import_files(
            **call.arguments(files=paths, facets=names(facets), map=renames, **reading)
        )
    for fault in result.faults:
        warn(fault, label="Skipped")
    if not call.printed_json(result.as_dict()):
        _say_imported(result, machine)


def _expanded(name: str) -> list[str]:
    """The files that a ``*`` matches. Windows shells leave this expansion to the program."""
    if "*" not in name or Path(name).exists():
        return [name]
    pattern = "*".join(map(glob.escape, name.split("*")))
    return sorted(glob.glob(pattern)) or [name]  # noqa: PTH207


def _say_imported(result: Imported, machine: str | None) -> None:
    only_matched = result.matched and not result.documents
    if machine:
        say(
            f"{'Would import' if result.dry_run else 'Imported'} {counted(result.votes, 'vote')} "
            f"by {machine} and {counted(result.sentences, 'new sentence')} "
            f"({result.skipped:,} skipped)."
        )
    elif only_matched:
        say(
            f"Matched {texts(result.matched, result.duplicates)} that the project has, and "
            f"{'would add' if result.dry_run else 'added'} {counted(result.spans, 'span')} "
            f"({result.skipped:,} skipped)."
        )
    elif result.formats or not result.pulled:
        new = counted(result.sentences, "new sentence")
        if result.documents < result.occurrences:
            new = f"{counted(result.documents, 'new document')} with {new}"
        say(
            f"{'Would import' if result.dry_run else 'Imported'} "
            f"{new} and {counted(result.spans, 'span')} "
            f"({counted(result.duplicates, 'duplicate')}, {result.skipped:,} skipped)."
        )
    if result.formats:
        say(f"  files read: {tally(result.formats)}; sentences by kind: {tally(result.kinds)}")
    if result.pulled:
        verb = "Would store" if result.dry_run else "Stored"
        say(f"{verb} {counted(result.pulled, 'answer')} to this project's questions.")
    counts = {
        "documents that the project already has": result.matched
        * bool(machine or not only_matched),
        "documents with a new id, split or metadata": result.amended,
        "sentences with a new suggestion": result.suggestions,
        "sentences whose labels are corrected": result.corrected,
    }
    for what, count in (counts | result.notes).items():
        if count:
            say(f"  {what}: {count:,}")
    _say_changes(result)
    if result.splitting:
        say(result.splitting)
    if result.import_id is not None:
        say(f"To undo this import, run `partialab undo {result.import_id}`.")


def _say_changes(result: Imported) -> None:
    rows = [
        ["" if each.id is None else each.id, verb, *span.values()]
        for each in result.changes
        for verb, spans in (("removed", each.removed), ("added", each.added))
        for span in spans
    ]
    if rows:
        headings = ["Id", "Change", "Start", "End", "Span", "Type"]
        table(headings, rows[:_CHANGES_SHOWN], numbers=range(2, 4))
    if len(rows) > _CHANGES_SHOWN:
        say(f"There are {len(rows) - _CHANGES_SHOWN:,} more changes, which --json lists.")


def export(
    context: typer.Context,
    output: options.Output = None,
    output_format: options.OutputFormat = None,
    complete: Annotated[
        bool, flag("--complete", "Fill in missing labels with the model, marked as predicted.")
    ] = False,
    model: options.Model = None,
    device: options.Device = "auto",
    split: Annotated[
        str | None,
        option("NAME", "Only pool, dev, test, transfer, or the pool's train or holdout."),
    ] = None,
    min_precision: Annotated[
        float | None,
        option("P", "Keep only guesses that an audit shows to be this precise, such as 0.95."),
    ] = None,
) -> None:
    """Export every document with its labels."""
    call = invocation(context)
    output = call.output_file(output)
    result = call.project().export(**call.arguments(output=output or records_stream()))
    for what, count in result["left_out"].items():
        warn(f"{what}: {count:,}")
    if result["conflicts"]:
        conflicts = counted(result["conflicts"], "sentence")
        warn(f"The labels of {conflicts} contradict each other. See `partialab review`.")
    if not call.printed_json({**result, "output": str(output)}) and output:
        amount = counted(result["sentences"], "sentence")
        if "spans" in result or result["records"] == result["documents"]:
            amount = texts(result["documents"], result["sentences"])
        if "spans" in result:
            amount = f"{counted(result['spans'], 'span')} from {amount}"
        filled = f" The model completed {counted(result['completed'], 'sentence')}." * complete
        say(f"Exported {amount} to {output}.{filled}")
    if complete and not call.as_json:
        for line in _quality(result, min_precision):
            (say if output else call.progress.note)(line)


def _quality(result: Mapping[str, Any], min_precision: float | None) -> Iterator[str]:
    if "audited" not in result:
        if result["completed"]:
            yield "To measure how good the guesses for the pool are, run `partialab audit`."
        return
    sample = f"an audit of {counted(result['audited'], 'sentence')}"
    if min_precision and result["threshold"] is None:
        yield f"No guess is kept: {sample} shows none to have precision {min_precision:g}."
    elif min_precision:
        yield f"Guesses are kept if they score {result['threshold']:.3f} or more."
    if result["precision"]:
        shares = (
            f"{name} {each['value']:.3f} (95% interval {each['low']:.2f} to {each['high']:.2f})"
            for name in ("precision", "recall")
            if (each := result[name])
        )
        yield f"By {sample}, the guessed spans have {' and '.join(shares)}."
    elif not min_precision:
        yield f"There is no guessed span in {sample}. Run `partialab audit` to make it larger."
    if minutes := result.get("more_minutes"):
        yield (
            f"About {counted(minutes, 'more minute')} of auditing should settle "
            f"{result['more_share']:.0%} of the guesses: `partialab audit --budget {minutes}m`."
        )
    elif min_precision:
        yield "A larger audit is unlikely to settle many more of this model's guesses."


def imports(context: typer.Context) -> None:
    """List the imports and relabels that can be undone."""
    call = invocation(context)
    found = call.project().imports()
    if call.printed_json({"imports": [vars(each) for each in found]}):
        return
    rows = ([i.id, i.records, i.labels, i.votes, i.time, _origin(i)] for i in found)
    table(["Import", "Records", "Labels", "Votes", "Time", "Files"], rows, numbers=range(4))


def undo(
    context: typer.Context,
    number: Annotated[
        int | None, typer.Argument(help="The import to undo. Default: the last.")
    ] = None,
    discard_answers: Annotated[
        bool, flag("--discard-answers", "Also remove sentences sent to annotators, with answers.")
    ] = False,
    dry_run: options.DryRun = False,
    url: options.Url = None,
) -> None:
    """Undo an import or a relabel, removing the text and labels that it added."""
    call = invocation(context)
    removed = call.project().undo(number, discard_answers=discard_answers, dry_run=dry_run, url=url)
    if call.printed_json(removed.as_dict()):
        return
    say(f"{'Would undo' if dry_run else 'Undid'} import {removed.import_id}: {_counts(removed)}.")
    if removed.restored:
        say(f"  documents with their earlier id, split or metadata again: {removed.restored:,}")
    if removed.inherited:
        say(f"  documents kept because a later import labels them: {removed.inherited:,}")
    if removed.types:
        say(f"  unused types removed: {', '.join(removed.types)}")
    if removed.kept:
        say(
            f"  sentences kept because people or an LLM were asked about them: {removed.kept:,} "
            f"(`partialab undo {removed.import_id} --discard-answers` removes them too)"
        )


def forget(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID", help="Document or record ids.")],
    import_id: Annotated[
        int | None, option("N", "Erase only from this import.", "--import")
    ] = None,
    everywhere: Annotated[bool, flag("--all", "Erase from every import.")] = False,
    local: Annotated[bool, flag("--local", "Do not erase anything in Label Studio.")] = False,
    dry_run: options.DryRun = False,
    url: options.Url = None,
) -> None:
    """Permanently erase documents from the database, the cache and Label Studio."""
    call = invocation(context)
    removed = call.project().forget(**call.arguments())
    if call.printed_json(removed.as_dict()):
        return
    say(f"{'Would erase' if dry_run else 'Erased'} {_counts(removed)}.")
    if removed.kept:
        say(f"  sentences kept because other records have the same text: {removed.kept:,}")


def _counts(removed: Removed) -> str:
    counts = {"record": removed.records, "sentence": removed.sentences, "label": removed.labels}
    rarer = {"vote": removed.votes, "Label Studio task": removed.tasks}
    counts |= {noun: count for noun, count in rarer.items() if count}
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def _origin(past: PastImport) -> str:
    files = [f"relabel {past.relabel}"] if past.relabel else past.files
    return ", ".join(files[:2]) + (f" and {len(files) - 2:,} more" if len(files) > 2 else "")
