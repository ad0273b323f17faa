"""What each source last said. Values that are stored already have no source."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # It counts only while the aspect has no rows in `statements`.
    op.add_column("aspects", sa.Column("source", sa.Text()))
    op.create_table(
        "statements",
        sa.Column("node", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("aspect", sa.Text(), primary_key=True),
        sa.Column("source", sa.Text(), primary_key=True),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("changed", sa.BigInteger(), nullable=False),
        sa.Column("run", sa.Text()),
        sa.Column("value", sa.LargeBinary(), nullable=False),
    )
