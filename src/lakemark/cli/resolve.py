"""`lakemark resolve`, the job's side of SeaTunnel's metalake feature."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer
from msgspec import Struct

from lakemark.cli.client import Exit, Failed, segment
from lakemark.cli.output import complain
from lakemark.client.credentials import HOW_TO_LOG_IN, credentials
from lakemark.formats.hocon import InvalidLine
from lakemark.formats.hocon_includes import ExpandedJob
from lakemark.formats.job_config import SeaTunnelJob
from lakemark.model import codec
from lakemark.model.errors import Invalid, clip

_FILE = "{}"
_ON, _OFF = ("true", "yes", "on", "1"), ("false", "no", "off", "0", "")
_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_URL_SHAPE = "http://HOST:PORT/api/metalakes/METALAKE/catalogs/"


def resolve(
    job: Annotated[Path, typer.Argument(help="A job file, in HOCON or JSON.")],
    command: Annotated[
        list[str] | None, typer.Argument(help="After --, a command to run. {} stands for the filled job's file.")
    ] = None,
) -> None:
    """Fill a SeaTunnel job's placeholders from the catalogs that its blocks name, and print or run it."""
    if command and not any(_FILE in argument for argument in command):
        raise typer.BadParameter("write {} where it takes the job's file", param_hint="COMMAND")
    expanded = ExpandedJob(job)
    for warning in expanded.warnings:
        complain(f"warning: {warning}")
    try:
        content = _filled(job, expanded).encode("utf-8")
    except InvalidLine as error:
        raise Invalid(f"{expanded.place(error.line)}: {error.cause}") from None
    except Invalid as error:
        raise error.within(str(job)) from None
    if command:
        raise typer.Exit(_run(command, job.name, content))
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def _filled(path: Path, expanded: ExpandedJob) -> str:
    text = expanded.text
    job = SeaTunnelJob(text, os.environ, is_json=path.suffix.lower() == ".json")
    if not job.names_a_catalog:
        return text
    enabled = job.setting("METALAKE_ENABLED").lower()
    if enabled in _OFF:
        complain(
            f"warning: {path} has a sourceId, but the metalake feature is not enabled, so nothing was filled. "
            "Set METALAKE_ENABLED=true, or metalake_enabled in the job's env block, which comes first."
        )
        return text
    if enabled not in _ON:
        raise Invalid("METALAKE_ENABLED must be true or false")
    if job.setting("METALAKE_TYPE").lower() not in ("gravitino", ""):
        raise Invalid("METALAKE_TYPE must be gravitino")
    catalogs = {}
    url = job.setting("METALAKE_URL")
    # A job file can name any host, and must not be able to have the caller's own credentials sent there.
    with closing(_Metalake(url, credentials() if url == os.environ.get("METALAKE_URL") else {})) as metalake:
        for source_id, line in job.source_ids().items():
            try:
                catalogs[source_id] = metalake.properties(source_id)
            except Failed as error:
                raise Failed(error.code, f'{expanded.place(line)}: sourceId "{clip(source_id)}": {error}') from None
    filled = job.fill(catalogs)
    for left in filled.unfilled:
        cause = f'${{{clip(left.name)}}} was not filled from catalog "{clip(left.source_id)}"'
        complain(f"warning: {expanded.place(left.line)}: {cause}")
    return filled.text


class _Catalog(Struct):
    properties: dict[str, str | None] | None = None


class _Reply(Struct):
    code: int = 0
    type: str = ""
    catalog: _Catalog | None = None


class _Metalake:
    """Messages name only the host and port. A server's own words are never shown, as they may repeat the path."""

    def __init__(self, url: str, login: dict[str, str]) -> None:
        # Imported here, as `serve` has no use for it.
        import httpx

        if not url:
            raise Invalid(f"METALAKE_URL is not set; it looks like {_URL_SHAPE}")
        malformed = Invalid(f"METALAKE_URL must look like {_URL_SHAPE}, with any password percent-encoded")
        try:
            base = httpx.URL(url)
            is_http = base.scheme in ("http", "https") and base.host and 0 <= (base.port or 0) < 2**16
        except (httpx.InvalidURL, ValueError):
            raise malformed from None
        # An unescaped /, ? or # in a password makes its first half pass for the host and port.
        if not is_http or b"@" in base.raw_path or "?" in url or "#" in url:
            raise malformed
        path = base.raw_path + b"/" if base.raw_path.endswith(b"/catalogs") else base.raw_path
        self._base = str(base.copy_with(raw_path=path))
        self._where = f"{base.scheme}://{base.netloc.decode()}"
        self._http = httpx.Client(
            headers={"Accept": "application/vnd.gravitino.v1+json", **login},
            timeout=httpx.Timeout(30, connect=10),
            follow_redirects=False,
        )

    def close(self) -> None:
        self._http.close()

    def properties(self, name: str) -> dict[str, str]:
        status, body = self._get(name)
        try:
            reply = codec.parse(body, _Reply)
        except Invalid:
            reply = _Reply()
        if status == 200 and reply.code == 0 and reply.catalog:
            return {key: value for key, value in (reply.catalog.properties or {}).items() if value is not None}
        if reply.type == "NoSuchCatalogException":
            raise Failed(Exit.NOT_FOUND, f"{self._where} has no catalog of this name")
        if reply.type == "NoSuchMetalakeException":
            raise Failed(Exit.NOT_FOUND, f"{self._where} does not have the metalake that METALAKE_URL names")
        if reply.type == "MetalakeNotInUseException":
            raise Failed(Exit.REFUSED, f"the metalake is disabled on {self._where}")
        answered = f"{self._where} answered {status}"
        if status == 404:
            raise Failed(Exit.NOT_FOUND, f"{answered}; check the name, and that METALAKE_URL ends in /catalogs/")
        if 300 <= status < 400:
            raise Failed(Exit.UNAVAILABLE, f"{answered}, a redirect; set METALAKE_URL to the final address")
        if status in (401, 403):
            lack = "METALAKE_URL lacks credentials that may read this catalog"
            raise Failed(Exit.REFUSED, f"{answered}; {lack}. Put /k/TOKEN before its /api, or {HOW_TO_LOG_IN}")
        raise Failed(Exit.REFUSED if 400 <= status < 429 else Exit.UNAVAILABLE, f"{answered}, and not with a catalog")

    def _get(self, name: str) -> tuple[int, bytes]:
        import httpx

        try:
            response = self._http.get(self._base + segment(name))
        except httpx.InvalidURL:
            raise Failed(Exit.REFUSED, "it is too long for a URL") from None
        except (httpx.RequestError, UnicodeError) as error:
            # A failure to connect is worded by the system; the others can quote what was sent or received.
            cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise Failed(Exit.UNAVAILABLE, f"cannot reach {self._where} ({cause})") from None
        return response.status_code, response.content


def _run(command: list[str], name: str, content: bytes) -> int:
    """Run the command on a private copy of the job, and give its exit code as a shell would."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def forward(number: int, _frame: object) -> None:
        if child:
            child.send_signal(number)
        else:
            early.append(number)

    with ExitStack() as stack:
        # The handlers outlive the file on both sides, so that none of these signals can leave it behind.
        for number in _FORWARDED:
            # What `nohup` has us ignore, the command must inherit as ignored.
            if signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, forward))
        try:
            # A folder lets the file keep its name, by whose extension SeaTunnel picks a parser.
            file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lakemark-")), name)
            file.touch(0o600, exist_ok=False)
            file.write_bytes(content)
        except OSError as error:
            raise Failed(Exit.SETUP, f"cannot write the filled job: {error.strerror}; check TMPDIR") from None
        if early:
            return 128 + early[0]
        try:
            child = subprocess.Popen([argument.replace(_FILE, str(file)) for argument in command], close_fds=False)
        except OSError as error:
            complain(f"cannot run {command[0]}: {error.strerror}")
            return 127 if isinstance(error, FileNotFoundError) else 126
        for missed in early:
            child.send_signal(missed)
        code = child.wait()
    return code if code >= 0 else 128 - code
