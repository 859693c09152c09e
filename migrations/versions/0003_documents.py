"""What imports need to be undone, and documents to be put back together."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
