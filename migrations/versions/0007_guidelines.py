"""Versions of the guidelines, relabels, and types that were merged or removed."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "guidelines",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("descriptions", sa.JSON(), nullable=False),
        sa.Column(
            "created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_guidelines")),
    )
    for table in ("annotations", "questions"):
        op.add_column(table, sa.Column("guidelines", sa.Integer(), nullable=True))
    op.add_column("annotations", sa.Column("amends", sa.Integer(), nullable=True))
    op.add_column("type_history", sa.Column("retired", sa.Boolean(), nullable=True))
    op.add_column("type_history", sa.Column("merged_into", sa.Text(), nullable=True))
