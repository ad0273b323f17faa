"""Metadata objects: anything, addressed by its type and its dotted full name."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from lakemark.api.gravitino.catalogs import CATALOGS
from lakemark.api.gravitino.errors import Illegal, NoSuch, Unsupported
from lakemark.api.gravitino.filesets import FILESETS
from lakemark.api.gravitino.functions import FUNCTIONS
from lakemark.api.gravitino.kinds import Asset, Kind
from lakemark.api.gravitino.models import MODELS
from lakemark.api.gravitino.schemas import SCHEMAS, refuse_stand_in
from lakemark.api.gravitino.scopes import Scope
from lakemark.api.gravitino.tables import TABLES
from lakemark.api.gravitino.topics import TOPICS
from lakemark.api.gravitino.views import VIEWS
from lakemark.catalog.assets.places import DEFAULT_SCHEMA
from lakemark.catalog.assets.schemas import is_stand_in
from lakemark.model import json_fields, urns
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.codec import Json
from lakemark.model.errors import clip
from lakemark.model.minting import SETTINGS
from lakemark.model.records import Node

_KINDS = {one.kind.word: one.kind for one in (CATALOGS, SCHEMAS, TABLES, VIEWS, FILESETS, TOPICS, MODELS, FUNCTIONS)}
IN_CATALOGS = (*_KINDS, "column")
_TYPES = (*IN_CATALOGS, "metalake", "tag", "policy", "role", "job", "job_template")


class Located(NamedTuple):
    type: str
    # From the catalog down to the object. For the default schema that no container backs, just the catalog.
    chain: list[Node]

    @property
    def is_stand_in(self) -> bool:
        return self.type == "schema" and is_stand_in(self.chain[-1])

    @property
    def node(self) -> Node:
        """To write to."""
        if self.is_stand_in:
            raise refuse_stand_in()
        return self.chain[-1]


def object_type(given: str) -> str:
    return json_fields.one_of(given, "the object type", _TYPES)


def locate(scope: Scope, type_: str, full_name: str, allowed: Collection[str] = IN_CATALOGS) -> Located:
    """`scope` is the metalake."""
    type_, names = object_type(type_), full_name.split(".")
    if type_ not in allowed:
        raise Illegal("IllegalArgument", f"this works on a {', '.join(allowed)}, not on a {type_}")
    kinds = [TABLES.kind, VIEWS.kind] if type_ == "column" else [_KINDS[type_]]
    depth = kinds[0].depth
    if len(names) != depth + (type_ == "column") or not all(names):
        shape = ".".join([*("catalog", "schema", "table")[: depth - (type_ != "column")], type_])
        raise Illegal("IllegalArgument", f'the full name of a {type_} is {shape}, not "{clip(full_name)}"')
    try:
        inner = scope.enter(*names[: depth - 1])
        node = next(filter(None, (_find(kind, inner, names[depth - 1]) for kind in kinds)), None)
    except (NoSuch, Unsupported):
        node = None
    if node is not None and type_ == "column":
        node = scope.snapshot.column(node, names[-1])
    if node is None:
        raise NoSuch("metadata object", full_name)
    return Located(type_, next(scope.snapshot.ancestor_chains([node]))[1:])


def _find(kind: Kind[Any], scope: Scope, name: str) -> Node | None:
    kind.check_scope(scope)
    return kind.find(scope, name)


def as_objects(scope: Scope, nodes: Sequence[Node]) -> list[Json]:
    return list(objects_by_id(scope, nodes).values())


def objects_by_id(scope: Scope, nodes: Sequence[Node]) -> dict[int, Json]:
    """Those of the nodes that are in this metalake, and that Gravitino has a type for."""
    chains = [c for c in scope.snapshot.ancestor_chains(nodes) if c[0].id == scope.parent.id and len(c) > 1]
    assets = [_KINDS[word] for word in ("fileset", "table", "topic", "view", "model")]
    wanted = {SETTINGS, *(kind.telling_aspect or "" for kind in assets if isinstance(kind, Asset))}
    involved = {node.id: node for chain in chains for node in (chain[1], chain[-1]) if node.kind != urns.COLUMN}
    stored = {one.node.id: one for one in scope.snapshot.load(list(involved.values()), wanted)}
    objects = {}
    for _, system, *below in chains:
        own_levels = {urns.COLUMN: 2, "container": 0}.get(below[-1].kind, 1) if below else 0
        containers = [node.segment or "" for node in below[: len(below) - own_levels]]
        rest = below[len(containers) :]
        if system.kind not in SYSTEM_KINDS or not all(node.is_present for node in (system, *below)):
            continue
        type_: str | None = "schema" if containers else "catalog"
        if [node.kind for node in rest] == ["dataset", urns.COLUMN]:
            type_ = "column" if rest[1].segment else None
        elif [node.kind for node in rest] == ["function"]:
            type_ = "function"
        elif rest:
            catalog_type = stored[system.id].value(SETTINGS).get("type")
            matches = (k.word for k in assets if isinstance(k, Asset) and k.claims(stored[rest[0].id], catalog_type))
            type_ = next(matches, None) if len(rest) == 1 else None
        if type_ is not None:
            schema = [":".join(containers) or DEFAULT_SCHEMA] if below else []
            own = [node.name if node.kind == "function" else node.segment or "" for node in rest]
            full_name = ".".join([system.segment or "", *schema, *own])
            objects[(below or [system])[-1].id] = {"fullName": full_name, "type": type_}
    return objects
