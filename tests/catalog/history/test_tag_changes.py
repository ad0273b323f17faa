"""A tag that lineage brings or takes is in the history, the diffs and the events, and its writer is warned."""

import json
import random

import pytest

from lakemark.catalog.core.merging import merge
from lakemark.model.records import Caller
from tests.catalog.governance.test_tag_propagation import (
    TABLES,
    A,
    B,
    C,
    D,
    a,
    b,
    block,
    c,
    d,
    fed,
    flowing,
    random_edit,
    tag,
)
from tests.support.api import ok
from tests.support.build import column, dataset, field, removed, schema, tags
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say

PII = "urn:li:tag:pii"


def build(site):
    say(site, "db", *((table, "schemaMetadata", schema("x", "y")) for table in TABLES), fed(b, a), fed(c, b))
    tag(site, a, "pii", propagate=True)
    return site


@pytest.fixture
def chain(site):
    return build(site)


def history(site, urn, after=0):
    steps = ok(site.get("/v1/history", urn=urn, limit=1000))["steps"]
    return [one["text"] for step in steps if step["revision"] > after for one in step["differences"]]


def diff(site, urn, start, end=None):
    entities = ok(site.get("/v1/diff", urn=urn, to=end, **{"from": start}))["entities"]
    return [one["text"] for entity in entities for one in entity["differences"]]


def events(site, after):
    params = {"topic": "PlatformEvent_v1", "offsetId": after, "limit": 10_000, "pollTimeoutSeconds": 0}
    page = ok(site.get("/openapi/v1/events/poll", **params))["events"]
    return [json.loads(json.loads(one["value"])["payload"]["value"]) for one in page]


def tag_events(site, after):
    return [(one["entityUrn"], one["operation"]) for one in events(site, after) if one["category"] == "TAG"]


def warnings(reply):
    ok(reply)
    return [json.loads(text.removeprefix("299 lakemark ")) for text in reply.headers.get_list("warning")]


def test_an_arrival_has_its_cause_and_its_writer(chain):
    assert history(chain, C)[0] == "propagated tag pii added, because it was attached to a.x"
    start = chain.head()
    chain.write(fed(d, c), run="nightly")
    lineage, entry = chain.changes(start)
    cause = {"kind": "lineage", "revision": lineage["revision"], "urn": D, "upstream": c, "downstream": d}
    assert (entry["urn"], entry["aspect"], entry["run"]) == (d, "tagPropagation", "nightly")
    assert entry["value"] == {"tag": PII, "change": "added", "cause": cause}
    [event] = events(chain, start)
    assert (event["entityType"], event["entityUrn"], event["operation"]) == ("schemaField", d, "ADD")
    assert event["parameters"].items() >= {"propagated": True, "parentUrn": D, "cause": cause, "tagUrn": PII}.items()
    assert "because the lineage c.x → d.x was added" in chain.get("/ui/history", urn=D).text
    assert "because the lineage c.x → d.x was added" in chain.get("/ui/diff", urn=D, **{"from": start}).text
    assert "tagPropagation" not in chain.entity(d, chain.head())["aspects"]


def writing(*writes):
    return lambda site: site.try_write(*writes)


@pytest.mark.parametrize(
    ("do", "undo", "left", "went", "came"),
    [
        (
            lambda site: site.post("/v1/tags", {"urn": a, "remove": ["pii"]}),
            lambda site: site.post("/v1/tags", {"urn": a, "add": ["pii"]}),
            "a.x, b.x and c.x",
            "it was removed from a.x",
            "it was attached to a.x",
        ),
        (
            writing(fed(b)),
            writing(fed(b, a)),
            "b.x and c.x",
            "the lineage a.x → b.x was removed",
            "the lineage a.x → b.x was added",
        ),
        (
            writing(fed(c, b, transformation="mask")),
            writing(fed(c, b)),
            "c.x",
            "the lineage b.x → c.x now masks",
            "the lineage b.x → c.x no longer masks",
        ),
        (
            lambda site: block(site, a, b),
            lambda site: block(site, a, b, False),
            "b.x and c.x",
            "the lineage a.x → b.x was blocked",
            "the lineage a.x → b.x was unblocked",
        ),
        (
            writing(flowing("pii", "false")),
            writing(flowing("pii")),
            "b.x and c.x",
            "its propagation was switched off",
            "its propagation was switched on",
        ),
        (writing(removed(B)), writing(removed(B, False)), "c.x", "b was deleted", "b was restored"),
        (
            writing((A, "schemaMetadata", schema("y"))),
            writing((A, "schemaMetadata", schema("x", "y"))),
            "b.x and c.x",
            "a.x was deleted",
            "a.x was restored",
        ),
    ],
)
def test_each_cause_is_told_both_ways(chain, do, undo, left, went, came):
    start = chain.head()
    assert warnings(do(chain)) == [f'the tag "pii" left {left}, because {went}']
    dropped, middle = f"propagated tag pii dropped, because {went}", chain.head()
    assert history(chain, c, start) == diff(chain, c, start) == [dropped]
    assert dropped in history(chain, C, start) and dropped in diff(chain, C, start)
    assert (c, "REMOVE") in tag_events(chain, start)
    assert warnings(undo(chain)) == []
    assert history(chain, c, middle) == diff(chain, c, middle) == [f"propagated tag pii added, because {came}"]
    assert diff(chain, c, start) == []


def test_a_tag_that_stays_in_another_way_has_not_lapsed(chain):
    tag(chain, c, "pii")
    start = chain.head()
    assert warnings(chain.try_write(fed(c))) == tag_events(chain, start) == []
    chain.write(fed(c, b))
    assert warnings(chain.post("/v1/tags", {"urn": c, "remove": ["pii"]})) == []
    assert tag_events(chain, start) == [(c, "REMOVE"), (c, "ADD")]


def test_a_ruled_tag_that_is_detached_or_left_behind_by_a_move_is_warned_of(tmp_path):
    vault, yard = "urn:li:container:vault", "urn:li:container:yard"
    with secured_site(tmp_path) as admin:
        admin.write(*((urn, "containerProperties", {"name": urn.rpartition(":")[2]}) for urn in (vault, yard)))
        admin.write((A, "container", {"container": vault}), (vault, "globalTags", tags("secret", "plain")))
        admin.role("others", ("read", "secret", "deny"))
        moved = admin.try_write((A, "container", {"container": yard}))
        assert warnings(moved) == ['the tag "secret" left a, because a was moved']
        assert warnings(admin.try_write((vault, "globalTags", tags()))) == [
            'the tag "secret" left vault with all in it, because it was removed from vault'
        ]


def test_a_limited_user_learns_nothing_of_a_hidden_cause(tmp_path):
    with secured_site(tmp_path) as admin:
        build(admin)
        analyst = admin.user("analyst", ("read", C), ("write", C))
        start = admin.head()
        admin.write(fed(b), run="secret-run")
        assert history(analyst, c)[:2] == [
            f"propagated tag pii {verb}, because of a change upstream" for verb in ("dropped", "added")
        ]
        assert diff(analyst, C, start) == history(analyst, C, start) == history(analyst, c, start)
        assert tag_events(analyst, start) == [(c, "REMOVE")]
        pages = [ok(analyst.get("/v1/history")), ok(analyst.get("/v1/diff", **{"from": start}))]
        read = json.dumps([pages, analyst.changes(), events(analyst, 0)])
        assert not any(hidden in read for hidden in (A, B, "a.x", "b.x", "secret-run"))


def test_the_rename_of_a_hidden_column_is_hidden(tmp_path):
    with secured_site(tmp_path) as admin:
        say(admin, "db", (A, "schemaMetadata", schema("id", "old_secret")))
        tag(admin, column(A, "old_secret"), "pii", propagate=True)
        analyst = admin.user("analyst", ("read", METALAKE), ("read", "pii", "deny"))
        start = admin.head()
        say(admin, "db", (A, "schemaMetadata", schema("id", "new_secret")))
        assert "column renamed from old_secret to new_secret" in history(admin, A)
        read = [history(analyst, A), diff(analyst, A, start), analyst.changes(), events(analyst, 0)]
        assert "_secret" not in json.dumps(read)


def test_a_writer_s_warning_names_nothing_hidden(tmp_path):
    with secured_site(tmp_path) as admin:
        writer = build(admin).user("writer", ("read", METALAKE), ("write", METALAKE), ("read", C, "deny"))
        reply = writer.post("/v1/tags", {"urn": a, "remove": ["pii"]})
        assert warnings(reply) == ['the tag "pii" left a.x and b.x, because it was removed from a.x']


@pytest.mark.parametrize(("table", "old"), [(A, a), (B, b)])
def test_a_renamed_column_keeps_its_history_and_nothing_lapses(chain, table, old):
    chain.write((old, "documentation", {"documentations": [{"documentation": "Mail"}]}))
    before, start, new = history(chain, old), chain.head(), column(table, "z")
    write = {"urn": table, "aspect": "schemaMetadata", "source": "db", "value": schema("z", "y")}
    assert warnings(chain.try_write(write, ingestion=True)) == []
    told = {"column renamed from x to z", "suspected to be a rename of x"}
    for urn in (table, new, old):
        assert set(history(chain, urn, start)) == set(diff(chain, urn, start)) == told
    assert history(chain, new)[2:] == before
    assert "column renamed from z to x" in diff(chain, table, chain.head(), start)
    assert history(chain, C, start) == []
    assert tag_events(chain, start) == [(new, "ADD")]
    assert {one["operation"] for one in events(chain, start)} == {"CREATE", "MERGE", "MODIFY", "ADD"}
    say(chain, "db", (table, "schemaMetadata", schema("w", "y")))
    assert {"column renamed from x to z", "column renamed from z to w"} <= set(history(chain, new, start))
    assert "column renamed from x to w" in diff(chain, table, start)


def test_a_rename_through_gravitino_is_no_lapse(chain):
    chain.write((A, "editableSchemaMetadata", {"editableSchemaFieldInfo": []}), (a, "globalTags", tags("pii")))
    start = chain.head()
    update = {"@type": "renameColumn", "oldFieldName": ["x"], "newFieldName": "z"}
    path = "/api/metalakes/default/catalogs/hive/schemas/default/tables/a"
    assert warnings(chain.request("PUT", path, json={"updates": [update]})) == []
    assert "column renamed from x to z" in history(chain, column(A, "z"), start)
    assert not [text for text in history(chain, None, start) if "tag" in text and "dropped" in text]
    assert tag_events(chain, start) == [(column(A, "z"), "ADD")]


def test_a_merged_table_s_history_is_that_of_the_one_that_stays(chain):
    keep = dataset("keep")
    chain.write((keep, "schemaMetadata", schema("x", "y")), (B, "globalTags", tags("gold")))
    before, start = history(chain, B), chain.head()

    def work(transaction):
        merge(transaction, transaction.existing(keep), transaction.existing(B))
        return transaction.warnings

    assert chain.services.catalog.submit(Caller.unlimited("ana"), work).result() == []
    assert set(before) < set(history(chain, keep))
    news = history(chain, None, start)
    assert {"b merged into it", "propagated tag pii added, because b.x was merged into it"} <= set(news)
    assert not [text for text in news if "tag" in text and "dropped" in text]
    assert set(tag_events(chain, start)) == {(keep, "ADD"), (column(keep, "x"), "ADD")}
    assert "HARD_DELETE" not in {one["operation"] for one in events(chain, start)}
    assert {one["successor"] for one in chain.changes(start) if one["type"] == "DELETE"} == {keep}
    outcomes = {one["urn"]: one["change"] for one in ok(chain.get("/v1/diff", **{"from": start}))["entities"]}
    assert (outcomes[B], outcomes[keep]) == ("merged", "changed")


def test_another_spelling_of_a_type_and_bookkeeping_are_no_news(site):
    site.write((A, "schemaMetadata", schema(field("x", nativeDataType="INTEGER"))))
    start = site.head()
    site.write((A, "schemaMetadata", schema(field("x", nativeDataType="int4"))), (A, "urnAliases", {"urns": [B]}))
    assert site.head() > start
    assert history(site, A, start) == diff(site, A, start) == events(site, start) == []


def test_a_rollback_undoes_the_lineage_and_so_the_tag(chain):
    chain.write(fed(d, c), run="mistake")
    chain.action("runs", "rollback", runId="mistake", dryRun=False)
    assert history(chain, d)[0] == "propagated tag pii dropped, because the lineage c.x → d.x was removed"


@pytest.mark.parametrize(
    ("database", "seed"),
    [("sqlite", 0), ("sqlite", 1), pytest.param("postgres", 2, marks=pytest.mark.heavy)],
    indirect=["database"],
)
def test_the_log_has_each_coming_and_going_with_a_cause_after_any_edits(site, seed):
    rng, columns = random.Random(seed), [column(table, name) for table in TABLES for name in "xy"]
    site.write(*((table, "schemaMetadata", schema("x", "y")) for table in TABLES), flowing("p"), flowing("q"))

    def propagated():
        urn, shown = "(SELECT urn FROM nodes WHERE id = {})".format, "state IN (0, 1)"
        direct = set(site.sql(f"SELECT {urn('source')}, {urn('target')} FROM edges WHERE role = 3"))
        column_shows = f"(kind <> 'schemaField' OR parent IN (SELECT id FROM nodes WHERE {shown}))"
        there = {row[0] for row in site.sql(f"SELECT urn FROM nodes WHERE {shown} AND {column_shows}")}
        return set(site.sql(f"SELECT {urn('node')}, {urn('tag')} FROM flows")) - direct, direct, there

    kinds = set()
    for _ in range(120):
        start, (had, _, _) = site.head(), propagated()
        site.write(*(random_edit(rng, TABLES, columns) for _ in range(rng.randint(1, 4))))
        has, direct, there = propagated()
        entries = [one for one in site.changes(start) if one["aspect"] == "tagPropagation"]
        assert sorted((one["urn"], one["value"]["tag"], one["value"]["change"]) for one in entries) == sorted(
            [(*pair, "added") for pair in has - had]
            + [(*pair, "removed") for pair in had - has - direct if pair[0] in there]
        )
        assert all(start < one["value"]["cause"]["revision"] < entries[0]["revision"] for one in entries)
        kinds |= {one["value"]["cause"]["kind"] for one in entries}
    assert kinds >= {"tag", "lineage", "deletion"}
