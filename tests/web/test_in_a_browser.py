import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from lakemark.server.demo.aspects import urn_of
from lakemark.web.text import entity_link, link
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, schema, upstreams
from tests.support.dbt_files import manifest, model, source
from tests.support.secured import Admin
from tests.support.server import Server

pytestmark = pytest.mark.heavy

TOKEN = "a-token-for-the-first-admin"
PASSWORD = "a long enough password"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'{{7*7}}"


def row(tab, name):
    return tab.get_by_role("row").filter(has=tab.get_by_role("link", name=name, exact=True))


def submit(tab, button, **fields):
    """In the dialog that is open."""
    dialog = tab.locator("dialog[open]")
    for name, value in fields.items():
        dialog.locator(f"[name={name}]").fill(value)
    dialog.get_by_role("button", name=button, exact=True).click()


def csv_file(name, text):
    return {"name": name, "mimeType": "text/csv", "buffer": text.encode()}


def refused_once(tab, status):
    assert [f"status of {status}" in error for error in tab.errors] == [True]
    tab.errors.clear()


def test_the_tour_search_tag_a_column_see_it_downstream_and_view_the_past(visit, demo):
    tab = visit(demo)
    tab.keyboard.press("/")
    tab.keyboard.type("custom")
    expect(tab.get_by_role("option").first).to_contain_text("customers")
    tab.keyboard.type("ers")
    tab.keyboard.press("Enter")
    tab.get_by_role("region", name="Platform").get_by_role("link", name="postgres").click()
    expect(tab).to_have_url(re.compile(r"q=customers&platform=urn:li:dataPlatform:postgres"))
    tab.get_by_role("combobox", name="Search").fill("customers email")
    tab.keyboard.press("Enter")
    expect(tab).to_have_url(re.compile(r"q=customers\+email&platform=.*postgres"))
    expect(tab.locator(".hits mark").first).to_have_text("customers")
    expect(tab.locator(".matches .name").first).to_have_text("email")
    tab.locator(".hits a.title").first.click()

    tab.get_by_label("Tag phone").click()
    submit(tab, "Save", tag="pii")
    expect(row(tab, "phone").locator(".tag.direct")).to_have_text("pii")

    tab.goto(entity_link(urn_of("customer_360")))
    expect(row(tab, "email_hash").locator(".tag")).to_have_count(0)
    row(tab, "phone").locator(".tag.propagated").click()
    expect(tab.locator(".way a")).to_have_text(["customers.phone", "stg_customers.phone", "customer_360.phone"])
    tab.get_by_role("link", name="See the lineage").click()
    expect(tab.locator(".row.on-path")).to_have_count(3)
    expect(tab.locator(".edge.on-path")).to_have_count(2)

    tab.goto(link("/ui/history", urn=urn_of("customers")))
    expect(tab.locator(".timeline > li").first).to_contain_text("tag pii on column phone added")
    tab.get_by_role("link", name="View at revision").last.click()
    expect(row(tab, "fax")).to_be_visible()
    expect(tab.locator(".columns .tag, main .tool[data-popup]")).to_have_count(0)
    tab.get_by_role("link", name="Compare with today").click()
    expect(tab.locator(".differences .dropped")).to_have_text("column fax dropped (text)")


def test_descriptions_owners_terms_and_blocks_are_edited_in_place(visit, demo):
    audience = urn_of("newsletter_audience")
    tab = visit(demo, entity_link(audience), viewport={"width": 390, "height": 800})
    tab.get_by_label("Edit the description").click()
    submit(tab, "Save", description="Sent **weekly**.\n\n| a |\n|--:|\n| 1 |")
    expect(tab.locator(".prose strong")).to_have_text("weekly")
    tab.get_by_label("Add an owner").click()
    submit(tab, "Save", owner="Finance")
    tab.get_by_label("Remove Growth").click()
    expect(tab.get_by_role("region", name="Owners").locator(".people a")).to_have_text(["Finance"])
    tab.get_by_label("Add a term").click()
    submit(tab, "Save", term="Conversion rate")
    expect(tab.get_by_role("region", name="Terms")).to_contain_text("Conversion rate")
    row(tab, "address").locator(".tag.propagated").click()
    submit(tab, "Block the last step")
    expect(row(tab, "address").locator(".tag")).to_have_count(0)
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [one["owner"] for one in demo.aspect(audience, "ownership")["owners"]] == ["urn:li:corpGroup:finance"]

    tab.goto(entity_link(column(audience, "address")))
    tab.get_by_label("Lift the block").click()
    expect(tab.locator(".facts .tag.propagated")).to_have_text("pii")


def test_a_wide_fan_out_collapses_and_the_graph_unfolds_pans_and_zooms(visit, server):
    hub, readers = dataset("hub"), [dataset(f"reader_{n:02}") for n in range(30)]
    server.write(
        (hub, "schemaMetadata", schema("id")),
        (hub, "upstreamLineage", upstreams(readers[0])),
        *(
            (urn, "upstreamLineage", upstreams(hub, columns=[(column(hub, "id"), column(urn, "id"))]))
            for urn in readers
        ),
    )
    tab = visit(server, link("/ui/lineage", urn=hub))
    expect(tab.locator(".node")).to_have_count(7)
    tab.get_by_role("button", name="24 more downstream").press("Enter")
    expect(tab.locator(".node")).to_have_count(19)
    stage, seen = tab.locator("#graph > svg > g"), set()
    for key in ("ArrowLeft", "+", "-"):
        seen.add(stage.get_attribute("transform"))
        tab.locator("#graph > svg").press(key)
    tab.get_by_label("Fit to the window").click()
    assert len({*seen, stage.get_attribute("transform")}) == 4
    tab.get_by_label("Show the columns of hub").click()
    tab.get_by_label("Trace id").click()
    expect(tab.locator(".edge.on-path")).to_have_count(6)


def test_a_dbt_project_is_uploaded_and_its_job_says_what_was_not_traced(visit, server):
    def upload(content):
        file = {"name": "manifest.json", "mimeType": "application/json", "buffer": content.encode()}
        tab.get_by_label("manifest.json").set_input_files(file)
        submit(tab, "Load")

    tab = visit(server)
    tab.goto(f"{server.url}/ui/sources")
    tab.get_by_role("button", name="Load dbt").click()
    upload("{")
    expect(tab.get_by_role("alert")).to_contain_text("is not valid JSON")
    refused_once(tab, 400)
    upload(json.dumps(manifest(source("people"), model("mart", "select * from {people}", alias=MARKUP))))
    expect(tab.get_by_role("region", name="Not traced")).to_contain_text(MARKUP)
    expect(tab.get_by_role("link", name="Browse postgres")).to_be_visible()


def test_a_bad_csv_shows_its_error_by_line_and_a_database_is_tested_and_crawled(visit, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript("CREATE TABLE orders (id integer); CREATE VIEW recent AS SELECT id FROM orders")
    with Server(tmp_path, "--crawl-folder", tmp_path) as server:
        tab = visit(server)
        tab.get_by_role("link", name="Upload files").click()
        tab.get_by_label("Structures").set_input_files(csv_file("sheet.csv", "name\norders\n"))
        submit(tab, "Upload", system="sheets")
        expect(tab.get_by_role("alert")).to_contain_text("external_id")
        refused_once(tab, 400)
        assert server.head() == 0

        rows = "external_id;name;group;type\na;orders;shop;Table\nb;refunds;shop;\n"
        tab.get_by_label("Structures").set_input_files(csv_file("sheet.csv", rows))
        submit(tab, "Upload")
        errors = tab.get_by_role("region", name="Errors")
        expect(errors.get_by_role("cell")).to_have_text(["sheet.csv", "3", re.compile('"type" is empty')])

        assert server.head() == 0
        tab.get_by_role("link", name="Upload again").click()
        tab.get_by_label("Structures").set_input_files(csv_file("sheet.csv", rows.replace(";\n", ";View\n")))
        submit(tab, "Upload", system="sheets")
        tab.get_by_role("link", name="Browse sheets").click()
        expect(tab.locator("tbody .name")).to_have_text(["orders", "refunds"])

        tab.goto("/ui/sources#open-register")
        tab.get_by_label("Engine").select_option("url")
        submit(tab, "Test", url=f"sqlite:///{tmp_path / 'shop.db'}")
        expect(tab.get_by_role("alert")).to_have_text("Connected.")
        tab.get_by_label("Engine").select_option("sqlite")
        submit(tab, "Test", database=str(tmp_path / "shop.db"))
        expect(tab.get_by_role("alert")).to_have_text("Connected.")
        submit(tab, "Save and crawl")
        expect(tab.get_by_text("1 table, 1 view and 2 columns")).to_be_visible()


def log_in(tab, name, password):
    refused_once(tab, 401)
    tab.get_by_label("Name").fill(name)
    tab.get_by_label("Password").fill(password)
    tab.keyboard.press("Enter")
    expect(tab.locator(".who")).to_be_visible()
    return tab


def test_admin_pages_that_were_opened_earlier_undo_nothing(visit, tmp_path):
    with Server(tmp_path, token=TOKEN) as server:
        other = Admin(server, TOKEN)
        token = other.user("ana", groups=['CN=staff,O="it\'s"', "old"]).token
        other.role("blocked", users=["anna"])
        ana = log_in(visit(server, "/ui/admin/tokens"), "", token)
        tab = log_in(visit(server, "/ui/admin/users"), "", TOKEN)
        ok(other.request("PATCH", "/v1/users/ana", json={"disabled": True, "groups": ['CN=staff,O="it\'s"']}))
        tab.get_by_label("Change ana").click()
        groups = tab.locator("dialog[open] [name=groups]").input_value()
        submit(tab, "Save", groups=f"{groups}, new")
        expect(tab.get_by_role("cell", name="ana Disabled")).to_be_visible()
        expect(tab.get_by_role("cell", name='CN=staff,O="it\'s", new', exact=True)).to_be_visible()
        tab.get_by_label("Change ana").click()
        tab.locator("dialog[open]").get_by_label("Disabled").uncheck()
        submit(tab, "Save")
        expect(tab.get_by_role("cell", name="ana", exact=True)).to_be_visible()
        ana.reload()
        expect(ana.get_by_role("heading", name="Log in")).to_be_visible()
        refused_once(ana, 401)

        tab.get_by_role("link", name="Roles").click()
        expect(tab.get_by_text("No such user")).to_be_visible()
        assert "ana" in tab.get_by_label("Holder", exact=True).evaluate("e => [...e.list.options].map(o => o.value)")
        ok(other.request("PATCH", "/v1/roles/blocked", json={"add_users": ["ana"]}))
        tab.get_by_label("Delete blocked").click()
        expect(tab.get_by_text("has been changed meanwhile")).to_be_visible()
        refused_once(tab, 409)


def test_an_admin_makes_a_limited_user_who_sees_only_what_is_granted(visit, tmp_path):
    with Server(tmp_path, "--demo", token=TOKEN) as server:
        admin = log_in(visit(server, "/ui/admin/users"), "", TOKEN)
        admin.get_by_role("button", name="New user").click()
        submit(admin, "Create", name="analyst", password=PASSWORD, groups="analysts")
        expect(admin.get_by_role("cell", name="analysts")).to_be_visible()
        admin.get_by_role("link", name="Roles").click()
        admin.get_by_role("button", name="New role").click()
        submit(admin, "Create", role="readers")
        for number, (effect, on) in enumerate([("Allow", "warehouse"), ("Deny", "pii")], 1):
            admin.get_by_role("region", name="readers").get_by_role("button", name="Grant").click()
            admin.locator("[name=effect]:visible").select_option(label=effect)
            admin.locator("[name=on]:visible").select_option(label=on)
            submit(admin, "Grant")
            expect(admin.get_by_label("Revoke")).to_have_count(number)
        admin.get_by_label("Kind of holder").select_option("group")
        admin.get_by_label("Holder", exact=True).fill("analysts")
        admin.get_by_role("button", name="Give").click()
        expect(admin.get_by_label("Take it from analysts")).to_be_visible()

        tab = log_in(visit(server, entity_link(urn_of("customer_360"))), "analyst", PASSWORD)
        expect(row(tab, "email_hash")).to_be_visible()
        assert "contact_email" not in tab.content()
        expect(tab.locator("main .tool[data-popup]")).to_have_count(0)
        tab.get_by_role("link", name="Home").click()
        expect(tab.locator(".tile strong")).to_have_text(["warehouse"])
        tab.get_by_role("link", name="Account").click()
        tab.get_by_role("button", name="New token").click()
        submit(tab, "Create", label="laptop")
        headers = {"Authorization": f"Bearer {tab.locator('.message pre').inner_text()}"}
        assert ok(server.request("GET", "/v1/me", headers=headers))["name"] == "analyst"
        tab.get_by_label("Log out").click()
        expect(tab.get_by_role("heading", name="Log in")).to_be_visible()
        assert tab.context.cookies() == []


def test_markup_in_names_descriptions_tags_and_links_stays_text(visit, server):
    table, other, tag = dataset("<b>t</b>"), dataset("other"), "urn:li:tag:<b>x</b>"
    links = f"[a](javascript:alert(3)) [b](data:text/html,x) ![c](http://127.0.0.1:9/c.png) {MARKUP}"
    stamp = {"time": 0, "actor": "urn:li:corpuser:<b>"}
    server.write(
        described(table, links, name=MARKUP, externalUrl="javascript:alert(4)", customProperties={MARKUP: MARKUP}),
        (table, "schemaMetadata", schema(field(MARKUP, description=MARKUP, nativeDataType=MARKUP))),
        (table, "globalTags", {"tags": [{"tag": tag}]}),
        (tag, "tagProperties", {"name": MARKUP, "description": MARKUP}),
        (table, "ownership", {"owners": [{"owner": "urn:li:corpuser:<b>o</b>", "type": "DATAOWNER"}]}),
        (
            table,
            "institutionalMemory",
            {"elements": [{"url": "javascript:alert(5)", "description": MARKUP, "createStamp": stamp}]},
        ),
        (other, "upstreamLineage", upstreams(table)),
        run=MARKUP,
    )
    tab = visit(server)
    about = [link(f"/ui/{view}", urn=table, tag=tag) for view in ("entity", "history", "why", "edit/description")]
    lists = [link("/ui/search", q=MARKUP), link("/ui/browse", urn="urn:li:dataPlatform:hive"), "/ui/tags", "/"]
    for path in (*about, *lists, entity_link(tag), link("/ui/diff", **{"from": 0}), link("/ui/lineage", urn=table)):
        tab.goto(path)
        expect(tab.locator("main")).to_contain_text("<img src=x onerror")
        expect(
            tab.locator("body :is(script, b, img:not(.brand img), a[href^=javascript], a[href^=data])")
        ).to_have_count(0)
    tab.get_by_label("Show the columns of <img").click()
    expect(tab.get_by_label("Trace <img")).to_be_visible()
    tab.get_by_role("combobox").fill("onerror")
    expect(tab.get_by_role("option").first).to_contain_text(MARKUP)
