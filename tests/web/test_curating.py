"""What people do about sources, in a real browser."""

import pytest
from playwright.sync_api import expect

from lakemark.web.text import entity_link, link
from tests.support.api import ok
from tests.support.build import dataset, described
from tests.support.databases import SHOP, column_urn, crawl, register, shop_urn, sqlite_file
from tests.support.secured import METALAKE, Admin
from tests.support.server import Server
from tests.support.statements import say

pytestmark = pytest.mark.heavy

TOKEN = "a-token-for-the-first-admin"
ORDER_DETAILS = dataset("b2fd91.ORDER_ENTRY_DB.analytics.order_details", "dbt")
PII_TAG, PII_TERM = "urn:li:tag:b2fd91.PII_Data", "urn:li:glossaryTerm:b2fd91.1598cf93-c199-43a1-8833-fce96faa9a1a"


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def submit(tab, button, **fields):
    """In the dialog that is open."""
    dialog = tab.locator("dialog[open]")
    for name, value in fields.items():
        dialog.locator(f"[name={name}]").fill(value)
    press(dialog, button)


def region(tab, name):
    return tab.get_by_role("region", name=name, exact=True)


def log_in(visit, server, token, path):
    tab = visit(server, link("/ui/login", next=path))
    tab.locator("[name=password]").fill(token)
    tab.keyboard.press("Enter")
    expect(tab.get_by_label("Log out")).to_be_visible()
    tab.goto(path)
    return tab


def test_edits_to_the_showcase_outlast_loading_it_again(visit, server, public_data):
    pack = public_data / "datahub" / "showcase-ecommerce"
    server.lakemark("load", pack)
    tab = visit(server, entity_link(ORDER_DETAILS))
    ingested = region(tab, "Description").locator(".prose").text_content()
    for label, text in (
        ("Edit the description", "One row for each line of an order"),
        ("Describe order_id", "The order"),
    ):
        tab.get_by_label(label, exact=True).click()
        submit(tab, "Save", description=text)
        expect(tab.locator("main")).to_contain_text(text)
    gone = {}
    for name in ("Owners", "Terms"):
        button = region(tab, name).get_by_role("button").last
        gone[name] = button.get_attribute("title").removeprefix("Remove ")
        button.click()
        expect(region(tab, name)).not_to_contain_text(gone[name])
    region(tab, "Tags").get_by_role("link", name="Authoritative Source").click()
    press(tab, "Remove the tag")
    expect(region(tab, "Tags")).not_to_contain_text("Authoritative Source")
    tab.goto(entity_link(PII_TAG))
    tab.get_by_role("link", name="Rename").click()
    submit(tab, "Save", name="Personal")
    expect(tab.locator("h1")).to_have_text("Personal")
    tab.goto(entity_link(PII_TERM))
    press(tab, "Delete")
    tab.wait_for_url("**/ui/glossary")

    head = server.head()
    assert "a person has deleted it" in server.lakemark("load", pack).stderr
    assert (server.changes(head), server.exists(PII_TERM)) == ([], False)
    tab.goto(entity_link(ORDER_DETAILS))
    expect(region(tab, "Description")).to_contain_text("From a person One row for each line of an order")
    expect(region(tab, "Columns")).to_contain_text("The order")
    expect(region(tab, "Tags")).to_contain_text("Personal")
    expect(tab.get_by_role("link", name="PII", exact=True)).to_have_count(0)
    for name, removed in {**gone, "Tags": "Authoritative Source"}.items():
        expect(region(tab, name)).not_to_contain_text(removed)
        tab.locator(".origins").get_by_role("button", name=removed).click()
        expect(region(tab, name)).to_contain_text(removed)
    tab.get_by_text("Where this comes from").click()
    press(tab, "Use the source's description")
    expect(region(tab, "Description").locator(".prose")).to_have_text(ingested)


def test_the_second_of_two_editors_keeps_their_text_and_an_unchanged_form_stores_nothing(visit, server):
    table = dataset("orders")
    say(server, "hive", described(table, "\nSold\r\nthings "))
    ana, bob = (visit(server, entity_link(table)) for _ in range(2))
    head = server.head()
    ana.get_by_label("Edit the description").click()
    submit(ana, "Save")
    expect(ana.locator("dialog[open]")).to_have_count(0)
    assert server.head() == head

    for tab in (ana, bob):
        tab.get_by_label("Edit the description").click()
        expect(tab.locator("textarea")).to_be_visible()
    submit(ana, "Save", description="Ana's text")
    expect(region(ana, "Description")).to_contain_text("Ana's text")
    submit(bob, "Save", description="Bob's text")
    expect(bob.locator("dialog[open] pre")).to_have_text("Ana's text")
    assert ["status of 409" in bob.errors.pop()] == [True]
    bob.mouse.click(5, 5)
    expect(bob.locator("textarea")).to_have_value("Bob's text")
    assert server.aspect(table, "editableDatasetProperties") == {"description": "Ana's text"}
    submit(bob, "Save")
    expect(region(bob, "Description")).to_contain_text("Bob's text")


def test_a_source_is_edited_named_and_removed(visit, tmp_path, mariadb):
    name = mariadb.create("CREATE TABLE people (id INT)")
    with Server(tmp_path, token=TOKEN) as server:
        path = link("/ui/source", urn=register(server, mariadb.url(name), name="db"))
        crawl(server, "db")
        reader = log_in(visit, server, Admin(server, TOKEN).user("rita", ("read", METALAKE)).token, path)
        expect(reader.locator("main").get_by_role("button")).to_have_count(0)

        mariadb.run(f"ALTER USER {name}@'127.0.0.1' IDENTIFIED BY 'an0ther/one'")
        tab = log_in(visit, server, TOKEN, path)
        press(tab, "Edit the connection")
        submit(tab, "Save")
        expect(tab.get_by_role("alert")).to_contain_text("Access denied")
        assert "status of 400" in tab.errors.pop()
        submit(tab, "Save", password="an0ther/one")
        expect(tab.locator("dialog[open]")).to_have_count(0)
        crawl(server, "db")
        press(tab, "Add a name")
        submit(tab, "Add", name="replica:3306")
        expect(region(tab, "Other names")).to_contain_text("replica:3306")
        press(tab, "Remove")
        submit(tab, "Remove, and keep the tables")
        expect(tab.locator("main")).to_contain_text("nothing crawls it. It holds 1 table")
        press(tab, "Remove")
        submit(tab, "Remove, and delete the tables")
        expect(tab.locator("h1")).to_have_text("Sources")
        assert server.found(kind="dataset") == []


def test_jobs_name_what_changed_and_renames_and_duplicates_are_settled(visit, tmp_path):
    with Server(tmp_path, "--crawl-folder", tmp_path) as server:
        url = sqlite_file(tmp_path / "shop.db", SHOP)
        crawl(server, register(server, url))
        ok(server.post("/v1/tags", {"urn": column_urn(shop_urn("Customers"), "email"), "add": ["pii"]}))
        drops = "DROP VIEW spending; DROP TABLE orders; DROP TABLE notes; ALTER TABLE Customers DROP city;"
        sqlite_file(tmp_path / "shop.db", drops + "ALTER TABLE Customers RENAME email TO phone")
        tab = visit(server, f"/ui/jobs/{crawl(server, 'shop', 'failed')['id']}")
        expect(region(tab, "Missing tables").locator("code")).to_have_text(
            ["main.notes", "main.orders", "main.spending"]
        )
        press(tab, "Crawl and delete them")
        expect(region(tab, "Changes").locator("td:last-child")).to_have_text(["Renamed to phone Suspected", "Dropped"])

        twin = dataset("main.Customers", "sqlite")
        say(server, "sqlalchemy", described(twin, "Theirs", name="Customers"))
        server.write((shop_urn("Customers"), "editableDatasetProperties", {"description": "Ours"}))
        tab.get_by_role("link", name="Suspected").click()
        expect(region(tab, "Possible duplicates")).to_contain_text("Customers")
        press(tab, "Reject")
        expect(region(tab, "Suspected renames")).to_contain_text("No rename waits")
        press(tab, "Review")
        expect(region(tab, "Overruled").locator("td")).to_have_text(["Customers", "Description", "Theirs", "Ours"])
        assert server.entity(twin)["urn"] == twin
        press(tab, "Merge")
        expect(tab.locator("h1")).to_have_text("Merged Customers")
        assert server.entity(twin)["urn"] == shop_urn("Customers")


def test_a_first_file_is_previewed_without_making_its_system(visit, server):
    tab = visit(server, "/ui/sources#open-upload")
    rows = b"external_id,name,group,type\n1,employees,main,Table\n"
    tab.locator("[name=structures]").set_input_files({"name": "hr.csv", "mimeType": "text/csv", "buffer": rows})
    tab.get_by_role("checkbox", name="Only show what would change").check()
    submit(tab, "Upload", system="HR")
    expect(tab.locator(".status")).to_have_text("Succeeded")
    expect(tab.locator(".figures div").first).to_have_text("Added1")
    assert server.head() == 0
