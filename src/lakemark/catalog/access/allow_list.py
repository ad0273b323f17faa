"""The hosts that the operator lets the server connect to on a caller's behalf, for webhooks and for crawls."""

import asyncio
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from lakemark.catalog.core.background import in_background
from lakemark.model.errors import Invalid, SetupError, clip

IpAddress = IPv4Address | IPv6Address

_LOOKUP_SECONDS = 5
# The last label starts with a letter, which keeps out mistyped addresses and forms such as 0x7f.1.
_HOST_NAME = re.compile(r"(?=.{1,254}$)([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}\.?")
_GLOBAL_UNICAST, _NAT64 = IPv6Network("2000::/3"), IPv6Network("64:ff9b::/96")
# Special ranges that `is_global` passes in some of the Python versions that we support.
_SPECIAL = [ip_network(text) for text in ("192.0.0.0/24", "192.88.99.0/24", "224.0.0.0/4", "2002::/16", "3fff::/20")]


class AllowList:
    def __init__(self, option: str, entries: Sequence[str], allows_public: bool) -> None:
        """`option` is the flag that gave the entries. With `allows_public`, a public address need not be listed."""
        self._option, self._allows_public = option, allows_public
        self._names: set[str] = set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in entries:
            try:
                self._networks.append(ip_network(entry))
            except ValueError:
                if not _HOST_NAME.fullmatch(entry.lower()):
                    raise SetupError(
                        f'{option} takes a host name, an address or a network such as 10.1.0.0/16, not "{clip(entry)}"'
                    ) from None
                self._names.add(entry.lower().removesuffix("."))

    def permits(self, host: str, address: IpAddress) -> bool:
        """Whether `address`, which `host` stands for, may be connected to."""
        plain = _unwrapped(address)
        listed = any(address in network or plain in network for network in self._networks)
        return listed or self._lists_name(host) or (self._allows_public and _is_public(plain))

    async def addresses(self, host: str) -> list[IpAddress]:
        """The host's permitted addresses. Connect to these and not to the name, whose next answer could differ."""
        if self._allows_public or self._networks or self._lists_name(host):
            found = [literal] if (literal := _literal(host)) else await _resolve(host)
            if permitted := [address for address in found if self.permits(host, address)]:
                return permitted
        raise self._refusal(host)

    def require_every_address(self, host: str) -> None:
        """For a library that connects by name, and so may take any of the host's addresses. Blocks."""
        try:
            found = [literal] if (literal := _literal(host)) else look_up(host)
        except (OSError, UnicodeError):
            raise Invalid(f"the host {host} cannot be resolved") from None
        if not all(self.permits(host, address) for address in found):
            raise self._refusal(host)

    def _refusal(self, host: str) -> Invalid:
        fault = "is not a public address" if self._allows_public else "is not an allowed host"
        return Invalid(f"{host} {fault}; to connect to it, start Lakemark with {self._option} {host}")

    def _lists_name(self, host: str) -> bool:
        return host.removesuffix(".") in self._names


def is_host(text: str) -> bool:
    return bool(_literal(text) or _HOST_NAME.fullmatch(text))


def _literal(host: str) -> IpAddress | None:
    with suppress(ValueError):
        return ip_address(host)
    return None


def _unwrapped(address: IpAddress) -> IpAddress:
    """The IPv4 address that an IPv6 one leads to, if it is only a wrapping."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def _is_public(address: IpAddress) -> bool:
    routed = address.version == 4 or address in _GLOBAL_UNICAST
    return routed and address.is_global and not any(address in network for network in _SPECIAL)


def look_up(host: str) -> list[IpAddress]:
    answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))


async def _resolve(host: str) -> list[IpAddress]:
    try:
        return await asyncio.wait_for(asyncio.wrap_future(in_background(lambda: look_up(host))), _LOOKUP_SECONDS)
    except (OSError, UnicodeError):
        raise Invalid(f"the host {host} cannot be resolved") from None
