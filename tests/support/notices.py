"""Watching, and reading what one has been told."""

from tests.support.api import ok
from tests.support.server import wait_until


def look(site):
    """What the notifier does once the catalog is quiet."""
    site = getattr(site, "site", site)
    notifier = site.job("notifier")
    wait_until(lambda: notifier.leads and not site.sql("SELECT 1 FROM notifier WHERE name = 'upgraded' AND value > 0"))
    notifier.look()


def watch(person, *urns):
    for urn in urns:
        ok(person.post("/v1/watches", {"urn": urn}))


def told(person):
    """The sentences of each unread message, which is then marked as read."""
    page = ok(person.get("/v1/inbox", unread=True))
    assert page["unread"] == len(page["messages"])
    ok(person.post("/v1/inbox/read", {"ids": [one["id"] for one in page["messages"]]}))
    return [[cause["text"] for cause in one["causes"]] for one in page["messages"]]


def news(site, person=None):
    look(site)
    return told(person or site)


def profile(name, address):
    return f"urn:li:corpuser:{name}", "corpUserInfo", {"active": True, "email": address}
