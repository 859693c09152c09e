"""The tables of imported text. A change here needs a revision in migrations/."""

from __future__ import annotations

from sqlalchemy import (
    Column,
    Integer,
    String,
    Table,
    Text,
)

from partialab.store.columns import JSON_VALUE, created_column, id_column, link_column, metadata

imports = Table(
    "imports",
    metadata,
    id_column(),
    Column("files", JSON_VALUE, nullable=False),
    Column("options", JSON_VALUE, nullable=False),
    created_column(),
)

sentences = Table(
    "sentences",
    metadata,
    id_column(),
    Column("digest", String(32), nullable=False, unique=True),
    Column("text", Text, nullable=False),
    # The tokens of the first occurrence that came with any.
    Column("tokens", JSON_VALUE),
)

occurrences = Table(
    "occurrences",
    metadata,
    id_column(),
    link_column("sentence_id", "sentences", required=True),
    link_column("import_id", "imports", required=True, index=False),
    Column("digest", String(32), nullable=False, unique=True),
    Column("split", String(8), nullable=False, index=True),
    # As JSON text, so that 7 and "7" stay apart.
    Column("external_id", Text),
    Column("document", Text),
    Column("document_offset", Integer),
    Column("meta", Text),
    Column("tokens", JSON_VALUE),
    Column("extra", JSON_VALUE),
    # If it was cut from a longer text: that text's name, its start, and the whitespace around it.
    Column("piece", JSON_VALUE),
)

# The name under which a document was first stored, if names are made from those of files.
documents = Table(
    "documents",
    metadata,
    id_column(),
    Column("fingerprint", String(64), nullable=False, unique=True),
    Column("name", Text, nullable=False),
)
