"""Filling an empty catalog with a small company, in steps, so that it has a history."""

import logging
from collections.abc import Callable, Iterable

from lakemark.catalog.catalog import Catalog
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance import glossary, tags
from lakemark.model.records import Caller, now_millis
from lakemark.model.writes import Proposal
from lakemark.server.demo import company, history
from lakemark.server.demo.aspects import TABLES, dashboards, data_product, described, groundwork, term_urn, urn_of

log = logging.getLogger(__name__)


def _tag(name: str, *targets: str) -> Callable[[Transaction], None]:
    def work(transaction: Transaction) -> None:
        for target in targets:
            tags.attach_by_name(transaction, urn_of(target), [name], propagate=name == "pii" or None)

    return work


def _define(transaction: Transaction) -> None:
    uses = {"daily_revenue.net_revenue": "Net revenue", "customer_360.lifetime_value": "Lifetime value"}
    for column, term in uses.items():
        glossary.attach(transaction, [transaction.named(urn_of(column))], add=[transaction.named(term_urn(term))])


def _altered(table: str, old: str, new: str) -> Iterable[Proposal]:
    return described(TABLES[table]._replace(columns=TABLES[table].columns.replace(old, new)))


async def fill(catalog: Catalog) -> None:
    if await catalog.changelog.head(Caller.unlimited("demo")):
        log.info("the catalog is not empty, so --demo adds nothing")
        return

    async def ingest(actor: str, *parts: Iterable[Proposal]) -> None:
        await catalog.writes.apply(
            Caller.unlimited(actor), [proposal for part in parts for proposal in part], ingestion=True
        )

    await ingest("catalog-sync", groundwork(), *map(described, company.TABLES), dashboards(), data_product())
    await catalog.write(Caller.unlimited("platform-team"), _tag("production", "shop"))
    personal = ("customers.email", "customers.full_name", "orders.ship_address", "page_views.ip_address")
    await catalog.write(Caller.unlimited("privacy-team"), _tag("pii", *personal))
    await catalog.write(Caller.unlimited("analytics-team"), _define)
    await catalog.write(Caller.unlimited("finance-team"), _tag("certified", "daily_revenue", "customer_360"))
    await ingest(
        "catalog-sync",
        _altered("orders", "total integer", "total numeric(10,2)"),
        _altered("customers", "fax text", "newsletter boolean -- Whether they have agreed to get it"),
    )
    await ingest("nightly", history.month(now_millis()))
