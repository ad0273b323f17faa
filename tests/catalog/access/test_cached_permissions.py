"""What a server remembers of a caller's rights never outlasts them."""

import random
import threading

import pytest

from lakemark.catalog.access import permission_cache
from lakemark.model.records import Caller
from tests.support.api import ok
from tests.support.build import column, dataset, described, owners, schema, tags, upstreams
from tests.support.secured import METALAKE


def test_a_neighbour_that_was_seen_is_hidden_at_once_by_a_tag_or_a_move(admin_on_each):
    admin, table, vault = admin_on_each, dataset("report"), "urn:li:container:vault"
    tagged, moved = dataset("tagged"), dataset("moved")
    admin.write(described(tagged), described(moved), (table, "upstreamLineage", upstreams(tagged, moved)))
    admin.write((vault, "containerProperties", {"name": "vault"}), (vault, "globalTags", tags("secret")))
    reader = admin.user("reader", ("read", METALAKE), ("read", "secret", "deny"))

    def sources():
        stated = {one["dataset"] for one in reader.aspect(table, "upstreamLineage")["upstreams"]}
        assert stated == {node["urn"] for node in reader.lineage(table)["nodes"]}
        return stated

    assert sources() == sources() == {tagged, moved}
    admin.write((tagged, "globalTags", tags("secret")))
    assert sources() == {moved}
    admin.write((moved, "container", {"container": vault}))
    assert sources() == set()


@pytest.fixture
def rebuilds(monkeypatch):
    """The names of the threads that have worked out permissions from rules."""
    threads, work_out = [], permission_cache.work_out

    def noting(*arguments):
        threads.append(threading.current_thread().name)
        return work_out(*arguments)

    monkeypatch.setattr(permission_cache, "work_out", noting)
    return threads


def test_rules_are_worked_out_once_for_equal_roles_and_never_on_the_event_loop(admin_on_each, rebuilds):
    admin, table = admin_on_each, dataset("orders")
    admin.write((table, "schemaMetadata", schema("id", "email")), (column(table, "email"), "globalTags", tags("pii")))
    readers = [admin.user(name) for name in ("ana", "bo")]
    admin.role("readers", ("read", METALAKE), ("read", "pii", "deny"), users=["ana", "bo"])

    def seen():
        return [[one.exists(column(table, name)) for name in ("id", "email")] for one in readers]

    assert seen() == [[True, False]] * 2
    admin.write((table, "ownership", owners("ana")), (table, "globalTags", tags("gold")))
    assert (seen(), len(rebuilds)) == ([[True, False]] * 2, 1)
    admin.write((column(table, "id"), "globalTags", tags("pii")))
    assert (seen(), len(rebuilds)) == ([[False, False]] * 2, 2)
    assert all(name.startswith("reader") for name in rebuilds)


@pytest.mark.parametrize("seed", range(3))
def test_following_owner_changes_equals_working_everything_out_again(admin_on_each, seed):
    admin, rng, store = admin_on_each, random.Random(seed), admin_on_each.site.services.store
    folders, tables = [f"urn:li:container:c{n}" for n in range(2)], [dataset(f"t{n}") for n in range(4)]
    twin, columns = dataset("t0", "dbt"), [column(table, "a") for table in tables]
    for number, table in enumerate(tables):
        admin.write(
            (table, "schemaMetadata", schema("a", "b")), (table, "container", {"container": folders[number % 2]})
        )
    admin.write((twin, "siblings", {"siblings": [tables[0]], "primary": True}))
    admin.write(*((urn, "containerProperties", {"name": urn[-2:]}) for urn in folders))
    admin.write((columns[1], "globalTags", tags("open")), (columns[2], "globalTags", tags("pii")))
    ana = admin.user("ana", ("read", "open"), ("read", "pii", "deny"), ("read", tables[3], "deny"))
    everything, caller = [METALAKE, *folders, *tables, twin, *columns], Caller("ana", verified=True)

    def state():
        found = store.snapshot(lambda db: permission_cache.permissions_of(db, caller))
        facts = found.own_masks, found.visible_ancestors, found.with_hidden_columns, found.sees_everything
        return facts, [ana.exists(urn) for urn in everything], ana.found(kind="dataset,schemaField", sort="urn")

    for _ in range(25):
        for urn in rng.sample(everything, 2):
            ok(admin.try_write((urn, "ownership", owners(rng.choice(["ana", "bo", "bo"])))))
        followed, memo = state(), store.snapshot(lambda db: db.memo)
        kept = memo.pop("permissions")
        assert state() == followed
        memo["permissions"] = kept
