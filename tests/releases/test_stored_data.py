"""What a release stored opens whole with today's code: in place, from a backup and from an export."""

import base64
import hmac
import json
import shutil
from types import SimpleNamespace

import pytest

from tests.releases.filling import CUSTOMERS, ORDERS, PASSWORDS, REPORT, WithToken, fill, prepare, run_event
from tests.releases.reads import answer, reads, unsaid
from tests.releases.releases import ADMIN_TOKEN, TODAY, Installation
from tests.support import openlineage
from tests.support.api import ok
from tests.support.build import column, dataset, schema, upstreams
from tests.support.databases import crawl, sqlite_file
from tests.support.gravitino import PASSWORD
from tests.support.server import wait_until


@pytest.fixture
def old(release, tmp_path, database, receiver):
    """A catalog that the release has filled and then left, with what the release said of it."""
    flags = prepare(tmp_path)
    with Installation(release, tmp_path / "old", *flags, database=database) as server:
        kept = fill(server, tmp_path, receiver)
        requests = reads(server, kept)
        said = {name: answers(server, token, requests) for name, token in readers(kept).items()}
    # Two refusals agree whatever is stored, so the reads must find things, and rights must make a difference.
    found = {name: sum(one["status"] == 200 for one in replies) for name, replies in said.items()}
    assert len(requests) * 0.9 < found["admin"] > found["dora"] > found["ana"] > len(requests) * 0.5
    return SimpleNamespace(server=server, flags=flags, kept=kept, requests=requests, said=said, receiver=receiver)


def readers(kept):
    """Tag rules hide something from both users, and more from ana."""
    return {"admin": ADMIN_TOKEN, "dora": kept.tokens["dora"], "ana": kept.tokens["ana"]}


def answers(server, token, requests):
    return [answer(WithToken(server, token), *request) for request in requests]


def test_a_catalog_opens_in_place(old, database):
    assert_whole(Installation(TODAY, old.server.folder, *old.flags, database=database), old)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("save", "load", "name"), [("backup", "restore", "copy"), ("export", "import", "copy.jsonl.gz")]
)
def test_a_copy_restores(old, tmp_path, database, request, save, load, name):
    old.server.lakemark(save, tmp_path / name, *old.server.storage)
    key = ("--key-file", shutil.copy(old.server.data / "secret.key", tmp_path))
    empty = database and request.getfixturevalue("new_postgres")()
    server = Installation(TODAY, tmp_path / "new", *old.flags, *key, database=empty)
    server.lakemark(load, tmp_path / name, *server.storage, *key)
    assert_whole(server, old, *key)


def assert_whole(server, old, *key):
    with server:
        assert_the_same_is_said(server, old)
        assert_logins_work(server, old.kept)
        assert_secrets_open(server, old.kept)
        assert_the_webhook_catches_up(server, old.kept, old.receiver)
        assert_work_goes_on(server, old.kept)
    assert "No faults" in server.lakemark("verify", *server.storage, *old.flags[:2], *key).stdout


def assert_the_same_is_said(server, old):
    lost = [
        f"{name}: {request[0]} {request[1]} {request[2] or ''}: {difference}"
        for name, token in readers(old.kept).items()
        for request, *replies in zip(old.requests, old.said[name], answers(server, token, old.requests), strict=True)
        for difference in unsaid(*replies)
    ]
    assert not lost, "\n".join([f"{len(lost)} differences:", *lost[:50]])


def assert_logins_work(server, kept):
    for name, token in [*kept.tokens.items(), ("dora", kept.session)]:
        assert ok(WithToken(server, token).get("/v1/me"))["name"] == name
    for name in ("ana", "dora"):
        assert ok(server.request("GET", "/v1/me", auth=(name, PASSWORDS[name])))["name"] == name
    assert WithToken(server, kept.revoked_token).get("/v1/me").status_code == 401
    for login in (("left", PASSWORDS["left"]), ("ana", "ana's first password")):
        assert server.request("GET", "/v1/me", auth=login).status_code == 401


def assert_secrets_open(server, kept):
    def password():
        reply = server.get(f"/k/{kept.path_token}/api/metalakes/lake/catalogs/shop")
        return ok(reply)["catalog"]["properties"]["jdbc-password"]

    assert password() == PASSWORD
    # Sealing them again opens each: the catalog's, the source's and the webhook's.
    assert ok(server.post("/v1/secrets/rotate"))["secrets"] >= 3
    assert password() == PASSWORD


def assert_the_webhook_catches_up(server, kept, receiver):
    ok(server.post(f"/v1/webhooks/{kept.webhook['id']}/resume"))
    headers, body = wait_until(lambda: receiver.calls)[0]
    assert kept.unsent in [change["revision"] for change in json.loads(body)["changes"]]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(kept.webhook["secret"].removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()


def assert_work_goes_on(server, kept):
    def tags_of(urn):
        return [tag["name"] for tag in ok(server.get("/v1/tags", urn=urn))["tags"]]

    # An old tag flows into a new table, and an old rule hides it there.
    tables, extract = set(server.found(kind="dataset")), dataset("sales.extract")
    email = column(extract, "email")
    lineage = upstreams(REPORT, columns=[(column(REPORT, "email"), email)])
    written = server.write((extract, "schemaMetadata", schema("email")), (extract, "upstreamLineage", lineage))
    assert written["revision"] > kept.unsent
    assert tags_of(email) == ["pii"]
    assert [WithToken(server, kept.tokens[name]).exists(email) for name in ("dora", "ana")] == [True, False]

    # The old sources find their own tables again.
    sqlite_file(kept.shop_file, "ALTER TABLE Customers ADD phone TEXT")
    crawl(server, kept.shop)
    assert openlineage.column_names(server, CUSTOMERS) == ["id", "email", "city", "phone"]
    assert tags_of(column(CUSTOMERS, "email")) == ["pii"]
    openlineage.send(server, run_event(9, "r3"))
    assert set(server.found(kind="dataset")) == {*tables, extract}

    # An old run can still be undone.
    server.action("runs", "rollback", runId="first-load", dryRun=False)
    assert server.aspect(ORDERS, "glossaryTerms") is None


def test_the_comparison_allows_new_fields_and_nothing_else():
    old = {"name": "a", "tags": [{"on": True}]}
    assert list(unsaid(old, {"name": "a", "tags": [{"on": True, "since": 1}], "more": 1})) == []
    assert list(unsaid(old, {"tags": [{"on": 1}]})) == [".name is gone", ".tags[0].on was True and is 1"]
    assert list(unsaid(old, {**old, "tags": []})) == [".tags had 1 items and has 0"]
