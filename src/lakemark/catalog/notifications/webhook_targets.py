"""Where a webhook may be sent. No message here quotes more of a URL than its host, as the rest can hold a token."""

import asyncio
import re
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from lakemark.model.errors import Invalid, SetupError, clip

Address = IPv4Address | IPv6Address

_URL_CHARS = 4_096
_LOOKUP_SECONDS = 5
_PORTS = {"http": 80, "https": 443}
# The last label starts with a letter, which keeps out mistyped addresses and forms such as 0x7f.1.
_HOST_NAME = re.compile(r"(?=.{1,254}$)([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}\.?")
_GLOBAL_UNICAST, _NAT64 = IPv6Network("2000::/3"), IPv6Network("64:ff9b::/96")
# Special ranges that `is_global` passes in some of the Python versions that we support.
_SPECIAL = [ip_network(text) for text in ("192.0.0.0/24", "192.88.99.0/24", "224.0.0.0/4", "2002::/16", "3fff::/20")]


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


@dataclass(frozen=True)
class Target:
    scheme: str
    host: str
    port: int
    # With the query.
    path: str = field(repr=False)
    user_info: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Target":
        if len(url) > _URL_CHARS or not re.fullmatch(r"[!-~]+", url) or "\\" in url:
            raise Invalid(f"url must be 1 to {_URL_CHARS:,} ASCII characters; percent-encode spaces and the like")
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port
        except ValueError:
            raise Invalid("url has a malformed host or port") from None
        if parts.scheme not in _PORTS:
            raise Invalid("url must start with http:// or https://")
        if port == 0 or "%" in host or not (_literal(host) or _HOST_NAME.fullmatch(host)):
            raise Invalid("url has a malformed host or port")
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return cls(parts.scheme, host, port or _PORTS[parts.scheme], path, parts.netloc.rpartition("@")[0])

    @property
    def authority(self) -> str:
        return bracketed(self.host) + ("" if self.port == _PORTS[self.scheme] else f":{self.port}")

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"


class AddressGuard:
    """Keeps webhooks from reaching, on a caller's behalf, what only this machine can reach."""

    def __init__(self, allowed: Sequence[str]) -> None:
        self._names: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in allowed:
            try:
                self._networks.append(ip_network(entry))
            except ValueError:
                if not _HOST_NAME.fullmatch(entry.lower()):
                    raise SetupError(
                        "--webhook-allow takes a host name, an address or a network such as 10.1.0.0/16, "
                        f'not "{clip(entry)}"'
                    ) from None
                self._names.add(entry.lower().removesuffix("."))

    def permits(self, host: str, address: Address) -> bool:
        """Whether `address`, which `host` stands for, may be connected to."""
        plain = _unwrapped(address)
        listed = any(address in network or plain in network for network in self._networks)
        return listed or host.removesuffix(".") in self._names or _is_public(plain)

    async def addresses(self, host: str) -> list[Address]:
        """The host's permitted addresses. Connect to these and not to the name, whose next answer could differ."""
        found = [literal] if (literal := _literal(host)) else await _resolve(host)
        if permitted := [address for address in found if self.permits(host, address)]:
            return permitted
        raise Invalid(f"{host} is not a public address; to call it, start Lakemark with --webhook-allow {host}")


def _literal(host: str) -> Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one leads to, if it is only a wrapping."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def _is_public(address: Address) -> bool:
    routed = address.version == 4 or address in _GLOBAL_UNICAST
    return routed and address.is_global and not any(address in network for network in _SPECIAL)


def look_up(host: str) -> list[Address]:
    answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))


async def _resolve(host: str) -> list[Address]:
    """A look-up cannot be interrupted. In the loop's pool, a slow one would hold up the others and the shutdown."""
    answer: Future[list[Address]] = Future()
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(look_up(host))
        except OSError:
            answer.set_result([])

    threading.Thread(target=run, name="webhook-look-up", daemon=True).start()
    with suppress(TimeoutError):
        if found := await asyncio.wait_for(asyncio.wrap_future(answer), _LOOKUP_SECONDS):
            return found
    raise Invalid(f"the host {host} cannot be resolved")
