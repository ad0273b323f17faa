"""Filling an empty catalog with a small company, in steps, so that it has a history."""

import logging
from collections.abc import Callable, Iterable

from lakemark.catalog.catalog import Catalog
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.governance import curating, tagging
from lakemark.model.records import Caller
from lakemark.model.writes import Proposal
from lakemark.server.demo import company
from lakemark.server.demo.aspects import TABLES, dashboards, described, groundwork, term_urn, urn_of

log = logging.getLogger(__name__)


def _tag(name: str, *targets: str) -> Callable[[Editor], None]:
    def work(edit: Editor) -> None:
        for target in targets:
            tagging.change_by_name(edit, urn_of(target), [name], [], propagate=name == "pii" or None)

    return work


def _define(edit: Editor) -> None:
    uses = {"daily_revenue.net_revenue": "Net revenue", "customer_360.lifetime_value": "Lifetime value"}
    for column, term in uses.items():
        tagging.attach(edit, curating.named(edit, urn_of(column)), [term_urn(term)], [], tagging.TERMS)


def _altered(table: str, old: str, new: str) -> Iterable[Proposal]:
    return described(TABLES[table]._replace(columns=TABLES[table].columns.replace(old, new)))


async def fill(catalog: Catalog) -> None:
    if await catalog.changelog.head(Caller()):
        log.info("the catalog is not empty, so --demo adds nothing")
        return

    async def ingest(actor: str, *parts: Iterable[Proposal]) -> None:
        await catalog.writes.apply(Caller(actor), [proposal for part in parts for proposal in part], ingestion=True)

    await ingest("catalog-sync", groundwork(), *map(described, company.TABLES), dashboards())
    await catalog.tree.edit(Caller("platform-team"), _tag("production", "shop"))
    personal = ("customers.email", "customers.full_name", "orders.ship_address", "page_views.ip_address")
    await catalog.tree.edit(Caller("privacy-team"), _tag("pii", *personal))
    await catalog.tree.edit(Caller("analytics-team"), _define)
    await catalog.tree.edit(Caller("finance-team"), _tag("certified", "daily_revenue", "customer_360"))
    await ingest(
        "catalog-sync",
        _altered("orders", "total integer", "total numeric(10,2)"),
        _altered("customers", "fax text", "newsletter boolean -- Whether they have agreed to get it"),
    )
