import asyncio
from collections import Counter

from lakemark.model import writes
from lakemark.model.writes import Batch
from lakemark.store.commit import commit
from tests.support.api import proposal
from tests.support.build import STAMP, column, dataset, described, owners, removed, schema, tags, terms, upstreams

TABLE = dataset("shop.orders")
BY_HAND = {"tag": "urn:li:tag:pii", "attribution": {**STAMP, "source": "urn:li:corpuser:steward"}}


def test_a_first_write_makes_the_key_the_defaults_and_the_system(site):
    site.write(described(TABLE))
    entity = site.entity(TABLE)
    assert set(entity["aspects"]) == {"datasetKey", "datasetProperties", "dataPlatformInstance", "browsePathsV2"}
    assert entity["path"] == ["default", "hive", "shop.orders"]
    assert site.exists("urn:li:dataPlatform:hive")


def test_the_log_has_each_value_with_the_one_before(site):
    site.write(described(TABLE, "one"))
    start = site.head()
    site.write(described(TABLE, "two"))
    site.delete(TABLE, "datasetProperties")
    assert [(c["revision"] - start, c["type"], c["previous"], c["value"]) for c in site.changes(start)] == [
        (1, "UPSERT", {"description": "one"}, {"description": "two"}),
        (2, "DELETE", {"description": "two"}, None),
    ]


def test_an_unchanged_value_adds_nothing_even_if_spelt_differently(site):
    site.write(described(TABLE, "d", name="n"), (TABLE, "upstreamLineage", upstreams(dataset("raw"))))
    head = site.head()
    same = (TABLE, "datasetProperties", {"name": "n", "customProperties": {}, "description": "d", "tags": []})
    receipt = site.write(same, (TABLE, "upstreamLineage", upstreams(dataset("raw"))))
    assert (receipt["changed"], receipt["unchanged"], site.head()) == (0, 2, head)


def test_a_batch_with_one_bad_write_stores_nothing(site):
    site.write(described(TABLE, "kept"))
    head = site.head()
    stale = {"urn": TABLE, "aspect": "datasetProperties", "value": {}, "if_version": 7}
    for bad, status in ((removed(TABLE, "yes"), 400), (stale, 412)):
        response = site.try_write(described(dataset("other")), bad)
        assert response.status_code == status
        assert f"record 2 ({TABLE}" in response.json()["detail"]
    assert (site.head(), site.exists(dataset("other"))) == (head, False)


def test_a_bad_batch_does_not_fail_those_that_share_its_commit(site):
    async def together():
        bodies = [
            {"writes": [{"urn": dataset(f"t{n}"), "aspect": "status", "value": {}, "if_version": 3 if n % 2 else -1}]}
            for n in range(40)
        ]
        return await asyncio.gather(*(site.http.post("/v1/write", json=body) for body in bodies))

    assert [response.status_code for response in site.run(together())] == [200, 412] * 20
    assert site.search(kind="dataset")["total"] == 20


def test_of_racing_conditional_writes_one_wins(site):
    site.write(described(TABLE))

    async def race():
        item = {"urn": TABLE, "aspect": "datasetProperties", "if_version": 1}
        bodies = [{"writes": [{**item, "value": {"name": f"n{n}"}}]} for n in range(10)]
        return await asyncio.gather(*(site.http.post("/v1/write", json=body) for body in bodies))

    assert Counter(response.status_code for response in site.run(race())) == {200: 1, 412: 9}


def test_creating_what_exists_fails_or_is_skipped(site):
    site.write(described(TABLE, "first"))
    again = {"urn": TABLE, "aspect": "datasetProperties", "value": {"description": "second"}}
    for op in ("create", "create_entity"):
        assert site.try_write({**again, "op": op}).status_code == 409
        assert site.write({**again, "op": op, "skip_existing": True})["changed"] == 0
    assert site.write({"urn": TABLE, "aspect": "status", "value": {}, "op": "create"})["changed"] == 1


def test_the_number_of_queries_does_not_grow_with_the_batch(site):
    store = site.services.store

    def queries(names):
        proposals = [
            writes.upsert(dataset(name), aspect, value)
            for name in names
            for aspect, value in (
                ("container", {"container": f"urn:li:container:{name}"}),
                ("schemaMetadata", schema("a", "b")),
                ("upstreamLineage", upstreams(dataset(f"raw_{name}"))),
            )
        ]
        calls = []

        class Counting:
            def __init__(self, db):
                self.db = db

            def __getattr__(self, name):
                calls.append(name)
                return getattr(self.db, name)

        batch = Batch(writes.prepare(store.registry, proposals), STAMP["actor"])
        store.submit(lambda db: commit(Counting(db), store.registry, [batch])).result()
        return len(calls)

    queries(["first"])
    assert queries(["one"]) == queries([f"t{n}" for n in range(300)])


def test_ingestion_keeps_what_people_attached_and_brings_its_own_changes(site):
    site.write((TABLE, "globalTags", tags("old")), ingestion=True)
    site.write((TABLE, "globalTags", {"tags": [*tags("old")["tags"], BY_HAND]}))
    site.write((TABLE, "globalTags", tags("new")), ingestion=True)
    assert site.aspect(TABLE, "globalTags")["tags"] == [BY_HAND, {"tag": "urn:li:tag:new"}]
    assert site.write((TABLE, "globalTags", tags("new")), ingestion=True)["changed"] == 0
    site.write((TABLE, "globalTags", tags("new")))
    assert site.aspect(TABLE, "globalTags") == tags("new")


def test_datahub_s_header_marks_an_ingestion(site):
    site.write((TABLE, "globalTags", {"tags": [BY_HAND]}))
    body = {"proposal": proposal(TABLE, "globalTags", tags())}
    site.post("/aspects?action=ingestProposal", body, headers={"X-DataHub-Client-Mode": "INGESTION"})
    assert site.aspect(TABLE, "globalTags")["tags"] == [BY_HAND]


def test_a_soft_delete_hides_from_search_and_can_be_undone(site):
    site.write((TABLE, "schemaMetadata", schema("total")), removed(TABLE))
    assert site.entity(TABLE)["removed"]
    assert (site.names("total"), len(site.names("total", removed=True))) == ([], 2)
    site.write(removed(TABLE, False))
    assert site.names("total") == ["total", "shop.orders"]


def test_a_hard_delete_is_a_tombstone_and_the_past_stays_readable(site):
    site.write((TABLE, "schemaMetadata", schema("a")), (column(TABLE, "a"), "globalTags", tags("pii")))
    before, entity = site.head(), site.entity(TABLE)
    site.delete(TABLE)
    assert not site.exists(TABLE)
    assert not site.exists(column(TABLE, "a"))
    assert {change["type"] for change in site.changes(before)} == {"DELETE"}
    assert site.entity(TABLE, as_of=before) == entity
    site.write((TABLE, "schemaMetadata", schema("a")))
    assert site.aspect(column(TABLE, "a"), "globalTags") is None


def test_deleting_a_term_in_use_leaves_its_users_readable(site):
    term = "urn:li:glossaryTerm:revenue"
    site.write((term, "glossaryTermInfo", {"definition": "d", "termSource": "INTERNAL"}))
    site.write((TABLE, "glossaryTerms", terms("revenue", "cost")), (TABLE, "ownership", owners("ana")))
    site.delete(term)
    assert site.aspect(TABLE, "glossaryTerms") == terms("revenue", "cost")
    assert site.names("orders") == ["shop.orders"]
    assert site.action("entities", "deleteReferences", urn=term, dryRun=True)["total"] == 1
    assert site.aspect(TABLE, "glossaryTerms") == terms("revenue", "cost")
    site.action("entities", "deleteReferences", urn=term, dryRun=False)
    assert site.aspect(TABLE, "glossaryTerms") == terms("cost")


def test_awkward_text_is_stored_whole(site):
    text = "nul\x00 quote' \" back\\slash %s ? \U0001f600"
    site.write(described(TABLE, text, name=text), (TABLE, "schemaMetadata", schema(text)))
    assert site.aspect(TABLE, "datasetProperties") == {"description": text, "name": text}
    assert site.search("slash")["total"] == 2
