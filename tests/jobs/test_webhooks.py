import base64
import hashlib
import hmac
import json
import logging
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from types import SimpleNamespace

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lakemark.catalog.access import allow_list
from lakemark.catalog.notifications.webhook_targets import Target
from lakemark.jobs.followers import webhook_batches
from lakemark.jobs.followers import webhooks as courier
from lakemark.model.errors import Invalid, SetupError
from tests.support.api import ok
from tests.support.build import dataset, described, job, tags, upstreams
from tests.support.in_process import open_site
from tests.support.server import wait_until

LOOPBACK = ("127.0.0.1",)
ORDERS = dataset("orders")
# The (host, port) of each receiver that the running test has started.
RECEIVERS = set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers["content-length"]))
        status = receiver.status
        receiver.calls.append(SimpleNamespace(path=self.path, headers=self.headers, body=body, status=status))
        if self.path == "/held":
            receiver.let_go.wait()
        with suppress(OSError):
            if status is None:
                self.wfile.write(f"not HTTP: {self.path}\r\n\r\n".encode())
            else:
                self.send_response(status)
                self.send_header("location", f"{receiver.url}/elsewhere")
                # A body that never comes: a sender that read it would fail.
                self.send_header("content-length", str(2**40))
                self.end_headers()

    def log_message(self, *_):
        """Silent, as tests look for leaked URLs."""


class Receiver(ThreadingHTTPServer):
    """Answers with `status`; at /held, only once `let_go` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.calls, self.status, self.let_go = [], 200, threading.Event()

    def server_bind(self):
        # The base class would also look up this machine's name.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def at(self, path):
        return [call for call in self.calls if call.path == path]

    def changes(self, path="/"):
        return [change for call in self.at(path) if call.status == 200 for change in json.loads(call.body)["changes"]]


@contextmanager
def serving(receiver):
    RECEIVERS.add(receiver.server_address)
    threading.Thread(target=receiver.serve_forever, args=(0.01,), daemon=True).start()
    with receiver:
        try:
            yield receiver
        finally:
            receiver.let_go.set()
            receiver.shutdown()


@pytest.fixture
def receiver():
    with serving(Receiver()) as started:
        yield started


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(courier, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(courier, "FIRST_RETRY_SECONDS", 0.02)


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Stands in for DNS, so that no test asks a real resolver. Lists the names that were looked up."""
    asked = []

    def look_up(host):
        asked.append(host)
        if host == "missing.test":
            raise socket.gaierror
        return [ip_address("127.0.0.1")]

    monkeypatch.setattr(allow_list, "look_up", look_up)
    return asked


@pytest.fixture(autouse=True)
def fence(monkeypatch):
    """Whatever the guard lets through, a request to anything but a test's own receiver opens no connection."""
    strays, send = [], httpx.AsyncHTTPTransport.handle_async_request

    async def fenced(transport, request):
        if (request.url.host, request.url.port) not in RECEIVERS:
            strays.append(request.url.host)
            raise httpx.ConnectError("not a receiver of this test")
        return await send(transport, request)

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", fenced)
    yield
    RECEIVERS.clear()
    assert strays == []


@pytest.fixture
def site(tmp_path, database):
    with open_site(tmp_path / "data", database=database, webhook_allow=LOOPBACK) as opened:
        yield opened


@pytest.fixture
def lite(tmp_path):
    with open_site(tmp_path / "data", webhook_allow=LOOPBACK) as opened:
        yield opened


def subscribe(site, url, **more):
    return ok(site.post("/v1/webhooks", {"url": url, **more}))


def state(site, hook):
    return ok(site.get(f"/v1/webhooks/{hook['id']}"))


def act(site, hook, action, **params):
    return ok(site.post(f"/v1/webhooks/{hook['id']}/{action}", params=params))


def caught_up(site, *hooks):
    wait_until(lambda: all(state(site, hook)["lag"]["changes"] == 0 for hook in hooks), 20)


def fails_with(site, hook, words):
    wait_until(lambda: words in (state(site, hook)["last_error"] or {}).get("message", ""), 20)


def is_signed(call, secret):
    signed = f"{call.headers['webhook-id']}.{call.headers['webhook-timestamp']}.".encode() + call.body
    digest = hmac.new(base64.b64decode(secret.removeprefix("whsec_")), signed, hashlib.sha256).digest()
    return call.headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()


def test_new_changes_arrive_signed_and_as_the_log_shows_them(site, receiver):
    site.write(described(ORDERS, "before"))
    hook = subscribe(site, receiver.url, name="audit")
    site.write(described(ORDERS, "après"))
    site.delete(ORDERS)
    caught_up(site, hook)
    assert hook["position"] > 0
    assert receiver.changes() == site.changes(hook["position"])
    assert all(is_signed(call, hook["secret"]) for call in receiver.calls)
    assert ok(site.get("/v1/webhooks")) == {"webhooks": [state(site, hook)]}
    assert f'lag_changes{{follower="webhook-{hook["id"]}"}} 0.0' in site.get("/metrics").text


def test_a_change_must_match_every_filter(lite, receiver):
    kafka = dataset("clicks", "kafka")
    lite.write(described(ORDERS), described(kafka), *((urn, "globalTags", tags("a")) for urn in (ORDERS, job("j"))))
    lite.delete(kafka, "datasetProperties")
    filters = {
        "/kind": {"kinds": ["DATA_JOB"], "aspects": ["globalTags"]},
        "/prefix": {"urn_prefixes": [kafka[:-12]], "aspects": ["datasetProperties"]},
        "/type": {"types": ["DELETE"]},
        "/nothing": {"kinds": ["chart"]},
    }
    caught_up(lite, *(subscribe(lite, receiver.url + path, after=0, **own) for path, own in filters.items()))
    assert {path: [(c["urn"], c["type"]) for c in receiver.changes(path)] for path in filters} == {
        "/kind": [(job("j"), "UPSERT")],
        "/prefix": [(kafka, "UPSERT"), (kafka, "DELETE")],
        "/type": [(kafka, "DELETE")],
        "/nothing": [],
    }
    assert receiver.at("/nothing") == []


def test_batches_are_bounded_and_a_large_change_goes_alone(lite, receiver):
    lite.write(*(described(dataset(f"t{n}")) for n in range(300)), described(ORDERS, "x" * 1_100_000))
    lite.write(described(dataset("last")))
    caught_up(lite, subscribe(lite, receiver.url, after=0))
    batches = [(len(json.loads(call.body)["changes"]), len(call.body) > 2**20) for call in receiver.calls]
    assert (max(batches)[0], [count for count, large in batches if large]) == (500, [1])
    assert receiver.changes() == lite.changes()


def test_a_refused_batch_is_retried_unchanged_before_any_other(site, receiver):
    receiver.status = 500
    hook = subscribe(site, receiver.url)
    site.write(described(ORDERS, "first"))
    fails_with(site, hook, "answered 500")
    site.write(described(ORDERS, "second"))
    wait_until(lambda: state(site, hook)["failures"] >= 3)
    assert state(site, hook)["position"] == hook["position"]
    receiver.status = 200
    caught_up(site, hook)
    assert len({(call.headers["webhook-id"], call.body) for call in receiver.calls[:-1]}) == 1
    assert (receiver.changes(), state(site, hook)["failures"]) == (site.changes(hook["position"]), 0)


def test_the_wait_doubles_up_to_a_limit_and_resuming_ends_it(lite, receiver, monkeypatch):
    monkeypatch.setattr(courier, "FIRST_RETRY_SECONDS", 100)
    for failures, most in ((1, 100), (2, 200), (3, 400), (4, 600), (10**6, 600)):
        assert 0.8 * most <= courier.retry_seconds(failures) <= most
    receiver.status = 307
    hook = subscribe(lite, receiver.url)
    lite.write(described(ORDERS))
    fails_with(lite, hook, "redirects are not followed")
    caught_up(lite, subscribe(lite, receiver.url, after=0, kinds=["chart"]))
    assert [call.path for call in receiver.calls] == ["/"]
    assert state(lite, hook)["retry_at"]
    receiver.status = 200
    act(lite, hook, "resume")
    caught_up(lite, hook)


def test_a_stuck_receiver_holds_up_no_other_no_write_and_no_shutdown(tmp_path, database, receiver, monkeypatch):
    monkeypatch.setattr(courier, "DELIVERY_SECONDS", 3600)
    monkeypatch.setattr(courier, "_SHUTDOWN_SECONDS", 0.05)
    with open_site(tmp_path, database=database, webhook_allow=LOOPBACK) as site:
        stuck, other = subscribe(site, f"{receiver.url}/held"), subscribe(site, receiver.url)
        site.write(described(ORDERS, "first"))
        wait_until(lambda: receiver.at("/held"))
        site.write(described(ORDERS, "second"))
        caught_up(site, other)
        assert state(site, stuck)["position"] == stuck["position"]
    receiver.let_go.set()
    with open_site(tmp_path, database=database, webhook_allow=LOOPBACK) as site:
        caught_up(site, stuck)
        cut_off, again, _ = receiver.at("/held")
        assert (cut_off.headers["webhook-id"], cut_off.body) == (again.headers["webhook-id"], again.body)
        assert receiver.changes() == site.changes(other["position"])


def test_a_silent_receiver_times_out(lite, receiver, monkeypatch):
    monkeypatch.setattr(courier, "DELIVERY_SECONDS", 0.2)
    hook = subscribe(lite, f"{receiver.url}/held")
    lite.write(described(ORDERS))
    fails_with(lite, hook, "did not answer in time")
    assert state(lite, hook)["position"] == hook["position"]


def test_pause_replay_and_delete(site, receiver):
    hook, witness = subscribe(site, f"{receiver.url}/held"), subscribe(site, receiver.url)
    assert act(site, hook, "pause")["paused"]
    site.write(described(ORDERS))
    caught_up(site, witness)
    assert receiver.at("/held") == []
    act(site, hook, "resume")
    wait_until(lambda: receiver.at("/held"))
    # The delivery that is under way must not move the cursor past the replay.
    act(site, hook, "replay", after=hook["position"])
    receiver.let_go.set()
    caught_up(site, hook)
    first, second = receiver.at("/held")
    assert first.body == second.body
    assert first.headers["webhook-id"] != second.headers["webhook-id"]
    assert site.post(f"/v1/webhooks/{hook['id']}/replay?after={site.head() + 1}").status_code == 400
    for one in (hook, witness):
        assert site.request("DELETE", f"/v1/webhooks/{one['id']}").status_code == 204
    assert (site.sql("SELECT name FROM secrets"), site.sql("SELECT name FROM followers")) == ([], [])
    assert subscribe(site, receiver.url)["id"] > witness["id"]
    for id_ in (hook["id"], 10**30):
        assert site.get(f"/v1/webhooks/{id_}").status_code == 404
        assert site.post(f"/v1/webhooks/{id_}/pause").status_code == 404


def test_two_processes_deliver_each_change_once_and_in_order(site, receiver, monkeypatch):
    monkeypatch.setattr(webhook_batches, "BATCH_CHANGES", 3)
    url = site.settings.database or f"sqlite:///{site.settings.data / 'catalog.db'}"
    shared = {"database": url, "key_file": site.settings.data / "secret.key", "webhook_allow": LOOPBACK}
    with open_site(site.settings.data.parent / "other", **shared) as other:
        hook, witness = subscribe(site, f"{receiver.url}/held"), subscribe(site, receiver.url)
        other.write(*(described(dataset(f"t{n}")) for n in range(20)))
        caught_up(site, witness)
        receiver.let_go.set()
        caught_up(site, hook)
    assert receiver.changes("/held") == receiver.changes() == site.changes(hook["position"])


def test_the_lease_of_a_dead_process_is_respected_until_it_ends(site, receiver):
    def lease_until(time):
        sql = "UPDATE webhooks SET holder = 'dead', leased_until = ? WHERE id = ?"
        site.services.store.submit(lambda db: db.rows(sql, time, hook["id"])).result()

    hook, witness = subscribe(site, f"{receiver.url}/leased"), subscribe(site, receiver.url)
    lease_until(2**62)
    site.write(described(ORDERS))
    caught_up(site, witness)
    assert receiver.at("/leased") == []
    lease_until(1)
    caught_up(site, hook)
    assert receiver.changes("/leased") == receiver.changes()


def test_secrets_outlive_a_missing_key_and_a_rotation(site, receiver):
    hook, key_file = subscribe(site, receiver.url), site.settings.data / "secret.key"
    assert ok(site.post("/v1/secrets/rotate"))["secrets"] == 2
    newest = key_file.read_text().split()[0]
    key_file.unlink()
    site.write(described(ORDERS))
    fails_with(site, hook, "Put the key back")
    assert site.post("/v1/webhooks", {"url": receiver.url}).status_code == 503
    assert (len(ok(site.get("/v1/webhooks"))["webhooks"]), key_file.exists(), receiver.calls) == (1, False, [])
    key_file.write_text(newest)
    caught_up(site, hook)
    assert [is_signed(call, hook["secret"]) for call in receiver.calls] == [True]


def test_tokens_reach_only_the_receiver(lite, receiver, caplog):
    caplog.set_level(logging.DEBUG, "lakemark")
    caplog.set_level(logging.INFO, "httpx")
    receiver.status = None
    hook = subscribe(lite, f"http://me:hunter2%21@127.0.0.1:{receiver.port}/hunter2?key=hunter2")
    lite.write(described(ORDERS))
    fails_with(lite, hook, "no valid HTTP reply")
    assert receiver.calls[0].path == "/hunter2?key=hunter2"
    assert receiver.calls[0].headers["authorization"] == "Basic " + base64.b64encode(b"me:hunter2!").decode()
    seen = lite.get("/v1/webhooks").content + repr([vars(record) for record in caplog.records]).encode()
    seen += b"".join(path.read_bytes() for path in lite.settings.data.glob("catalog.db*") if path.is_file())
    assert b"delivery failed" in seen
    assert b"hunter2" not in seen
    assert hook["secret"].encode() not in seen


def test_bad_requests_are_problems_and_store_nothing(lite, receiver, monkeypatch):
    for fault in (
        {"kinds": ["tabel"]},
        {"aspects": ["tags"]},
        {"urn_prefixes": ["orders"]},
        {"types": ["PATCH"]},
        {"name": "\0"},
        {"after": 99},
        {"kind": "dataset"},
        {"url": f"http://missing.test:{receiver.port}/"},
    ):
        reply = lite.post("/v1/webhooks", {"url": receiver.url, **fault})
        assert (reply.status_code, reply.headers["content-type"]) == (400, "application/problem+json"), fault
    monkeypatch.setattr("lakemark.catalog.notifications.webhooks.MOST_WEBHOOKS", 1)
    assert [lite.post("/v1/webhooks", {"url": receiver.url}).status_code for _ in range(2)] == [201, 413]
    assert "/v1/webhooks/{id}/replay" in ok(lite.get("/v1/openapi.json"))["paths"]


def test_the_allow_list_is_checked_at_creation_and_at_each_delivery(tmp_path, receiver):
    urls = [receiver.url, f"http://hooks.test:{receiver.port}"]
    with open_site(tmp_path, webhook_allow=LOOPBACK) as site:
        hooks = [subscribe(site, url) for url in urls]
    with open_site(tmp_path) as site:
        site.write(described(ORDERS))
        for url, hook in zip(urls, hooks, strict=True):
            assert "--webhook-allow" in site.post("/v1/webhooks", {"url": url}).json()["detail"]
            fails_with(site, hook, "not a public address")
    assert receiver.calls == []


def certificate_for(name, path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


def test_the_checked_address_is_called_under_the_urls_name_and_without_a_proxy(
    tmp_path, lite, receiver, names, monkeypatch
):
    certificate = certificate_for("hooks.test", tmp_path / "hooks.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("https_proxy", receiver.url)
    monkeypatch.setenv("no_proxy", "")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    secure = Receiver()
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with serving(secure):
        right, wrong = (subscribe(lite, f"https://{host}:{secure.port}") for host in ("hooks.test", "other.test"))
        lite.write(described(ORDERS))
        caught_up(lite, right)
        fails_with(lite, wrong, "certificate")
        act(lite, wrong, "pause")
    assert [call.headers["host"] for call in secure.calls] == [f"hooks.test:{secure.port}"]
    # Once at creation, and once for the delivery.
    assert names.count("hooks.test") == 2


def test_plain_http_needs_no_certificates_and_https_says_that_they_are_missing(tmp_path, lite, receiver, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    plain, secure = (subscribe(lite, f"{scheme}://127.0.0.1:{receiver.port}") for scheme in ("http", "https"))
    lite.write(described(ORDERS))
    fails_with(lite, secure, "SSL_CERT_FILE")
    caught_up(lite, plain)
    assert receiver.changes() == lite.changes(plain["position"])


def guard_of(entries):
    return allow_list.AllowList("--webhook-allow", entries, allows_public=True)


def test_only_public_addresses_pass_by_default():
    refused = (
        "127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 192.0.0.100 198.18.0.1 224.0.0.1 "
        "255.255.255.255 :: ::1 fe80::1 fec0::1 fd00::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1 "
        "64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1"
    )
    public = ["11.0.0.1", "2600::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"]
    guard = guard_of([])
    assert [text for text in (*refused.split(), *public) if guard.permits(text, ip_address(text))] == public


def test_the_allow_list_takes_names_addresses_and_networks():
    guard = guard_of(["Hooks.Internal", "10.1.0.0/16", "fd00::1"])
    assert guard.permits("hooks.internal.", ip_address("10.9.0.1"))
    assert not guard.permits("a.hooks.internal", ip_address("10.9.0.1"))
    assert all(guard.permits("any", ip_address(text)) for text in ("10.1.2.3", "::ffff:10.1.2.3", "fd00::1"))
    for entry in ("", "10.0.0.300", "10.0.0.0/33", "10.0.0.1/8", "*.internal", "host:80", "http://host"):
        with pytest.raises(SetupError, match="--webhook-allow"):
            guard_of([entry])


@pytest.mark.parametrize("host", ["10.0.0.1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1"])
def test_listing_a_refused_address_as_it_is_written_allows_it(host):
    assert [guard_of(listed).permits(host, ip_address(host)) for listed in ([], [host])] == [False, True]


@pytest.mark.parametrize(
    "start", ["", "ftp://h", "http://", "http://h:0", "http://h:hunter2", "http://[h", "http://0x7f.1", "http://h/\n"]
)
def test_a_malformed_url_is_refused_without_being_quoted(start):
    with pytest.raises(Invalid) as refusal:
        Target.parse(f"{start}/hunter2")
    assert "hunter2" not in str(refusal.value)


def test_a_tag_that_reaches_many_tables_is_delivered_in_bounded_batches(site, receiver, monkeypatch):
    monkeypatch.setattr(webhook_batches, "BATCH_CHANGES", 4)
    marts = [dataset(f"mart{number}") for number in range(10)]
    site.write(described(ORDERS), *((mart, "upstreamLineage", upstreams(ORDERS)) for mart in marts))
    hook = subscribe(site, receiver.url, aspects=["tagPropagation"])
    ok(site.post("/v1/tags", {"urn": ORDERS, "add": ["pii"], "propagate": True}))
    caught_up(site, hook)
    told = [(one["urn"], one["value"]["change"], one["value"]["cause"]["urn"]) for one in receiver.changes()]
    assert told == [(mart, "added", ORDERS) for mart in marts]
    assert max(len(json.loads(call.body)["changes"]) for call in receiver.calls) == 4
