"""What DataHub's server stores beside the values that it is sent. Here it is worked out for each read by its clients.

So it never enters the log or a source's statement, and it follows only from what the caller may see.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.core.version_sets import latest_of
from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.domains import DOMAINS, with_associations
from lakemark.model.health import INCIDENT, CheckKind
from lakemark.model.records import Aspect, Stored
from lakemark.model.structured_properties import PROPERTIES, without
from lakemark.model.version_sets import IS_LATEST, SET_PROPERTIES, VERSION, VERSION_SET, scheme_of
from lakemark.store import check_results

_SUMMARY = "incidentsSummary"
DERIVED = frozenset({DOMAINS, PROPERTIES, VERSION, SET_PROPERTIES, _SUMMARY})


def derive(snapshot: Snapshot, found: Sequence[Stored], names: Collection[str] | None) -> None:
    """In place, for entities that were loaded with `names`."""
    for stored in found:
        if DOMAINS in stored.aspects:
            _put(stored, DOMAINS, with_associations(stored.value(DOMAINS)))
    _hide_deleted_properties(snapshot, [one for one in found if PROPERTIES in one.aspects])
    _mark_latest(snapshot, [one for one in found if VERSION in one.aspects])
    if names is None or SET_PROPERTIES in names:
        _name_latest(snapshot, [one for one in found if one.node.kind == VERSION_SET])
    if names is None or _SUMMARY in names:
        kinds = snapshot.registry.entities
        _summarise(snapshot, [one for one in found if (kind := kinds.get(one.node.kind)) and _SUMMARY in kind.aspects])


def _put(stored: Stored, name: str, value: Json, basis: Aspect | None = None) -> None:
    """An aspect that is not stored takes its time and its author from the one that it follows from."""
    base = stored.aspects[name] if basis is None else basis
    change = replace(base.change, node=stored.node.id, urn=stored.node.urn, aspect=name, value=codec.encode(value))
    stored.aspects[name] = replace(base, change=change)


def _hide_deleted_properties(snapshot: Snapshot, found: list[Stored]) -> None:
    values = [stored.value(PROPERTIES) for stored in found]
    named = {entry["propertyUrn"] for value in values for entry in value["properties"]}
    if named and (gone := {urn for urn, node in snapshot.by_urns(named).items() if not node.is_present}):
        for stored, value in zip(found, values, strict=True):
            _put(stored, PROPERTIES, without(value, gone))


def _mark_latest(snapshot: Snapshot, found: list[Stored]) -> None:
    if found:
        sets = snapshot.by_urns({stored.value(VERSION)[VERSION_SET] for stored in found})
        latest = {one.node.id for one in latest_of(snapshot, sets.values()).values()}
        for stored in found:
            _put(stored, VERSION, {**stored.value(VERSION), IS_LATEST: stored.node.id in latest})


def _name_latest(snapshot: Snapshot, sets: list[Stored]) -> None:
    latest = latest_of(snapshot, [stored.node for stored in sets])
    for stored in sets:
        if version := latest.get(stored.node.id):
            facts = {"latest": version.node.urn, "versioningScheme": scheme_of(version.value(VERSION))}
            basis = stored.aspects.get(SET_PROPERTIES, version.aspects[VERSION])
            _put(stored, SET_PROPERTIES, stored.value(SET_PROPERTIES) | facts, basis)


def _summarise(snapshot: Snapshot, subjects: list[Stored]) -> None:
    checks = check_results.about(unfiltered(snapshot), [one.node.id for one in subjects]) if subjects else []
    if not (rows := sorted((row.node, row.subject) for row in checks if row.kind == CheckKind.INCIDENT)):
        return
    incidents = snapshot.live_with({id_ for id_, _ in rows}, INCIDENT)
    by_subject = defaultdict(list)
    for id_, subject in rows:
        if id_ in incidents:
            by_subject[subject].append(incidents[id_])
    for stored in subjects:
        if own := by_subject.get(stored.node.id):
            newest = max((one.aspects[INCIDENT] for one in own), key=lambda aspect: aspect.change.revision)
            _put(stored, _SUMMARY, _summary(own), newest)


def _summary(incidents: list[Stored]) -> Json:
    active, resolved = list[Json](), list[Json]()
    for stored in incidents:
        info = stored.value(INCIDENT)
        type_ = info.get("customType", "CUSTOM") if info["type"] == "CUSTOM" else info["type"]
        details = {"urn": stored.node.urn, "type": type_, "createdAt": info["created"]["time"]}
        details |= {"priority": info["priority"]} if "priority" in info else {}
        if info["status"]["state"] == "ACTIVE":
            active.append(details)
        else:
            resolved.append({**details, "resolvedAt": info["status"]["lastUpdated"]["time"]})
    return {"activeIncidentDetails": active, "resolvedIncidentDetails": resolved}
