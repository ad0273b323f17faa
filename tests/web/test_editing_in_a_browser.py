import pytest
from playwright.sync_api import expect

from lakemark.server.demo.aspects import urn_of
from lakemark.web.text import entity_link
from tests.web.test_in_a_browser import refused_once, row, submit

pytestmark = pytest.mark.heavy


def test_escape_keeps_what_was_typed_and_a_lookalike_is_offered(visit, demo):
    tab = visit(demo, entity_link(urn_of("orders")))
    dialog = tab.locator("dialog[open]")
    for label, field in (("Edit the description", "description"), ("Add an owner", "owner"), ("Tag total", "tag")):
        tab.get_by_label(label).click()
        dialog.locator(f"[name={field}]").fill("PII")
        tab.keyboard.press("Escape")
        expect(dialog).to_have_count(0)
        tab.reload()
        tab.get_by_label(label).click()
        expect(dialog.locator(f"[name={field}]")).to_have_value("PII")
        if field != "tag":
            submit(tab, "Cancel")

    submit(tab, "Save")
    expect(dialog.get_by_label("Use the tag “pii”")).to_be_checked()
    refused_once(tab, 409)
    tab.keyboard.press("Enter")
    expect(row(tab, "total").locator(".tag.direct").last).to_have_text("pii")
    tab.get_by_label("Add an owner").click()
    expect(dialog.locator("[name=owner]")).to_have_value("")

    tab.goto("/ui/domains")
    tab.get_by_role("searchbox").fill("sal")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("searchbox")).to_have_value("sal")
    for _ in range(2):
        tab.get_by_role("button", name="New domain").click()
        tab.keyboard.press("End")
        tab.keyboard.type("Go")
        tab.keyboard.press("Escape")
    tab.get_by_role("button", name="New domain").click()
    submit(tab, "Create")
    expect(tab.locator("h1")).to_have_text("GoGo")
