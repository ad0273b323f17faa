"""Which version of a set is the latest. It is worked out when read, among the versions that the caller sees."""

from collections import defaultdict
from collections.abc import Collection

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.records import Node, Stored
from lakemark.model.version_sets import SET_PROPERTIES, VERSION, VERSION_OF
from lakemark.store import graph


def latest_of(snapshot: Snapshot, sets: Collection[Node]) -> dict[int, Stored]:
    """By the id of a set: its live version with the highest sort id, unless the set has since named another."""
    if not sets:
        return {}
    pairs = graph.stated_in(unfiltered(snapshot), [VERSION], VERSION_OF, [node.id for node in sets])
    loaded = snapshot.live_with({id_ for _, id_ in pairs}, VERSION)
    versions = defaultdict(list)
    for set_id, id_ in pairs:
        if id_ in loaded:
            versions[set_id].append(loaded[id_])
    found = {id_: max(own, key=lambda one: one.value(VERSION)["sortId"]) for id_, own in versions.items()}
    for stored in snapshot.load([node for node in sets if node.id in found], [SET_PROPERTIES]):
        id_, said = stored.node.id, stored.aspects.get(SET_PROPERTIES)
        if said and said.change.revision > found[id_].aspects[VERSION].change.revision:
            named = stored.value(SET_PROPERTIES)["latest"]
            found[id_] = next((one for one in versions[id_] if one.node.urn == named), found[id_])
    return found
