"""A write is judged by what it does to everybody's rights, whichever aspects it names."""

import random
from collections import Counter
from itertools import permutations, product
from unittest.mock import patch

import pytest

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.access.effect_guard import EffectGuard
from lakemark.model.access import DEPENDENT_KINDS, Right
from lakemark.model.findings import Report
from lakemark.model.records import Caller
from lakemark.store import nodes, tag_propagation
from lakemark.store.checks import check_store
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, job, owners, removed, schema, tags, upstreams
from tests.support.gravitino import PASSWORD, Lake
from tests.support.random_values import random_value
from tests.support.secured import METALAKE

CRM, FIN, OPEN = (f"urn:li:dataPlatform:{name}" for name in ("crm", "fin", "open"))
PEOPLE, LEDGER, SHARED = dataset("people", "crm"), dataset("ledger", "fin"), dataset("shared", "open")
ALICE, BOB, PII = "urn:li:corpuser:alice", "urn:li:corpuser:bob", "urn:li:tag:pii"
TAKEOVER = (BOB, "urnAliases", {"urns": [ALICE]})
INTO_LEDGER = upstreams(columns=[(column(PEOPLE, "x"), column(LEDGER, "x"))])


@pytest.fixture
def admin(admin):
    admin.write(*((table, "schemaMetadata", schema("id", "x")) for table in (PEOPLE, LEDGER, SHARED)))
    ok(admin.post("/v1/tags", {"urn": column(PEOPLE, "x"), "add": ["pii"], "propagate": True}))
    admin.role("no-pii", ("read", "pii", "deny"), users=["carl"])
    return admin


def refused(admin, caller, *writes):
    head, response = admin.head(), caller.try_write(*writes)
    assert (response.status_code, admin.head()) == (403, head), response.text
    return response.json()["detail"]


def faults(admin):
    store, report = admin.site.services.store, Report()
    store.snapshot(lambda db: check_store(store.database, db, store.registry, report))
    return [finding.text for finding in report.findings]


def password_for(caller):
    reply = caller.get("/api/metalakes/default/catalogs/shop")
    return reply.json()["catalog"]["properties"]["jdbc-password"] if reply.is_success else None


@pytest.fixture
def alice(admin):
    Lake(admin)
    admin.write((admin.found("shop", kind="dataPlatformInstance")[0], "ownership", owners("alice")))
    return admin.user("alice")


def test_nobody_takes_another_s_name_as_an_alias(admin, alice):
    bob = admin.user("bob", ("write", METALAKE))
    assert "only admins" in refused(admin, bob, TAKEOVER)
    admin.write((ALICE, "status", {}))
    bob.delete(ALICE)
    refused(admin, bob, TAKEOVER)
    refused(admin, bob, (BOB, "urnAliases", {"urns": ["urn:li:corpuser:not-hired-yet"]}))
    refused(admin, bob, ("urn:li:corpGroup:mine", "urnAliases", {"urns": ["urn:li:corpGroup:board"]}))
    assert (password_for(alice), password_for(bob)) == (PASSWORD, "******")


def test_verify_reports_a_takeover_and_deleting_the_alias_undoes_it(admin, alice):
    bob = admin.user("bob", ("write", METALAKE))
    admin.write(("urn:li:corpuser:carl", "urnAliases", {"urns": ["urn:li:corpuser:carl.old"]}))
    with patch.object(EffectGuard, "_check_aliases"):
        bob.write(TAKEOVER)
    (fault,) = faults(admin)
    assert fault.startswith(f"{BOB} has the rights of {ALICE}") and password_for(bob) == PASSWORD
    admin.delete(BOB, "urnAliases")
    assert (password_for(alice), password_for(bob), faults(admin)) == (PASSWORD, "******", [])


def test_an_owner_s_role_is_no_owner(admin):
    bob = admin.user("bob", ("write", FIN))
    admin.write((LEDGER, "ownership", owners("alice")))
    bob.write((LEDGER, "ownership", {"owners": [{"owner": ALICE, "type": "CUSTOM", "typeUrn": BOB}]}))
    refused(admin, bob, (LEDGER, "ownership", owners("bob")))


def test_an_alias_takes_neither_a_rule_s_tag_nor_a_deleted_table_s_history(admin):
    bob = admin.user("bob", ("write", CRM), ("create_tag", METALAKE))
    admin.delete(LEDGER)
    assert "history" in refused(admin, bob, (PEOPLE, "urnAliases", {"urns": [LEDGER]}))
    admin.role("no-hr", ("read", "hr", "deny"))
    admin.delete("urn:li:tag:hr")
    refused(admin, bob, ("urn:li:tag:mine", "urnAliases", {"urns": ["urn:li:tag:hr"]}))


def test_stating_an_edge_needs_write_on_its_downstream_end(admin):
    bob = admin.user("bob", ("write", CRM), ("read", FIN), ("write", "urn:li:dataPlatform:open"))
    mine = job("copy").replace("airflow", "crm")

    def copying(table):
        return mine, "dataJobInputOutput", {"inputDatasets": [PEOPLE], "outputDatasets": [table]}

    assert "downstream" in refused(admin, bob, (PEOPLE, "upstreamLineage", INTO_LEDGER))
    admin.write((mine.split("(", 1)[1].rsplit(",", 1)[0], "status", {}))
    for table in (LEDGER, dataset("not_yet", "fin")):
        refused(admin, bob, copying(table))
    for table in (SHARED, dataset("not_yet", "open")):
        assert bob.write(copying(table))["changed"]
    assert bob.write((PEOPLE, "upstreamLineage", upstreams(LEDGER)))["changed"]


def test_a_tag_follows_the_edges_that_others_have_stated_and_leaves_only_with_their_consent(admin):
    bob, carl = admin.user("bob", ("manage", CRM), ("read", FIN)), admin.user("carl", ("read", METALAKE))
    admin.write((LEDGER, "upstreamLineage", upstreams(columns=[(column(PEOPLE, "id"), column(LEDGER, "id"))])))
    ok(bob.post("/v1/tags", {"urn": column(PEOPLE, "id"), "add": ["pii"]}))
    assert not carl.exists(column(LEDGER, "id"))
    reply = bob.post("/v1/tags", {"urn": column(PEOPLE, "id"), "remove": ["pii"]})
    assert reply.status_code == 403 and '"deny read" of the role "no-pii"' in reply.json()["detail"]
    ok(bob.post("/v1/tags", {"urn": column(PEOPLE, "x"), "remove": ["pii"]}))


def test_taking_a_ruled_tag_off_needs_manage_and_dropping_its_column_does_not(admin):
    bob = admin.user("bob", ("write", METALAKE))
    bob.write((SHARED, "schemaMetadata", schema("id", field("x", globalTags=tags("pii")))))
    assert "needs manage" in refused(admin, bob, (SHARED, "schemaMetadata", schema("id", "x")))
    assert bob.write((SHARED, "schemaMetadata", schema("id")))["changed"]


def test_only_admins_change_a_tag_that_a_rule_names_and_they_are_warned(admin):
    steward, rule = admin.user("steward", ("manage", METALAKE)), 'the rule "deny read" of the role "no-pii"'
    stop = (PII, "details", {"customProperties": {"propagate": "false"}})
    for write in ({"urn": PII, "op": "delete"}, removed(PII), stop, {"urn": PII, "aspect": "details", "op": "delete"}):
        assert rule in refused(admin, steward, write)
    path = "/api/metalakes/default/tags/pii"
    renaming = {"updates": [{"@type": "rename", "newName": "other"}]}
    for reply in (steward.request("DELETE", path), steward.request("PUT", path, json=renaming)):
        assert reply.status_code == 403 and rule in reply.json()["message"]
    assert steward.write((PII, "tagProperties", {"name": "pii", "description": "Personal"}))["changed"]

    assert "no-pii" in admin.get("/ui/entity", urn=PII).text
    assert "no-pii" in admin.try_write(stop, dry_run=True).headers["warning"]
    assert "switching the propagation" in admin.try_write(stop).headers["warning"]
    assert "warning" not in admin.try_write(described(SHARED)).headers
    assert "deleting the tag" in admin.request("DELETE", path).headers["warning"]


def test_naming_one_s_own_table_gives_no_rights_on_a_query(admin):
    admin.write(("urn:li:query:q", "status", {}))
    bob = admin.user("bob", ("manage", CRM), ("read", METALAKE))
    refused(admin, bob, ("urn:li:query:q", "querySubjects", {"subjects": [{"entity": PEOPLE}]}))


def test_deleting_a_schema_cannot_take_its_owners_off_its_tables(admin):
    box = "urn:li:container:box"
    admin.write((box, "dataPlatformInstance", {"platform": FIN}), (box, "ownership", owners("alice")))
    admin.write((LEDGER, "container", {"container": box}))
    refused(admin, admin.user("bob", ("write", FIN)), {"urn": box, "op": "delete"})


class Company:
    """bob manages crm, can write the rest of what he sees, and sends random writes."""

    def __init__(self, admin, seed):
        self.admin, self.random, self.store = admin, random.Random(seed), admin.site.services.store
        boxes = {name: f"urn:li:container:{name}" for name in ("crm", "fin", "open")}
        self.pool = [CRM, FIN, OPEN, PEOPLE, LEDGER, SHARED, PII, ALICE, BOB, METALAKE, *boxes.values()]
        self.pool += [column(table, name) for table in (PEOPLE, LEDGER, SHARED) for name in ("id", "x")]
        self.pool += ["urn:li:tag:editors", "urn:li:corpGroup:crew", "urn:li:query:q", dataset("new", "crm"), job("j")]
        for (name, box), table in zip(boxes.items(), (PEOPLE, LEDGER, SHARED), strict=True):
            admin.write(
                (box, "dataPlatformInstance", {"platform": f"urn:li:dataPlatform:{name}"}),
                (table, "container", {"container": box}),
            )
        admin.write(
            (LEDGER, "upstreamLineage", INTO_LEDGER),
            (boxes["fin"], "ownership", owners("alice")),
            (boxes["open"], "ownership", {"owners": [{"owner": "urn:li:corpGroup:crew", "type": "DATAOWNER"}]}),
            (SHARED, "globalTags", tags("pii")),
            ("urn:li:query:q", "querySubjects", {"subjects": [{"entity": LEDGER}]}),
        )
        admin.user("alice")
        admin.user("carl", ("read", METALAKE))
        admin.user("dora", ("write", "editors"), groups=["crew"])
        self.bob = admin.user("bob", ("write", METALAKE), ("manage", CRM), ("write", FIN, "deny"))

    def state(self):
        def read(db):
            ids = db.column("SELECT id FROM nodes")
            callers = (Caller(name, verified=True) for name in ("alice", "bob", "carl", "dora"))
            rights = {caller.name: Authorizer(db, caller).rights_of(ids) for caller in callers}
            return nodes.by_ids(db, ids), rights, tag_propagation.shown_nodes(db, ids), tag_propagation.reached(db, ids)

        return self.store.snapshot(read)

    def writes(self):
        """Each aspect of the registry, on something that matters to rights where its type allows."""
        registry, pick = self.store.registry, self.random.choice
        for name, aspect in self.random.sample(sorted(registry.aspects.items()), len(registry.aspects)):
            kinds = [entity for entity in registry.entities.values() if name in entity.aspects]
            known = [urn for urn in self.pool if any(urn.split(":")[2] == entity.name for entity in kinds)]
            for urn in self.random.sample(known, min(len(known), 6)) or [self._urn_of(one) for one in kinds[:1]]:
                value = random_value(registry.schema, aspect.record, self.random, self._text, self._urn)
                yield urn, name, value
                if self.random.random() < 0.1:
                    yield {"urn": pick(self.pool), "op": "delete", **pick([{}, *[{"aspect": name}] * 3])}

    def _text(self, path):
        return self.random.choice(["id", "x", "propagate", "true", "false", self._urn(path)])

    def _urn(self, path):
        wanted = {"tag": ":tag:", "owner": ":corp", "container": ":container:", "platform": ":dataPlatform:"}
        fitting = [urn for urn in self.pool if wanted.get(path[-1], ":") in urn]
        return self.random.choice(fitting)

    def _urn_of(self, entity):
        schema_ = entity.key.schema
        parts = [
            "urn:li:dataPlatform:crm" if one.type == "urn" else schema_.enums.get(one.type, ["k"])[0]
            for one in schema_.records[entity.key.record].values()
        ]
        return f"urn:li:{entity.name}:{parts[0] if len(parts) == 1 else '(' + ','.join(parts) + ')'}"


def unearned_changes(write, before, after):
    """What the design allows besides managing: restricting by a tag, and with write, deleting or changing lineage."""
    (was, old, shown, flowed), (now, new, _, flowing) = before, after
    fed = {id_ for id_, _ in flowed ^ flowing}
    for id_, node in was.items():
        own = old["bob"][id_]
        if Right.MANAGE in own or not (node.exists or (id_ in shown and node.segment)):
            continue
        # Anybody who may create a table can take a URN that is not in use.
        if node.kind == "schemaField" and not was[node.parent].exists:
            continue
        if Right.WRITE in own and (node.kind in DEPENDENT_KINDS or not now[id_].exists or fed & {id_, node.parent}):
            continue
        for user in old:
            gained, lost = new[user][id_] & ~old[user][id_], old[user][id_] & ~new[user][id_]
            # Whoever is given something sees the names of what it lies in.
            if gained & ~Right.VISIBLE or (lost & ~Right.VISIBLE and user != "carl"):
                yield user, node.urn, gained, lost, write


def test_making_and_ending_twins_changes_no_rights_on_what_the_writer_does_not_manage(admin):
    company, statuses = Company(admin, 0), Counter()
    admin.write((PEOPLE, "ownership", owners("dora")))
    for (twin, whole), role in product(permutations((PEOPLE, LEDGER, SHARED), 2), ("dbt", "partition")):
        make, end = (twin, "twinOf", {"entity": whole, "role": role}), {"urn": twin, "aspect": "twinOf", "op": "delete"}
        for write in (make, end):
            before = company.state()
            statuses[company.bob.try_write(write).status_code] += 1
            assert not list(unearned_changes(write, before, company.state()))
            admin.write(write)
    # What has become part of his own table, he can take out again.
    assert statuses == {403: 22, 200: 2}
    admin.delete(PEOPLE, "ownership")
    write = (PEOPLE, "twinOf", {"entity": SHARED, "role": "dbt"})
    # The whole's tags would flow into the ledger.
    assert "lineage" in refused(admin, company.bob, write)
    admin.delete(LEDGER, "upstreamLineage")
    before = company.state()
    company.bob.write(write)
    assert not list(unearned_changes(write, before, company.state()))
    assert not faults(admin)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_random_writes_of_every_aspect_change_no_rights_on_what_the_writer_does_not_manage(admin, seed):
    company, statuses = Company(admin, seed), Counter()
    before = company.state()
    for write in company.writes():
        status = company.bob.try_write(write).status_code
        statuses[status] += 1
        if status == 200:
            after = company.state()
            assert not [*unearned_changes(write, before, after)]
            before = after
    assert statuses.keys() <= {200, 400, 403, 409} and statuses[200] > 200 and statuses[403] > 40, statuses
