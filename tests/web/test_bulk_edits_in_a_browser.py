import pytest
from playwright.sync_api import expect

from tests.support.api import ok
from tests.support.bulk_edits import download, parse, saved, values

pytestmark = pytest.mark.heavy


def test_a_download_is_edited_previewed_stored_and_rolled_back(demo, visit, tmp_path):
    tab, before = visit(demo, "/ui/search?q=orders&kind=dataset"), download(demo, q="orders")
    with tab.expect_download() as started:
        tab.get_by_role("link", name="With columns").click()
    rows = parse(started.value.path().read_bytes())
    rows["orders"].update(description="<b>Mine</b>", terms="Backlog")
    ok(demo.post("/v1/description", {"urn": rows["orders"]["urn"], "description": "Theirs"}))
    before["orders"]["description"] = "Theirs"
    (tmp_path / "orders.csv").write_bytes(saved(rows).encode())

    tab.get_by_role("link", name="Load edits").click()
    tab.get_by_label("Edited file").set_input_files(tmp_path / "orders.csv")
    tab.get_by_role("button", name="Preview").click()
    expect(tab.get_by_role("region", name="Errors")).to_contain_text('There is no term "Backlog"')
    tab.get_by_role("button", name="unknown names created").click()
    expect(tab.get_by_role("region", name="Conflicts")).to_contain_text("<b>Mine</b>")
    tab.get_by_label("Replace it with mine").check()
    tab.get_by_role("button", name="Store").click()
    expect(tab.locator("main")).to_contain_text("Stored 2 changes")
    assert download(demo, q="orders")["orders"]["terms"] == "Backlog"

    tab.get_by_role("button", name="Roll back").click()
    expect(tab.locator("main")).to_contain_text("Rolled back")
    assert values(download(demo, q="orders")) == values(before)


def test_ticked_results_get_a_tag_and_an_owner(demo, visit):
    tab = visit(demo, "/ui/search?q=orders&kind=dataset")
    hits = tab.locator(".hits > li").count()
    tab.get_by_label("Tick all").check()
    tab.get_by_label("Tag or owner").fill("piii")
    tab.get_by_role("button", name="Add tag").click()
    expect(tab.get_by_role("alert")).to_contain_text('did you mean "pii"')
    assert "400" in tab.errors.pop()
    tab.get_by_label("Tag or owner").fill("reviewed")
    tab.get_by_label("Create it").check()
    tab.get_by_role("button", name="Add tag").click()
    expect(tab.locator("main")).to_contain_text(f"Stored {hits} changes")
    assert demo.search(tag="reviewed", kind="dataset")["total"] == hits

    tab.get_by_role("link", name="Back to the results").click()
    tab.locator(".tick").first.check()
    urn = tab.locator(".tick").first.get_attribute("value")
    tab.get_by_label("Tag or owner").fill("zoe")
    tab.get_by_label("Create it").check()
    tab.get_by_label("The owner's role").select_option("DATA_STEWARD")
    tab.get_by_role("button", name="Add owner").click()
    expect(tab.locator("main")).to_contain_text("Stored 1 change")
    added = demo.aspect(urn, "ownership")["owners"][-1]
    assert (added["owner"], added["type"]) == ("urn:li:corpuser:zoe", "DATA_STEWARD")
