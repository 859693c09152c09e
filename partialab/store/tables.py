"""The tables of labels, questions and trainings. A change here needs a revision in migrations/."""

from __future__ import annotations

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    Integer,
    String,
    Table,
    Text,
    UniqueConstraint,
)

from partialab.store import text_tables  # noqa: F401  (foreign keys name its tables)
from partialab.store.columns import JSON_VALUE, created_column, id_column, link_column
from partialab.store.columns import metadata as metadata

types = Table(
    "types",
    metadata,
    id_column(),
    Column("facet", Text, nullable=False),
    Column("name", Text, nullable=False),
    created_column(),
    UniqueConstraint("facet", "name"),
)

type_history = Table(
    "type_history",
    metadata,
    id_column(),
    Column("facet", Text, nullable=False),
    Column("name", Text, nullable=False),
    # What Label Studio knows a renamed type by.
    Column("first_name", Text),
    # Whether it came in mid-project, so that the labels before it say nothing of it.
    Column("late", Boolean, nullable=False),
    created_column(),
    UniqueConstraint("facet", "name"),
)

suggestions = Table(
    "suggestions",
    metadata,
    id_column(),
    link_column("sentence_id", "sentences", required=True),
    Column("source", Text, nullable=False),
    Column("spans", JSON_VALUE, nullable=False),
    created_column(),
)

boards = Table(
    "boards",
    metadata,
    id_column(),
    Column("marker", String(32), nullable=False, unique=True),
    Column("kind", String(16), nullable=False),
    Column("url", Text, nullable=False),
    Column("remote_id", Integer),
    Column("config", Text),
    Column("cursor", Text),
    Column("retired", Boolean, nullable=False),
    created_column(),
    # How many more tasks the project holds than partialab has put there.
    Column("surplus", Integer, nullable=False, server_default="0"),
    Column("last_task_id", Integer, nullable=False, server_default="0"),
)

questions = Table(
    "questions",
    metadata,
    id_column(),
    Column("key", String(32), nullable=False, unique=True),
    link_column("sentence_id", "sentences", required=True),
    link_column("board_id", "boards"),
    Column("task_id", Integer),
    Column("kind", String(16), nullable=False),
    Column("purpose", String(16), nullable=False),
    Column("state", String(16), nullable=False, index=True),
    Column("highlight", JSON_VALUE),
    Column("suggestion", JSON_VALUE),
    Column("seconds", Float, nullable=False),
    Column("cost", Float, nullable=False),
    Column("value", Float, nullable=False),
    Column("reason", Text, nullable=False),
    created_column(),
    Column("annotators", Integer, nullable=False, server_default="1"),
    # The first row of type_history that came after it.
    Column("before_type", Integer),
    # The sentences that its task shows around it. No foreign keys: they may be erased first.
    Column("previous_id", Integer),
    Column("next_id", Integer),
)

answers = Table(
    "answers",
    metadata,
    id_column(),
    link_column("question_id", "questions", required=True),
    link_column("supersedes_id", "answers"),
    Column("remote_id", Integer, nullable=False),
    Column("outcome", String(16), nullable=False),
    Column("reason", Text),
    Column("annotator", Text),
    Column("seconds", Float),
    Column("result", JSON_VALUE),
    created_column(),
    # When the server made and last changed the task. The first tells copies of a task apart.
    Column("task_created", Text),
    Column("task_updated", Text),
)

annotation_rows = Table(
    "annotations",
    metadata,
    id_column(),
    link_column("sentence_id", "sentences", required=True),
    link_column("occurrence_id", "occurrences"),
    link_column("import_id", "imports", index=False),
    link_column("answer_id", "answers"),
    link_column("supersedes_id", "annotations"),
    # `none` retracts the row that it supersedes.
    Column("kind", String(16), nullable=False),
    Column("complete", Boolean, nullable=False),
    Column("spans", JSON_VALUE, nullable=False),
    Column("outside", JSON_VALUE, nullable=False),
    Column("labels", JSON_VALUE, nullable=False),
    Column("annotator", Text),
    Column("seconds", Float),
    created_column(),
    Column("unasked", JSON_VALUE),
    # The first row of type_history that came after it.
    Column("before_type", Integer),
)

trainings = Table(
    "trainings",
    metadata,
    id_column(),
    Column("folder", Text, nullable=False),
    Column("digest", String(32), nullable=False),
    Column("summary", JSON_VALUE, nullable=False),
    created_column(),
)
