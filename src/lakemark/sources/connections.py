"""A read-only connection to a crawled database, which uses none of this machine's own credentials."""

import os
import socket
import sqlite3
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from lakemark.model import limits
from lakemark.model.addresses import Address, ConnectionFailed
from lakemark.model.errors import clip
from lakemark.model.secret_masks import MASK


def _postgres(address: Address) -> Any:
    import psycopg

    return psycopg.connect(
        # libpq takes a list of addresses, with a name for each.
        host=",".join([address.host] * (len(address.pinned) or 1)),
        hostaddr=",".join(address.pinned) or None,
        port=address.port,
        dbname=address.database,
        user=address.user,
        # Each of these five keeps libpq from offering the host a credential of the server's own account.
        password=address.password,
        passfile=f"{os.devnull}/none",
        sslcertmode="disable",
        gssencmode="disable",
        require_auth="!gss,!sspi",
        sslmode=address.tls,
        connect_timeout=limits.CONNECT_SECONDS,
        client_encoding="utf8",
        application_name="lakemark",
        prepare_threshold=None,
    )


def _mysql(address: Address) -> Any:
    import pymysql

    context = None
    if address.tls not in ("disable", "prefer"):
        context = ssl.create_default_context()
        context.check_hostname = address.tls == "verify-full"
        context.verify_mode = ssl.CERT_NONE if address.tls == "require" else ssl.CERT_REQUIRED
    connection = pymysql.connect(
        host=address.host,
        port=address.port,
        database=address.database or None,
        user=address.user,
        # Given text, the driver would encode it as Latin-1.
        password=address.password.encode(),
        ssl=context,
        ssl_disabled=address.tls == "disable",
        local_infile=False,
        connect_timeout=limits.CONNECT_SECONDS,
        read_timeout=limits.SOURCE_SILENCE_SECONDS,
        defer_connect=True,
    )
    connection.connect(_pinned_socket(address) if address.pinned else None)
    return connection


def _pinned_socket(address: Address) -> socket.socket:
    """To the first of the addresses that answers."""

    def connect(ip: str) -> socket.socket:
        opened = socket.create_connection((ip, address.port), limits.CONNECT_SECONDS)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return opened

    *others, last = address.pinned
    for ip in others:
        with suppress(OSError):
            return connect(ip)
    return connect(last)


def _sqlite(address: Address) -> Any:
    return sqlite3.connect(f"{Path(address.database).as_uri()}?mode=ro", uri=True, isolation_level=None)


# SQLAlchemy's name, how to connect, and how to begin.
_DIALECTS = {
    "postgres": (
        "postgresql+psycopg",
        _postgres,
        (
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            # With no other schema on the path, definitions name each table in full.
            "SET LOCAL search_path = pg_catalog",
            f"SET LOCAL statement_timeout = '{limits.SOURCE_SILENCE_SECONDS}s'",
        ),
    ),
    "mysql": ("mysql+pymysql", _mysql, ("START TRANSACTION READ ONLY",)),
    "sqlite": ("sqlite", _sqlite, ("PRAGMA trusted_schema = OFF", "BEGIN", "SELECT count(*) FROM sqlite_master")),
}


@contextmanager
def connected(address: Address) -> Iterator[Connection]:
    """Whatever fails in the database or on the way to it is raised as `ConnectionFailed`."""
    name, connect, opening = _DIALECTS[address.dialect]
    try:
        engine = create_engine(f"{name}://", creator=partial(connect, address), poolclass=NullPool)
    except ImportError:
        extra = "postgres" if address.platform == "postgres" else "mysql"
        raise ConnectionFailed(f"the server lacks the driver; install Lakemark with its {extra} extra") from None
    try:
        with engine.connect() as connection:
            for statement in opening:
                connection.exec_driver_sql(statement)
            yield connection
    except (SQLAlchemyError, OSError, UnicodeError) as error:
        raise ConnectionFailed(
            f"cannot read {address.jdbc_url.removeprefix('jdbc:')}: {cause(error, address)}"
        ) from None


def cause(error: Exception, address: Address) -> str:
    text = str(error.orig if isinstance(error, DBAPIError) else error)
    return clip(" ".join((text.replace(address.password, MASK) if address.password else text).split()))


def check(address: Address) -> None:
    with connected(address) as connection:
        connection.exec_driver_sql("SELECT 1")
