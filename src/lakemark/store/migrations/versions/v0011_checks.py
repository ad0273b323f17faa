"""Each check's newest result, and each job's runs. Opening the catalog works them out for what is stored already."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "checks",
        sa.Column("origin", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("node", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("subject", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger()),
        sa.Column("max_age", sa.BigInteger()),
    )
    op.create_index("checks_subject", "checks", ["subject"])
    op.create_index("checks_status", "checks", ["status"])
    has_age = sa.text("max_age IS NOT NULL")
    op.create_index("checks_max_age", "checks", ["max_age"], sqlite_where=has_age, postgresql_where=has_age)
    op.create_table(
        "job_runs",
        sa.Column("run", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("job", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
    )
    op.create_index("job_runs_job", "job_runs", ["job", "time", "run"])
    op.execute(
        "INSERT INTO checks (origin, node, subject, kind, status) SELECT DISTINCT origin, 0, 0, '', 'pending'"
        " FROM edges WHERE relationship IN ('Asserts', 'IncidentOn', 'IsFailing', 'IsPassing', 'InstanceOf')"
    )
