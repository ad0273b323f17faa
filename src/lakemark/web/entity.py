"""An entity's overview, and why it has a tag."""

from typing import Any

from litestar import get

from lakemark.api.call import Call, Reply
from lakemark.catalog.access.abilities import may_untag
from lakemark.catalog.access.roles import rules_naming
from lakemark.catalog.assets.cards import Card, cards, full_names
from lakemark.catalog.assets.entity_details import EntityDetails, details_of, header_of
from lakemark.catalog.assets.input_fields import input_fields_of
from lakemark.catalog.assets.mentions import names_mentioned
from lakemark.catalog.assets.origins import origins_of
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.deprecation import deprecation_of
from lakemark.catalog.governance.people import contact_of
from lakemark.catalog.governance.tag_inheritance import effective_tags
from lakemark.catalog.lineage.untraced import untraced_columns
from lakemark.model import limits, propagation
from lakemark.model.access import OWNER_KINDS
from lakemark.model.errors import NotFound
from lakemark.web import text
from lakemark.web.entity_lists import lists_of, uses_of
from lakemark.web.entity_tools import tools_of
from lakemark.web.pages import Paging, as_of, page, read
from lakemark.web.quality_sections import Quality, quality_of

_COLUMNS = 200


def _links(details: EntityDetails) -> dict[str, str]:
    """By address, a label."""
    elements = details.aspects.get("institutionalMemory", {}).get("elements", ())
    found = {value.get("externalUrl"): "Open in its source" for value in details.aspects.values()}
    found |= {one["url"]: one["description"] or one["url"] for one in elements}
    return {str(url): label for url, label in found.items() if text.is_web_address(url)}


def _about(snapshot: Snapshot, details: EntityDetails) -> dict[str, Any]:
    node, at = details.subject.card.node, details.subject.at
    twins = snapshot.twins_of(node, at)
    own = snapshot.as_stored().load([node], None, at)[0] if twins else None
    return {
        "twins": twins,
        "stored": {name: own.value(name) for name in sorted(own.aspects)} if own else details.aspects,
        "links": _links(details),
        "deprecation": deprecation_of(snapshot, node, at) if details.subject.card.is_deprecated else None,
        "contact": contact_of(snapshot, node, details.aspects, at) if node.kind in OWNER_KINDS else None,
        "rules": rules_naming(snapshot, node) if node.kind == "tag" else None,
        "propagates": propagation.propagates(details.aspects.get("details", {})),
        "origins": origins_of(snapshot, node.urn) if at is None and node.is_present else [],
        "untraced": untraced_columns(snapshot, node, at),
    }


def _names(snapshot: Snapshot, details: EntityDetails, quality: Quality, children: list[Card]) -> dict[str, str]:
    """By URN, for the entities that the page's texts mention."""
    incidents = quality.report.incidents if quality.report else filter(None, [quality.incident])
    texts = [
        *details.properties.values(),
        *(text for one in incidents for text in (one.raised_by, one.changed_by, one.description, one.message)),
        details.aspects.get("deprecation", {}).get("note"),
        *(card.description for card in (details.subject.card, *details.columns, *children)),
    ]
    return names_mentioned(snapshot, texts, details.subject.at)


@get("/ui/entity")
async def overview(request: Call) -> Reply:
    urn, moment, find = request.required("urn"), as_of(request), request.text("find") or ""
    paging, checks_paging = Paging.of(request, _COLUMNS), Paging.of(request, limits.LISTED_ON_PAGE, "checks")

    def work(snapshot: Snapshot) -> dict[str, Any]:
        details = details_of(snapshot, urn, moment, find, paging.window)
        quality = quality_of(snapshot, details, checks_paging.window)
        lists = lists_of(snapshot, details, request)
        return {
            "subject": details.subject,
            "details": details,
            "fields": input_fields_of(snapshot, details.subject, find, paging.window),
            "quality": quality,
            "names": _names(snapshot, details, quality, lists["children"]),
            **_about(snapshot, details),
            **tools_of(snapshot, details),
            **lists,
        }

    values = await read(request, work)
    uses = await uses_of(request, values["details"])
    return await page(request, "entity", uses=uses, find=find, paging=paging, checks_paging=checks_paging, **values)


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
        return {
            "subject": subject,
            "found": found,
            "way": way,
            "about": about,
            "names": full_names(snapshot, [step.node for step in way], subject.at),
            "may_untag": subject.may_tag and may_untag(snapshot, subject.card.node, found.tag),
        }

    return await page(request, "why", **await read(request, work))


ROUTES = [overview, why]
