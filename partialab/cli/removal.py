"""imports, undo and forget."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli.annotate import Url
from partialab.cli.invocation import Commands, DryRun, flag, invocation, option
from partialab.cli.terminal import say, table
from partialab.units import counted

if TYPE_CHECKING:
    from partialab.project.data.removal import Removed


def imports(context: typer.Context) -> None:
    """List the imports that can be undone."""
    call = invocation(context)
    found = call.project().imports()
    if call.printed_json({"imports": [vars(each) for each in found]}):
        return
    rows = ([i.id, i.records, i.labels, i.time, _some(i.files)] for i in found)
    table(["Import", "Records", "Labels", "Time", "Files"], rows, numbers=range(3))


def undo(
    context: typer.Context,
    number: Annotated[int | None, typer.Argument(help="Default: the last import.")] = None,
    discard_answers: Annotated[
        bool, flag("--discard-answers", "Also remove sentences that were asked, and their answers.")
    ] = False,
    dry_run: DryRun = False,
    url: Url = None,
) -> None:
    """Remove what an import added."""
    call = invocation(context)
    removed = call.project().undo(number, discard_answers=discard_answers, dry_run=dry_run, url=url)
    if call.printed_json(removed.as_dict()):
        return
    say(f"{'Would undo' if dry_run else 'Undid'} import {removed.import_id}: {_counts(removed)}.")
    if removed.types:
        say(f"  types that nothing has any more: {', '.join(removed.types)}")
    if removed.kept:
        say(
            f"  sentences that stay, as annotators were asked about them: {removed.kept:,} "
            f"(`partialab undo {removed.import_id} --discard-answers` removes them too)"
        )


def forget(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Documents or record ids.")],
    import_id: Annotated[int | None, option("N", "Look only in this import.", "--import")] = None,
    everywhere: Annotated[bool, flag("--all", "Erase the id in every import.")] = False,
    local: Annotated[
        bool, flag("--local", "Leave Label Studio alone, as when it is gone.")
    ] = False,
    dry_run: DryRun = False,
    url: Url = None,
) -> None:
    """Erase a document from the store, the cache and Label Studio, for good."""
    call = invocation(context)
    removed = call.project().forget(
        ids, import_id=import_id, everywhere=everywhere, local=local, dry_run=dry_run, url=url
    )
    if call.printed_json(removed.as_dict()):
        return
    say(f"{'Would erase' if dry_run else 'Erased'} {_counts(removed)}.")
    if removed.kept:
        say(f"  sentences that stay, as other records have the same text: {removed.kept:,}")


def _counts(removed: Removed) -> str:
    counts = {"record": removed.records, "sentence": removed.sentences, "label": removed.labels}
    tasks = [counted(removed.tasks, "Label Studio task")] if removed.tasks else []
    return ", ".join([*(counted(count, noun) for noun, count in counts.items()), *tasks])


def _some(files: list[str]) -> str:
    return ", ".join(files[:2]) + (f" and {len(files) - 2:,} more" if len(files) > 2 else "")


COMMANDS: Commands = {"imports": imports, "undo": undo, "forget": forget}
