"""What the lineage, impact and browse pages are given, for whom."""

import csv
import io
import random
import re

import pytest

from tests.support.api import ok
from tests.support.build import column, dataset, described, field, job, owners, removed, schema, tags, upstreams
from tests.support.quality import moves
from tests.support.secured import METALAKE, secured_site

HUB, CHART, HIVE = dataset("hub"), "urn:li:chart:(looker,sales)", "urn:li:dataPlatform:hive"
ANA, TEAM = "urn:li:corpuser:ana", "urn:li:corpGroup:team"


@pytest.fixture
def admin(tmp_path):
    with secured_site(tmp_path / "data") as opened:
        yield opened


def reader(name, *sources):
    pairs = [(column(source, "id"), column(dataset(name), "id")) for source in sources]
    return dataset(name), "upstreamLineage", upstreams(*sources, columns=pairs)


def test_opening_every_fold_of_a_trace_gives_every_edge(site):
    chance = random.Random(1)
    reads = {f"t{n}": {chance.randrange(min(n, 3)), chance.randrange(n)} for n in range(1, 120)}
    site.write(*(reader(name, *(dataset(f"t{n}") for n in some)) for name, some in reads.items()))
    found = ok(site.get("/ui/lineage/path", urn=column(dataset("t0"), "id")))
    assert len(found["edges"]) <= 67
    edges, shown, totals = set(), {}, {}
    while found:
        edges |= {(edge["from"], edge["to"]) for edge in found["edges"]}
        for fan in found["fans"]:
            shown[fan["urn"]], totals[fan["urn"]] = max(fan["shown"], shown.get(fan["urn"], 0)), fan["total"]
        assert all(sum(up == urn for up, _ in edges) == count for urn, count in shown.items())
        urn = next((urn for urn in shown if shown[urn] < totals[urn]), None)
        found = urn and ok(site.get("/ui/lineage/path", urn=urn, side="downstream", start=shown[urn], count=24))
    assert edges == {
        (column(dataset(f"t{n}"), "id"), column(dataset(name), "id")) for name, some in reads.items() for n in some
    }


def test_a_trace_brings_the_job_between_two_tables(lite):
    out, load = dataset("out"), job("load")
    urn, aspect, value = moves(load, [HUB, dataset("aside")], [out])
    fine = upstreams(columns=[(column(HUB, "id"), column(out, "id"))])["fineGrainedLineages"]
    lite.write((urn, aspect, {**value, "fineGrainedLineages": fine}))
    found = ok(lite.get("/ui/lineage/path", urn=column(HUB, "id")))
    assert {(link["from"], link["to"]) for link in found["links"]} == {(HUB, load), (load, out)}
    assert {box["urn"] for box in found["boxes"]} == {HUB, load, out}


def test_what_is_hidden_is_in_no_fold_field_total_or_list_of_owners(admin):
    entries = [(column(HUB, name), name) for name in ("id", "zq_salary")] + [(column(CHART, "sum"), "sum")]
    admin.write(
        (HUB, "schemaMetadata", schema("id", field("zq_salary", globalTags=tags("secret")))),
        (CHART, "inputFields", {"fields": [{"schemaFieldUrn": urn, "schemaField": field(n)} for urn, n in entries]}),
        *(write for n in range(9) for write in (reader(f"r{n}", HUB), described(dataset(f"r{n}")))),
        reader("zq", HUB),
        (dataset("zq"), "globalTags", tags("secret")),
        (dataset("zq"), "ownership", owners("zq_owner")),
    )
    admin.role("privacy", ("read", "secret", "only"))
    limited = admin.user("reader", ("read", METALAKE))
    for caller, hidden in ((admin, 1), (limited, 0)):
        fans = ok(caller.get("/ui/lineage/path", urn=column(HUB, "id")))["fans"]
        assert [fan["total"] for fan in fans] == [10 + hidden]
        assert ok(caller.get("/ui/lineage/columns", urn=CHART))["total"] == 2 + hidden
        assert f'Contents <span class="count">{10 + hidden}<' in caller.get("/ui/browse", urn=HIVE).text
        asked = [("/ui/entity", CHART), *((path, HUB) for path in ("/v1/impact", "/ui/impact", "/ui/impact.csv"))]
        assert ["zq" in caller.get(path, urn=urn).text for path, urn in asked] == [bool(hidden)] * 4


def test_impact_names_each_owner_once_with_an_address_and_its_download_has_no_formula(site):
    both = {"owners": [{"owner": urn, "type": "DATAOWNER"} for urn in (ANA, TEAM, "urn:li:corpuser:gone")]}
    team = {"displayName": "=Team", "email": "team@example.com", "slack": "#team"}
    site.write(
        *(reader(name, HUB) for name in ("a", "b", "@c")),
        (dataset("a"), "ownership", both),
        (dataset("b"), "ownership", owners("ana")),
        (ANA, "corpUserInfo", {"active": True, "displayName": "Ana", "email": "old@example.com"}),
        (TEAM, "corpGroupInfo", {**team, "admins": [], "members": [], "groups": []}),
        removed("urn:li:corpuser:gone"),
    )
    before = site.head()
    site.write((ANA, "corpUserEditableInfo", {"email": "ana@example.com"}))
    assert ok(site.get("/v1/impact", urn=HUB))["owners"] == [
        {"urn": ANA, "kind": "corpuser", "name": "Ana", "email": "ana@example.com", "slack": None, "dependents": 2},
        {"urn": TEAM, "kind": "corpGroup", "name": "=Team", "email": team["email"], "slack": "#team", "dependents": 1},
    ]
    assert ok(site.get("/v1/impact", urn=HUB, as_of=before))["owners"][0]["email"] == "old@example.com"
    assert "1 dependent has no owner" in site.get("/ui/impact", urn=HUB).text
    rows = csv.DictReader(io.StringIO(site.get("/ui/impact.csv", urn=HUB).content.decode("utf-8-sig")))
    assert {row["name"]: (row["owners"], row["addresses"]) for row in rows} == {
        "a": ("Ana; =Team", "ana@example.com; team@example.com"),
        "b": ("Ana", "ana@example.com"),
        "'@c": ("", ""),
    }


def test_browse_counts_and_pages_what_the_api_lists_now_and_as_it_was(site):
    site.write(*(described(dataset(f"t{n:03}")) for n in range(205)), reader("t000", dataset("only_named")))
    before = site.head()
    site.write(removed(dataset("t100")), described(dataset("new")), removed(dataset("t101")))
    for moment, total in (({}, 204), ({"as_of": before}, 205)):
        pages = [site.get("/ui/browse", urn=HIVE, page=n, **moment).text for n in (1, 2, 3)]
        listed = ok(site.get("/v1/children", urn=HIVE, limit=1000, **moment))["children"]
        assert re.findall(r'class="name".*?<span>(.*?)<', "".join(pages)) == [one["name"] for one in listed]
        assert f"200 of {total}" in pages[1]
        assert [('rel="prev"' in text, 'rel="next"' in text) for text in pages] == [(0, 1), (1, 1), (1, 0)]
