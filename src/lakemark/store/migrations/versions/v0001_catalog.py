"""The log, current values, the tree, edges and scrolls. docs/contributing/architecture.md describes each table."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# SQLite makes only an INTEGER primary key the row id.
_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Both databases must order and compare text by code point.
_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _columns(type_: Any, names: str) -> list[sa.Column[Any]]:
    """A name that ends in "?" may be null."""
    return [
        sa.Column(name.rstrip("?"), type_, nullable=name.endswith("?"), autoincrement=False) for name in names.split()
    ]


def _table(name: str, key: str, numbers: str, texts: str = "", blobs: str = "", clustered: bool = False) -> None:
    op.create_table(
        name,
        *_columns(_NUMBER, numbers),
        *_columns(_TEXT, texts),
        *_columns(sa.LargeBinary(), blobs),
        *([sa.PrimaryKeyConstraint(*key.split())] if key else []),
        sqlite_with_rowid=not clustered,
    )


def _index(table: str, columns: str, **options: Any) -> None:
    op.create_index(f"{table}_by_{columns.split()[0]}", table, columns.split(), **options)


def upgrade() -> None:
    _table(
        "changes",
        "revision",
        "revision node version previous? time restores?",
        "urn aspect actor run?",
        "system? value?",
    )
    _index("changes", "node aspect revision")
    has_run = sa.text("run IS NOT NULL")
    _index("changes", "run revision", sqlite_where=has_run, postgresql_where=has_run)
    _table("aspects", "node aspect", "node revision created", "aspect", clustered=True)
    _table("sightings", "node aspect", "node revision time", "aspect run?", clustered=True)
    _table("points", "node identity", "node time revision", "identity aspect", clustered=True)
    _index("points", "node aspect time revision")

    _table("nodes", "id", "id state parent? since", "urn kind name segment?")
    if op.get_bind().dialect.name == "postgresql":
        # A B-tree entry is limited to 2,700 bytes, which the URN of a nested column can pass.
        _index("nodes", "urn", postgresql_using="hash")
    else:
        _index("nodes", "urn", unique=True)
    _index("nodes", "parent segment")
    not_column = sa.text("kind <> 'schemaField'")
    _index("nodes", "kind state id", sqlite_where=not_column, postgresql_where=not_column)
    _table("past_nodes", "", "id state parent? since until", "urn kind name segment?")
    _index("past_nodes", "id until")
    _index("past_nodes", "until")
    _index("past_nodes", "parent until")
    op.execute(
        "INSERT INTO nodes (id, urn, kind, state, name, segment, since)"
        " VALUES (1, 'urn:li:metalake:default', 'metalake', 1, 'default', 'default', 0)"
    )

    _table("edges", "id", "id origin source target role via? since", "aspect relationship note?")
    _index("edges", "origin")
    _index("edges", "source role target origin")
    _index("edges", "target role source origin")
    _table("past_edges", "", "id origin source target role via? since until", "aspect relationship note?")
    _index("past_edges", "source role until")
    _index("past_edges", "target role until")

    _table("scrolls", "token", "revision total expires", "token owner")
    _table("scroll_pages", "scroll start", "start", "scroll", "ids")
