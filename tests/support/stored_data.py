"""A catalog with something of everything in it, and ways to look at its database from outside."""

from contextlib import closing

from lakemark.server.verification import verify
from lakemark.store.backup import dumping
from lakemark.store.migrate import database_at
from tests.support.api import ok
from tests.support.build import column, dataset, described, schema, tags, upstreams
from tests.support.gravitino import Lake, change
from tests.support.truedat import System

ORDERS, RAW, FOLDER = dataset("orders"), dataset("raw"), "urn:li:container:sales"


def profile(urn, time, rows):
    return urn, "datasetProfile", {"timestampMillis": time, "rowCount": rows}


def stock(site):
    site.write(
        (FOLDER, "containerProperties", {"name": "sales"}),
        described(RAW, "as it came"),
        described(ORDERS, "first"),
        (ORDERS, "container", {"container": FOLDER}),
        (ORDERS, "schemaMetadata", schema("id", "total")),
        (ORDERS, "globalTags", tags("gold")),
        (ORDERS, "upstreamLineage", upstreams(RAW, columns=[(column(RAW, "id"), column(ORDERS, "id"))])),
        profile(ORDERS, 1, 10),
        run="one",
    )
    site.write(described(ORDERS, 'año "二"\n\x00\u2028😀'), profile(ORDERS, 1, 11), described(dataset("gone")))
    site.delete(dataset("gone"))
    lake = Lake(site, "lake")
    lake.tag("table", "shop.sales.orders", "pii")
    lake.alter(Lake.TABLE, change("renameColumn", oldFieldName=["email"], newFieldName="mail"))
    lake.alter(Lake.TABLE, change("rename", newName="sold"))
    System(site).load()
    ok(site.get("/v1/search"))


def contents(settings):
    """By table: its counter, and its rows in an order of their own."""
    with dumping(database_at(settings.data, settings.database)) as dump:
        return {table.name: (table.counter, sorted(table.rows, key=repr)) for table in dump.tables}


def run_sql(settings, *statements):
    with closing(database_at(settings.data, settings.database).connect()) as db, db.transaction(write=True):
        for statement in statements:
            db.rows(*([statement] if isinstance(statement, str) else statement))


def findings(settings):
    return [f"{finding.area}: {finding.text}" for finding in verify(settings).findings]
