"""What retention is to look at, and when. Both tables stay empty until it is first applied."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "expiries",
        sa.Column("node", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("aspect", sa.Text(), primary_key=True),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("kept_for", sa.BigInteger()),
        sqlite_with_rowid=False,
    )
    op.create_index("expiries_due", "expiries", ["aspect", "time", "node"])
    is_kept = sa.text("kept_for IS NOT NULL")
    op.create_index("expiries_kept_for", "expiries", ["kept_for"], sqlite_where=is_kept, postgresql_where=is_kept)
    op.create_table("expiry_position", sa.Column("revision", sa.BigInteger(), nullable=False))
