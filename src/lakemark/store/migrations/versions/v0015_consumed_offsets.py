"""How far the proposals of each Kafka partition have been stored."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "consumed_offsets",
        *(sa.Column(name, sa.Text(), primary_key=True) for name in ("consumer_group", "topic", "topic_id")),
        sa.Column("part", sa.BigInteger(), primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("next_offset", "time")),
    )
