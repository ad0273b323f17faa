"""An entity's overview, and why it has a tag."""

from typing import Any

from litestar import get

from lakemark.api.call import Call, Reply
from lakemark.catalog.access.roles import rules_naming
from lakemark.catalog.assets import browsing
from lakemark.catalog.assets.cards import cards
from lakemark.catalog.assets.entity_details import EntityDetails, details_of, header_of
from lakemark.catalog.assets.input_fields import input_fields_of
from lakemark.catalog.assets.origins import origins_of
from lakemark.catalog.core.paging import Window
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.glossary import TERM, TERM_GROUP
from lakemark.catalog.governance.tag_inheritance import effective_tags
from lakemark.catalog.lineage.neighbours import neighbours
from lakemark.catalog.lineage.untraced import untraced_columns
from lakemark.catalog.quality.check_names import names_of_checks
from lakemark.catalog.quality.checks import checks_of
from lakemark.model import propagation
from lakemark.model.access import OWNER_KINDS
from lakemark.model.errors import NotFound
from lakemark.model.queries import Criterion, Search
from lakemark.model.records import State
from lakemark.web import text
from lakemark.web.home import CHILDREN
from lakemark.web.pages import Paging, as_of, page, read

_COLUMNS = 200
_COVERED = 50
_NEIGHBOURS = 25
_TESTS = 100
# These have no columns, and what they read and feed is most of what they are.
_KNOWN_BY_LINEAGE = ("chart", "dashboard", "dataJob", "schemaField")
# For what other entities point at: the heading of their list, the search page's parameter, and the search field.
_USES = {
    "tag": ("Covers", "tag", ""),
    TERM: ("Used on", "term", "glossaryTerms"),
    TERM_GROUP: ("Holds", "", "parentNode"),
    "domain": ("In this domain", "domain", "domains"),
    **dict.fromkeys(OWNER_KINDS, ("Owns", "owner", "owners")),
}


def _links(details: EntityDetails) -> dict[str, str]:
    """By address, a label."""
    elements = details.aspects.get("institutionalMemory", {}).get("elements", ())
    found = {value.get("externalUrl"): "Open in its source" for value in details.aspects.values()}
    found |= {one["url"]: one["description"] or one["url"] for one in elements}
    return {str(url): label for url, label in found.items() if text.is_web_address(url)}


async def _uses(call: Call, details: EntityDetails) -> dict[str, Any] | None:
    node, paging = details.subject.card.node, Paging.of(call, _COVERED)
    if node.kind not in _USES or details.subject.at is not None:
        return None
    heading, parameter, field = _USES[node.kind]
    query = Search(filter=((Criterion(field, (node.urn,)),),)) if field else Search(tags=(node.urn,))
    found = await call.catalog.search.window(call.caller, query, *paging.window)
    params = {parameter: node.urn} if parameter else None
    hits = await read(call, lambda snapshot: cards(snapshot, [entity.node for entity in found.entities]))
    return {"heading": heading, "params": params, "hits": hits, "total": found.total, "paging": paging}


def _with_twins(snapshot: Snapshot, details: EntityDetails) -> dict[str, Any]:
    node, at = details.subject.card.node, details.subject.at
    twins = snapshot.twins_of(node, at)
    own = snapshot.as_stored().load([node], None, at)[0] if twins else None
    checks = checks_of(snapshot, [node])[node.id][:_TESTS] if at is None else []
    return {
        "twins": twins,
        "stored": {name: own.value(name) for name in sorted(own.aspects)} if own else details.aspects,
        "tests": [check for check in checks if check.counts],
        "test_names": names_of_checks(snapshot, checks),
    }


@get("/ui/entity")
async def overview(request: Call) -> Reply:
    urn, moment, find = request.required("urn"), as_of(request), request.text("find") or ""
    paging = Paging.of(request, _COLUMNS)

    def work(snapshot: Snapshot) -> tuple[EntityDetails, dict[str, Any]]:
        details = details_of(snapshot, urn, moment, find, paging.window)
        node, found = details.subject.card.node, browsing.Children([], None)
        if node.state != State.HARD_DELETED and node.segment:
            found = browsing.children(snapshot, node.urn, CHILDREN, None, moment, with_columns=False)
        sides = {"Reads": True, "Feeds": False} if node.kind in _KNOWN_BY_LINEAGE else {}
        beside = {side: neighbours(snapshot, details.subject, up, Window(0, _NEIGHBOURS)) for side, up in sides.items()}
        children = cards(snapshot, found.nodes, details.subject.at)
        rules = rules_naming(snapshot, node) if node.kind == "tag" else None
        origins = origins_of(snapshot, node.urn) if moment is None and node.is_present else []
        return details, {
            "children": children,
            "cursor": found.cursor,
            "beside": beside,
            "fields": input_fields_of(snapshot, details.subject, find, paging.window),
            "rules": rules,
            "origins": origins,
            "untraced": untraced_columns(snapshot, node, details.subject.at),
            **_with_twins(snapshot, details),
        }

    details, below = await read(request, work)
    return await page(
        request,
        "entity",
        subject=details.subject,
        details=details,
        links=_links(details),
        propagates=propagation.propagates(details.aspects.get("details", {})),
        uses=await _uses(request, details),
        find=find,
        paging=paging,
        **below,
    )


@get("/ui/why")
async def why(request: Call) -> Reply:
    urn, tag, moment = request.required("urn"), request.required("tag"), as_of(request)

    def work(snapshot: Snapshot) -> dict[str, Any]:
        subject = header_of(snapshot, urn, moment)
        found = next((one for one in effective_tags(snapshot, urn, moment) if one.tag.urn == tag), None)
        if found is None:
            raise NotFound("it no longer has this tag")
        way = cards(snapshot, [*found.via, subject.card.node], subject.at)
        about = cards(snapshot, [found.tag], subject.at)[0]
        return {"subject": subject, "found": found, "way": way, "about": about}

    return await page(request, "why", **await read(request, work))


ROUTES = [overview, why]
