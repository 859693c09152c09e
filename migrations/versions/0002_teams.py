"""Suggestions, types that come late or are renamed, and questions for several annotators."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    now = sa.func.now()
    op.create_table(
        "type_history",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("facet", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("first_name", sa.Text()),
        sa.Column("late", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=now, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_type_history")),
        sa.UniqueConstraint("facet", "name", name=op.f("uq_type_history_facet")),
    )
    op.create_table(
        "suggestions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("sentence_id", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("spans", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=now, nullable=False),
        sa.ForeignKeyConstraint(
            ["sentence_id"], ["sentences.id"], name=op.f("fk_suggestions_sentence_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_suggestions")),
    )
    op.create_index(op.f("ix_suggestions_sentence_id"), "suggestions", ["sentence_id"])
    for table, name, default in (
        ("boards", "surplus", "0"),
        ("boards", "last_task_id", "0"),
        ("questions", "annotators", "1"),
    ):
        op.add_column(table, sa.Column(name, sa.Integer(), nullable=False, server_default=default))
    for name in ("before_type", "previous_id", "next_id"):
        op.add_column("questions", sa.Column(name, sa.Integer()))
    for name in ("task_created", "task_updated"):
        op.add_column("answers", sa.Column(name, sa.Text()))
    op.add_column("annotations", sa.Column("unasked", sa.JSON()))
    op.add_column("annotations", sa.Column("before_type", sa.Integer()))
