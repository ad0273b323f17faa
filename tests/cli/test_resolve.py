import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.server import LAKEMARK

PATH = "/k/t0ken/api/metalakes/lake/catalogs/"
PASSWORD = 's3cret"\\\n${user}é'
JOB = 'source { Jdbc {\n sourceId = "shop"\n password = "${password}"\n} }\n'
FILLED = JOB.replace('"${password}"', json.dumps(PASSWORD, ensure_ascii=False))


def catalog(**properties):
    return 200, {"code": 0, "catalog": {"properties": properties}}


def failure(status, kind):
    return status, {"code": 1003, "type": kind, "message": f"nothing at {PATH}"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body = self.server.replies.get(self.path.removeprefix(PATH), failure(404, "NoSuchCatalogException"))
        self.send_response(status)
        self.send_header("Location", f"{PATH}shop")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Metalake(HTTPServer):
    """A stand-in for Gravitino's catalog route, and the command that reads it."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.temporary = folder, folder / "tmp"
        self.temporary.mkdir()
        self.asked, self.replies = [], {"shop": catalog(user="ann", password=PASSWORD)}
        self.url = f"http://admin:hunter2@127.0.0.1:{self.server_port}{PATH}"

    def start(self, job, *command, name="job.conf", **settings):
        (self.folder / name).write_bytes(job if isinstance(job, bytes) else job.encode())
        environment = {"METALAKE_ENABLED": "true", "METALAKE_TYPE": "gravitino", "METALAKE_URL": self.url, **settings}
        return subprocess.Popen(
            [*LAKEMARK, "resolve", name, *(("--", *command) if command else ())],
            env={**os.environ, "TMPDIR": str(self.temporary), "no_proxy": "127.0.0.1", **environment},
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A test run in a shell's background would hand SIGINT down as ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def finish(self, process, code):
        out, err = (stream.decode() for stream in process.communicate(timeout=60))
        assert process.returncode == code, err
        assert [word for word in ("s3cret", "t0ken", "hunter2", "admin", "Traceback") if word in err] == []
        assert list(self.temporary.iterdir()) == []
        return out, err

    def resolve(self, *arguments, code=0, **options):
        return self.finish(self.start(*arguments, **options), code)


@pytest.fixture
def metalake(tmp_path):
    with Metalake(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def python(code):
    return sys.executable, "-c", f"import os, signal, sys, time\n{code}", "{}"


def test_the_job_is_printed_byte_for_byte_and_each_catalog_is_read_once(metalake):
    def dressed(job):
        return "\ufeff# é\r\n" + job.replace("\n", "\r\n") * 2

    assert metalake.resolve(dressed(JOB), PYTHONIOENCODING="ascii") == (dressed(FILLED), "")
    assert metalake.asked == [f"{PATH}shop"]


def test_a_json_job_can_carry_its_settings(metalake):
    env = {"metalake_enabled": True, "metalake_url": metalake.url.removesuffix("/")}
    job = json.dumps({"env": env, "sink": [{"plugin_name": "Jdbc", "sourceId": "shop", "p": "${password}"}]})
    out, _ = metalake.resolve(job, name="job.json", METALAKE_ENABLED="false", METALAKE_URL="")
    assert json.loads(out)["sink"][0]["p"] == PASSWORD


def test_an_unfilled_placeholder_is_a_warning(metalake):
    job = JOB.replace("${password}", "${pasword}")
    warning = 'lakemark: warning: job.conf: line 3: ${pasword} was not filled from catalog "shop"\n'
    assert metalake.resolve(job) == (job, warning)


def test_when_not_enabled_the_job_passes_through(metalake):
    out, err = metalake.resolve(JOB, METALAKE_ENABLED="")
    assert out == JOB
    assert "job.conf has a sourceId, but the metalake feature is not enabled" in err
    assert metalake.resolve("a = ${b}", METALAKE_ENABLED="") == ("a = ${b}", "")
    assert metalake.asked == []


@pytest.mark.parametrize(("name", "sent"), [("a/b?é #%", "a%2Fb%3F%C3%A9%20%23%25"), ("..", "%2E%2E")])
def test_an_unknown_source_id_prints_nothing(metalake, name, sent):
    out, err = metalake.resolve(JOB + JOB.replace("shop", name), code=1)
    assert out == ""
    assert f'job.conf: line 6: sourceId "{name}": http://127.0.0.1:{metalake.server_port} has no catalog' in err
    assert metalake.asked[-1] == PATH + sent


@pytest.mark.parametrize(
    ("reply", "code", "message"),
    [
        (catalog(password="******"), 3, 'line 3: the server masks "password"'),
        ((302, catalog(password="x")[1]), 4, "a redirect"),
        (failure(404, "NoSuchCatalogException"), 1, "has no catalog"),
        (failure(404, "NoSuchMetalakeException"), 1, "does not have the metalake"),
        (failure(409, "MetalakeNotInUseException"), 3, "the metalake is disabled"),
        ((404, PATH), 1, "ends in /catalogs/"),
        (failure(403, "ForbiddenException"), 3, "lacks credentials"),
        (failure(500, PATH), 4, "answered 500"),
        (catalog(password=[PASSWORD]), 4, "answered 200, and not with a catalog"),
    ],
)
def test_nothing_runs_after_a_bad_reply(metalake, reply, code, message):
    metalake.replies["shop"] = reply
    out, err = metalake.resolve(JOB, *python("print('ran')"), code=code)
    assert (out, len(metalake.asked)) == ("", 1)
    assert message in err


def test_a_server_that_is_down_is_named_without_its_secrets(metalake):
    metalake.shutdown()
    metalake.server_close()
    assert f"cannot reach http://127.0.0.1:{metalake.server_port} (" in metalake.resolve(JOB, code=4)[1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("METALAKE_ENABLED", "ture"),
        ("METALAKE_TYPE", "hive"),
        ("METALAKE_URL", ""),
        ("METALAKE_URL", PATH),
        ("METALAKE_URL", f"http://admin:hunter2/@127.0.0.1{PATH}"),
    ],
)
def test_a_bad_setting_is_named(metalake, name, value):
    assert f"job.conf: {name} " in metalake.resolve(JOB, code=3, **{name: value})[1]


def test_a_url_whose_password_passes_for_a_port_is_refused(metalake):
    url = f"http://127.0.0.1:{metalake.server_port}/hunter2@127.0.0.1{PATH}"
    assert "percent-encoded" in metalake.resolve(JOB, code=3, METALAKE_URL=url)[1]
    assert metalake.asked == []


@pytest.mark.parametrize(("job", "cause"), [("\nsink {", "this { is never closed"), (b"\n\xe9", "this is not UTF-8")])
def test_a_malformed_job_is_named_with_its_line(metalake, job, cause):
    assert f"job.conf: line 2: {cause}" in metalake.resolve(job, code=3)[1]


def test_the_command_gets_a_private_file_and_gives_the_exit_code(metalake):
    code = "import json; f = sys.argv[1]; print(json.dumps([os.stat(f).st_mode, open(f).read(), *sys.argv[1:]]))"
    out, _ = metalake.resolve(JOB, *python(f"{code}; sys.exit(42)"), "--config={}", "$HOME; *", code=42)
    mode, content, file, *others = json.loads(out)
    assert (mode & 0o777, content, others) == (0o600, FILLED, [f"--config={file}", "$HOME; *"])
    assert file.startswith(str(metalake.temporary))
    assert file.endswith("/job.conf")


def test_a_command_that_cannot_take_the_job_is_reported(metalake):
    assert "cannot run ./absent" in metalake.resolve(JOB, "./absent", "{}", code=127)[1]
    assert "cannot run ./job.conf" in metalake.resolve(JOB, "./job.conf", "{}", code=126)[1]
    assert "{}" in metalake.resolve(JOB, sys.executable, "-V", code=2)[1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("handled", [True, False])
def test_a_signal_reaches_the_command_and_the_file_goes_after_it(metalake, number, handled):
    handler = "lambda *_: sys.exit(7 if os.path.exists(sys.argv[1]) else 8)" if handled else "signal.SIG_DFL"
    process = metalake.start(JOB, *python(f"signal.signal({number:d}, {handler}); print(flush=True); time.sleep(50)"))
    assert process.stdout.readline() == b"\n"
    process.send_signal(number)
    assert metalake.finish(process, 7 if handled else 128 + number) == ("", "")


def test_an_included_file_is_filled_and_messages_name_its_lines(metalake):
    job = 'source { Jdbc { include "login.conf" } }'
    (login := metalake.folder / "login.conf").write_text('sourceId = shop\nuser = ${user}\nx = "${typo}"')
    out, err = metalake.resolve(job)
    assert out == 'source { Jdbc { \nsourceId = shop\nuser = "ann"\nx = "${typo}"\n } }'
    assert "warning: login.conf: line 3: ${typo} was not filled" in err
    login.write_text("\nsourceId = other")
    assert 'login.conf: line 2: sourceId "other"' in metalake.resolve(job, code=1)[1]
    login.write_text('\nsourceId = ""')
    assert metalake.resolve(job, code=3)[1] == "lakemark: login.conf: line 2: sourceId is empty\n"
