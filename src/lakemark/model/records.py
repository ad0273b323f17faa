"""What the catalog stores, as it crosses package borders."""

import time
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

from msgspec import Struct

from lakemark.model import codec, urns


def now_millis() -> int:
    return time.time_ns() // 1_000_000


def moment_of(millis: int) -> datetime:
    """A writer's stamp can be any number, so it is held to the years 1970 to 9999."""
    return datetime.fromtimestamp(min(max(millis / 1000, 0), 253_402_300_799), UTC)


def iso_time(millis: int) -> str:
    return moment_of(millis).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Caller(Struct, frozen=True):
    """Who is asking. With the defaults it sees nothing and may do nothing."""

    name: str = "anonymous"
    # Whether grants decide what it may do. They do not for admins, nor for anybody in local mode.
    limited: bool = True
    # Whether the name was proven. Grants and ownerships count only for a proven name.
    verified: bool = False
    # From an identity provider. An account's own groups are in the store.
    groups: tuple[str, ...] = ()
    # The id of the token that it came with.
    token: str | None = None
    # With a path token: the only systems that it may read.
    catalogs: tuple[int, ...] | None = None
    # DataHub's clients see a twin and its whole as two entities, each as it is stored.
    sees_twins: bool = False
    # For a user of an identity provider who is not there with a token: what is denied to any group is denied.
    has_unknown_groups: bool = False
    # Only somebody who uses single sign-on has one.
    full_name: str | None = None

    @classmethod
    def unlimited(cls, name: str) -> "Caller":
        """For local mode, and for the server's own work."""
        return cls(name, limited=False)

    @property
    def urn(self) -> str:
        return urns.make("corpuser", urns.escape(self.name))


class State(IntEnum):
    """Where a node is in its life. The values are stored, so they never change."""

    UNDECLARED = 0  # only named: by an edge, or by a child as its parent
    LIVE = 1
    SOFT_DELETED = 2
    DROPPED = 3  # a column that its table's schema no longer lists
    HARD_DELETED = 4
    ALIAS = 5  # another URN for the node that is its `parent`


# An entity in one of these states has been written, and can be read by its URN.
EXISTING = (State.LIVE, State.SOFT_DELETED, State.DROPPED)
# A node in one of these is not deleted in any way, so lists and lineage show it.
PRESENT = (State.UNDECLARED, State.LIVE)


class EdgeKind(IntEnum):
    """What an edge means besides its relationship name. The values are stored."""

    PLAIN = 0
    FROM_TARGET = 1  # lineage: the target is upstream of the source
    TO_TARGET = 2  # lineage: the target is downstream of the source
    TAG = 3
    CONFIDENTIAL = 4  # the source is; the target is always the default metalake
    BLOCK = 5  # no tag flows from the target to the source
    INDIRECT = 6  # the source is only joined, filtered or grouped by the target, which is a column
    # Lineage as it was stated, with a twin at an end. Only DataHub's clients see it; for others, its copy counts.
    FROM_TWIN = 7
    TO_TWIN = 8
    INDIRECT_TWIN = 9


class Node(Struct, array_like=True, gc=False):
    """An entity's row in the tree. The id is stable and never reused."""

    id: int
    urn: str
    kind: str
    state: State
    parent: int | None
    name: str
    segment: str | None
    since: int

    @property
    def exists(self) -> bool:
        return self.state in EXISTING

    @property
    def is_present(self) -> bool:
        return self.state in PRESENT


class SystemMetadata(Struct, rename="camel", omit_defaults=True, gc=False):
    """What a writer says about a write, in DataHub's terms."""

    last_observed: int | None = None
    run_id: str | None = None
    last_run_id: str | None = None
    pipeline_name: str | None = None
    registry_name: str | None = None
    registry_version: str | None = None
    properties: dict[str, str] | None = None


# What a purge leaves of a value.
BLANK = b""


class Change(Struct, gc=False):
    """One entry of the log. `value` is None for a deletion, and `BLANK` once it has been purged."""

    revision: int
    node: int
    urn: str
    aspect: str
    value: bytes | None
    version: int
    previous: int | None
    actor: str
    time: int
    run: str | None
    system: bytes | None
    # For a change made by a rollback: the revision whose value it brought back.
    restores: int | None = None

    @property
    def is_purged(self) -> bool:
        return self.value == BLANK

    def decoded(self) -> Any:
        return codec.decode(self.value) if self.value else None


class Transition(Struct, gc=False):
    """A change with the value that it replaced, unless that has been purged."""

    change: Change
    before: bytes | None
    # For an aspect that lists columns: the old paths of those that were renamed meanwhile, with the new ones.
    renames: dict[str, str] | None = None
    # For a deletion that was only part of a rename or a merge: the URN of what carried on.
    successor: str | None = None


class Aspect(Struct, gc=False):
    """A stored value: the change that wrote it, when the aspect began, and who last sent it unchanged."""

    change: Change
    created_time: int
    created_actor: str
    seen_time: int | None = None
    seen_run: str | None = None


class Stored(Struct, gc=False):
    """A node with those of its aspects that were asked for."""

    node: Node
    aspects: dict[str, Aspect]

    def value(self, aspect: str) -> Any:
        """The decoded value of an aspect; an empty one if it is absent."""
        return self.aspects[aspect].change.decoded() if aspect in self.aspects else {}


class Entity(Stored, gc=False):
    # From the metalake down to the parent.
    ancestors: list[Node]

    @property
    def path(self) -> list[str]:
        return [node.name for node in (*self.ancestors, self.node)]


class Edge(Struct, gc=False):
    id: int
    source: str
    relationship: str
    target: str
    kind: EdgeKind
    via: str | None


class LineageNode(Struct, gc=False):
    urn: str
    depth: int
    kind: str
    name: str


class LineageEdge(Struct, frozen=True, gc=False):
    upstream: str
    downstream: str


class Lineage(Struct):
    nodes: list[LineageNode]
    edges: list[LineageEdge]
    truncated: bool
