"""The lists of other entities on an overview."""

from typing import Any, NamedTuple

from lakemark.api.call import Call
from lakemark.catalog.assets import browsing
from lakemark.catalog.assets.cards import Card, cards, with_health
from lakemark.catalog.assets.entity_details import EntityDetails
from lakemark.catalog.assets.foreign_keys import joins_of
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import data_products
from lakemark.catalog.governance.glossary import TERM, TERM_GROUP
from lakemark.catalog.lineage.neighbours import beside
from lakemark.model.access import OWNER_KINDS
from lakemark.model.queries import Criterion, Search
from lakemark.model.records import Node, State
from lakemark.web.home import CHILDREN
from lakemark.web.pages import Paging, read

_COVERED = 50
_NEIGHBOURS = 25
# These have no columns, and what they read and feed is most of what they are.
_KNOWN_BY_LINEAGE = ("chart", "dashboard", "dataJob", "schemaField")
# For what other entities point at: the heading of their list, the search page's parameter, and the search field.
_USES = {
    "tag": ("Covers", "tag", ""),
    TERM: ("Used on", "term", "glossaryTerms"),
    TERM_GROUP: ("Holds", "", "parentNode"),
    "domain": ("In this domain", "domain", "domains"),
    "test": ("Fails on", "", "failingTests"),
    **dict.fromkeys(OWNER_KINDS, ("Owns", "owner", "owners")),
}


class Uses(NamedTuple):
    heading: str
    # The search page's, if it can list the same.
    params: dict[str, str] | None
    hits: list[Card]
    total: int
    paging: Paging


def _listed(snapshot: Snapshot, found: list[Node], at: int | None = None) -> list[Card]:
    return with_health(snapshot, cards(snapshot, found, at), at)


def _neighbours(snapshot: Snapshot, details: EntityDetails, heading: str, upstream: bool, call: Call) -> Uses:
    id_, at, paging = details.subject.card.node.id, details.subject.at, Paging.of(call, _NEIGHBOURS, heading.lower())
    found = sorted(beside(snapshot, [id_], upstream, at)[id_].values(), key=lambda one: (one.name.casefold(), one.id))
    return Uses(heading, None, _listed(snapshot, paging.window.of(found), at), len(found), paging)


def lists_of(snapshot: Snapshot, details: EntityDetails, call: Call) -> dict[str, Any]:
    node, at, below = details.subject.card.node, details.subject.at, browsing.Children([], None)
    if node.state != State.HARD_DELETED and node.segment:
        below = browsing.children(
            snapshot, node.urn, CHILDREN, None, None if at is None else Moment(at), with_columns=False
        )
    sides = {"Reads": True, "Feeds": False} if node.kind in _KNOWN_BY_LINEAGE else {}
    return {
        "children": _listed(snapshot, below.nodes, at),
        "cursor": below.cursor,
        "beside": [_neighbours(snapshot, details, heading, up, call) for heading, up in sides.items()],
        "joins": joins_of(snapshot, node, at) if node.kind == "dataset" else None,
        "products": data_products.products_holding(snapshot, node, details.aspects) if at is None else [],
    }


async def uses_of(call: Call, details: EntityDetails) -> Uses | None:
    node, at, paging = details.subject.card.node, details.subject.at, Paging.of(call, _COVERED)

    def held(snapshot: Snapshot) -> Uses:
        assets = data_products.assets_in(snapshot, details.aspects, at)
        return Uses("Holds", None, _listed(snapshot, paging.window.of(assets), at), len(assets), paging)

    if node.kind == data_products.PRODUCT:
        return await read(call, held)
    if node.kind not in _USES or at is not None:
        return None
    heading, parameter, field = _USES[node.kind]
    query = Search(filter=((Criterion(field, (node.urn,)),),)) if field else Search(tags=(node.urn,))
    found = await call.catalog.search.window(call.caller, query, *paging.window)
    hits = await read(call, lambda snapshot: _listed(snapshot, [entity.node for entity in found.entities]))
    return Uses(heading, {parameter: node.urn} if parameter else None, hits, found.total, paging)
