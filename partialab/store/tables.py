"""The tables of the database. Every change to them needs a revision in migrations/."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
    func,
    text,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)
JSON_VALUE = JSON(none_as_null=True)


def id_column() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def created_column() -> Column[Any]:
    return Column("created_at", DateTime(timezone=True), nullable=False, server_default=func.now())


def link_column(
    name: str, table: str, *, required: bool = False, index: bool = True
) -> Column[int]:
    return Column(name, Integer, ForeignKey(f"{table}.id"), nullable=not required, index=index)


imports = Table(
    "imports",
    metadata,
    id_column(),
    Column("files", JSON_VALUE, nullable=False),
    Column("options", JSON_VALUE, nullable=False),
    created_column(),
    # The project's rule for splitting texts into sentences, if it had decided on one.
    Column("sentences", String(8)),
)

sentences = Table(
    "sentences",
    metadata,
    id_column(),
    Column("digest", String(32), nullable=False, unique=True),
    Column("text", Text, nullable=False),
    # The tokens of the first occurrence that came with any.
    Column("tokens", JSON_VALUE),
    # The same for texts that differ only in spacing, case or tokenisation.
    Column("likeness", BigInteger, index=True),
)

# A document as it was imported. It may be a single sentence.
records = Table(
    "records",
    metadata,
    id_column(),
    link_column("import_id", "imports", required=True, index=False),
    # Both are null if the text is exactly its only sentence. The digest ignores outer whitespace.
    Column("text", Text),
    Column("digest", String(32)),
    # As JSON text, so that 7 and "7" stay apart.
    Column("external_id", Text),
    Column("document", Text),
    Column("document_offset", Integer),
    Column("meta", Text),
    Column("extra", JSON_VALUE),
    *(
        # PostgreSQL's usual kind of index refuses long values.
        Index(None, name, postgresql_using="hash", sqlite_where=text(f"{name} IS NOT NULL"))
        for name in ("digest", "external_id", "document")
    ),
)

# A sentence in a record. Those of one record have consecutive ids, in the order of the text.
occurrences = Table(
    "occurrences",
    metadata,
    id_column(),
    link_column("sentence_id", "sentences", required=True),
    Column("split", String(8), nullable=False, index=True),
    Column("tokens", JSON_VALUE),
    link_column("record_id", "records", required=True),
    Column("start", Integer, nullable=False),
)

# The values of a record that a later import changed, so that it can be undone.
amendments = Table(
    "amendments",
    metadata,
    id_column(),
    link_column("record_id", "records", required=True),
    link_column("import_id", "imports", required=True, index=False),
    Column("earlier", JSON_VALUE, nullable=False),
)

# The first stored name of each document whose name is derived from a file name.
documents = Table(
    "documents",
    metadata,
    id_column(),
    Column("fingerprint", String(64), nullable=False, unique=True),
    Column("name", Text, nullable=False),
)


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
    # The original name of a renamed type, which Label Studio still uses.
    Column("first_name", Text),
    # Whether it was added during the project, so that older labels say nothing about it.
    Column("late", Boolean, nullable=False),
    created_column(),
    # Whether it was merged or removed. Its name is then a placeholder, so that it can be reused.
    Column("retired", Boolean),
    Column("merged_into", Text),
    UniqueConstraint("facet", "name"),
)

# The id is the version's number.
guidelines = Table(
    "guidelines",
    metadata,
    id_column(),
    Column("text", Text, nullable=False),
    Column("descriptions", JSON_VALUE, nullable=False),
    created_column(),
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

# The table and the column that links to it keep the names under which they were first stored.
queue_rows = Table(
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
    # How many tasks in the Label Studio project were not created by partialab.
    Column("surplus", Integer, nullable=False, server_default="0"),
    Column("last_task_id", Integer, nullable=False, server_default="0"),
)

questions = Table(
    "questions",
    metadata,
    id_column(),
    Column("key", String(32), nullable=False, unique=True),
    link_column("sentence_id", "sentences", required=True),
    Column("board_id", Integer, ForeignKey("boards.id"), key="queue_id", index=True),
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
    # The id of the first row of type_history that was added after this row.
    Column("before_type", Integer),
    # The sentences shown as context. These are not foreign keys, as they may be erased first.
    Column("previous_id", Integer),
    Column("next_id", Integer),
    # The version of the guidelines that it was sent with. Null is the newest.
    Column("guidelines", Integer),
)

# The occurrences that a term question shows besides its own highlight.
term_contexts = Table(
    "term_contexts",
    metadata,
    id_column(),
    link_column("question_id", "questions", required=True),
    link_column("sentence_id", "sentences", required=True),
    Column("highlight", JSON_VALUE, nullable=False),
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
    # When the task was created and last updated. The first tells copies of a task apart.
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
    # The id of the first row of type_history that was added after this row.
    Column("before_type", Integer),
    # Whether a span runs into this sentence from the one before its occurrence, or into the next.
    Column("continued", Boolean),
    Column("continues", Boolean),
    # The version of the guidelines that it was made under. Null is the newest.
    Column("guidelines", Integer),
    # Set by a relabel: the original row that this is a changed copy of, or 0 if it is no copy.
    Column("amends", Integer),
)

machines = Table(
    "machines",
    metadata,
    id_column(),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("options", JSON_VALUE, nullable=False),
    created_column(),
)

# One run's answer about one sentence. A run has one row for it that is not `replaced`.
votes = Table(
    "votes",
    metadata,
    id_column(),
    link_column("sentence_id", "sentences", required=True),
    link_column("machine_id", "machines", required=True, index=False),
    link_column("import_id", "imports", index=False),
    Column("run", Text, nullable=False),
    Column("outcome", String(16), nullable=False),
    Column("replaced", Boolean, nullable=False),
    # Whether it says anything: it is complete, or it has a span or a label.
    Column("informative", Boolean, nullable=False),
    # These seven are as in `annotations`. The kind is `none` if the answer could not be used.
    Column("kind", String(16), nullable=False),
    Column("complete", Boolean, nullable=False),
    Column("spans", JSON_VALUE, nullable=False),
    Column("outside", JSON_VALUE, nullable=False),
    Column("labels", JSON_VALUE, nullable=False),
    Column("unasked", JSON_VALUE),
    Column("before_type", Integer),
    Column("model", Text),
    # A hash of whatever decides the answers, such as the prompt.
    Column("version", Text),
    Column("input_tokens", Integer, nullable=False),
    Column("output_tokens", Integer, nullable=False),
    Column("price", Float, nullable=False),
    created_column(),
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
