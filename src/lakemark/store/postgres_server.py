"""Reaching the PostgreSQL server that a URL names, and telling its outages from bad input."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from lakemark.model.errors import Invalid, SetupError, Unavailable
from lakemark.store.database import Damaged, Row

_DEFAULTS = {
    "connect_timeout": 10,
    "application_name": "lakemark",
    "client_encoding": "UTF8",
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 5,
    "tcp_user_timeout": 15_000,
}
_NEEDS_SESSIONS = (
    "Lakemark keeps locks, settings and prepared statements in its sessions:"
    " connect to PostgreSQL directly, or set the pooler's pool_mode = session"
)
# SQLSTATEs, and classes of them. The driver's OperationalError covers most outages, but not these.
_OUTAGES = (
    "25006",  # read-only
    "25P03",  # idle_in_transaction_session_timeout
    "25P04",  # transaction_timeout
    "42501",  # a privilege was revoked
    "72000",  # old_snapshot_threshold
)
# A corrupt file, or a table or column that is gone.
_DAMAGE = ("XX", "42P01", "42703")
# A prepared statement that is missing, or is there already.
_ANOTHER_SESSION = ("26000", "42P05")
# The driver counts it as operational, but a value that is too large for an index stays so.
_PAST_A_LIMIT = "54"
_POOLER_ROUNDS = 5


@contextmanager
def as_our_errors() -> Iterator[None]:
    """What is `Unavailable` is tried again for ever, and what is not is given up: both mistakes are costly."""
    try:
        yield
    except psycopg.Error as error:
        state = error.sqlstate or ""
        # The details that follow the primary message can quote a row.
        cause = error.diag.message_primary or " ".join(str(error).split())
        if isinstance(error, psycopg.DataError) or state.startswith(_PAST_A_LIMIT):
            raise Invalid(f"PostgreSQL cannot take a value in the request: {cause}") from error
        if state.startswith(_DAMAGE):
            raise Damaged(f"the database cannot be read: {cause}") from error
        if state in _ANOTHER_SESSION:
            raise Unavailable(
                f"a pooler seems to share the database's sessions ({cause}). {_NEEDS_SESSIONS}"
            ) from error
        if isinstance(error, psycopg.OperationalError) or state in _OUTAGES:
            raise Unavailable(f"the database failed: {cause}") from error
        raise


class PostgresServer:
    """Only libpq reads the URL, so it means the same wherever it is used."""

    def __init__(self, url: str) -> None:
        # libpq's messages would quote the URL, or the part of a password that it took for a host or a port.
        malformed = SetupError("the database URL is malformed; percent-encode the password")
        try:
            given = conninfo_to_dict(f"postgresql://{url.partition('://')[2]}")
        except psycopg.ProgrammingError:
            raise malformed from None
        hosts, ports = (str(given.get(name, "")).split(",") for name in ("host", "port"))
        if any("@" in host[1:] and host[0] != "/" for host in hosts) or any(p and not p.isdigit() for p in ports):
            raise malformed
        # Of several hosts, libpq would take the first that answers, even a standby.
        primary = {"target_session_attrs": "read-write"} if len(hosts) > 1 else {}
        self._settings: dict[str, Any] = {**_DEFAULTS, **primary, **given}
        # How often a connection was found lost or read-only. The others then check whether they were left behind.
        self.moves = 0

    def connect(
        self, autocommit: bool = True, kind: "type[psycopg.Connection[Row]]" = psycopg.Connection
    ) -> "psycopg.Connection[Row]":
        try:
            return kind.connect(autocommit=autocommit, **self._settings)
        except psycopg.Error as error:
            raise Unavailable(f"the database failed: {' '.join(str(error).split())}") from error

    def require_own_sessions(self) -> None:
        """A pooler in transaction mode gives two clients one backend, or one client several, whatever its order."""
        sql = "SELECT pg_backend_pid()"
        with as_our_errors(), self.connect() as one, self.connect() as other:
            pids = [db.execute(sql, prepare=False).fetchone() for db in (one, one, other) * _POOLER_ROUNDS]
        if pids != [pids[0], pids[0], pids[2]] * _POOLER_ROUNDS or pids[0] == pids[2]:
            raise SetupError(
                "the database URL leads to a pooler that shares sessions between its clients,"
                f" as PgBouncer does in transaction or statement mode. {_NEEDS_SESSIONS}"
            )
