"""What the client takes and returns.

These are not the server's own structs, which are free to change. A field that a later server adds is ignored.
"""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct


class Hit(Struct, frozen=True):
    urn: str
    name: str
    kind: str
    # The names from the metalake down to the entity itself.
    path: list[str]


class Entity(Struct, frozen=True):
    urn: str
    name: str
    kind: str
    path: list[str]
    removed: bool
    # As they are stored.
    aspects: dict[str, Any]
    # Those that differ with its twins' taken in.
    combined: dict[str, Any] = {}
    twins: list[str] = []


class LineageNode(Struct, frozen=True):
    urn: str
    depth: int
    kind: str
    name: str


class Edge(Struct, frozen=True):
    upstream: str
    downstream: str


class Lineage(Struct, frozen=True):
    nodes: list[LineageNode]
    edges: list[Edge]
    truncated: bool


class Dependent(Struct, frozen=True):
    urn: str
    name: str
    kind: str
    path: list[str]
    depth: int
    owners: list[str]
    certain: bool
    indirect: bool


class Contact(Struct, frozen=True):
    urn: str
    name: str
    kind: str
    email: str | None
    slack: str | None
    # How many of the dependents it owns.
    dependents: int


class Impact(Struct, frozen=True):
    dependents: list[Dependent]
    owners: list[Contact]
    truncated: bool


class Check(Struct, frozen=True):
    urn: str
    name: str
    kind: str
    status: str
    time: datetime | None


class Quality(Struct, frozen=True):
    status: str
    checks: list[Check]
    rows: int | None
    bytes: int | None
    updated: datetime | None
    upstream_failing: list[str]


class Tag(Struct, frozen=True):
    name: str
    origin: str
    # The URNs that it came through, from where it is attached.
    via: list[str]
    urn: str


class Owner(Struct, frozen=True):
    urn: str
    name: str
    kind: str
    roles: list[str]


class Suggestion(Struct, frozen=True):
    urn: str
    name: str
    path: list[str]
    tag: str
    kind: str
    confidence: float
    reason: str
    downstream: int
    may_decide: bool
    not_propagating: str | None = None


class Decided(Struct, frozen=True):
    tagged: int
    covered: int
    rejected: int


class Change(Struct, frozen=True):
    revision: int
    urn: str
    aspect: str
    type: str
    value: Any
    previous: Any
    actor: str
    time: datetime
    run: str | None
    successor: str | None = None


class Write(Struct, frozen=True):
    urn: str
    aspect: str | None = None
    value: Any = None
    op: Literal["upsert", "create", "create_entity", "patch", "delete"] = "upsert"
    if_version: int | None = None


class Written(Struct, frozen=True):
    revision: int
    changed: int
    unchanged: int
