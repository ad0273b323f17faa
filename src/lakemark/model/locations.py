"""Where a table is, as a tool that connects to it would say."""

from typing import NamedTuple

_LOOPBACK = ("127.0.0.1", "::1")


class Location(NamedTuple):
    platform: str
    # Empty where the path says it all.
    server: str
    # For PostgreSQL the database, schema and table, and for MySQL the database and table. Otherwise one name.
    path: tuple[str, ...]


def server_name(host: str, port: int) -> str:
    return f"{'localhost' if host in _LOOPBACK else host}:{port}"
