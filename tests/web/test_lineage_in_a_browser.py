import pytest
from playwright.sync_api import expect

from lakemark.web.text import entity_link, link
from tests.support.build import column, dataset, field, owners, schema, upstreams
from tests.support.quality import checked
from tests.support.server import Server

pytestmark = pytest.mark.heavy

HUB, CHART = dataset("hub"), "urn:li:chart:(looker,sales)"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


@pytest.fixture
def hub(tmp_path, database):
    """A failing table of 400 columns. 230 tables read its first, and a chart its last."""
    readers = [dataset(f"reader_{n:03}") for n in range(230)]
    fields = [{"schemaFieldUrn": column(HUB, "c399"), "schemaField": field("revenue")}]
    with Server(tmp_path, database=database) as server:
        server.write(
            (HUB, "schemaMetadata", schema(*(f"c{n:03}" for n in range(400)))),
            *(
                (urn, "upstreamLineage", upstreams(HUB, columns=[(column(HUB, "c000"), column(urn, "id"))]))
                for urn in readers
            ),
            (CHART, "inputFields", {"fields": fields}),
            (readers[0], "ownership", owners("ana")),
            ("urn:li:corpuser:ana", "corpUserInfo", {"active": True, "displayName": "Ana", "email": "ana@example.com"}),
            *checked("unique", HUB, "FAILURE"),
        )
        yield server


def is_within(inner, outer):
    a, b = inner.bounding_box(), outer.bounding_box()
    return all(b[at] <= a[at] and a[at] + a[size] <= b[at] + b[size] for at, size in (("x", "width"), ("y", "height")))


def test_a_wide_trace_opens_to_its_last_edge_and_any_column_or_field_starts_one(visit, hub):
    tab = visit(hub, link("/ui/lineage", urn=column(HUB, "c000")))
    graph, edges = tab.locator("#graph"), tab.locator(".edge.on-path")
    expect(tab.locator(".node .health")).to_have_text(["Failing", *["Failing upstream"] * 6])
    for shown in (6, 18, 36, 72, 144):
        expect(edges).to_have_count(shown)
        tab.get_by_label(f"{230 - shown} more columns downstream of c000").press("Enter")
    expect(edges).to_have_count(230)
    expect(tab.locator(".more")).to_have_count(0)
    tab.get_by_label("Fit to the window").click()
    assert is_within(tab.locator("#graph > svg > g"), graph)

    tab.goto(link("/ui/lineage", urn=HUB))
    tab.get_by_label("Show the columns of hub").press("Enter")
    expect(tab.locator(".row")).to_have_count(20)
    tab.get_by_label("380 more columns of hub").press("Enter")
    expect(tab.get_by_label("Trace c020")).to_be_focused()
    tab.get_by_label("Hide the columns of hub").press("Tab")
    tab.keyboard.type("399")
    expect(tab.locator(".row")).to_have_count(1)
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect(tab.locator(".row.on-path .column")).to_have_text(["c399", "revenue"])

    tab.goto(entity_link(CHART))
    tab.get_by_label("Trace revenue").click()
    expect(edges).to_have_count(1)
    tab.get_by_label("Show the fields of").click()
    tab.get_by_label("Trace revenue").click()
    expect(edges).to_have_count(0)
    expect(tab.get_by_label("Trace revenue")).to_be_visible()


def test_on_a_phone_a_trace_starts_in_view_fingers_zoom_and_owners_are_on_the_screen(visit, hub):
    tab = visit(hub, link("/ui/lineage", urn=HUB, column=column(dataset("reader_200"), "id")), **PHONE)
    chosen = tab.locator('.row[aria-pressed="true"]')
    expect(chosen).to_be_visible()
    assert is_within(chosen, tab.locator("#graph"))
    tab.get_by_label("Show the columns of reader_200").tap()
    expect(tab.get_by_label("Hide the columns of reader_200")).to_be_visible()

    before, screen = chosen.bounding_box(), tab.context.new_cdp_session(tab)
    x, y = before["x"] + before["width"] / 2, before["y"] + before["height"] / 2
    for step, reach in (("touchStart", 30), ("touchMove", 45), ("touchMove", 60)):
        fingers = [{"id": n, "x": x + sign * reach, "y": y} for n, sign in enumerate((-1, 1))]
        screen.send("Input.dispatchTouchEvent", {"type": step, "touchPoints": fingers})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    after = chosen.bounding_box()
    assert after["width"] == pytest.approx(2 * before["width"], abs=2)
    assert after["x"] + after["width"] / 2 == pytest.approx(x, abs=2)

    # Chromium can swallow a tap that comes right after a fast gesture.
    tab.get_by_role("link", name="Impact").click()
    expect(tab.get_by_role("link", name="ana@example.com")).to_have_attribute("href", "mailto:ana@example.com")
    assert is_within(tab.locator(".dependents").get_by_role("link", name="Ana"), tab.locator("main"))
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 231
    assert hub.lakemark("impact", HUB).stdout.splitlines()[-1].split() == ["Ana", "ana@example.com", "-", "1"]
