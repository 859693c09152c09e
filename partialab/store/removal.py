"""Deleting imports and occurrences, along with the data that depends on them."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, select, union, update

from partialab.labels.schema import Schema
from partialab.store import queues
from partialab.store.rows import chunks, select_in
from partialab.store.tables import (
    annotation_rows,
    documents,
    imports,
    occurrences,
    questions,
    sentences,
    suggestions,
    trainings,
    types,
)

_place, _label = occurrences.c, annotation_rows.c


@dataclass(frozen=True)
class PastImport:
    """An import, and how many of the records and labels that it added are still stored."""

    id: int
    time: str
    files: list[str]
    records: int
    labels: int


def past_imports(connection: Connection) -> list[PastImport]:
    """Every import that can be undone, oldest first."""
    records, labels = (
        dict(connection.execute(select(key, func.count()).group_by(key)).all())
        for key in (_place.import_id, _label.import_id)
    )
    return [
        PastImport(
            row.id,
            row.created_at.isoformat(" ", "seconds"),
            row.files,
            records.get(row.id, 0),
            labels.get(row.id, 0),
        )
        for row in connection.execute(select(imports).order_by(imports.c.id))
    ]


def suggestion_source(import_id: int) -> str:
    """The ``source`` under which an import's suggestions are stored."""
    return f"import {import_id}"


def named(connection: Connection, name: str) -> Sequence[Any]:
    """The occurrences in the document ``name``, or with that id as a string or a number."""
    spellings = [json.dumps(name), *([name] if re.fullmatch(r"-?[0-9]+", name) else [])]
    wanted = (_place.document == name) | _place.external_id.in_(spellings)
    columns = (_place.id, _place.sentence_id, _place.import_id)
    return connection.execute(select(*columns).where(wanted).order_by(_place.id)).all()


def brought_by(connection: Connection, import_id: int) -> dict[int, int]:
    """Map an import's occurrences to their sentences, unless another import labelled them."""
    relabelled = select(_label.occurrence_id).where(_label.import_id != import_id)
    others = set(connection.scalars(relabelled))
    query = select(_place.id, _place.sentence_id).where(_place.import_id == import_id)
    return {key: sentence for key, sentence in connection.execute(query) if key not in others}


def orphans(connection: Connection, going: dict[int, int]) -> set[int]:
    """The sentences that occur nowhere but in ``going``, which maps occurrences to sentences."""
    found = set(going.values())
    places = select_in(connection, select(_place.id, _place.sentence_id), _place.sentence_id, found)
    return found - {sentence for key, sentence in places if key not in going}


def ever_asked(connection: Connection) -> set[int]:
    """The sentences that annotators have been asked about."""
    query = select(questions.c.sentence_id).where(questions.c.state != "reserved")
    return set(connection.scalars(query))


def texts(connection: Connection, ids: Iterable[int]) -> list[str]:
    """The texts of these sentences."""
    rows = select_in(connection, select(sentences.c.text), sentences.c.id, ids)
    return [text for (text,) in rows]


def remove_import(connection: Connection, import_id: int) -> int:
    """Delete an import's labels and suggestions, and return the number of labels.

    Occurrences that another import has labelled are transferred to that import.
    """
    count = _remove_labels(connection, [_label.import_id == import_id])
    source = suggestion_source(import_id)
    connection.execute(delete(suggestions).where(suggestions.c.source == source))
    new_owner = select(func.min(_label.import_id)).where(_label.occurrence_id == _place.id)
    labelled = update(occurrences).where(_place.import_id == import_id)
    labelled = labelled.where(new_owner.scalar_subquery().is_not(None))
    connection.execute(labelled.values(import_id=new_owner.scalar_subquery()))
    return count


def remove_occurrences(connection: Connection, going: dict[int, int], gone: set[int]) -> int:
    """Delete occurrences, their labels and the sentences ``gone``. Returns the label count."""
    before = _count_labels(connection)
    _remove_labels(connection, [_label.occurrence_id.in_(chunk) for chunk in chunks(going)])
    queues.erase(connection, sorted(gone))
    for table, ids in ((occurrences, going), (sentences, gone)):
        for chunk in chunks(sorted(ids)):
            connection.execute(delete(table).where(table.c.id.in_(chunk)))
    _retokenise(connection, set(going.values()) - gone)
    left = select(_place.document).where(_place.document.is_not(None))
    connection.execute(delete(documents).where(documents.c.name.not_in(left)))
    _drop_empty_imports(connection)
    # The next import may reuse the same ids, so mark every model as out of date.
    connection.execute(update(trainings).values(digest=""))
    return before - _count_labels(connection)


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
    for column in (_label.spans, _label.labels, suggestions.c.spans):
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
    used = set(connection.scalars(union(select(_place.import_id), labelling)))
    sources = set(connection.scalars(select(suggestions.c.source).distinct()))
    for key in connection.scalars(select(imports.c.id)).all():
        if key not in used and suggestion_source(key) not in sources:
            connection.execute(delete(imports).where(imports.c.id == key))
