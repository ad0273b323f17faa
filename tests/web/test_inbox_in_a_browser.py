"""Watching, the inbox and the page of channels."""

import pytest
from playwright.sync_api import expect

from tests.support.build import dataset, described, upstreams
from tests.support.mail import MailServer
from tests.support.quality import checked
from tests.support.server import Server, wait_until

pytestmark = pytest.mark.heavy

RAW, MART = dataset("raw"), dataset("mart")


def test_a_watched_table_fills_the_inbox_and_mail_is_set_up(tmp_path, database, visit):
    with Server(tmp_path, "--webhook-allow", "127.0.0.1", database=database) as server, MailServer() as smtp:
        server.write(described(RAW), (MART, "upstreamLineage", upstreams(RAW)))
        tab = visit(server, f"/ui/entity?urn={MART}")
        tab.get_by_role("button", name="Watch", exact=True).click()
        expect(tab.get_by_role("button", name="Unwatch")).to_be_visible()
        server.write(*checked("<b>unique</b>", RAW, "FAILURE"))

        tab.goto("/ui/admin/channels")
        tab.get_by_role("button", name="New channel").click()
        tab.get_by_label("Name").fill("mail")
        tab.get_by_label("Apprise URL").fill(smtp.url)
        tab.get_by_role("button", name="Save").click()
        tab.get_by_role("button", name="Send a test").click()
        tab.locator("[name=to]").fill("ana@example.com")
        tab.get_by_role("button", name="Send", exact=True).click()
        expect(tab.get_by_text("The test message was sent")).to_be_visible()
        assert smtp.recipients == ["ana@example.com"]

        wait_until(lambda: server.get("/v1/inbox").json()["unread"])
        tab.goto("/")
        tab.get_by_role("link", name="Inbox, 1 unread").click()
        expect(tab.get_by_role("link", name="hive.raw is failing: <b>unique</b>")).to_be_visible()
        tab.get_by_role("button", name="Mark all as read").click()
        expect(tab.get_by_role("link", name="Inbox", exact=True)).to_be_visible()
        tab.get_by_role("button", name="Turn off").click()
        expect(tab.get_by_text("You get no mail.")).to_be_visible()
        tab.get_by_role("button", name="Unwatch mart").click()
        expect(tab.get_by_text("Press Watch")).to_be_visible()
