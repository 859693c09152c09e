"""The history of a project's imports and trained models."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from sqlalchemy import Connection, func, insert, select

from partialab.store.corpus import TRAINABLE, shared_with_scoring
from partialab.store.rows import LEARNABLE, LIVE_VOTE, digest, select_in
from partialab.store.tables import (
    annotation_rows,
    imports,
    occurrences,
    sentences,
    trainings,
    votes,
)
from partialab.store.terms import stored_rules


@dataclass(frozen=True)
class Training:
    """A trained model: its folder in the project, a digest of its labels, and a JSON summary."""

    folder: str
    digest: str
    summary: dict[str, Any]
    name: str = ""
    time: str = ""
    """The number and the time of the training that made the model."""


def labels_digest(connection: Connection) -> str:
    """A hash of the rules, and of the trainable labels and votes.

    Any change to labels or votes alters their count or newest row.
    """
    columns = annotation_rows.c
    transfer = select(occurrences.c.sentence_id).where(occurrences.c.split == "transfer")
    learned = (TRAINABLE | sentences.c.id.in_(transfer)) & LEARNABLE
    # The ids of erased rows can be reused, so the time of the newest row is included too.
    query = select(func.count(), func.max(columns.id), func.max(columns.created_at))
    totals = connection.execute(query.join_from(annotation_rows, sentences).where(learned)).one()
    # Self-training may have used text that has since been imported as dev or test.
    parts: list[Any] = [*map(str, totals), shared_with_scoring(connection)]
    parts += ([rule.term, rule.label] for rule in stored_rules(connection))
    query = select(func.count(), func.max(votes.c.id), func.max(votes.c.created_at))
    cast = connection.execute(query.join_from(votes, sentences).where(TRAINABLE, LIVE_VOTE)).one()
    return digest([*parts, *map(str, cast)] if cast[0] else parts)


def imported_files(connection: Connection) -> list[str]:
    """The names, without their folders, of the files that have been imported."""
    lists = connection.scalars(select(imports.c.files).order_by(imports.c.id))
    return list(dict.fromkeys(PurePath(file).name for files in lists for file in files))


def sentence_rule(connection: Connection) -> str | None:
    """The rule for splitting texts that the imports have decided on, if they have."""
    query = select(imports.c.sentences).where(imports.c.sentences.is_not(None))
    rule: str | None = connection.scalar(query.order_by(imports.c.id.desc()).limit(1))
    return rule


def add_training(connection: Connection, training: Training) -> None:
    """Record a model that has been saved."""
    values = {"folder": training.folder, "digest": training.digest, "summary": training.summary}
    connection.execute(insert(trainings).values(values))


def last_training(connection: Connection, *, skipping: Collection[str] = ()) -> Training | None:
    """The most recent training, if there is one, ``skipping`` those with some presets."""
    query = select(trainings)
    if skipping:
        query = query.where(trainings.c.summary["options", "preset"].as_string().not_in(skipping))
    row = connection.execute(query.order_by(trainings.c.id.desc()).limit(1)).first()
    return _training(row) if row else None


def trainings_named(connection: Connection, names: Iterable[int]) -> list[Training]:
    """The trainings that made these models, oldest first."""
    rows = select_in(connection, select(trainings).order_by("id"), trainings.c.id, sorted(names))
    return [_training(row) for row in rows]


def _training(row: Any) -> Training:
    """Going back to a model adds a row, whose summary has that model's name and time."""
    name, time = row.summary.get("name", row.id), f"{row.created_at:%Y-%m-%d %H:%M:%S}"
    return Training(row.folder, row.digest, row.summary, str(name), row.summary.get("time", time))
