"""Requests to OpenSearch, with its failures as our errors."""

import logging
import re
import ssl
from base64 import b64encode
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec
import opensearchpy

from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.errors import SetupError, clip
from lakemark.search.engine import EngineFailure

T = TypeVar("T")
# No dot, which separates the parts of our index names: one catalog's wildcards must not match another's indexes.
_PREFIX = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")
_SECONDS = 60
_CONNECTIONS = 16
# What a read meets when the generation that it began on has just been replaced.
_REPLACED = {
    "index_not_found_exception",
    "search_context_missing_exception",
    "no_shard_available_action_exception",
    "search_phase_execution_exception",
    "illegal_index_shard_state_exception",
}
_EXPENSIVE = "search.allow_expensive_queries"
# The client logs a traceback for each failed request, and our callers report those themselves.
logging.getLogger("opensearch").setLevel(logging.ERROR)


class Refusal(EngineFailure):
    """OpenSearch answered with an error. `kinds` has its type, and those of its causes."""

    def __init__(self, status: int, error: Any) -> None:
        causes = list(_causes(error))
        self.status = status
        self.kinds = {cause["type"] for cause in causes}
        self.reason = f"{causes[-1]['type']}: {clip(str(causes[-1].get('reason')))}" if causes else f"HTTP {status}"
        self.forbids_expensive_queries = any(f"'{_EXPENSIVE}' is set" in str(cause.get("reason")) for cause in causes)
        if self.forbids_expensive_queries:
            message = f"OpenSearch has {_EXPENSIVE}=false; set it to true, as searches need prefix and regexp queries"
        else:
            hint = ""
            if "cluster_block_exception" in self.kinds:
                hint = "; lift the block, which OpenSearch also sets by itself when a disk is nearly full"
            elif status in (401, 403):
                hint = "; check the user and password in --search"
            message = f"OpenSearch refused a request ({self.reason}){hint}"
        super().__init__(message)


def _causes(error: Any) -> list[Json]:
    if not isinstance(error, dict) or "type" not in error:
        return []
    inner = (*error.get("root_cause", ()), *(one.get("reason") for one in error.get("failed_shards", ())))
    return [error, *(cause for one in (*inner, error.get("caused_by")) for cause in _causes(one))]


def across_swap(read: Callable[[], T]) -> T:
    """An alias is swapped in one step, but a read may have resolved it just before."""
    try:
        return read()
    except Refusal as refusal:
        if not refusal.kinds & _REPLACED:
            raise
    return read()


class Client:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            port = parts.port or (443 if parts.scheme == "https" else 80)
            sound = parts.scheme in ("http", "https") and parts.hostname and not (parts.query or parts.fragment)
        except ValueError:
            sound = False
        # Neither message repeats any of the URL, as a mistyped one can have its password anywhere.
        if not sound:
            raise SetupError("--search must be http[s]://[user:password@]host[:port][/prefix], percent-encoded")
        self.prefix = parts.path.strip("/") or "lakemark"
        if not _PREFIX.fullmatch(self.prefix):
            raise SetupError("the path of --search is an index prefix: up to 100 of a-z, 0-9, - and _")
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        secure = parts.scheme == "https"
        self._connection = opensearchpy.Urllib3HttpConnection(
            parts.hostname or "",
            port,
            # Not `http_auth`, which would send Latin-1 where OpenSearch reads UTF-8.
            headers={"authorization": f"Basic {b64encode(login).decode()}"} if parts.username else None,
            use_ssl=secure,
            # OpenSSL's own trust: the system's authorities, SSL_CERT_FILE and SSL_CERT_DIR.
            ssl_context=ssl.create_default_context() if secure else None,
            pool_maxsize=_CONNECTIONS,
        )

    def send(
        self, method: str, path: str, body: Json | bytes | None = None, seconds: int = _SECONDS, **params: Any
    ) -> Any:
        """Bodies are encoded and decoded here, as msgspec is several times quicker than the client's own JSON."""
        content = codec.encode(body) if isinstance(body, dict) else body
        try:
            _, _, text = self._connection.perform_request(method, path, params, content, seconds)
            return msgspec.json.decode(text)
        except opensearchpy.ConnectionError as error:
            cause = "it did not answer in time" if isinstance(error, opensearchpy.ConnectionTimeout) else error.error
            raise EngineFailure(f"OpenSearch cannot be reached: {cause}") from None
        except opensearchpy.TransportError as error:
            details = error.info.get("error") if isinstance(error.info, dict) else None
            raise Refusal(int(error.status_code), details) from None
        except msgspec.DecodeError:
            raise EngineFailure("the server that --search names is not OpenSearch: its reply is not JSON") from None

    def close(self) -> None:
        self._connection.close()
