"""Undoing an import, and erasing a document."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from partialab.errors import PartialabError, StudioError
from partialab.project.annotators.label_studio import erase_tasks
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import relabels, removal
from partialab.store.amendments import count_amended
from partialab.units import counted

Address = tuple[str | None, str | None]
"""The URL and API key of a Label Studio. None leaves either to the environment."""


@dataclass(frozen=True)
class Removed(Result):
    """What was removed, or on a dry run would be. A dry run counts no ``tasks``."""

    records: int
    sentences: int
    """Texts that no longer occur in the project."""

    labels: int
    kept: int
    """Texts that stay, because other records have them or, for ``undo``, they were asked about."""

    tasks: int = 0
    types: list[str] = field(default_factory=list)
    import_id: int | None = None
    dry_run: bool = False
    restored: int = 0
    """Documents whose id, split or metadata is as it was before the import."""

    inherited: int = 0
    """Documents that stay, and now belong to a later import that labelled or changed them."""

    votes: int = 0
    """Answers by machines."""


def undo(
    space: Workspace, import_id: int | None, server: Address | None, *, dry_run: bool
) -> Removed:
    """Remove what an import added. Without a ``server``, documents that were asked about stay."""
    with space.database.transaction() as connection:
        known = [each.id for each in removal.past_imports(connection)]
        if not known or (import_id is not None and import_id not in known):
            which = "to undo" if import_id is None else import_id
            raise PartialabError(f"There is no import {which}. `partialab imports` lists them.")
        import_id = known[-1] if import_id is None else import_id
        if later := relabels.built_on(connection, import_id):
            raise PartialabError(
                f"A relabel has since changed labels of import {import_id}, so nothing was undone. "
                f"Run `partialab undo {later}` first."
            )
        going = removal.brought_by(connection, import_id)
        inherited = len(removal.heirs(connection, import_id))
        restored = count_amended(connection, import_id)
        gone = removal.orphans(connection, going)
        kept = set() if server else gone & removal.ever_asked(connection)
        if kept:  # a document stays or goes whole
            going -= removal.records_with(connection, kept)
            gone = removal.orphans(connection, going)
    tasks = erase_tasks(space, gone, *server) if server and not dry_run else 0
    with space.database.transaction(write=True) as connection:
        votes = removal.count_votes(connection)
        labels = removal.remove_import(connection, import_id)
        labels += removal.remove_records(connection, going, gone)
        votes -= removal.count_votes(connection)
        types = removal.drop_unused_types(connection, space.config.declared)
        if dry_run:
            connection.rollback()
    return Removed(
        len(going),
        len(gone),
        labels,
        len(kept),
        tasks,
        types,
        import_id,
        dry_run,
        restored,
        inherited,
        votes,
    )


def forget(
    space: Workspace,
    names: Sequence[str],
    server: Address | None,
    *,
    import_id: int | None,
    everywhere: bool,
    dry_run: bool,
) -> Removed:
    """Erase these documents or records. The database goes last, so a failed run can be repeated."""
    going: set[int] = set()
    with space.database.transaction() as connection:
        for name in names:
            rows = [r for r in removal.named(connection, name) if import_id in (None, r.import_id)]
            _check_unambiguous(name, rows, everywhere)
            going.update(row.id for row in rows)
        gone = removal.orphans(connection, going)
        texts = removal.texts(connection, gone)
        kept = len(removal.sentences_in(connection, going) - gone)
    tasks = 0
    if not dry_run:
        from partialab.model.encoding import cache

        try:
            tasks = erase_tasks(space, gone, *server) if server else 0
        except StudioError as error:
            raise StudioError(
                f"{error} Nothing was erased from the project. If that Label Studio is gone for "
                "good, give --local."
            ) from error
        cache.erase(space.cache, texts)
        # Release 0.1.0 wrote a frame there to import it, and left it if it was killed.
        shutil.rmtree(space.frames, ignore_errors=True)
    with space.database.transaction(write=True) as connection:
        votes = removal.count_votes(connection)
        labels = removal.remove_records(connection, going, gone)
        votes -= removal.count_votes(connection)
        removal.drop_file_names(connection, names)
        if dry_run:
            connection.rollback()
    if not dry_run:
        space.database.compact()
        for backup in space.database.backups():
            space.progress.warn(f"The backup {backup} may hold the text too. Delete it.")
        if space.latest_model.is_dir():
            space.progress.note("The model may have learned from it. Run `partialab train`.")
            space.progress.note(f"Then delete {space.kept_models}, which keeps earlier models.")
        if space.best_model.is_dir():
            space.progress.note(
                f"{space.best_model} may know it too. Delete it, or train it again."
            )
    return Removed(len(going), len(gone), labels, kept, tasks, dry_run=dry_run, votes=votes)


def _check_unambiguous(name: str, rows: Sequence[Any], everywhere: bool) -> None:
    """Two files may both number their records from 1, and an erasure cannot be undone."""
    if not rows:
        raise PartialabError(
            f"No record has the id or the document {name!r}, so nothing was erased. "
            "`partialab export` shows both."
        )
    held: dict[int, set[int]] = {}
    for row in rows:
        held.setdefault(row.import_id, set()).add(row.sentence_id)
    if not everywhere and len({frozenset(each) for each in held.values()}) > 1:
        raise PartialabError(
            f"{name!r} names different texts in {counted(len(held), 'import')} "
            f"({', '.join(map(str, held))}), so nothing was erased. Choose one with --import N, "
            "or erase them all with --all."
        )
