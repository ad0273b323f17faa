"""Finding entities by the ids that their sources gave them. The commit derives these rows from `sourceRecord`."""

import hashlib
from collections.abc import Collection

from lakemark.model.records import Node, State
from lakemark.store import nodes
from lakemark.store.database import Connection
from lakemark.store.tables import NODE_COLUMNS, prefixed

_NODE = prefixed("n", NODE_COLUMNS)
_BY_KEYS = "external_ids x CROSS JOIN nodes n WHERE x.space = ? AND x.key IN ?list AND n.id = x.node"


def key_of(text: str) -> str:
    """Short enough for PostgreSQL's index. Ids are not simply hashed, as a load's are neighbours in it."""
    if len(text) <= 300 and "\x00" not in text:
        return text
    return text[:300].replace("\x00", "") + hashlib.sha256(text.encode()).hexdigest()


def nodes_of(db: Connection, space: str, ids: Collection[str]) -> dict[str, Node]:
    by_key = {key_of(id_): id_ for id_ in ids}
    rows = db.many(f"x.key, {_NODE}", _BY_KEYS, space, list(by_key))
    return dict(zip((by_key[row[0]] for row in rows), nodes.from_rows([row[1:] for row in rows]), strict=True))


def parents_of(db: Connection, space: str, keys: list[str]) -> list[int]:
    """The distinct parents of the nodes that have these keys."""
    return db.column(f"SELECT DISTINCT n.parent FROM {_BY_KEYS} AND n.parent IS NOT NULL", space, keys)


def live_in_group(db: Connection, group: str, after: int, limit: int) -> list[tuple[str, int]]:
    """(key, node) in the order of node ids, for that group of every system."""
    source = (
        f"(SELECT x.key, x.node FROM external_ids x CROSS JOIN nodes n WHERE x.grouped = ? AND x.node > ?"
        f" AND n.id = x.node AND n.state = {State.LIVE} ORDER BY x.node LIMIT ?) AS page"
    )
    rows = db.many("key, node", source, key_of(group), after, limit)
    return sorted(((key, node) for key, node in rows), key=lambda pair: pair[1])
