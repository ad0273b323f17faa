"""The tables that are written in bulk, with their columns in order. The migrations define the schema."""

from typing import NamedTuple

from lakemark.model.records import EXISTING, PRESENT, EdgeKind, State
from lakemark.model.twins import COPY, Role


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


class EdgeRow(NamedTuple):
    """A row of `edges`. The ends are node ids."""

    id: int
    # The entity, and its aspect, that states the edge.
    origin: int
    aspect: str
    source: int
    relationship: str
    target: int
    kind: EdgeKind
    via: int | None
    note: str | None
    since: int

    @property
    def is_lineage(self) -> bool:
        return self.kind in (EdgeKind.FROM_TARGET, EdgeKind.TO_TARGET)

    @property
    def upstream(self) -> int:
        return self.target if self.kind == EdgeKind.FROM_TARGET else self.source

    @property
    def downstream(self) -> int:
        return self.source if self.kind == EdgeKind.FROM_TARGET else self.target


def states_sql(*states: State) -> str:
    """A list for `state IN ...`."""
    return f"({', '.join(map(str, sorted(set(states))))})"


PRESENT_SQL, EXISTING_SQL = states_sql(*PRESENT), states_sql(*EXISTING)
TWIN_SEGMENTS_SQL = f"({', '.join(repr(role.segment) for role in Role)})"
IS_TWIN_SQL = f"coalesce(segment, '') IN {TWIN_SEGMENTS_SQL}"
IS_COPY_SQL = f"substr(e.relationship, 1, 1) = '{COPY}'"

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
ASPECTS = _table("aspects", "node, aspect text, revision, created, source text", "node", "aspect")
STATEMENTS = _table("statements", "node, aspect text, source text, created, changed, run text, value bytea")
SIGHTINGS = _table("sightings", "node, aspect text, revision, time, run text", "node", "aspect")
POINTS = _table("points", "node, identity text, aspect text, time, revision", "node", "identity")
EDGES = _table("edges", _EDGE)
PAST_EDGES = _table("past_edges", _EDGE + ", until")
FLOWING_TAGS = _table("flowing_tags", "tag")
FLOWS = _table("flows", "node, tag, since")
PAST_FLOWS = _table("past_flows", "node, tag, since, until")
CHECKS = _table("checks", "origin, node, subject, kind text, status text, time, max_age")
JOB_RUNS = _table("job_runs", "run, job, status text, time")
SUGGESTIONS = _table(
    "suggestions",
    "node, tag text, tag_name text, kind text, percent, reason text, basis text, place, state text, actor text, time",
    "node",
    "tag",
)
EXTERNAL_IDS = _table("external_ids", "space text, key text, node, grouped text", "space", "key")
SECRETS = _table("secrets", "node, name text, key_id text, sealed bytea", "node", "name")
SCROLL_PAGES = _table("scroll_pages", "scroll text, start, ids bytea")


def prefixed(alias: str, columns: str) -> str:
    return ", ".join(f"{alias}.{column}" for column in columns.split(", "))
