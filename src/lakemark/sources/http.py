"""HTTP to one host, at the addresses that `--crawl-allow` has passed."""

import socket
import ssl
from urllib.parse import urlsplit

from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, Timeout
from urllib3.connection import HTTPConnection, HTTPSConnection

from lakemark.model import limits
from lakemark.model.addresses import Address, ConnectionFailed
from lakemark.model.errors import clip
from lakemark.sources.network import open_socket
from lakemark.sources.urls import origin

TIMEOUT = Timeout(connect=limits.CONNECT_SECONDS, read=limits.SOURCE_SILENCE_SECONDS)


def pool_for(address: Address) -> HTTPConnectionPool:
    """It uses no proxy, and trusts the system's authorities."""

    class Plain(HTTPConnection):
        def _new_conn(self) -> socket.socket:
            return open_socket(address)

    class Secure(Plain, HTTPSConnection):
        pass

    if address.tls == "disable":
        plain = HTTPConnectionPool(address.host, address.port, timeout=TIMEOUT)
        plain.ConnectionCls = Plain
        return plain
    secure = HTTPSConnectionPool(address.host, address.port, timeout=TIMEOUT, ssl_context=ssl.create_default_context())
    secure.ConnectionCls = Secure
    return secure


def require_own(url: str, address: Address) -> None:
    """A reply can name another server, which has not been checked and is not to see the credentials."""
    parts, own = urlsplit(url), urlsplit(origin(address))
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if (parts.scheme, parts.hostname, port) != (own.scheme, address.host, address.port):
        raise ConnectionFailed(f"it leads to another server, {clip(parts.hostname or '')}:{port}")
