"""What the notifier remembers from one look to the next, and the reads by which it finds what is new."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from lakemark.model import urns
from lakemark.model.records import EdgeKind
from lakemark.store.database import Connection
from lakemark.store.tables import SqlTable

# The last revision that was handled; whether the catalog is older than the notifier and has not been looked at
# yet; and whether the servers have an identity provider.
Setting = Literal["position", "upgraded", "has_provider"]
_ANNOUNCED = SqlTable("announced", {"kind": "text", "node": "bigint", "subject": "bigint"})


class Failure(NamedTuple):
    """One that people have been told of, and that has not ended."""

    kind: str
    # The check. It is 0 for a job or a crawl, which is one failure however many of its runs fail.
    node: int
    subject: int


def setting(db: Connection, name: Setting) -> int:
    return db.value("SELECT value FROM notifier WHERE name = ?", name) or 0


def put_setting(db: Connection, name: Setting, value: int) -> None:
    insert = "INSERT INTO notifier (name, value) VALUES (?, ?)"
    db.rows(f"{insert} ON CONFLICT (name) DO UPDATE SET value = excluded.value", name, value)


def announced(db: Connection) -> set[Failure]:
    return set(map(Failure._make, db.many("kind, node, subject", "announced")))


def update(db: Connection, begun: Collection[Failure], ended: Collection[Failure]) -> None:
    if ended:
        sql = "DELETE FROM announced WHERE subject IN ?list RETURNING kind, node, subject"
        beside = set(map(Failure._make, db.rows(sql, list({one.subject for one in ended})))).difference(ended)
        begun = beside.union(begun)
    db.insert(_ANNOUNCED, list(begun))


def job_progress(db: Connection) -> tuple[int, tuple[int, ...]]:
    """The id of the newest job, and of those that have not ended."""
    unfinished = db.column("SELECT id FROM jobs WHERE status IN ('queued', 'running')")
    return db.value("SELECT max(id) FROM jobs") or 0, tuple(sorted(unfinished))


def last_jobs(db: Connection, kind: str, after: int) -> list[tuple[int, int, str]]:
    """(subject, id, status) of each subject's newest job that has ended. Dry runs do not count."""
    where = "id > ? AND kind = ? AND status IN ('succeeded', 'failed') AND settings NOT LIKE ?"
    sql = f"SELECT subject, id, status FROM jobs WHERE id IN (SELECT max(id) FROM jobs WHERE {where} GROUP BY subject)"
    return db.rows(sql, after, kind, '%"dry_run":true%')


def attachments_changed(db: Connection, tags: Collection[int], after: int) -> set[tuple[int, int]]:
    """(holder, tag) for the edges to some tags that began or ended after a revision."""
    return {
        (holder, tag)
        for table, moment in (("edges", "since"), ("past_edges", "until"))
        for holder, tag in db.many(
            "source, target",
            f"{table} WHERE target IN ?list AND role = {EdgeKind.TAG} AND {moment} > ?",
            [*tags],
            after,
        )
    }


def minded_below(db: Connection, roots: Collection[int]) -> list[tuple[int, int]]:
    """(root, node) for all that lies below some nodes and has an owner or a watcher of its own. No columns."""
    return db.rows(
        "WITH RECURSIVE below(root, id) AS (SELECT id, id FROM nodes WHERE id IN ?list"
        " UNION SELECT b.root, n.id FROM below b CROSS JOIN nodes n"
        f" WHERE n.parent = b.id AND n.kind || '' <> '{urns.COLUMN}') SELECT root, id FROM below b"
        " WHERE EXISTS (SELECT 1 FROM aspects a WHERE a.node = b.id AND a.aspect = 'ownership')"
        " OR EXISTS (SELECT 1 FROM watches w WHERE w.node = b.id)",
        list(roots),
    )
