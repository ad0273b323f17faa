"""Data products, and the assets that each holds."""

from itertools import islice

from lakemark.catalog.core.relations import as_wholes, pointing_at, present
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import limits
from lakemark.model.codec import Json
from lakemark.model.records import Node

PRODUCT = "dataProduct"


def products_holding(snapshot: Snapshot, node: Node, aspects: dict[str, Json]) -> list[Node]:
    """Today's. Either side can say so."""
    holding = pointing_at(snapshot, [node, *snapshot.twins_of(node)], "DataProductContains")
    stated = (one["destinationUrn"] for one in aspects.get("dataProducts", {}).get("dataProducts", ()))
    found = {one.id: one for one in (*islice(holding, limits.LISTED_ON_PAGE), *present(snapshot, stated))}
    return sorted(found.values(), key=lambda one: one.name.casefold())[: limits.LISTED_ON_PAGE]


def assets_in(snapshot: Snapshot, aspects: dict[str, Json], at: int | None) -> list[Node]:
    """Of the product that has these aspects, with its output ports first."""
    entries = sorted(aspects.get("dataProductProperties", {}).get("assets", ()), key=lambda e: not e.get("outputPort"))
    return as_wholes(snapshot, present(snapshot, (one["destinationUrn"] for one in entries), at), at)
