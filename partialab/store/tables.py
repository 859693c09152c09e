"""The tables. A change here needs a revision in migrations/."""

from __future__ import annotations

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Float,
    ForeignKey,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
    func,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)
_JSON = JSON(none_as_null=True)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _created() -> Column[Any]:
    return Column("created_at", DateTime(timezone=True), nullable=False, server_default=func.now())


def _link(name: str, table: str, *, required: bool = False, index: bool = True) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=not required, index=index)


types = Table(
    "types",
    metadata,
    _id(),
    Column("facet", Text, nullable=False),
    Column("name", Text, nullable=False),
    _created(),
    UniqueConstraint("facet", "name"),
)

imports = Table(
    "imports",
    metadata,
    _id(),
    Column("files", _JSON, nullable=False),
    Column("options", _JSON, nullable=False),
    _created(),
)

sentences = Table(
    "sentences",
    metadata,
    _id(),
    Column("digest", String(32), nullable=False, unique=True),
    Column("text", Text, nullable=False),
    # The tokens of the first occurrence that came with any.
    Column("tokens", _JSON),
)

occurrences = Table(
    "occurrences",
    metadata,
    _id(),
    _link("sentence_id", "sentences", required=True),
    _link("import_id", "imports", required=True, index=False),
    Column("digest", String(32), nullable=False, unique=True),
    Column("split", String(8), nullable=False, index=True),
    # As JSON text, so that 7 and "7" stay apart.
    Column("external_id", Text),
    Column("document", Text),
    Column("document_offset", Integer),
    Column("meta", Text),
    Column("tokens", _JSON),
    Column("extra", _JSON),
)

boards = Table(
    "boards",
    metadata,
    _id(),
    Column("marker", String(32), nullable=False, unique=True),
    Column("kind", String(16), nullable=False),
    Column("url", Text, nullable=False),
    Column("remote_id", Integer),
    Column("config", Text),
    Column("cursor", Text),
    Column("retired", Boolean, nullable=False),
    _created(),
)

questions = Table(
    "questions",
    metadata,
    _id(),
    Column("key", String(32), nullable=False, unique=True),
    _link("sentence_id", "sentences", required=True),
    _link("board_id", "boards"),
    Column("task_id", Integer),
    Column("kind", String(16), nullable=False),
    Column("purpose", String(16), nullable=False),
    Column("state", String(16), nullable=False, index=True),
    Column("highlight", _JSON),
    Column("suggestion", _JSON),
    Column("seconds", Float, nullable=False),
    Column("cost", Float, nullable=False),
    Column("value", Float, nullable=False),
    Column("reason", Text, nullable=False),
    _created(),
)

answers = Table(
    "answers",
    metadata,
    _id(),
    _link("question_id", "questions", required=True),
    _link("supersedes_id", "answers"),
    Column("remote_id", Integer, nullable=False),
    Column("outcome", String(16), nullable=False),
    Column("reason", Text),
    Column("annotator", Text),
    Column("seconds", Float),
    Column("result", _JSON),
    _created(),
)

annotation_rows = Table(
    "annotations",
    metadata,
    _id(),
    _link("sentence_id", "sentences", required=True),
    _link("occurrence_id", "occurrences"),
    _link("import_id", "imports", index=False),
    _link("answer_id", "answers"),
    _link("supersedes_id", "annotations"),
    # `none` retracts the row that it supersedes.
    Column("kind", String(16), nullable=False),
    Column("complete", Boolean, nullable=False),
    Column("spans", _JSON, nullable=False),
    Column("outside", _JSON, nullable=False),
    Column("labels", _JSON, nullable=False),
    Column("annotator", Text),
    Column("seconds", Float),
    _created(),
)

trainings = Table(
    "trainings",
    metadata,
    _id(),
    Column("folder", Text, nullable=False),
    Column("digest", String(32), nullable=False),
    Column("summary", _JSON, nullable=False),
    _created(),
)
