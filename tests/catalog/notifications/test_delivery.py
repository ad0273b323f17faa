"""Mail and chat through real Apprise, to servers on loopback."""

import logging

import pytest

from tests.support.api import ok
from tests.support.build import dataset, described, owners, upstreams
from tests.support.identity_provider import running_provider
from tests.support.in_process import open_site
from tests.support.mail import MailServer, chat_server, delivered
from tests.support.notices import look, profile, told
from tests.support.quality import checked
from tests.support.secured import METALAKE, secured_site
from tests.support.server import wait_until

pytestmark = pytest.mark.heavy

RAW, MART = dataset("raw"), dataset("mart")
READ = ("read", METALAKE)
LOOPBACK = {"webhook_allow": ("127.0.0.1",)}


def channel(site, name, url, **more):
    return ok(site.post("/v1/channels", {"name": name, "url": url, **more}))


def status(site):
    return ok(site.get("/v1/channels"))["channels"][0]


def fail(site, name="unique"):
    site.write(*checked(name, RAW, "FAILURE"))
    look(site)


def owned_by(site, *names):
    site.write(described(RAW), (MART, "upstreamLineage", upstreams(RAW)), (MART, "ownership", owners(*names)))
    site.write(*(profile(name, f"{name}@example.com") for name in names))


def test_each_owner_gets_one_mail_unless_they_should_not(admin):
    ana, bo, _, _ = (admin.user(name, READ) for name in ("ana", "bo", "cy", "di"))
    owned_by(admin, "ana", "bo", "cy", "di", "stranger", "odd%00name")
    ok(bo.post("/v1/inbox/mail", {"wanted": False}))
    ok(admin.request("PATCH", "/v1/users/cy", json={"disabled": True}))
    admin.user("eve", ("write", METALAKE)).write(profile("di", "eve@example.com"))
    with MailServer() as smtp:
        channel(admin, "mail", smtp.url, link="https://catalog.example.com/")
        fail(admin)
        delivered(admin)
    [(to, mail)] = smtp.mails
    assert (to, mail["subject"], mail.get_content_type()) == (
        ["ana@example.com"],
        "[Lakemark] raw is failing",
        "text/plain",
    )
    assert all(
        words in mail.get_content() for words in ("unique", "hive.mart", "https://catalog.example.com/ui/entity?urn=")
    )
    assert len(told(ana)) == len(told(bo)) == 1


def test_an_owner_who_has_signed_on_gets_mail_at_the_verified_address(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    claims = {"name": "Dee Okoro", "email": "dee@example.test", "email_verified": True, "groups": ["analysts"]}
    with (
        running_provider() as provider,
        secured_site(tmp_path, oidc_issuer=provider.url, oidc_client_id="lakemark", **LOOPBACK) as admin,
        MailServer() as smtp,
    ):
        admin.role("readers", READ, groups=["analysts"])
        answer = provider.approve(admin.site.get("/ui/sign-on").headers["location"], **claims)
        assert admin.site.get("/ui/sign-on/callback", **answer).status_code == 303
        admin.write(described(RAW))
        [owner] = ok(admin.post("/v1/owners", {"urn": RAW, "add": ["Dee Okoro"]}))["owners"]
        assert (owner["urn"], owner["name"]) == ("urn:li:corpuser:1", "Dee Okoro")
        channel(admin, "mail", smtp.url)
        fail(admin)
        delivered(admin)
    assert smtp.recipients == ["dee@example.test"]


def test_a_mail_server_that_is_down_loses_nothing_over_a_restart(tmp_path, database):
    smtp = MailServer()
    with open_site(tmp_path, database=database, **LOOPBACK) as site:
        owned_by(site, "ana", "bo")
        channel(site, "mail", smtp.url)
        fail(site)
        wait_until(lambda: status(site)["error"])
        assert status(site)["waiting"] == 2
        assert status(site)["error"] == "127.0.0.1 cannot be connected to, or did not answer in time"
    with open_site(tmp_path, database=database, **LOOPBACK) as site, smtp:
        delivered(site)
        assert status(site)["error"] is None
    assert smtp.recipients == ["ana@example.com", "bo@example.com"]


def test_the_next_leader_sends_what_the_last_could_not(tmp_path, new_postgres):
    smtp, database, key = MailServer(), new_postgres(), tmp_path / "key"
    with open_site(tmp_path / "one", database=database, key_file=key, **LOOPBACK) as first:
        owned_by(first, "ana")
        channel(first, "mail", smtp.url)
        fail(first)
        wait_until(lambda: status(first)["error"])
        with open_site(tmp_path / "two", database=database, key_file=key, **LOOPBACK) as second:
            for name in ("notifier", "messages"):
                first.job(name).stop()
            with smtp:
                look(second)
                delivered(second)
    assert smtp.recipients == ["ana@example.com"]


def test_rights_are_checked_again_when_a_mail_is_sent(admin):
    for name in ("ana", "bo"):
        admin.user(name, READ)
    owned_by(admin, "ana", "bo")
    channel(admin, "mail", (smtp := MailServer()).url)
    fail(admin)
    admin.role("no-raw", ("read", RAW, "deny"), users=["bo"])
    with smtp:
        delivered(admin)
    assert smtp.recipients == ["ana@example.com"]


def test_a_refused_address_holds_up_no_other_and_a_group_has_its_own(tmp_path):
    with open_site(tmp_path, **LOOPBACK) as site, MailServer() as smtp:
        owned_by(site, "ana", "bo")
        listed = [
            {"owner": f"urn:li:{who}", "type": "DATAOWNER"} for who in ("corpGroup:ops", "corpuser:bo@example.com")
        ]
        site.write(
            (RAW, "ownership", {"owners": listed}),
            ("urn:li:corpGroup:ops", "corpGroupEditableInfo", {"email": "ops@example.com"}),
        )
        smtp.unknown.add("ana@example.com")
        channel(site, "mail", smtp.url)
        fail(site)
        wait_until(lambda: status(site)["waiting"] == 1)
        assert (smtp.recipients, status(site)["error"]) == (
            ["bo@example.com", "ops@example.com"],
            "127.0.0.1 refused a recipient with 550",
        )
        smtp.unknown.clear()
        delivered(site)
        assert len(smtp.mails) == 3


def test_names_stay_text_in_mail_and_chat(tmp_path):
    name = "x\r\nBcc: eve@example.com =?utf-8?q?a?= @channel <!here> [a](http://localhost) *b* _c_ d_e"
    with open_site(tmp_path, **LOOPBACK) as site, MailServer() as smtp, chat_server() as chat:
        owned_by(site, "ana", "bo")
        site.write(described(RAW, name=name), profile("bo", "bo@example.com, eve@example.com"))
        channel(site, "mail", smtp.url)
        channel(site, "room", chat.url, reader="team")
        fail(site)
        delivered(site)
    [(to, mail)], [post] = smtp.mails, chat.posts
    assert (to, mail["bcc"]) == (["ana@example.com"], None)
    assert "utf-8?q?a" in mail["subject"] and "@channel <!here>" in mail.get_content()
    assert "d_e" in post and not any(markup in post for markup in ("@", "<", "[", "*", "_c", "://"))


def test_a_chat_room_has_its_readers_rights(admin):
    owned_by(admin, "ana")
    admin.user("room", READ, ("read", RAW, "deny"), service=True)
    with chat_server() as chat:
        assert admin.post("/v1/channels", {"name": "chat", "url": chat.url, "reader": "nobody"}).status_code == 400
        channel(admin, "chat", chat.url, reader="room")
        admin.write(*checked("own", MART, "FAILURE"))
        fail(admin)
        delivered(admin)
        assert ["mart is failing" in post and "raw" not in post for post in chat.posts] == [True]
    ok(admin.request("DELETE", "/v1/users/room"))
    admin.user("room")
    assert (status(admin)["reader"], "deleted" in status(admin)["error"]) == (None, True)


def test_a_url_is_never_shown_logged_or_stored_in_the_clear(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with open_site(tmp_path, **LOOPBACK) as site, chat_server() as chat:
        owned_by(site, "ana")
        replies, chat.status = [channel(site, "chat", chat.url, reader="team")], 307
        fail(site)
        wait_until(lambda: status(site)["error"])
        replies += [
            ok(site.post("/v1/channels/test", {"name": "chat"})),
            status(site),
            site.get("/ui/admin/channels").text,
        ]
        assert replies[1] == {"sent": False, "error": "127.0.0.1 answered 307"}
        ok(site.post("/v1/secrets/rotate"))
        chat.status = 200
        assert ok(site.post("/v1/channels/test", {"name": "chat"}))["sent"]
        delivered(site)
        assert len(chat.posts) == 2
        assert b"thesecrettoken" not in b"".join(
            path.read_bytes() for path in tmp_path.glob("catalog.db*") if path.is_file()
        )
        ok(site.request("DELETE", "/v1/channels", params={"name": "chat"}))
        assert site.sql("SELECT name FROM secrets") == []
    assert "thesecrettoken" not in f"{replies}{[vars(record) for record in caplog.records]}"


def test_a_channel_that_is_unsafe_or_malformed_is_refused(admin, tmp_path):
    smtp = MailServer()
    with open_site(tmp_path / "closed") as site:
        assert "--webhook-allow" in site.post("/v1/channels", {"name": "mail", "url": smtp.url}).json()["detail"]
    bad = ["", "nonsense", smtp.url.partition("?")[0], smtp.url.replace("mailto", "xml"), smtp.url + "\nx"]
    bad += [f"{smtp.url}&{option}=eve@example.com" for option in ("to", "bcc", "CC", "template")]
    bodies = [{"url": url} for url in bad] + [{"url": smtp.url, "reader": "admin"}, {"url": smtp.url, "link": "a b"}]
    assert {admin.post("/v1/channels", {"name": "mail", **body}).status_code for body in bodies} == {400}
    assert ok(admin.get("/v1/channels"))["channels"] == []
    channel(admin, "mail", smtp.url)
    assert admin.post("/v1/channels", {"name": "second", "url": smtp.url}).status_code == 409
    assert admin.post("/v1/channels/test", {"name": "mail", "to": "a@example.com\nBcc: b"}).status_code == 400
    ana = admin.user("ana", ("manage", METALAKE))
    tried = (
        ana.get("/v1/channels"),
        ana.post("/v1/channels", {"name": "mail", "url": smtp.url}),
        ana.post("/v1/channels/test", {"name": "mail"}),
    )
    assert [reply.status_code for reply in tried] == [403] * 3
