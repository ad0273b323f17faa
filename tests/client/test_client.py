import inspect
import json
import logging
import pickle
import re
import subprocess
import sys
from datetime import datetime

import pytest

import lakemark
from lakemark import client as public
from lakemark import errors
from lakemark.client import Write
from tests.project.test_docs import blocks, page
from tests.support.api import ok
from tests.support.build import column, dataset, described, schema, upstreams
from tests.support.certificates import self_signed, tls_relay
from tests.support.secured import ADMIN_TOKEN, grant
from tests.support.server import Server, free_port


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("client"), "--demo", token=ADMIN_TOKEN) as started:
        yield started


@pytest.fixture
def client(server):
    with lakemark.Client(server.url, token=ADMIN_TOKEN) as opened:
        yield opened


def test_the_examples_of_the_manual_run(server):
    script = "\n".join(blocks("reference/python.md", "python"))
    done = subprocess.run([sys.executable, "-c", script], env=server.environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(text in done.stdout for text in ("customers.email", "datasetProperties", "urn:li:schemaField:"))


def test_the_manual_names_all_that_is_public():
    names = {*public.__all__, *errors.__all__}
    for value in (getattr(public, name) for name in public.__all__):
        names |= {name for name in vars(value) if not name.startswith("_")}
        methods = (one for name, one in vars(value).items() if inspect.isfunction(one) and not name.startswith("_"))
        names |= {name for one in methods for name in inspect.signature(one).parameters} - {"self"}
    assert names - set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page("reference/python.md"))))) == set()


def test_importing_loads_no_server_code():
    script = "import sys, lakemark; print(*sys.modules); lakemark.Client(); print(*sys.modules)"
    bare, used = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.splitlines()
    assert [name for name in bare.split() if name.startswith(("lakemark.", "httpx", "msgspec"))] == []
    assert {name.split(".")[1] for name in used.split() if name.startswith("lakemark.")} == {
        "client",
        "errors",
        "model",
    }


def test_searches_and_changes_page_by_themselves(client, server):
    start, made = server.head(), [dataset(f"paged.t{n}") for n in range(1150)]
    written = client.write(*(Write(urn, "datasetProperties", {"description": "zither"}) for urn in made))
    assert sorted(hit.urn for hit in client.search("zither", kind="dataset")) == sorted(made)
    assert [change.revision for change in client.changes(start)] == list(range(start + 1, written.revision + 1))
    assert list(client.search("zithar")) == []
    assert next(client.search("zithar", strict=False)).urn in made
    following = client.changes(follow=True)
    client.write(Write(made[0], op="delete"))
    assert next(following).type == "DELETE"


def test_reads_and_writes_by_name_give_typed_values(client, server):
    raw, clean = dataset("typed.leads"), dataset("typed.prospects")
    edge = upstreams(raw, columns=[(column(raw, "email"), column(clean, "email"))])
    server.write(*((urn, "schemaMetadata", schema("email")) for urn in (raw, clean)), (clean, "upstreamLineage", edge))
    before = server.head()
    assert client.review(accept=client.classify("leads", tag="personal")).tagged == 1
    assert [(tag.name, tag.origin) for tag in client.tags("prospects.email")] == [("personal", "propagated")]
    assert client.tags("prospects.email", as_of=before) == []
    assert client.get("leads", as_of=datetime.now()).urn == raw
    assert [node.urn for node in client.lineage("leads", "downstream").nodes] == [clean]
    assert [one.urn for one in client.impact("leads").dependents] == [clean]
    incident = client.raise_incident("leads", "Late")
    assert client.quality("prospects").upstream_failing == [raw]
    assert isinstance(client.quality("leads").checks[0].time, datetime)
    client.resolve_incident(incident)
    assert client.quality("leads").status == "unknown"
    client.describe("leads.email", "Theirs")
    with pytest.raises(errors.Conflict):
        client.describe("leads.email", "Mine", previous="")
    assert client.description("leads.email") == "Theirs"
    assert client.warnings == []
    client.write(Write(clean, "upstreamLineage", op="delete"))
    assert "personal" in client.warnings[0]
    assert client.tag("leads.email", remove="personal") == []


def test_errors_are_ours(client, server):
    twins = [dataset("one.twofold"), dataset("other.twofold")]
    server.write(*map(described, twins))
    with pytest.raises(errors.AmbiguousName, match=r"other\.twofold") as caught:
        client.get("twofold")
    assert sorted(pickle.loads(pickle.dumps(caught.value)).candidates) == twins
    with pytest.raises(errors.UnknownName, match=r"perhaps .*twofold"):
        client.get("twofolt")
    with pytest.raises(errors.PreconditionFailed):
        client.write(Write(twins[0], "datasetProperties", {}, if_version=9))
    with pytest.raises(errors.Invalid, match="JSON"):
        client.write(Write(twins[0], "datasetProperties", object()))
    with pytest.raises(errors.Invalid, match="begins with"):
        client.api.get(f"{server.url}/v1/me")
    ok(server.post("/v1/users", {"name": "reader", "password": "a long password"}))
    ok(server.post("/v1/roles", {"name": "r", "grants": [grant("read", twins[0])], "users": ["reader"]}))
    with lakemark.Client(server.url, user="reader", password="a long password") as reader:
        assert reader.resolve("twofold") == twins[0]
        with pytest.raises(errors.Forbidden):
            reader.change_owners("twofold", "reader")
        with pytest.raises(errors.NotFound):
            reader.get(twins[1])


def test_no_secret_is_in_an_error_a_repr_or_the_log(server, caplog):
    caplog.set_level(logging.INFO)
    for url, token in (
        (server.url, "hunter2"),
        (server.url, "hunter2\x00é"),
        (server.url.replace("//", "//ana:hunter2@"), None),
        (f"http://127.0.0.1:{free_port()}/k/hunter2", None),
        ("http://ana:hunter2/x@127.0.0.1", None),
    ):
        shown = ""
        with pytest.raises(errors.LakemarkError) as caught, lakemark.Client(url, token=token) as client:
            shown = repr(client) + repr(vars(client))
            client.get("orders")
        assert "hunter2" not in shown + repr(caught.value) + caplog.text


def test_the_commands_describe_and_set_owners(server):
    server.write(described(dataset("cli.ledger"), "The source's"))
    assert server.lakemark("describe", "ledger", "-", stdin="One\nTwo\n").stdout == "One\nTwo\n"
    server.lakemark("describe", "ledger", "", code=2)
    assert "no description" in server.lakemark("describe", "ledger", "--clear").stdout
    assert "create" in server.lakemark("owner", "ledger", "auditors", "--group", code=1).stderr
    made = server.lakemark("owner", "ledger", "auditors", "--group", "--create", "--role", "steward", "--json")
    assert [(one["urn"], one["roles"]) for one in json.loads(made.stdout)["owners"]] == [
        ("urn:li:corpGroup:auditors", ["Data steward"])
    ]
    assert "no owners" in server.lakemark("owner", "ledger", "--remove", "auditors").stdout


def test_an_untrusted_certificate_is_not_taken_for_a_server_that_is_down(server, tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path)
    with tls_relay(certificate, key, server.port) as port:
        url = f"https://127.0.0.1:{port}"
        with lakemark.Client(url) as client, pytest.raises(errors.Unavailable, match=r"file in SSL_CERT_FILE\.$"):
            client.api.get("/v1/me")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with lakemark.Client(url, token=ADMIN_TOKEN) as client:
            assert client.api.get("/v1/me")
