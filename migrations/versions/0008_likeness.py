"""A hash by which sentences that differ only in spacing, case or tokenisation are found."""

import sqlalchemy as sa
from alembic import op

from partialab.labels.likeness import likeness

revision = "0008"
down_revision = "0007"

_PAGE = sa.text("SELECT id, text FROM sentences WHERE id > :last ORDER BY id LIMIT 5000")
_FILL = sa.text("UPDATE sentences SET likeness = :likeness WHERE id = :id")


def upgrade() -> None:
    op.add_column("sentences", sa.Column("likeness", sa.BigInteger()))
    connection, last = op.get_bind(), 0
    while rows := connection.execute(_PAGE, {"last": last}).all():
        connection.execute(_FILL, [{"id": key, "likeness": likeness(text)} for key, text in rows])
        last = rows[-1].id
    op.create_index(op.f("ix_sentences_likeness"), "sentences", ["likeness"])
