"""The forms that edit, and what pages say of edits, where no script is involved."""

import html
import re
from urllib.parse import unquote_plus

import pytest

from lakemark.server import demo
from lakemark.server.demo.aspects import urn_of
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.databases import SHOP, crawl, register, sqlite_file
from tests.support.secured import METALAKE, secured_site
from tests.support.statements import say
from tests.web.test_pages import post, walk

ORDERS, TOTAL, PII = urn_of("orders"), urn_of("orders.total"), "urn:li:tag:pii"


@pytest.fixture
def shop(lite):
    lite.run(demo.fill(lite.services.catalog))
    return lite


def words(reply):
    main = reply.text.partition("<main")[2].partition(">")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


def shown(site, urn, view="entity", **params):
    return words(site.get(f"/ui/{view}", urn=urn, **params))


def edit(site, what, urn, **fields):
    return post(site, f"/ui/edit/{what}", urn=urn, **fields)


def choices(reply):
    assert reply.status_code == 409
    return [html.unescape(one) for one in re.findall(r'name="choice" value="(.*?)"', reply.text)]


def made(site, path, **fields):
    return unquote_plus(post(site, path, **fields).headers["location"].partition("=")[2])


def warning(site, urn):
    return html.unescape(re.search(r'data-confirm="(Delete.*?)"', site.get("/ui/entity", urn=urn).text, re.S)[1])


def test_a_name_that_nothing_has_offers_its_lookalikes_and_stores_nothing(shop):
    david = "urn:li:corpuser:dk@example.com"
    shop.write((david, "corpUserInfo", {"active": True, "displayName": "David Kim"}))
    term, head = made(shop, "/ui/glossary", name="Margin"), shop.head()
    assert choices(edit(shop, "tag", TOTAL, tag="PII")) == [PII, "new", "new-flowing"]
    assert choices(edit(shop, "tag", TOTAL, tag="Margin"))[0] == term
    assert choices(edit(shop, "term", TOTAL, term="margn")) == [term, "new"]
    for typed in ("david kim", "Dávid_Kim", "dk"):
        assert choices(edit(shop, "owner", ORDERS, owner=typed, role="DATA_STEWARD")) == [
            david,
            "corpuser",
            "corpGroup",
        ]
    assert choices(post(shop, "/ui/tags", name="PII")) == [PII, "new"]
    assert made(shop, "/ui/tags", name="PII", choice=PII) == PII
    assert shop.head() == head

    edit(shop, "tag", TOTAL, tag="Margin", choice=term)
    assert "term Margin on column total added" in shown(shop, ORDERS, "history")
    edit(shop, "tag", TOTAL, tag="cash", choice="new-flowing")
    assert "It flows downstream" in shown(shop, "urn:li:tag:cash")
    assert choices(edit(shop, "name", "urn:li:tag:cash", name="P.I.I.")) == ["new"]


def test_attaching_a_tag_says_whether_it_follows_lineage_and_never_switches_that(shop):
    plain = made(shop, "/ui/tags", name="plain")
    form = shop.get("/ui/edit/tag", urn=TOTAL).text
    assert '"pii">Follows lineage' in form and '"plain">Does not follow' in form
    assert edit(shop, "tag", TOTAL, tag="plain", propagate="on").status_code == 303
    assert "It stays where it is attached" in shown(shop, plain)


def test_a_row_shows_all_of_its_terms(shop):
    for n in range(7):
        edit(shop, "term", TOTAL, term=f"word{n}", choice="new")
    assert set(re.findall(r"word\d", shown(shop, ORDERS))) == {f"word{n}" for n in range(7)}


def test_terms_move_between_groups_and_no_group_gets_two_of_one_name(site):
    table = dataset("orders")
    site.write(described(table, "Sold"))
    money = made(site, "/ui/glossary", name="Money", is_group="on")
    costs = made(site, "/ui/glossary", name="Costs", is_group="on", group=money)
    outer, inner = (made(site, "/ui/glossary", name="Margin", group=group) for group in (money, costs))
    tax = made(site, "/ui/glossary", name="Tax", group=costs)
    assert "Group Money › Costs" in shown(site, inner)
    assert choices(edit(site, "term", table, term="Margin")) == [outer, inner]
    for refused in (
        edit(site, "name", tax, name="margin"),
        edit(site, "move", inner, parent=money),
        edit(site, "delete", costs),
    ):
        assert (refused.status_code, 'a term "Margin" in' in words(refused)) == (409, True)
    assert '"Money" would be inside itself' in words(edit(site, "move", money, parent=costs))
    edit(site, "move", inner, parent="")
    assert warning(site, costs) == "Delete “Costs”? What it holds moves to “Money”: 1 term (Tax)."
    edit(site, "delete", costs)
    assert site.aspect(tax, "glossaryTermInfo")["parentNode"] == money

    edit(site, "term", table, term="Tax")
    assert "It has 1 use" in warning(site, tax)
    edit(site, "delete", tax)
    assert re.findall(r"term \S+ \w+", shown(site, table, "history")) == ["term Tax dropped", "term Tax added"]
    assert 'group changed from "Costs" to "Money"' in shown(site, tax, "history")


def test_domains_are_created_set_renamed_moved_and_deleted(shop):
    assert choices(edit(shop, "domain", ORDERS, domain="Wholesale")) == ["new"]
    edit(shop, "domain", ORDERS, domain="Wholesale", choice="new")
    (own,), top = shop.aspect(ORDERS, "domains")["domains"], made(shop, "/ui/domains", name="Trade & more")
    assert edit(shop, "name", own, name="trade & more").status_code == 409
    edit(shop, "name", own, name="Bulk")
    edit(shop, "move", own, parent=top)
    assert made(shop, "/ui/domains", name="Wholesale") != own
    assert "Domain Bulk In Trade & more" in shown(shop, ORDERS)
    assert "Bulk Trade & more 7" in words(shop.get("/ui/domains"))
    assert "/ui/edit/delete" not in shop.get("/ui/entity", urn=top).text
    edit(shop, "undomain", ORDERS, domain=own)
    assert "Domain None" in shown(shop, ORDERS)
    assert edit(shop, "delete", own).status_code == 303


def test_a_table_is_taken_out_of_the_domain_that_its_twin_states(lite):
    table, twin, sales = dataset("orders"), dataset("orders", "dbt"), "urn:li:domain:sales"
    lite.write(
        described(table, "Sold"),
        (twin, "siblings", {"siblings": [table], "primary": True}),
        (twin, "domains", {"domains": [sales]}),
    )
    assert "Domain sales" in shown(lite, table)
    edit(lite, "undomain", table, domain=sales)
    assert "Domain None" in shown(lite, table)


def test_history_has_whole_descriptions_with_the_source_s_and_changes_of_role(shop):
    table, theirs, ours = dataset("notes"), "From the source. " * 9 + "End", "By a person. " * 500 + "End"
    say(shop, "hive", described(table, theirs))
    start = shop.head()
    edit(shop, "description", table, description=ours)
    assert f"description changed {theirs} {ours}" in shown(shop, table, "history")
    assert f"{theirs} {ours}" in shown(shop, table, "diff", **{"from": start})
    edit(shop, "revert", table, subject="description")
    assert f"description changed {ours} {theirs}" in shown(shop, table, "history")

    before = ok(shop.get("/v1/entity", urn=ORDERS))["aspects"]["schemaMetadata"]["fields"]
    column = next(one for one in before if one.get("description"))
    edit(shop, "description", urn_of(f"orders.{column['fieldPath']}"), description=ours)
    assert f"{column['description']} {ours}" in shown(shop, ORDERS, "history")

    for role in ("DATAOWNER", "DATA_STEWARD"):
        shop.write((table, "ownership", {"owners": [{"owner": "urn:li:corpuser:bo", "type": role}]}))
    assert "role of owner bo changed from Data owner to Data steward" in shown(shop, table, "history")


def test_a_block_shows_on_its_table_with_both_tables_names(shop):
    table, up, down = urn_of("customer_360"), urn_of("stg_customers.email"), urn_of("customer_360.contact_email")
    assert edit(shop, "block", down, upstream=up, blocked="on").status_code == 303
    assert "from stg_customers.email to customer_360.contact_email" in shown(shop, table)
    assert "tag block stg_customers.email added" in shown(shop, table, "history")
    refused = words(edit(shop, "block", down, upstream=TOTAL, blocked="on"))
    assert 'from "orders.total" to "customer_360.contact_email"' in refused


def test_a_date_before_a_table_existed_leads_to_its_first_version(shop):
    for view in ("entity", "lineage", "impact"):
        reply = shop.get(f"/ui/{view}", urn=ORDERS, as_of="2001-01-01")
        assert (reply.status_code, "“orders” was not in the catalog yet" in words(reply)) == (404, True)
    first = html.unescape(re.search(r'href="([^"]*)">View it as it first was', reply.text)[1])
    assert "As it was at revision" in words(shop.request("GET", first))


def test_lists_count_what_they_cut_and_name_what_descriptions_mention(lite):
    term = made(lite, "/ui/glossary", name="Margin")
    lite.write(
        *(described(dataset(f"t{n:02}"), f"See {term}") for n in range(30)),
        (
            "urn:li:dataJob:(urn:li:dataFlow:(airflow,f,prod),j)",
            "dataJobInputOutput",
            {"inputDatasets": [dataset(f"t{n:02}") for n in range(30)], "outputDatasets": []},
        ),
    )
    job = shown(lite, "urn:li:dataJob:(urn:li:dataFlow:(airflow,f,prod),j)", reads=2)
    assert re.findall(r"Reads 30|t\d\d", job.partition("Stored aspects")[0]) == [
        "Reads 30",
        *(f"t{n}" for n in range(25, 30)),
    ]
    for view in ("browse", "entity"):
        assert shown(lite, "urn:li:dataPlatform:hive", view).count("See Margin") == 30


def test_a_reader_is_offered_no_button_that_is_refused_and_errors_have_names(tmp_path):
    with secured_site(tmp_path, crawl_folders=(tmp_path,)) as admin:
        admin.site.run(demo.fill(admin.site.services.catalog))
        url = sqlite_file(tmp_path / "till.db", SHOP)
        system = register(admin, url)
        crawl(admin, system)
        say(admin, "sqlalchemy", described(dataset("main.Customers", "sqlite"), "Theirs", name="Customers"))
        made(admin, "/ui/domains", name="Trade")
        reader = admin.user("reader", ("read", METALAKE))
        pages = {path: reply.text for path, reply in walk(reader, each=1).items()}
        offered = {one for text in pages.values() for one in re.findall(r'method="post" action="(.*?)"', text)}
        assert {one for one in offered if not one.startswith("/ui/inbox")} == {
            "/ui/logout",
            "/ui/admin/tokens",
            "/ui/password",
        }
        assert [path for path in pages if path.startswith(("/ui/edit", "/ui/quality"))] == []
        assert "Possible duplicates 1" in words(reader.get("/ui/review"))
        assert "No crawl" not in shown(reader, system, "source")

        assert 'may not change "orders"' in words(edit(reader, "tag", ORDERS, tag="pii"))
        fields = {"engine": "url", "url": url, "name": "my till"}
        assert "letters, digits" in words(post(admin, "/ui/sources/register", **fields))


def test_a_writer_is_offered_nothing_on_a_locked_column_and_learns_no_hidden_name(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.site.run(demo.fill(admin.site.services.catalog))
        writer = admin.user("writer", ("write", METALAKE), ("write", "pii", "deny"), ("read", ORDERS, "deny"))
        assert edit(admin, "owner", ORDERS, owner="writer", role="DATA_STEWARD").status_code == 303
        page = writer.get("/ui/entity", urn=urn_of("customer_360")).text
        assert "Term for email_hash" in page and not re.search("(Describe|Term for|Tag) contact_email", page)
        assert not re.search("/ui/edit/(name|delete|propagate)", writer.get("/ui/entity", urn=PII).text)
        hidden, absent = (
            shown(writer, urn, as_of="2001-01-01") for urn in (ORDERS, ORDERS.replace("orders", "ordure"))
        )
        assert hidden == absent.replace("ordure", "orders")
