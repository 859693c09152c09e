"""The further contexts that a term question shows."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "term_contexts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("question_id", sa.Integer(), nullable=False),
        sa.Column("sentence_id", sa.Integer(), nullable=False),
        sa.Column("highlight", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["question_id"], ["questions.id"], name=op.f("fk_term_contexts_question_id")
        ),
        sa.ForeignKeyConstraint(
            ["sentence_id"], ["sentences.id"], name=op.f("fk_term_contexts_sentence_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_term_contexts")),
    )
    for column in ("question_id", "sentence_id"):
        op.create_index(op.f(f"ix_term_contexts_{column}"), "term_contexts", [column])
