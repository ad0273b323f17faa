"""Watches, inboxes, and the channels that carry mail and chat. The channels' URLs are in `secrets`."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def _required(type_: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, type_, nullable=False) for name in names]


def _with_ids(name: str, *columns: sa.Column[Any]) -> None:
    """An id is never reused, so a late delivery or a stale page cannot mean another row."""
    id_ = sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True)
    op.create_table(name, id_, *columns, sqlite_autoincrement=True)


def upgrade() -> None:
    number, text = sa.BigInteger(), sa.Text()
    op.create_table(
        "watches", *_required(text, "person"), *_required(number, "node"), sa.PrimaryKeyConstraint("person", "node")
    )
    op.create_index("watches_node", "watches", ["node"])
    op.create_table("mail_refusals", sa.Column("person", text, primary_key=True))
    _with_ids("notices", *_required(text, "person", "content"), *_required(number, "time", "unread"))
    op.create_index("notices_person", "notices", ["person", "id"])
    op.create_index("notices_time", "notices", ["time"])
    _with_ids(
        "channels",
        *_required(text, "name", "kind", "service", "link"),
        *_required(number, "failures", "retry_at"),
        sa.Column("reader", text),
        sa.Column("error", text),
        sa.Column("delivered", number),
    )
    _with_ids(
        "outbox",
        *_required(text, "recipient", "content"),
        *_required(number, "channel", "time", "refusals", "retry_at"),
        sa.Column("error", text),
    )
    op.create_index("outbox_channel", "outbox", ["channel", "id"])
    op.create_table(
        "announced",
        *_required(text, "kind"),
        *_required(number, "node", "subject"),
        sa.PrimaryKeyConstraint("subject", "node", "kind"),
    )
    op.create_table("notifier", sa.Column("name", text, primary_key=True), *_required(number, "value"))
    # What happened before the upgrade is no news.
    for name in ("position", "upgraded"):
        op.execute(
            f"INSERT INTO notifier (name, value) SELECT '{name}', revision FROM changes ORDER BY revision DESC LIMIT 1"
        )
