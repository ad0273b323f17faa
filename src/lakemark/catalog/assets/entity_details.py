"""All that an entity's page shows, read from one snapshot."""

from collections.abc import Collection

from msgspec import Struct

from lakemark.catalog.access.abilities import is_barred_by_secrets
from lakemark.catalog.assets.cards import Card, NamedUrn, cards, names_of
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot, absent
from lakemark.catalog.governance import annotations
from lakemark.catalog.governance.annotations import Annotation
from lakemark.catalog.notifications.watches import is_watched
from lakemark.catalog.quality.check_names import title_of
from lakemark.catalog.quality.incidents import can_have_incidents
from lakemark.model import urns
from lakemark.model.access import SYSTEM_KINDS, Right
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA, column_name
from lakemark.model.descriptions import description_fields
from lakemark.model.records import Node, State
from lakemark.model.structures import RECORD

_ANNOTATIONS = 50


class EntityHeader(Struct):
    """The entity that a page is about."""

    card: Card
    title: str
    # The revision that is shown, with its time; None for today.
    at: int | None
    time: int | None
    # The aspects that its type can have.
    holds: Collection[str]
    may_write: bool
    may_describe: bool
    may_tag: bool
    may_manage: bool
    may_change_owners: bool
    may_raise_incident: bool
    # None if it cannot be watched.
    is_watched: bool | None


class EntityDetails(Struct):
    subject: EntityHeader
    aspects: dict[str, Json]
    properties: dict[str, object]
    domains: list[NamedUrn]
    annotations: list[Annotation]
    # One page of those that match, in the schema's order.
    columns: list[Card]
    matching_columns: int
    all_columns: int


def header_of(snapshot: Snapshot, urn: str, as_of: Moment | None = None) -> EntityHeader:
    """Also for what is only named, by lineage or as a tag."""
    at = snapshot.revision(as_of, urn)
    node = snapshot.find(urn, at)
    if node is None or (node.state == State.HARD_DELETED and at is not None):
        raise absent(urn, at)
    rights = snapshot.authorizer.rights(node) if at is None and node.is_present else Right.NONE
    entity = snapshot.registry.entity_of(node.urn)
    kept, is_described = entity.aspects, node.kind == urns.COLUMN or bool(description_fields(entity))
    for_owners = Right.MANAGE | (Right.REVEAL if node.kind in (*SYSTEM_KINDS, "metalake") else Right.NONE)
    return EntityHeader(
        cards(snapshot, [node], at)[0],
        title_of(snapshot, node, at),
        at,
        None if at is None else snapshot.time_of(at),
        kept,
        bool(rights & Right.WRITE),
        bool(rights & Right.WRITE) and is_described and not is_barred_by_secrets(snapshot, node, rights),
        bool(rights & (Right.WRITE | Right.APPLY_TAG)) and "globalTags" in kept and node.exists,
        bool(rights & Right.MANAGE) and "ownership" in kept,
        for_owners in rights and "ownership" in kept,
        bool(rights & Right.WRITE) and can_have_incidents(snapshot, node),
        is_watched(snapshot, node) if at is None and node.is_present else None,
    )


def header_of_whole(snapshot: Snapshot, urn: str, as_of: Moment | None) -> EntityHeader:
    """For a twin, or a twin's column, that of its whole."""
    at = snapshot.revision(as_of, urn)
    node = snapshot.find(urn, at)
    return header_of(snapshot, snapshot.whole(node, at).urn if node else urn, as_of)


def details_of(snapshot: Snapshot, urn: str, as_of: Moment | None, find: str, window: Window) -> EntityDetails:
    """`find` and `window` choose the columns."""
    subject = header_of_whole(snapshot, urn, as_of)
    node, at = subject.card.node, subject.at
    stored = snapshot.load([node], None, at)[0]
    aspects = {name: stored.value(name) for name in sorted(stored.aspects)}
    paths = list(dict.fromkeys(field["fieldPath"] for field in aspects.get(SCHEMA, {}).get("fields", ())))
    matching = [path for path in paths if path and find.strip().casefold() in column_name(path).casefold()]
    wanted = [urns.column(node.urn, path) for path in window.of(matching)]
    found = snapshot.by_urns(wanted, at)
    columns = cards(snapshot, [found[urn] for urn in wanted if urn in found], at)
    domains = names_of(snapshot, aspects.get("domains", {}).get("domains", ()), at)
    return EntityDetails(
        subject,
        aspects,
        properties_in(snapshot, aspects, at),
        [NamedUrn(urn, name) for urn, name in domains.items()],
        _annotations(snapshot, node, at),
        columns,
        len(matching),
        len(paths),
    )


def properties_in(snapshot: Snapshot, aspects: dict[str, Json], at: int | None) -> dict[str, object]:
    assigned = aspects.get("structuredProperties", {}).get("properties", ())
    names = names_of(snapshot, [entry["propertyUrn"] for entry in assigned], at)
    found: dict[str, object] = {
        names[entry["propertyUrn"]]: ", ".join(str(value) for union in entry["values"] for value in union.values())
        for entry in assigned
        if entry["propertyUrn"] in names
    }
    for value in aspects.values():
        found.update(value.get("customProperties", {}))
    if isinstance(metadata := aspects.get(RECORD, {}).get("metadata"), dict):
        found.update(metadata)
    return {**found, **aspects.get("mutableMetadata", {}).get("values", {})}


def _annotations(snapshot: Snapshot, node: Node, at: int | None) -> list[Annotation]:
    found = snapshot.by_ids(annotations.annotating(snapshot, node)[-_ANNOTATIONS:], at).values()
    held = snapshot.load([one for one in found if one.state == State.LIVE], [annotations.INFO], at)
    return [Annotation.of(stored) for stored in held if stored.aspects]
