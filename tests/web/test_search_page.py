import csv
import html
import io
import re
import traceback

import pytest

from lakemark.catalog.search import folding
from lakemark.catalog.search.marking import Marker
from lakemark.server import demo
from lakemark.server.demo.aspects import urn_of
from lakemark.store.sqlite import SqliteConnection
from lakemark.web.snippets import gist, highlighted
from tests.support.api import ok
from tests.support.build import dataset, described, field, owners, schema, tags, terms
from tests.support.in_process import open_site
from tests.support.secured import METALAKE, secured_site


def plain(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def rows(reply):
    """Each row's name, with the names of the columns under it."""
    assert reply.status_code == 200, reply.text
    return [
        (plain(row.partition(">")[2].partition("</a>")[0]), [*map(plain, re.findall(r'<a class="name".*?</a>', row))])
        for row in reply.text.split('<a class="title"')[1:]
    ]


def total(reply):
    return int(re.search(r'<h1 class="plain">([\d,]+) result', reply.text)[1].replace(",", ""))


def offers(reply):
    """The link and the count of each facet's value that is not chosen."""
    found = re.findall(r'<a class="choice " href="([^"]*)".*?class="quiet small">([\d,]+)<', reply.text)
    return {html.unescape(link): int(count) for link, count in found}


def download(site, **params):
    return list(csv.DictReader(io.StringIO(site.get("/ui/search.csv", **params).content.decode("utf-8-sig"))))


def table(name, *columns):
    return dataset(name), "schemaMetadata", schema(*columns)


@pytest.fixture
def site(tmp_path, back_ends):
    with open_site(tmp_path, **back_ends) as opened:
        yield opened


@pytest.fixture
def shop(site):
    site.write(
        table("people", "id", field("email", globalTags=tags("pii")), "email_sent", "city"),
        table("orders", "id", field("total", glossaryTerms=terms("Revenue")), "buyer_email"),
        table("cities", "id", field("size", description="In families")),
        (dataset("people"), "ownership", owners("ana")),
        (dataset("cities"), "globalTags", tags("gold")),
    )
    return site


@pytest.mark.parametrize("few_columns", [0, 2000])
def test_a_table_is_one_row_with_the_columns_that_match(shop, monkeypatch, few_columns):
    monkeypatch.setattr(folding, "_FEW_COLUMNS", few_columns)
    emails = {"people": ["email", "email_sent"], "orders": ["buyer_email"]}
    for params, expected in [
        ({"q": "email"}, emails),
        ({"q": "emial"}, emails),
        ({"q": "column:email"}, emails),
        ({"q": "orders email"}, {"orders": ["buyer_email"]}),
        ({"q": "family"}, {"cities": ["size"]}),
        ({"q": "orders.total"}, {"orders": ["total"]}),
        ({"q": "email -city"}, {"orders": ["buyer_email"]}),
        ({"q": "tag:pii"}, {"people": ["email"]}),
        ({"q": "tag:pii", "owner": "urn:li:corpuser:ana"}, {"people": ["email"]}),
        ({"q": "email", "tag": "pii"}, {"people": ["email"]}),
        ({"tag": "gold"}, {"cities": []}),
        ({"term": "urn:li:glossaryTerm:Revenue"}, {"orders": ["total"]}),
        ({"q": "platform:hive", "kind": "dataset"}, {"people": [], "orders": [], "cities": []}),
        ({"q": "email", "kind": "schemaField"}, {"email": [], "email_sent": [], "buyer_email": []}),
    ]:
        reply = shop.get("/ui/search", **params)
        assert (dict(rows(reply)), total(reply)) == (expected, len(expected)), params
        listed = [(row["name"], row["matching columns"]) for row in download(shop, **params)]
        assert listed == [(name, "; ".join(columns)) for name, columns in rows(reply)]


def test_pages_have_each_table_once_and_no_more_statements_for_more_rows(lite, monkeypatch):
    statements, original, counts = [], SqliteConnection.rows, []

    def counted(db, sql, *params):
        # Background jobs read too.
        if any(frame.f_globals["__name__"] == "lakemark.web.search" for frame, _ in traceback.walk_stack(None)):
            statements.append(sql)
        return original(db, sql, *params)

    monkeypatch.setattr(SqliteConnection, "rows", counted)
    for word, size in (("few", 3), ("lots", 40)):
        lite.write(*(table(f"t{size}_{n}", f"{word}_a", f"{word}_b") for n in range(size)))
        statements.clear()
        lite.get("/ui/search", q=word)
        counts.append(len(statements))
    assert 0 < counts[1] == counts[0]
    pages = [rows(lite.get("/ui/search", q="lots", page=page)) for page in (1, 2)]
    assert ([*map(len, pages)], len(dict(pages[0] + pages[1]))) == ([25, 15], 40)


def test_a_hidden_column_neither_shows_nor_finds_its_table(tmp_path):
    with secured_site(tmp_path) as admin:
        secret = field("pay_secret", globalTags=tags("pii", "audit"), glossaryTerms=terms("Wage"))
        admin.write(table("staff", "pay_day", secret))
        reader = admin.user("reader", ("read", METALAKE), ("read", "pii", "deny"))
        assert rows(admin.get("/ui/search", q="pay")) == [("staff", ["pay_day", "pay_secret"])]
        reply = reader.get("/ui/search", q="pay")
        assert rows(reply) == [("staff", ["pay_day"])]
        assert not re.search("secret|audit|Wage|more column", reply.text)
        assert [row["matching columns"] for row in download(reader, q="pay")] == ["pay_day"]
        assert [one["name"] for one in ok(reader.get("/ui/suggest", q="pay"))][-1] == "pay_day"
        for params in ({"q": "secret"}, {"tag": "audit"}, {"term": "urn:li:glossaryTerm:Wage"}):
            assert rows(reader.get("/ui/search", **params)) == []


def assert_counts_hold(site, **params):
    offered = offers(site.get("/ui/search", **params))
    assert offered
    chosen = [f"{name}=" for name in params if name != "q"]
    offered = {link: count for link, count in offered.items() if all(link.count(name) == 1 for name in chosen)}
    assert {link: total(site.request("GET", link)) for link in offered} == offered, params


def test_a_facet_s_count_is_what_choosing_it_gives(site):
    site.run(demo.fill(site.services.catalog))
    for text in ("", "custmer", "Which customers have an email address?"):
        assert_counts_hold(site, q=text)
    assert_counts_hold(site, tag="urn:li:tag:pii")
    assert_counts_hold(site, q="email", kind="schemaField")


def test_counts_hold_for_labels_and_parents_that_are_only_named(shop):
    for text in ("", "gold", "ana"):
        assert_counts_hold(shop, q=text)


def test_a_limited_user_s_counts_hold_too(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.site.run(demo.fill(admin.site.services.catalog))
        assert_counts_hold(admin.user("reader", ("read", urn_of("warehouse")), ("read", "pii", "deny")), q="")


def test_facets_offer_every_value_and_the_search_box_keeps_the_choices(lite):
    lite.write(*((dataset(f"t{n}"), "ownership", owners(f"u{n}")) for n in range(120)))
    assert sum("owner=" in link for link in offers(lite.get("/ui/search", kind="dataset"))) == 120
    page = lite.get("/ui/search", q="nothing", owner="urn:li:corpuser:u7", sort="name").text
    box = page.partition('<form class="search"')[2].partition("</form>")[0]
    assert re.findall(r'hidden" name="(\w+)" value="(.*?)"', box) == [("owner", "urn:li:corpuser:u7"), ("sort", "name")]


def test_tables_of_one_name_differ_in_their_path_and_environment(lite):
    places = [(schema_, origin) for schema_ in ("eu", "us") for origin in ("DEV", "PROD")]
    named = [dataset(f"shop.{schema_}.invoices").replace("PROD", origin) for schema_, origin in places]
    lite.write(*(described(urn, name="invoices") for urn in (*named, dataset("a1b2"))))
    lite.write((dataset("a1b2"), "browsePathsV2", {"path": [{"id": "Finance"}]}))
    expected = sorted([(f"hive › shop › {one}", origin) for one, origin in places] + [("hive › Finance", "PROD")])
    page = lite.get("/ui/search", q="invoices").text
    shown = re.findall(r'"Environment">(\w+)<.*?"crumbs">(.*?)</div>', page, re.DOTALL)
    assert sorted((plain(path).replace("›", " › "), origin) for origin, path in shown) == expected
    assert sorted((one["place"], one["environment"]) for one in ok(lite.get("/ui/suggest", q="inv"))) == expected


def test_suggestions_are_distinct_with_assets_first(lite):
    lite.write(table("customers", "id"), *(table(f"t{n}", "cust", "cust_email") for n in range(9)))
    names = [one["name"] for one in ok(lite.get("/ui/suggest", q="cust"))]
    assert (names[0], names[-2:], len(set(names))) == ("customers", ["cust", "cust_email"], 8)


def test_find_a_column_matches_the_name_as_shown(lite):
    nested = "[version=2.0].[type=struct].address.[type=string].city"
    lite.write(table("people", nested, "blood_type"))
    for find, expected in (("address.city", ["address.city"]), ("type", ["blood_type"])):
        page = lite.get("/ui/entity", urn=dataset("people"), find=find).text
        assert [*map(plain, re.findall(r'<td><a class="name".*?</a>', page))] == expected


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("cities", "A city, a capacity", "A [city], a capacity"),
        ("cust id", "CustomerId paid", "[Cust]omer[Id] paid"),
        ("cafe", "Café", "[Café]"),
        ("license 2024", "fishinglicense2024q1", "fishing[license2024]q1"),
        ("salesregion", "sales_region", "[sales_region]"),
        ("客户", "所有客户表", "所有[客户]表"),
        ("the orders -tax platform:hive", "the hive tax order", "the hive tax [order]"),
        ("amp mark", "<mark>&amp;", "&lt;[mark]&gt;&amp;[amp];"),
    ],
)
def test_matched_words_are_marked(query, text, expected):
    assert str(highlighted(text, Marker(query))).replace("<mark>", "[").replace("</mark>", "]") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"See [@my orders]({dataset('my orders')}).", "See my orders."),
        (f"From {dataset('db.orders')}, daily", "From db.orders, daily"),
        ('## Use\n*   **<span style="font-size:16px">order\\_id</span>**&nbsp;is _key_', "Use order_id is key"),
        ("\\- `urn:li:chart:(looker,sales)` and `x`", "sales and x"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "a b 1 2"),
        ("array<string> of a_b_c, 2 * 3 * 4, `<b>`", "array<string> of a_b_c, 2 * 3 * 4, <b>"),
    ],
)
def test_a_snippet_is_plain_text(text, expected):
    assert gist(text) == expected


def test_a_snippet_is_from_around_the_match():
    snippet = gist("Some words. " * 600 + "Every city is here. " + "More. " * 90, 100, Marker("cities"))
    assert re.fullmatch(r"…(Some|words)[^…]* Every city is here\.( More\.)+…", snippet)
