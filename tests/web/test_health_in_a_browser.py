import pytest
from playwright.sync_api import expect

from lakemark.web.text import entity_link
from tests.support.build import dataset, described
from tests.support.quality import written
from tests.support.server import Server
from tests.web.test_curating import ORDER_DETAILS, region, submit

pytestmark = pytest.mark.heavy


def test_an_incident_an_expectation_and_a_deprecation(visit, tmp_path, database):
    old, new = dataset("orders_2019"), dataset("orders", "s3")
    with Server(tmp_path, database=database) as server:
        server.write(described(old), described(new), described(dataset("orders")), written(old, 1_000_000))
        tab = visit(server, entity_link(old))
        glance = region(tab, "At a glance")
        tab.get_by_role("link", name="Raise an incident").click()
        submit(tab, "Raise", title="Loaded <b>twice</b>")
        expect(glance).to_contain_text("1 open incident")
        tab.get_by_label("Resolve Loaded <b>twice</b>").click()
        submit(tab, "Resolve", message="Reloaded")
        expect(glance).to_contain_text("No checks")
        tab.get_by_text("1 incident resolved lately").click()
        expect(tab.get_by_text("Reloaded")).to_be_visible()

        tab.get_by_role("link", name="Expect updates").click()
        submit(tab, "Save", hours="48")
        expect(region(tab, "Checks")).to_contain_text("updated in the last 2 days")
        expect(glance).to_contain_text("Failing")
        tab.get_by_role("link", name="Expected every 2 days").click()
        submit(tab, "Expect nothing")
        expect(glance).to_contain_text("No checks")

        tab.get_by_role("link", name="Deprecate").click()
        submit(tab, "Save", replacement="orders", note="No longer loaded")
        tab.get_by_role("radio", name="s3").check()
        assert ["status of 409" in error for error in tab.errors] == [True]
        tab.errors.clear()
        submit(tab, "Save")
        banner = region(tab, "Deprecation")
        expect(banner).to_contain_text("No longer loaded")
        expect(banner.get_by_role("link", name="orders")).to_have_attribute("href", entity_link(new))
        tab.get_by_label("Lift the deprecation").click()
        expect(banner).to_have_count(0)


def test_the_showcase_answers_whether_to_trust_a_table_on_a_phone(visit, server, public_data):
    server.lakemark("load", public_data / "datahub" / "showcase-ecommerce")
    tab = visit(server, entity_link(ORDER_DETAILS), viewport={"width": 390, "height": 800})
    for words in ("27,020", "2,030", "4 of 14 checks failing"):
        expect(region(tab, "At a glance")).to_contain_text(words)
    expect(region(tab, "Owners")).to_contain_text("Data steward")
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    tab.get_by_role("cell").get_by_role("link", name="Ian Chen").click()
    expect(region(tab, "Contact")).to_contain_text("ian.chen@example.com")
