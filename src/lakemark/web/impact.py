"""What depends on an entity and whom to tell, as a page and as CSV."""

from litestar import get

from lakemark.api.call import Call, Reply
from lakemark.catalog.assets.entity_details import header_of_whole
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.lineage.impact import AffectedOwner, impact_with_owners
from lakemark.formats.csv_escapes import csv_header, csv_lines
from lakemark.model.codec import Json
from lakemark.model.verdicts import Dependent
from lakemark.web import text
from lakemark.web.downloads import attachment
from lakemark.web.pages import Paging, as_of, page, read

_DEPENDENTS = 100
_CSV_HEADER = ("name", "type", "path", "hops", "certain", "indirect", "owners", "addresses", "urn")


@get("/ui/impact")
async def impact(request: Call) -> Reply:
    urn, moment, paging = request.required("urn"), as_of(request), Paging.of(request, _DEPENDENTS)

    def work(snapshot: Snapshot) -> Json:
        subject = header_of_whole(snapshot, urn, moment)
        found = impact_with_owners(snapshot, subject.card.node, subject.at)
        names = {owner.urn: owner.name for owner in found.owners}
        unowned = sum(names.keys().isdisjoint(one.owners) for one in found.dependents)
        return {"subject": subject, "impact": found, "names": names, "unowned": unowned}

    return await page(request, "impact", paging=paging, **await read(request, work))


def _cells(one: Dependent, known: dict[str, AffectedOwner]) -> tuple[str, ...]:
    owners = [known[urn] for urn in one.owners if urn in known]
    return (
        one.name,
        text.kind_label(one.kind),
        ".".join(one.path[1:-1]),
        str(one.depth),
        *("yes" if flag else "no" for flag in (one.certain, one.indirect)),
        "; ".join(owner.name for owner in owners),
        "; ".join(owner.email for owner in owners if owner.email),
        one.urn,
    )


@get("/ui/impact.csv")
async def download(request: Call) -> Reply:
    urn, moment = request.required("urn"), as_of(request)

    def work(snapshot: Snapshot) -> Reply:
        subject = header_of_whole(snapshot, urn, moment)
        found = impact_with_owners(snapshot, subject.card.node, subject.at)
        owners = {owner.urn: owner for owner in found.owners}
        body = csv_header(_CSV_HEADER) + csv_lines(_cells(one, owners) for one in found.dependents)
        name = f"impact-nearest-{len(found.dependents)}.csv" if found.truncated else "impact.csv"
        return Reply(body, media_type=b"text/csv; charset=utf-8", headers=attachment(name))

    return await read(request, work)


ROUTES = [impact, download]
