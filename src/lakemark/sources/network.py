"""Connecting only to the addresses that `--crawl-allow` has passed."""

import socket
from contextlib import suppress

from lakemark.model import limits
from lakemark.model.addresses import Address


def open_socket(address: Address) -> socket.socket:
    """To the first of its addresses that answers."""

    def connect(host: str) -> socket.socket:
        opened = socket.create_connection((host, address.port), limits.CONNECT_SECONDS)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return opened

    *others, last = address.pinned or (address.host,)
    for ip in others:
        with suppress(OSError):
            return connect(ip)
    return connect(last)
