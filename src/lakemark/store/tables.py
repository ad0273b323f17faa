"""The tables that are written in bulk, with their columns in order. The migrations define the schema."""

from typing import NamedTuple


class SqlTable(NamedTuple):
    name: str
    # Column names with their PostgreSQL types.
    columns: dict[str, str]
    key: tuple[str, ...] = ()

    def on_conflict(self) -> str:
        updates = ", ".join(f"{name} = excluded.{name}" for name in self.columns if name not in self.key)
        return f" ON CONFLICT ({', '.join(self.key)}) DO UPDATE SET {updates}"


def _table(name: str, columns: str, *key: str) -> SqlTable:
    """`columns` is names with commas between; a name is a bigint unless a type follows it."""
    typed = ((*column.split(), "bigint") for column in columns.split(","))
    return SqlTable(name, {column[0]: column[1] for column in typed}, key)


NODE_COLUMNS = "id, urn, kind, state, parent, name, segment, since"
CHANGE_COLUMNS = "revision, node, urn, aspect, value, version, previous, actor, time, run, system, restores"
EDGE_COLUMNS = "id, origin, aspect, source, relationship, target, role, via, note, since"

_NODE = "id, urn text, kind text, state, parent, name text, segment text, since"
_EDGE = "id, origin, aspect text, source, relationship text, target, role, via, note text, since"

CHANGES = _table(
    "changes",
    "revision, node, urn text, aspect text, value bytea, version, previous, actor text, time, run text,"
    "system bytea, restores",
)
NODES = _table("nodes", _NODE, "id")
PAST_NODES = _table("past_nodes", _NODE + ", until")
ASPECTS = _table("aspects", "node, aspect text, revision, created", "node", "aspect")
SIGHTINGS = _table("sightings", "node, aspect text, revision, time, run text", "node", "aspect")
POINTS = _table("points", "node, identity text, aspect text, time, revision", "node", "identity")
EDGES = _table("edges", _EDGE)
PAST_EDGES = _table("past_edges", _EDGE + ", until")
FLOWING_TAGS = _table("flowing_tags", "tag")
FLOWS = _table("flows", "node, tag, since")
PAST_FLOWS = _table("past_flows", "node, tag, since, until")
EXTERNAL_IDS = _table("external_ids", "space text, key text, node, grouped text", "space", "key")
SECRETS = _table("secrets", "node, name text, key_id text, sealed bytea", "node", "name")
SCROLL_PAGES = _table("scroll_pages", "scroll text, start, ids bytea")


def prefixed(alias: str, columns: str) -> str:
    return ", ".join(f"{alias}.{column}" for column in columns.split(", "))
