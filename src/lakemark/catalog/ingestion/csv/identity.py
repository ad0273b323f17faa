"""Which entity a loaded structure is: the one with its external id, else the one at its path, else a new one."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import Home, Resolver, Wish
from lakemark.catalog.ingestion.csv.upload import Unit
from lakemark.model import urns
from lakemark.model.records import Node
from lakemark.model.structures import RECORD

_CONTAINER_TYPES = {
    "database",
    "schema",
    "folder",
    "directory",
    "catalog",
    "bucket",
    "project",
    "workspace",
    "container",
}


@dataclass
class RowMatch:
    unit: Unit
    # None for one that does not exist yet.
    node: Node | None
    urn: str
    # From the system down to its parent.
    above: list[Node]
    home: Home
    aliases: Sequence[str] = ()


def match_units(
    edit: Editor, system: Node, units: Sequence[Unit], known: dict[str, Node], is_uploaded: Callable[[str], bool]
) -> list[RowMatch]:
    """`known` has the stored nodes of the units and of their parents, by external id."""
    wanted = [known[id_] for unit in units for id_ in (unit.head.row.external_id, unit.head.parent) if id_ in known]
    chains = {chain[-1].id: chain[1:] for chain in edit.ancestor_chains([system, *wanted])}
    resolver, homes = Resolver(edit), dict[int, Home]()
    places = []
    for unit in units:
        node = known.get(unit.head.row.external_id)
        node = node if node and node.kind != urns.COLUMN and len(chains[node.id]) > 1 else None
        parent = known.get(unit.head.parent or "", system)
        above = [one for one in chains[parent.id] if one.kind != urns.COLUMN] or [system]
        if node is not None:
            stored = chains[node.id][:-1]
            # A structure stays in its first system, and with a parent that the upload says nothing about.
            is_kept = unit.head.parent is None and not is_uploaded(
                edit.current(stored[-1].urn, RECORD).get("externalId", stored[-1].urn)
            )
            if is_kept or above[0].id != stored[0].id:
                above = stored if is_kept or unit.head.parent else stored[:1]
        if above[0].id not in homes:
            homes[above[0].id] = resolver.home(above[0])
        places.append(RowMatch(unit, node, node.urn if node else "", above, homes[above[0].id]))
    _resolve(edit, resolver, [place for place in places if place.node is None])
    return places


def _kind_of(unit: Unit) -> str:
    return "container" if unit.head.row.type.lower() in _CONTAINER_TYPES and not unit.fields else "dataset"


def _resolve(edit: Editor, resolver: Resolver, places: list[RowMatch]) -> None:
    """An entity that another external id names is another structure, whatever its path."""
    groups: dict[tuple[int, str], list[RowMatch]] = defaultdict(list)
    for place in places:
        groups[place.home.system.id, _kind_of(place.unit)].append(place)
    for (_, kind), group in groups.items():
        paths = [(*(node.name for node in place.above[1:]), place.unit.head.row.name) for place in group]
        wishes = [Wish(path, p.above[-1], p.unit.head.row.external_id) for path, p in zip(paths, group, strict=True)]
        matches = resolver.match(group[0].home, kind, wishes, lambda node: not edit.current(node.urn, RECORD))
        for place, match in zip(group, matches, strict=True):
            place.node, place.urn, place.aliases = match.node, match.urn, match.aliases
