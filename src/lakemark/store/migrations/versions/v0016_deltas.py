"""A long value that was replaced can be stored as a delta. Then `whole_size` is the length that it had."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("changes", sa.Column("whole_size", sa.BigInteger()))
