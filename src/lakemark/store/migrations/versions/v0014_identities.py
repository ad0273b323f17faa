"""Whom the identity provider takes each account for, and what it said of them at their last sign-in."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "identities",
        sa.Column("account", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("issuer", "subject", "full_name", "teams")),
        sa.Column("email", sa.Text()),
        sa.Column("time", sa.BigInteger(), nullable=False),
    )
    op.create_index("identities_subject", "identities", ["issuer", "subject"], unique=True)
