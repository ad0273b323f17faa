"""Data products, and the assets that each holds."""

from collections.abc import Sequence
from itertools import islice

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.new_entities import unused_urn
from lakemark.catalog.core.relations import as_wholes, pointing_at, present
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import limits
from lakemark.model.access import Right
from lakemark.model.codec import Json
from lakemark.model.names import check_name
from lakemark.model.records import Node

PRODUCT, _PROPERTIES = "dataProduct", "dataProductProperties"


def products_holding(snapshot: Snapshot, node: Node, aspects: dict[str, Json]) -> list[Node]:
    """Today's. Either side can say so."""
    holding = pointing_at(snapshot, [node, *snapshot.twins_of(node)], "DataProductContains")
    stated = (one["destinationUrn"] for one in aspects.get("dataProducts", {}).get("dataProducts", ()))
    found = {one.id: one for one in (*islice(holding, limits.LISTED_ON_PAGE), *present(snapshot, stated))}
    return sorted(found.values(), key=lambda one: one.name.casefold())[: limits.LISTED_ON_PAGE]


def assets_in(snapshot: Snapshot, aspects: dict[str, Json], at: int | None) -> list[Node]:
    """Of the product that has these aspects, with its output ports first."""
    entries = sorted(aspects.get(_PROPERTIES, {}).get("assets", ()), key=lambda e: not e.get("outputPort"))
    return as_wholes(snapshot, present(snapshot, (one["destinationUrn"] for one in entries), at), at)


@operation
def create(edit: Editor, id_: str | None, name: str, description: str | None, domain: Node | None) -> str:
    """Gives the URN."""
    check_name(name)
    urn = unused_urn(edit, PRODUCT, id_)
    edit.update(urn, _PROPERTIES, name=name, description=description)
    edit.update(urn, "domains", domains=[domain.urn] if domain else None)
    return urn


@operation
def update(edit: Editor, product: Node, name: str | None, description: str | None = None) -> None:
    """What is None stays."""
    if name is not None:
        check_name(name)
        edit.update(product.urn, _PROPERTIES, name=name)
    if description is not None:
        edit.update(product.urn, _PROPERTIES, description=description)


@operation
def assign(edit: Editor, assets: Sequence[Node], product: Node | None) -> None:
    """They leave every other product that the caller can see."""
    edit.preload(assets)
    stated = [one["destinationUrn"] for asset in assets for one in _stated(edit, asset)]
    holding = {one.id: one for one in (*pointing_at(edit, assets, "DataProductContains"), *present(edit, stated))}
    take_out(edit, assets, [one for one in holding.values() if one != product])
    put_in(edit, assets, [product] if product else [])


@operation
def put_in(edit: Editor, assets: Sequence[Node], products: Sequence[Node]) -> None:
    _require_write(edit, assets)
    for product in products:
        entries = edit.current(product.urn, _PROPERTIES).get("assets", [])
        held = {one["destinationUrn"] for one in entries}
        if new := dict.fromkeys(asset.urn for asset in assets if asset.urn not in held):
            added = ({"destinationUrn": urn, "created": edit.stamp} for urn in new)
            edit.update(product.urn, _PROPERTIES, assets=[*entries, *added])


@operation
def take_out(edit: Editor, assets: Sequence[Node], products: Sequence[Node]) -> None:
    """On both sides, as either can say that a product holds an asset. A product may name one by an alias."""
    _require_write(edit, assets)
    edit.preload(assets)
    ids, left = {asset.id for asset in assets}, {product.urn for product in products}
    for product in products:
        if entries := edit.current(product.urn, _PROPERTIES).get("assets"):
            named = edit.by_urns({one["destinationUrn"] for one in entries})
            leaving = {urn for urn, node in named.items() if node.id in ids}
            edit.update(product.urn, _PROPERTIES, assets=[e for e in entries if e["destinationUrn"] not in leaving])
    for asset in assets:
        if stated := _stated(edit, asset):
            edit.update(asset.urn, "dataProducts", dataProducts=[e for e in stated if e["destinationUrn"] not in left])


def _stated(edit: Editor, asset: Node) -> list[Json]:
    entries: list[Json] = edit.current(asset.urn, "dataProducts").get("dataProducts", [])
    return entries


def _require_write(edit: Editor, assets: Sequence[Node]) -> None:
    """The guard would not ask, as it is the product that changes."""
    rights = edit.authorizer.rights_on(assets)
    for asset in assets:
        if Right.WRITE not in rights[asset.id]:
            edit.authorizer.require(asset, Right.WRITE, "change the data products of")
