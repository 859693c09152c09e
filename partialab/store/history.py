"""The models that a project has trained."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from sqlalchemy import Connection, func, insert, select

from partialab.store.corpus import TRAINABLE, shared_with_scoring
from partialab.store.rows import digest
from partialab.store.tables import annotation_rows, imports, occurrences, sentences, trainings


@dataclass(frozen=True)
class Training:
    """A model's folder inside the project, the labels it saw, and facts about it as JSON."""

    folder: str
    digest: str
    summary: dict[str, Any]


def labels_digest(connection: Connection) -> str:
    """A name for the trainable labels. Labels are append-only, so a change moves their count."""
    columns = annotation_rows.c
    transfer = select(occurrences.c.sentence_id).where(occurrences.c.split == "transfer")
    learned = TRAINABLE | sentences.c.id.in_(transfer)
    # Erased rows leave their ids free, so the newest row's time is counted too.
    query = select(func.count(), func.max(columns.id), func.max(columns.created_at))
    totals = connection.execute(query.join_from(annotation_rows, sentences).where(learned)).one()
    # Text that has since become dev or test may have been self-trained on.
    return digest([*map(str, totals), shared_with_scoring(connection)])


def imported_files(connection: Connection) -> list[str]:
    """The names, without their folders, of the files that have been imported."""
    lists = connection.scalars(select(imports.c.files).order_by(imports.c.id))
    return list(dict.fromkeys(PurePath(file).name for files in lists for file in files))


def add_training(connection: Connection, training: Training) -> None:
    """Record a model that has been saved."""
    connection.execute(insert(trainings).values(**vars(training)))


def last_training(connection: Connection) -> Training | None:
    """The newest, if there is any."""
    query = select(trainings.c.folder, trainings.c.digest, trainings.c.summary)
    row = connection.execute(query.order_by(trainings.c.id.desc()).limit(1)).first()
    return Training(*row) if row else None
