import pytest

from lakemark.model import codec, limits
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, owners, schema, tags, terms, upstreams
from tests.support.bulk_edits import download, errors, load, roll_back, saved, try_load, values
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say
from tests.support.stored_data import findings

ORDERS, REPORT = dataset("orders"), dataset("report")
SALES, STOCK = "urn:li:domain:sales", "urn:li:domain:stock"


def fill(api):
    columns = field("id", description="The key"), field("email", globalTags=tags("raw")), "total"
    say(
        api,
        "warehouse",
        described(ORDERS, "One row\r\nfor each order"),
        (ORDERS, "schemaMetadata", schema(*columns)),
        (ORDERS, "ownership", owners("ana")),
        (ORDERS, "domains", {"domains": [SALES]}),
        (REPORT, "schemaMetadata", schema("contact")),
        (REPORT, "upstreamLineage", upstreams(ORDERS, columns=[(column(ORDERS, "email"), column(REPORT, "contact"))])),
    )
    api.write(
        ("urn:li:dataPlatform:hive", "globalTags", tags("gold")),
        (SALES, "domainProperties", {"name": "Sales"}),
        (STOCK, "domainProperties", {"name": "Stock"}),
        (REPORT, "glossaryTerms", terms("Revenue")),
        ("urn:li:corpuser:dkim", "corpUserInfo", {"active": True, "displayName": "David Kim"}),
    )
    ok(api.post("/v1/tags", {"urn": column(ORDERS, "email"), "add": ["pii"], "propagate": True}))
    return api


@pytest.fixture
def shop(site):
    return fill(site)


def describe(api, urn, text):
    ok(api.post("/v1/description", {"urn": urn, "description": text}))


def test_every_field_is_stored_outlasts_its_source_and_rolls_back(shop):
    before, rows, head = download(shop), download(shop), shop.head()
    rows["orders"].update(description="All orders", owners="david kim", domain="stock", terms="revenue", tags="PII")
    rows["id"]["description"] = ""
    rows["email"]["tags"] = "pii (direct); gold (inherited)"
    rows["total"].update(terms="Revenue", description="'=a+b")
    assert (load(shop, rows, dry_run=True)["counts"]["changes"], shop.head()) == (9, head)
    run = load(shop, rows)["run"]
    assert {change["run"] for change in shop.changes(head)} == {run}
    fill(shop)
    after = download(shop)
    assert [after["orders"][name] for name in ("description", "owners", "domain", "terms", "tags")] == [
        *("All orders", "David Kim", "Stock", "Revenue", "pii (direct); gold (inherited)")
    ]
    assert (after["id"]["description"], after["email"]["tags"]) == ("", "pii (direct); gold (inherited)")
    assert (after["total"]["terms"], after["total"]["description"]) == ("Revenue", "'=a+b")
    assert load(shop, rows)["run"] is None
    assert [one["run"] for one in ok(shop.get("/v1/edits"))["runs"]] == [run]
    assert roll_back(shop, run) == {"entities": 1, "kept": 0}
    assert values(download(shop)) == values(before)
    assert roll_back(shop, run) == {"entities": 0, "kept": 0}
    say(shop, "warehouse", (ORDERS, "ownership", owners("bo")), (ORDERS, "domains", {"domains": [STOCK]}))
    assert [download(shop)["orders"][name] for name in ("owners", "domain")] == ["bo", "Stock"]
    assert findings(shop.settings) == []


def test_a_rollback_undoes_the_rest_of_a_table_that_was_edited_since(shop):
    rows = download(shop)
    for name in ("id", "email", "total"):
        rows[name].update(description="Mine", terms="Revenue")
    run = load(shop, rows)["run"]
    describe(shop, column(ORDERS, "total"), "Theirs")
    assert roll_back(shop, run) == {"entities": 1, "kept": 1}
    after = download(shop)
    assert [(after[name]["description"], after[name]["terms"]) for name in ("id", "email", "total")] == [
        *(("The key", ""), ("", ""), ("Theirs", ""))
    ]
    assert "pii (direct)" in after["email"]["tags"]
    assert findings(shop.settings) == []


def test_a_rollback_deletes_nothing_that_others_may_use(lite):
    rows = download(fill(lite), kind="tag") | download(lite)
    rows["total"].update(tags="new; NEW", terms="Net", owners="ana")
    rows["report"].update(domain="Finance", owners="urn:li:corpGroup:audit; Eve")
    report = load(lite, rows, create=True)
    assert len(report["created"]) == 5
    assert [download(lite)["report"][name] for name in ("domain", "owners")] == ["Finance", "audit; Eve"]
    raw = load(lite, b"urn,description\nurn:li:tag:raw,Not cleaned\n")
    for run in (report["run"], raw["run"]):
        roll_back(lite, run)
    assert not any(lite.entity(urn)["removed"] for urn in ("urn:li:tag:new", column(ORDERS, "total")))
    assert download(lite)["total"]["owners"] == ""
    assert "raw (direct)" in download(lite)["email"]["tags"]


def test_only_cells_that_both_changed_differently_conflict(shop):
    rows = download(shop)
    rows["id"]["description"], rows["email"]["description"], rows["total"]["tags"] = "Mine", "Same", "raw"
    for name, text in (("id", "Theirs"), ("email", "Same"), ("total", "Only theirs")):
        describe(shop, column(ORDERS, name), text)
    head, refused = shop.head(), try_load(shop, rows)
    assert (refused.status_code, shop.head()) == (409, head)
    (conflict,) = load(shop, rows, dry_run=True)["conflicts"]
    assert [conflict[name] for name in ("downloaded", "before", "after")] == ["The key", "Theirs", "Mine"]
    assert [one["name"] for one in load(shop, rows, conflicts="skip")["changes"]] == ["total"]
    assert [one["name"] for one in load(shop, rows, conflicts="overwrite")["changes"]] == ["id"]
    assert [download(shop)[name]["description"] for name in ("id", "total")] == ["Mine", "Only theirs"]


def test_tags_from_elsewhere_become_direct_only_when_asked(lite):
    rows = download(fill(lite))
    assert rows["contact"]["tags"] == "pii (propagated); gold (inherited)"
    rows["contact"]["tags"] += "; raw"
    rows["id"]["tags"], rows["total"]["tags"] = "pii (propagated)", "gold"
    warnings = " ".join(load(lite, rows)["warnings"])
    assert '"pii (propagated)" is not added' in warnings and '"gold" stays, as it is inherited' in warnings
    assert [download(lite)[name]["tags"] for name in ("contact", "id", "total")] == [
        *("raw (direct); pii (propagated); gold (inherited)", "gold (inherited)", "gold (direct)")
    ]


def test_odd_names_keep_their_meaning(lite):
    people = [(f"urn:li:corpuser:{n}", "corpUserInfo", {"active": True, "displayName": "Kim"}) for n in ("k1", "k2")]
    odd = tags("a;b", "-x", '"q"')
    fill(lite).write(*people, (REPORT, "ownership", owners("k1", "k2")), (REPORT, "globalTags", odd))
    rows = download(lite)
    assert load(lite, rows)["counts"] == dict.fromkeys(("changes", "conflicts", "errors", "warnings", "created"), 0)
    rows["orders"]["owners"] = "Kim"
    assert "urn:li:corpuser:k1, urn:li:corpuser:k2" in errors(lite, rows).popitem()[1]
    rows["orders"].update(owners="k2", tags=rows["report"]["tags"])
    rows["report"]["owners"] = rows["report"]["owners"].split("; ")[0]
    ok(lite.request("POST", "/v1/tags", json={"urn": REPORT, "add": ["later"]}))
    load(lite, rows)
    assert {one["tag"] for one in lite.aspect(ORDERS, "globalTags")["tags"]} == {one["tag"] for one in odd["tags"]}
    held = [[one["owner"] for one in lite.aspect(urn, "ownership")["owners"]] for urn in (ORDERS, REPORT)]
    assert held == [["urn:li:corpuser:k2"], ["urn:li:corpuser:k1"]]


def test_errors_are_by_line_and_nothing_is_stored(lite):
    head, id_ = fill(lite).head(), column(ORDERS, "id")
    lines = [
        "URN,Description,Tag,owners,notes,revision",
        f'"{ORDERS}",Fine,piii,ana,,',
        f'"{id_}",#NAME?,,,,',
        "urn:li:corpuser:dkim,,,ana,,",
        f'"{dataset("absent")}",,,,,',
        f'"{REPORT}",,"pii, gold",,,',
        f'"{REPORT}",,,,,1.5',
        f'"{REPORT}",,,,,99999',
        f'"{REPORT}",cut',
        ",orphan,,,,",
        f'"{ORDERS}",Other,,ana,,',
    ]
    file = "\n".join(lines).encode()
    expected = ['did you mean "pii"', "formula", "has no owners", "does not exist", 'put ";"', "whole number"]
    expected += ["another catalog", "has 2 cells", '"urn" is empty', "line 2 gives"]
    found = errors(lite, file)
    assert [(line, text) for line, text in enumerate(expected, 2) if text not in found.get(line, "")] == []
    assert 'the column "notes" is ignored' in load(lite, file, dry_run=True)["warnings"][0]
    assert (try_load(lite, file).status_code, lite.head()) == (400, head)
    for unreadable in (b"", b"name,description\n", b"urn,notes\n", b"urn,tag,tags\n", b"PK\x03\x04"):
        assert try_load(lite, unreadable, dry_run=True).status_code == 400


@pytest.mark.parametrize(
    ("text", "cell"),
    [("007", "7"), ("true", "TRUE"), ("1/2", "02-Jan"), ("1234567890123456789", "1.23457E+18"), ("x" * 40_000, "")],
    ids=range(5),
)
def test_what_a_spreadsheet_rewrote_is_stored_only_without_a_revision(lite, text, cell):
    lite.write(described(ORDERS, text))
    rows = download(lite)
    rows["orders"]["description"] = cell or text[:32_767]
    report = load(lite, rows)
    assert report["run"] is None and "a spreadsheet probably" in report["warnings"][0]
    rows["orders"]["revision"] = ""
    assert load(lite, rows)["counts"]["changes"] == 1


def test_a_narrow_encoding_does_not_spoil_untouched_cells(lite):
    lite.write(described(ORDERS, "Café in 東京"))
    file = saved(download(lite), delimiter=";").encode("cp1252", "replace")
    assert "not valid utf-8" in errors(lite, file)[2]
    assert load(lite, file, encoding="cp1252")["changes"] == []


def test_a_formatted_revision_and_a_pasted_space_are_understood(lite):
    fill(lite).write(*(described(dataset(f"t{n}")) for n in range(500)))
    row = download(lite, q="orders")["orders"]
    for mark in ",.\xa0":
        edited = {**row, "owners": "David\xa0Kim", "revision": f"{int(row['revision']):,}".replace(",", mark)}
        assert mark in edited["revision"]
        assert [one["after"] for one in load(lite, {"orders": edited}, dry_run=True)["changes"]] == ["David Kim"]


def test_a_purged_past_is_named(shop):
    rows = download(shop)
    describe(shop, ORDERS, "Later")
    ok(shop.post("/v1/purge", {"urn": ORDERS, "keep_current": True}))
    rows["report"]["description"] = "Mine"
    (message,) = errors(shop, rows).values()
    assert "was purged" in message and "download the row again" in message
    del rows["orders"]
    assert load(shop, rows)["counts"]["changes"] == 1


def test_what_a_twin_says_can_be_edited_on_its_table(shop):
    twin = dataset("report", "dbt")
    said = schema(field("contact", description="From dbt", globalTags=tags("model")))
    say(
        shop,
        "dbt",
        (twin, "schemaMetadata", said),
        (twin, "ownership", owners("bo")),
        (twin, "domains", {"domains": [SALES]}),
        (twin, "siblings", {"siblings": [REPORT], "primary": True}),
        (REPORT, "siblings", {"siblings": [twin], "primary": False}),
    )
    before, rows = download(shop), download(shop)
    assert (rows["report"]["owners"], rows["report"]["domain"], rows["contact"]["description"]) == (
        "bo",
        "Sales",
        "From dbt",
    )
    rows["report"].update(owners="", domain="")
    rows["contact"].update(tags="", description="Mine")
    run, after = load(shop, rows)["run"], download(shop)
    assert (after["report"]["owners"], after["report"]["domain"], after["contact"]["description"]) == ("", "", "Mine")
    assert "model" not in after["contact"]["tags"]
    roll_back(shop, run)
    assert values(download(shop)) == values(before)


def test_a_limited_user_edits_and_rolls_back_with_its_own_rights(tmp_path):
    with secured_site(tmp_path) as admin:
        theirs = download(fill(admin))
        ana = admin.user("eve", ("read", METALAKE), ("write", ORDERS), ("read", "pii", "deny"))
        rows = download(ana)
        assert "email" not in rows
        wrong = {"report": {**rows["report"], "description": "x"}, "orders": {**rows["orders"], "owners": ""}}
        found = errors(ana, wrong | {"email": theirs["email"]})
        assert ["may not change" in text for text in found.values()] == [True, True, False]
        assert [*found.values()][-1] == f"{column(ORDERS, 'email')} does not exist"
        rows["id"].update(description="Mine", tags="raw")
        run = load(ana, rows)["run"]
        other = admin.user("bo", ("write", METALAKE))
        assert ok(other.get("/v1/edits"))["runs"] == []
        assert other.post("/v1/edits/rollback", {"run": run}).status_code == 404
        describe(admin, column(ORDERS, "email"), "Hidden from her")
        assert roll_back(ana, run) == {"entities": 1, "kept": 0}
        theirs["email"]["description"] = "Hidden from her"
        assert values(download(admin)) == values(theirs)
        theirs["report"]["owners"] = "bo"
        assert load(admin, {"report": theirs["report"]})["created"] == []
        assert admin.aspect(REPORT, "ownership")["owners"][0]["owner"] == "urn:li:corpuser:bo"


def test_a_wide_table_is_decoded_no_more_often_for_more_edits(lite, monkeypatch):
    columns = [field(f"c{n}", globalTags=tags("raw")) for n in range(300)]
    fill(lite).write((dataset("wide"), "schemaMetadata", schema(*columns)))
    original, counts = codec.decode, []

    def decode(body):
        counts[-1] += len(body) > 20_000
        return original(body)

    for edited in (range(5), range(5, 300)):
        rows = download(lite, q="wide")
        for n in edited:
            rows[f"c{n}"].update(description="New", tags="pii", terms="Revenue")
        with monkeypatch.context() as patch:
            counts.append(0)
            patch.setattr(codec, "decode", decode)
            assert load(lite, rows, dry_run=True)["counts"]["changes"] == 3 * len(edited)
    assert 0 < counts[1] < counts[0] + 20
    monkeypatch.setattr(limits, "EDIT_CELLS", 100)
    assert try_load(lite, rows).status_code == 413


def test_renames_come_between_the_download_the_load_and_the_rollback(shop):
    def rename(name):
        columns = field("id", description="The key"), field(name, globalTags=tags("raw")), "total"
        say(shop, "warehouse", (ORDERS, "schemaMetadata", schema(*columns)))
        (suspected,) = ok(shop.get("/v1/renames"))["renames"]
        ok(shop.post("/v1/renames", {"urn": suspected["urn"], "renamed": True}))

    rows = download(shop)
    rows["email"].update(description="Mine", tags="pii; gold")
    rename("mail")
    run = load(shop, rows)["run"]
    rename("address")
    assert download(shop)["address"]["description"] == "Mine"
    assert roll_back(shop, run) == {"entities": 1, "kept": 0}
    assert download(shop)["address"]["description"] == ""
    assert {"pii (direct)", "raw (direct)", "gold (inherited)"} == set(download(shop)["address"]["tags"].split("; "))
    assert findings(shop.settings) == []
