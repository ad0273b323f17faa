"""Which entity a loaded structure is: the one with its external id, else the one at its path, else a new one."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.csv.upload import Unit
from lakemark.model import urns
from lakemark.model.minting import SETTINGS, Minter
from lakemark.model.placement import clean_name, plain_segment
from lakemark.model.records import Node
from lakemark.model.structures import RECORD
from lakemark.store import nodes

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
_LONGEST_URN = 2000


@dataclass
class RowMatch:
    unit: Unit
    # None for one that does not exist yet.
    node: Node | None
    urn: str
    # From the system down to its parent.
    above: list[Node]
    minter: Minter


def match_units(
    edit: Editor, system: Node, units: Sequence[Unit], known: dict[str, Node], is_uploaded: Callable[[str], bool]
) -> list[RowMatch]:
    """`known` has the stored nodes of the units and of their parents, by external id."""
    wanted = [known[id_] for unit in units for id_ in (unit.head.row.external_id, unit.head.parent) if id_ in known]
    chains = {chain[-1].id: chain[1:] for chain in edit.ancestor_chains([system, *wanted])}
    minters: dict[int, Minter] = {}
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
        if above[0].id not in minters:
            minters[above[0].id] = Minter.of(above[0].urn, edit.current(above[0].urn, SETTINGS))
        places.append(RowMatch(unit, node, node.urn if node else "", above, minters[above[0].id]))
    _resolve(edit, [place for place in places if place.node is None])
    return places


def _kind_of(unit: Unit) -> str:
    return "container" if unit.head.row.type.lower() in _CONTAINER_TYPES and not unit.fields else "dataset"


def _urn(place: RowMatch, suffix: str = "") -> str:
    path = [*(node.name for node in place.above[1:]), place.unit.head.row.name + suffix]
    if _kind_of(place.unit) == "container":
        return place.minter.container(path)
    urn = place.minter.asset("dataset", path)
    return urn if len(urn) <= _LONGEST_URN else place.minter.asset("dataset", [digest_of(urn, 32)])


def digest_of(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def _resolve(edit: Editor, places: list[RowMatch]) -> None:
    spots = [(place.above[-1].id, plain_segment(clean_name(place.unit.head.row.name))) for place in places]
    at_spot = nodes.at_segments(unfiltered(edit), spots)
    natural = [_urn(place) for place in places]
    by_urn = {urn: node for urn, node in nodes.by_urns(unfiltered(edit), natural).items() if node.exists}
    edit.preload([*at_spot.values(), *by_urn.values()])
    taken = set()
    for place, spot, urn in zip(places, spots, natural, strict=True):
        row, sibling = place.unit.head.row, at_spot.get(spot)
        # The same segment is not enough: `a.b` and `a_b` share one.
        candidates = [
            node for node in (by_urn.get(urn), sibling if sibling and sibling.name == row.name else None) if node
        ]
        free = (
            n
            for n in candidates
            if n.kind == _kind_of(place.unit) and n.urn not in taken and not edit.current(n.urn, RECORD)
        )
        place.node = next(free, None)
        if place.node is not None:
            place.urn = place.node.urn
        else:
            place.urn = _urn(place, f"_{digest_of(row.external_id)}") if urn in by_urn or urn in taken else urn
        taken.add(place.urn)
