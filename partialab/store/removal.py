"""Deleting imports and records, along with the data that depends on them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, union, update

from partialab.labels.schema import Schema
from partialab.store import queues
from partialab.store.amendments import take_back
from partialab.store.history import labels_digest
from partialab.store.rows import chunks, select_in, spellings
from partialab.store.tables import (
    amendments,
    annotation_rows,
    documents,
    imports,
    machines,
    occurrences,
    questions,
    records,
    sentences,
    suggestions,
    term_contexts,
    trainings,
    types,
    votes,
)
from partialab.store.votes import FILE, remove_imported

_record, _place, _label = records.c, occurrences.c, annotation_rows.c


@dataclass(frozen=True)
class PastImport:
    """An import, and how many of the records and labels that it added are still stored."""

    id: int
    time: str
    files: list[str]
    records: int
    labels: int
    votes: int = 0
    relabel: str | None = None
    """What it did, if it is a ``relabel`` and so has no files."""


def past_imports(connection: Connection) -> list[PastImport]:
    """Every import that can be undone, oldest first."""
    added, labels, cast = (
        dict(connection.execute(select(key, func.count()).group_by(key)).all())
        for key in (_record.import_id, _label.import_id, votes.c.import_id)
    )
    return [
        PastImport(
            row.id,
            row.created_at.isoformat(" ", "seconds"),
            row.files,
            added.get(row.id, 0),
            labels.get(row.id, 0),
            cast.get(row.id, 0),
            row.options.get("relabel"),
        )
        for row in connection.execute(select(imports).order_by(imports.c.id))
    ]


def suggestion_source(import_id: int) -> str:
    """The ``source`` under which an import's suggestions are stored."""
    return f"import {import_id}"


def named(connection: Connection, name: str) -> Sequence[Any]:
    """The sentences of the records in the document ``name``, or with that id."""
    wanted = (_record.document == name) | _record.external_id.in_(spellings(name))
    query = select(_record.id, _place.sentence_id, _record.import_id).join_from(
        records, occurrences
    )
    return connection.execute(query.where(wanted).order_by(_place.id)).all()


def brought_by(connection: Connection, import_id: int) -> set[int]:
    """The records that an import added, except those that another has labelled or changed."""
    added = connection.scalars(select(_record.id).where(_record.import_id == import_id))
    return set(added) - heirs(connection, import_id).keys()


def heirs(connection: Connection, import_id: int) -> dict[int, int]:
    """Map an import's records to the first other import that labelled, changed or voted on them."""
    labelled = select(_place.record_id, _label.import_id).join_from(occurrences, annotation_rows)
    voted = select(_place.record_id, votes.c.import_id).where(
        _place.sentence_id == votes.c.sentence_id, votes.c.import_id > import_id
    )
    amended = select(amendments.c.record_id, amendments.c.import_id)
    later = union(labelled, voted, amended).subquery().c
    query = select(later.record_id, func.min(later.import_id)).group_by(later.record_id)
    query = query.where(_record.id == later.record_id, _record.import_id == import_id)
    return dict(connection.execute(query.where(later.import_id != import_id)).all())


def sentences_in(connection: Connection, ids: Iterable[int]) -> set[int]:
    """The sentences of these records."""
    rows = select_in(connection, select(_place.sentence_id), _place.record_id, ids)
    return {key for (key,) in rows}


def records_with(connection: Connection, ids: Iterable[int]) -> set[int]:
    """The records in which these sentences occur."""
    rows = select_in(connection, select(_place.record_id), _place.sentence_id, ids)
    return {key for (key,) in rows}


def orphans(connection: Connection, going: set[int]) -> set[int]:
    """The sentences that occur nowhere but in the records ``going``."""
    found, query = sentences_in(connection, going), select(_place.record_id, _place.sentence_id)
    places = select_in(connection, query, _place.sentence_id, found)
    return found - {sentence for record, sentence in places if record not in going}


def ever_asked(connection: Connection) -> set[int]:
    """The sentences that annotators have been asked about, or that a machine was paid for."""
    query = select(questions.c.sentence_id).where(questions.c.state != "reserved")
    paid = select(votes.c.sentence_id).where((votes.c.price > 0) | (votes.c.input_tokens > 0))
    return set(connection.scalars(union(query, select(term_contexts.c.sentence_id), paid)))


def count_votes(connection: Connection) -> int:
    """How many answers of machines are stored, including replaced ones."""
    return connection.execute(select(func.count()).select_from(votes)).scalar_one()


def texts(connection: Connection, ids: Iterable[int]) -> list[str]:
    """The texts of these sentences."""
    rows = select_in(connection, select(sentences.c.text), sentences.c.id, ids)
    return [text for (text,) in rows]


def remove_import(connection: Connection, import_id: int) -> int:
    """Take back an import's labels, votes, suggestions and changes, and count the labels.

    Records that another import has labelled or changed are transferred to that import.
    """
    count = _remove_labels(connection, [_label.import_id == import_id])
    source = suggestion_source(import_id)
    connection.execute(delete(suggestions).where(suggestions.c.source == source))
    remove_imported(connection, import_id)
    take_back(connection, import_id)
    staying = heirs(connection, import_id).items()
    if moves := [{"target": key, "import_id": heir} for key, heir in staying]:
        connection.execute(update(records).where(_record.id == bindparam("target")), moves)
    return count


def remove_records(connection: Connection, going: set[int], gone: set[int]) -> int:
    """Delete records, their labels and the sentences ``gone``. Returns the label count."""
    before, staying = _count_labels(connection), sentences_in(connection, going) - gone
    places = (select(_place.id).where(_place.record_id.in_(chunk)) for chunk in chunks(going))
    _remove_labels(connection, [_label.occurrence_id.in_(each) for each in places])
    queues.erase(connection, sorted(gone))
    for column, ids in (
        (amendments.c.record_id, going),
        (_place.record_id, going),
        (_record.id, going),
        (sentences.c.id, gone),
    ):
        for chunk in chunks(sorted(ids)):
            connection.execute(delete(column.table).where(column.in_(chunk)))
    _retokenise(connection, staying)
    left = select(_record.document).where(_record.document.is_not(None))
    connection.execute(delete(documents).where(documents.c.name.not_in(left)))
    _drop_empty_imports(connection)
    silent = machines.c.id.not_in(select(votes.c.machine_id).distinct())
    connection.execute(delete(machines).where(machines.c.kind == FILE, silent))
    # The next import may reuse the same ids, so mark every model as out of date.
    # If no text goes, a model of exactly the labels that are left is still right.
    right = "" if going else labels_digest(connection)
    connection.execute(update(trainings).where(trainings.c.digest != right).values(digest=""))
    return before - _count_labels(connection)


def remove_machine(connection: Connection, machine_id: int) -> tuple[int, float]:
    """Delete a machine and its votes. Returns how many were current, and what they all cost."""
    own = votes.c.machine_id == machine_id
    count = connection.scalar(select(func.count()).where(own, ~votes.c.replaced)) or 0
    spent = connection.scalar(select(func.sum(votes.c.price)).where(own)) or 0.0
    connection.execute(delete(votes).where(own))
    connection.execute(delete(machines).where(machines.c.id == machine_id))
    if count:
        unsent = (questions.c.state == "planned") & (questions.c.purpose == "train")
        connection.execute(update(questions).where(unsent).values(suggestion=None))
        _drop_empty_imports(connection)
        connection.execute(update(trainings).values(digest=""))  # so that none is warm-started
    return count, spent


def drop_file_names(connection: Connection, names: Collection[str]) -> None:
    """Remove from the import history the files that these documents were named after."""
    for key, files in connection.execute(select(imports.c.id, imports.c.files)).all():
        if (kept := [file for file in files if PurePath(file).stem not in names]) != files:
            connection.execute(update(imports).where(imports.c.id == key).values(files=kept))


def drop_unused_types(connection: Connection, declared: Schema) -> list[str]:
    """Delete the types that are neither used nor declared, unless any question is open."""
    rows = connection.execute(select(types.c.facet, types.c.name, types.c.id)).all()
    unused = {(facet, name): key for facet, name, key in rows}
    if connection.scalar(select(func.count()).where(questions.c.state.in_(queues.WAITING))):
        return []
    for pair in declared.pairs():
        unused.pop(pair, None)
    for column in (_label.spans, _label.labels, suggestions.c.spans, votes.c.spans, votes.c.labels):
        with connection.execute(select(column)) as values:
            for (items,) in values:
                for item in items:
                    for pair in (item if isinstance(item, dict) else item[2]).items():
                        unused.pop(pair, None)
                if not unused:
                    return []
    connection.execute(delete(types).where(types.c.id.in_(list(unused.values()))))
    return [name for _, name in unused]


def _count_labels(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(annotation_rows)).scalar_one()


def _remove_labels(connection: Connection, conditions: list[ColumnElement[bool]]) -> int:
    """Delete label rows. A row that they superseded is restored, unless a later one replaces it."""
    query = select(_label.id, _label.supersedes_id)
    going = {row[0]: row[1] for each in conditions for row in connection.execute(query.where(each))}
    for key, older in connection.execute(query.where(_label.supersedes_id.is_not(None))).all():
        if older in going:
            while older in going:
                older = going[older]
            relink = update(annotation_rows).where(_label.id == key)
            connection.execute(relink.values(supersedes_id=older))
    for chunk in chunks(going):
        connection.execute(delete(annotation_rows).where(_label.id.in_(chunk)))
    return len(going)


def _retokenise(connection: Connection, ids: Iterable[int]) -> None:
    """Give sentences the tokens of their first remaining occurrence that has any."""
    held: dict[int, list[tuple[int, Any]]] = defaultdict(list)
    query = select(_place.id, _place.sentence_id, _place.tokens)
    for key, sentence, tokens in select_in(connection, query, _place.sentence_id, ids):
        held[sentence] += [(key, tokens)] if tokens else []
    stored = select(sentences.c.id, sentences.c.tokens)
    for sentence, tokens in list(select_in(connection, stored, sentences.c.id, held)):
        if tokens != (first := min(held[sentence], default=(0, None))[1]):
            own = update(sentences).where(sentences.c.id == sentence)
            connection.execute(own.values(tokens=first))


def _drop_empty_imports(connection: Connection) -> None:
    labelling = select(_label.import_id).where(_label.import_id.is_not(None))
    storing = select(_record.import_id), select(amendments.c.import_id)
    voting = select(votes.c.import_id).where(votes.c.import_id.is_not(None))
    used = set(connection.scalars(union(*storing, labelling, voting)))
    sources = set(connection.scalars(select(suggestions.c.source).distinct()))
    for key in connection.scalars(select(imports.c.id)).all():
        if key not in used and suggestion_source(key) not in sources:
            connection.execute(delete(imports).where(imports.c.id == key))
