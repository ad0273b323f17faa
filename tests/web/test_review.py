import pytest
from playwright.sync_api import expect

from tests.support.build import dataset, schema
from tests.support.classifying import suggested

pytestmark = pytest.mark.heavy


def test_personal_data_is_found_and_reviewed(visit, server):
    server.write((dataset("users"), "schemaMetadata", schema("name", "email", "<b>phone")))
    tab = visit(server, "/ui/review")
    tab.get_by_role("button", name="Look for personal data").click()
    tab.get_by_role("link", name="Review the suggestions").click()
    tab.get_by_label("users.<b>phone").check()
    tab.get_by_role("button", name="Reject").click()
    expect(tab.locator("[name=choice]")).to_have_count(2)
    tab.get_by_label("Tick all").check()
    tab.get_by_role("button", name="Accept").click()
    expect(tab.get_by_text("No suggested tag waits")).to_be_visible()
    assert (sorted(server.names(tag="pii")), suggested(server)) == (["email", "name"], {})
