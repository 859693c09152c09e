"""Records: a document's id, text and metadata are stored once, and its sentences point to them."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_MOVED = ("import_id", "external_id", "document", "document_offset", "meta", "extra")
_PAGE = 5_000


def upgrade() -> None:
    op.add_column("imports", sa.Column("sentences", sa.String(length=8)))
    op.execute("UPDATE imports SET sentences = 'long'")
    for name in ("continued", "continues"):
        op.add_column("annotations", sa.Column(name, sa.Boolean()))
    _create_tables()
    # A record takes the id of its first occurrence. At first, every occurrence is a record.
    columns = ", ".join(("id", *_MOVED))
    op.execute(f"INSERT INTO records ({columns}) SELECT {columns} FROM occurrences")
    op.add_column("occurrences", sa.Column("record_id", sa.Integer()))
    op.add_column("occurrences", sa.Column("start", sa.Integer()))
    op.execute("UPDATE occurrences SET record_id = id, start = 0")
    for group in _documents():
        _join(group)
    op.execute("DELETE FROM records WHERE id IN (SELECT id FROM occurrences WHERE record_id <> id)")
    if op.get_bind().dialect.name == "sqlite":
        _rebuild_occurrences()
    else:
        _alter_occurrences()
    op.create_index(op.f("ix_occurrences_record_id"), "occurrences", ["record_id"])
    for name in ("digest", "external_id", "document"):
        filled = sa.text(f"{name} IS NOT NULL")
        op.create_index(
            f"ix_records_{name}", "records", [name], postgresql_using="hash", sqlite_where=filled
        )


def _link(table: str, column: str, target: str) -> tuple[Any, ...]:
    key = sa.ForeignKeyConstraint([column], [f"{target}.id"], name=op.f(f"fk_{table}_{column}"))
    return sa.Column(column, sa.Integer(), nullable=False), key


def _create_tables() -> None:
    op.create_table(
        "records",
        sa.Column("id", sa.Integer(), nullable=False),
        *_link("records", "import_id", "imports"),
        sa.Column("text", sa.Text()),
        sa.Column("digest", sa.String(length=32)),
        sa.Column("external_id", sa.Text()),
        sa.Column("document", sa.Text()),
        sa.Column("document_offset", sa.Integer()),
        sa.Column("meta", sa.Text()),
        sa.Column("extra", sa.JSON()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_records")),
    )
    op.create_table(
        "amendments",
        sa.Column("id", sa.Integer(), nullable=False),
        *_link("amendments", "record_id", "records"),
        *_link("amendments", "import_id", "imports"),
        sa.Column("earlier", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_amendments")),
    )
    op.create_index(op.f("ix_amendments_record_id"), "amendments", ["record_id"])


def _rows() -> Iterator[Any]:
    query = sa.text(
        "SELECT occurrences.id, import_id, document, document_offset, piece, text "
        "FROM occurrences JOIN sentences ON sentences.id = sentence_id "
        f"WHERE occurrences.id > :last ORDER BY occurrences.id LIMIT {_PAGE}"
    ).columns(piece=sa.JSON())
    last = 0
    while rows := op.get_bind().execute(query, {"last": last}).all():
        last = rows[-1].id
        yield from rows


def _documents() -> Iterator[list[Any]]:
    """The occurrences of each record that needs a text of its own.

    A piece is ``[name, start, whitespace before, whitespace after the last sentence]``. A text
    that has lost a sentence was exported sentence by sentence, and stays that way.
    """
    group: list[Any] = []
    for row in _rows():
        if row.piece is None:
            group = []
            if row.text != row.text.strip():
                yield [row]
            continue
        name, start, before, after = row.piece
        reached = group[-1].piece[1] + len(group[-1].text) if group else 0
        if not group or name != group[0].piece[0] or start != reached + len(before):
            group, reached = [], 0
        if start == reached + len(before):
            group.append(row)
            if after is not None:
                yield group
                group = []


def _join(group: list[Any]) -> None:
    first, connection = group[0], op.get_bind()
    text, document, offset = first.text, first.document, first.document_offset
    if first.piece:
        text = "".join(row.piece[2] + row.text for row in group) + group[-1].piece[3]
        offset = (offset or 0) - first.piece[1] or None
        if len(group) == 1 and document == f"text-{first.piece[0]}":
            document = None
        places = [{"id": row.id, "record": first.id, "start": row.piece[1]} for row in group]
        move = "UPDATE occurrences SET record_id = :record, start = :start WHERE id = :id"
        connection.execute(sa.text(move), places)
    digest = hashlib.sha256(json.dumps(text.strip()).encode()).hexdigest()[:32]
    connection.execute(
        sa.text(
            "UPDATE records SET text = :text, digest = :digest, document = :document, "
            "document_offset = :offset WHERE id = :id"
        ),
        {"id": first.id, "text": text, "digest": digest, "document": document, "offset": offset},
    )


def _alter_occurrences() -> None:
    for name in (*_MOVED, "digest", "piece"):
        op.drop_column("occurrences", name)
    for name in ("record_id", "start"):
        op.alter_column("occurrences", name, nullable=False)
    name = op.f("fk_occurrences_record_id")
    op.create_foreign_key(name, "occurrences", "records", ["record_id"], ["id"])


def _rebuild_occurrences() -> None:
    """SQLite cannot drop a unique column. Labels point to no row until it is filled again."""
    columns = "id, sentence_id, split, tokens, record_id, start"
    op.execute("PRAGMA defer_foreign_keys = ON")
    op.execute(f"CREATE TABLE kept AS SELECT {columns} FROM occurrences")
    op.drop_table("occurrences")
    op.create_table(
        "occurrences",
        sa.Column("id", sa.Integer(), nullable=False),
        *_link("occurrences", "sentence_id", "sentences"),
        sa.Column("split", sa.String(length=8), nullable=False),
        sa.Column("tokens", sa.JSON()),
        *_link("occurrences", "record_id", "records"),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_occurrences")),
    )
    op.execute(f"INSERT INTO occurrences ({columns}) SELECT {columns} FROM kept")
    op.drop_table("kept")
    for name in ("sentence_id", "split"):
        op.create_index(op.f(f"ix_occurrences_{name}"), "occurrences", [name])
