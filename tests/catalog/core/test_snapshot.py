"""Reads fail closed: forgetting to give a caller rights, or to filter, shows nothing."""

import pytest

from lakemark.catalog.assets.descriptions import describe
from lakemark.model.errors import Forbidden, NotFound
from lakemark.model.queries import Search
from lakemark.model.records import Caller
from lakemark.store.database import Connection
from tests.support.build import dataset, described, schema

TABLE = dataset("orders")


@pytest.fixture
def catalog(lite):
    lite.write(described(TABLE, "Sold"), (TABLE, "schemaMetadata", schema("id")))
    return lite.services.catalog


@pytest.fixture
def table(lite, catalog):
    """The node, as somebody who may see it found it."""
    return lite.run(catalog.read(Caller.unlimited("root"), lambda snapshot: snapshot.existing(TABLE)))


READS = {
    "node": lambda snapshot, table: snapshot.node(TABLE),
    "by_urns": lambda snapshot, table: snapshot.by_urns([TABLE]),
    "by_ids": lambda snapshot, table: snapshot.by_ids([table.id]),
    "of_kind": lambda snapshot, table: snapshot.of_kind("dataset"),
    "columns": lambda snapshot, table: snapshot.columns(table),
    "load": lambda snapshot, table: snapshot.load([table], None),
    "values": lambda snapshot, table: snapshot.values([table], "datasetProperties"),
    "encoded_value": lambda snapshot, table: snapshot.encoded_value(TABLE, "datasetProperties"),
}


def test_a_caller_with_the_defaults_reads_nothing_even_with_the_node_in_hand(lite, catalog, table):
    def answered(caller):
        return lite.run(catalog.read(caller, lambda s: [name for name, read in READS.items() if read(s, table)]))

    assert answered(Caller.unlimited("root")) == list(READS)
    assert answered(Caller()) == []


def test_a_caller_with_the_defaults_finds_nothing(lite, catalog):
    assert lite.run(catalog.search.hits(Caller.unlimited("root"), Search(), 0)).total > 0
    assert lite.run(catalog.search.hits(Caller(), Search(), 0)).total == 0


def test_a_caller_with_the_defaults_changes_nothing(lite, catalog, table):
    head = lite.head()
    with pytest.raises((Forbidden, NotFound)):
        lite.run(catalog.write(Caller(), lambda transaction: describe(transaction, table, "Mine")))
    assert lite.head() == head


def test_snapshots_and_transactions_have_no_public_connection(lite, catalog):
    def connections(snapshot):
        return [
            name
            for holder in (snapshot, snapshot.authorizer)
            for name in dir(holder)
            if not name.startswith("_") and isinstance(getattr(holder, name), Connection)
        ]

    assert lite.run(catalog.read(Caller(), connections)) == []
    assert lite.run(catalog.write(Caller(), connections)) == []
