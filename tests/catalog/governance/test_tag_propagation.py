import random
from itertools import pairwise

import pytest

from tests.support.api import ok
from tests.support.build import column, dataset, described, job, removed, schema, tags, upstreams
from tests.support.secured import METALAKE, secured_site

A, B, C, D = TABLES = [dataset(name) for name in "abcd"]
a, b, c, d = (column(table, "x") for table in TABLES)


def flowing(name, value="true"):
    return f"urn:li:tag:{name}", "details", {"customProperties": {"propagate": value}}


def fed(end, *starts, transformation=None):
    value = upstreams(columns=[(start, end) for start in starts])
    for entry in value.get("fineGrainedLineages", ()) if transformation else ():
        entry["transformOperation"] = transformation
    return end[len("urn:li:schemaField:(") :].rpartition(",")[0], "upstreamLineage", value


def tags_of(site, urn, as_of=None):
    return {t["name"]: (t["origin"], t["via"]) for t in ok(site.get("/v1/tags", urn=urn, as_of=as_of))["tags"]}


def tag(site, urn, *add, **more):
    return ok(site.post("/v1/tags", {"urn": urn, "add": add, **more}))


def block(site, upstream, downstream, blocked=True):
    return site.post("/v1/tags/blocks", {"upstream": upstream, "downstream": downstream, "blocked": blocked})


@pytest.fixture
def chain(site):
    site.write(*((table, "schemaMetadata", schema("x", "y")) for table in TABLES), fed(b, a), fed(c, b))
    tag(site, a, "pii", propagate=True)
    return site


def test_a_tag_flows_down_with_its_path_and_goes_with_its_source(chain):
    tag(chain, a, "plain")
    assert tags_of(chain, c) == {"pii": ("propagated", [a, b])}
    assert set(chain.found(tag="pii")) == {a, b, c}
    assert tags_of(chain, C) == tags_of(chain, column(C, "y")) == {}
    before = chain.head()
    tag(chain, a, remove=["pii"])
    assert tags_of(chain, c) == {}
    assert chain.found(tag="pii") == []
    assert tags_of(chain, c, before) == {"pii": ("propagated", [a, b])}


def test_it_follows_a_new_edge_survives_on_a_second_path_and_ends_on_a_cycle(chain):
    chain.write(fed(d, a, c), fed(b, a, d))
    assert tags_of(chain, d) == {"pii": ("propagated", [a])}
    chain.write(fed(b, d))
    assert tags_of(chain, c) == {"pii": ("propagated", [a, d, b])}
    chain.write(fed(d, c))
    assert chain.found(tag="pii") == [a]


@pytest.mark.parametrize(
    ("transformation", "passes"), [("Mask", False), ("DIRECT MASKING", False), ("upper(mask)", True)]
)
def test_masking_stops_it(chain, transformation, passes):
    chain.write(fed(b, a, transformation=transformation))
    assert bool(tags_of(chain, c)) == passes


def test_a_block_stops_it_and_outlasts_its_edge(chain):
    ok(block(chain, a, b))
    chain.write(fed(b))
    chain.write(fed(b, a))
    assert chain.found(tag="pii") == [a]
    assert block(chain, a, c).status_code == 404
    ok(block(chain, a, b, blocked=False))
    assert set(chain.found(tag="pii")) == {a, b, c}


def test_a_tag_on_a_table_passes_through_a_job_and_reaches_columns_by_inheritance(chain):
    chain.write((job("copy"), "dataJobInputOutput", {"inputDatasets": [C], "outputDatasets": [D]}), flowing("gold"))
    tag(chain, C, "gold")
    assert tags_of(chain, D) == {"gold": ("propagated", [C, job("copy")])}
    assert tags_of(chain, d) == {"gold": ("inherited", [C, job("copy"), D])}
    assert d in chain.found(tag="gold")


def test_gravitino_turns_it_on_and_shows_it_as_inherited(chain):
    tag(chain, a, "secret")
    update = {"@type": "setProperty", "property": "propagate", "value": "true"}
    ok(chain.request("PUT", "/api/metalakes/default/tags/secret", json={"updates": [update]}))
    shown = ok(chain.get("/api/metalakes/default/objects/column/hive.default.c.x/tags", details="true"))["tags"]
    assert {one["name"]: one["inherited"] for one in shown} == {"pii": True, "secret": True}


def test_a_tag_rule_holds_downstream_at_once_and_no_writer_can_shake_it_off(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.write(*((table, "schemaMetadata", schema("x", "y")) for table in TABLES), fed(b, a), fed(c, b))
        analyst = admin.user("analyst", ("read", METALAKE), ("write", METALAKE), ("read", "pii", "deny"))
        assert analyst.exists(c)
        tag(admin, a, "pii", propagate=True)
        assert not analyst.exists(c)
        assert c not in analyst.found("x")
        for attempt in (removed(B), fed(b), flowing("pii", "false")):
            assert analyst.try_write(attempt).status_code == 403
        assert not analyst.exists(c)


def random_edit(rng, tables, columns):
    table, name = rng.choice(tables), rng.choice(["p", "q"])
    some = rng.sample(["p", "q"], rng.randint(0, 2))
    own = [column(table, "x"), column(table, "y")]
    fine = upstreams(columns=[(rng.choice(columns), rng.choice(own)) for _ in range(rng.randint(1, 4))])
    for entry in fine["fineGrainedLineages"]:
        entry["transformOperation"] = rng.choice(["copy", "copy", "copy", "mask"])
    lineage = table, "upstreamLineage", {**fine, **upstreams(*rng.sample(tables, rng.randint(0, 2)))}
    by_job = upstreams(columns=[rng.sample(columns, 2)])["fineGrainedLineages"]
    ends = {"inputDatasets": [table], "outputDatasets": [rng.choice(tables)], "fineGrainedLineages": by_job}
    kind = rng.choice([tables, columns])
    return rng.choice(
        [
            *[lineage] * 4,
            (job("j"), "dataJobInputOutput", ends),
            removed(rng.choice([*tables, job("j")]), rng.random() < 0.4),
            (table, "globalTags", tags(*some)),
            *[(rng.choice(own), "globalTags", tags(*some))] * 2,
            (table, "schemaMetadata", schema(*rng.choice(["xy", "xy", "x", "y"]))),
            (rng.choice(kind), "tagFlowBlocks", {"blocks": [{"upstream": urn} for urn in rng.sample(kind, 2)]}),
            flowing(name, rng.choice(["true", "true", "true", "false"])),
            rng.choice([{"urn": table, "op": "delete"}, described(table), removed(f"urn:li:tag:{name}", False)]),
        ]
    )


def brute_force(site, urns):
    """From stored values alone, and from whether each thing shows."""
    values = {
        urn: reply.json()["aspects"] if (reply := site.get("/v1/entity", urn=urn)).is_success else {} for urn in urns
    }
    states = dict(site.sql("SELECT urn, state FROM nodes"))
    shown = {urn for urn in urns if all(states.get(one) in (0, 1) for one in urns if one == urn or f"({one}," in urn)}
    edges = set()
    for urn in shown:
        own = values[urn].get("upstreamLineage") or values[urn].get("dataJobInputOutput") or {}
        edges |= {
            (up, urn) for up in (*(u["dataset"] for u in own.get("upstreams", ())), *own.get("inputDatasets", ()))
        }
        edges |= {(urn, down) for down in own.get("outputDatasets", ())}
        fine = (entry for entry in own.get("fineGrainedLineages", ()) if entry.get("transformOperation") != "mask")
        edges |= {(entry["upstreams"][0], entry["downstreams"][0]) for entry in fine}
    edges -= {(one["upstream"], urn) for urn in urns for one in values[urn].get("tagFlowBlocks", {}).get("blocks", ())}
    edges = {edge for edge in edges if shown.issuperset(edge)}
    found = set()
    for name in "pq":
        if site.aspect(f"urn:li:tag:{name}", "details") == flowing(name)[2]:
            direct = {urn for urn in shown if tags(name)["tags"][0] in values[urn].get("globalTags", tags())["tags"]}
            reached = set(direct)
            for _ in urns:
                reached |= {down for up, down in edges if up in reached}
            found |= {(urn, name) for urn in reached - direct if values[urn] or states[urn] == 1}
    return found, edges


@pytest.mark.parametrize(
    ("database", "seed"),
    [("sqlite", 0), ("sqlite", 1), pytest.param("postgres", 2, marks=pytest.mark.heavy)],
    indirect=["database"],
)
def test_propagation_equals_a_recomputation_after_any_edits_and_the_past_stays_as_it_was_read(site, seed):
    rng, moments, ever = random.Random(seed), {}, 0
    columns = [column(table, name) for table in TABLES for name in "xy"]
    urns = [*TABLES, *columns, job("j")]
    site.write(*((table, "schemaMetadata", schema("x", "y")) for table in TABLES), flowing("p"), flowing("q"))

    def read(as_of=None):
        routes = [("tags", {}), ("children", {}), ("entity", {}), ("lineage", {"direction": "downstream"})]
        replies = {(r, urn): site.get(f"/v1/{r}", urn=urn, as_of=as_of, **more) for r, more in routes for urn in urns}
        return {key: reply.json() for key, reply in replies.items() if reply.status_code != 404}

    for step in range(36):
        site.write(*(random_edit(rng, TABLES, columns) for _ in range(rng.randint(1, 4))))
        wanted, edges = brute_force(site, urns)
        listed = {urn: reply.json()["tags"] for urn in urns if (reply := site.get("/v1/tags", urn=urn)).is_success}
        paths = {
            (urn, t["name"]): [*t["via"], urn] for urn in listed for t in listed[urn] if t["origin"] == "propagated"
        }
        assert paths.keys() == wanted
        assert all(len(path) > 1 and edges.issuperset(pairwise(path)) for path in paths.values())
        ever += len(wanted)
        if step % 9 == 8:
            moments[site.head()] = read()
    assert ever
    for revision, seen in moments.items():
        assert read(revision) == seen
