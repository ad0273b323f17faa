"""Accounts, their groups and tokens, and failed logins. None of it is part of the log."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from lakemark.model import codec
from lakemark.store.database import Connection, Row

TokenKind = Literal["api", "session", "path"]
TOKEN_PREFIX = "lm_"
_ACCOUNT = "name, kind, password, admin, disabled, creator, created"
_TOKEN = "id, account, kind, label, created, expires, catalogs"


class Account(Struct):
    name: str
    kind: Literal["user", "service"]
    # An Argon2 hash.
    password: str | None
    admin: int
    disabled: int
    creator: str
    created: int


class Token(Struct):
    # That of a session which was opened with an API token is that token's id, a dot, and a part of its own.
    id: str
    account: str
    kind: TokenKind
    label: str
    created: int
    expires: int | None
    # For a path token: the ids of the systems that it opens.
    catalogs: tuple[int, ...] | None = None

    @property
    def parent(self) -> str | None:
        """The id of the API token that a session was opened with."""
        return self.id.rpartition(".")[0] or None

    def has_expired(self, now: int) -> bool:
        return self.expires is not None and self.expires <= now


def account(db: Connection, name: str) -> Account | None:
    return next((Account(*row) for row in db.rows(f"SELECT {_ACCOUNT} FROM accounts WHERE name = ?", name)), None)


def every_account(db: Connection) -> list[Account]:
    return [Account(*row) for row in db.rows(f"SELECT {_ACCOUNT} FROM accounts ORDER BY name")]


def enabled_admins(db: Connection) -> list[Account]:
    return [Account(*row) for row in db.rows(f"SELECT {_ACCOUNT} FROM accounts WHERE admin = 1 AND disabled = 0")]


def known_accounts(db: Connection, names: Collection[str]) -> list[str]:
    return db.column("SELECT name FROM accounts WHERE name IN ?list", list(names)) if names else []


def known_groups(db: Connection, names: Collection[str]) -> list[str]:
    return db.column("SELECT name FROM teams WHERE name IN ?list", list(names)) if names else []


def put_account(db: Connection, new: Account) -> None:
    db.rows("DELETE FROM accounts WHERE name = ?", new.name)
    db.rows(f"INSERT INTO accounts ({_ACCOUNT}) VALUES (?, ?, ?, ?, ?, ?, ?)", *astuple(new))


def delete_account(db: Connection, name: str) -> None:
    db.rows("DELETE FROM accounts WHERE name = ?", name)
    for table in ("memberships", "tokens", "identities"):
        db.rows(f"DELETE FROM {table} WHERE account = ?", name)


def groups(db: Connection) -> dict[str, list[str]]:
    """The members of each group."""
    found: dict[str, list[str]] = {name: [] for name in db.column("SELECT name FROM teams ORDER BY name")}
    for team, member in db.rows("SELECT team, account FROM memberships ORDER BY account"):
        found[team].append(member)
    return found


def groups_of(db: Connection, name: str) -> list[str]:
    return db.column("SELECT team FROM memberships WHERE account = ? ORDER BY team", name)


def add_group(db: Connection, name: str, creator: str, time: int) -> None:
    db.rows("INSERT INTO teams (name, creator, created) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", name, creator, time)


def delete_group(db: Connection, name: str) -> None:
    db.rows("DELETE FROM teams WHERE name = ?", name)
    db.rows("DELETE FROM memberships WHERE team = ?", name)


def set_groups(db: Connection, name: str, teams: Collection[str]) -> None:
    db.rows("DELETE FROM memberships WHERE account = ?", name)
    for team in teams:
        db.rows("INSERT INTO memberships (account, team) VALUES (?, ?)", name, team)


def bearer(db: Connection, digest: str, now: int) -> Row | None:
    """(account, admin, token id, kind, catalogs, the provider's groups, full name) for a token that is good now."""
    rows = db.rows(
        "SELECT a.name, a.admin, t.id, t.kind, t.catalogs, i.teams, i.full_name"
        " FROM tokens t JOIN accounts a ON a.name = t.account LEFT JOIN identities i ON i.account = a.name"
        " WHERE t.digest = ? AND a.disabled = 0 AND (t.expires IS NULL OR t.expires > ?)",
        digest,
        now,
    )
    return rows[0] if rows else None


def _tokens(db: Connection, condition: str, *params: object) -> list[Token]:
    found = [Token(*row) for row in db.rows(f"SELECT {_TOKEN} FROM tokens WHERE {condition} ORDER BY created", *params)]
    for one in found:
        one.catalogs = one.catalogs and tuple(codec.decode(str(one.catalogs)))
    return found


def token(db: Connection, id_: str) -> Token | None:
    return next(iter(_tokens(db, "id = ?", id_)), None)


def tokens_of(db: Connection, name: str | None) -> list[Token]:
    return _tokens(db, "kind <> 'session'") if name is None else _tokens(db, "kind <> 'session' AND account = ?", name)


def digest_of(db: Connection, id_: str) -> str | None:
    digest: str | None = db.value("SELECT digest FROM tokens WHERE id = ?", id_)
    return digest


def put_token(db: Connection, new: Token, digest: str) -> None:
    db.rows("DELETE FROM tokens WHERE id = ? OR digest = ?", new.id, digest)
    catalogs = new.catalogs and codec.encode(new.catalogs).decode()
    db.rows(
        f"INSERT INTO tokens ({_TOKEN}, digest) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *astuple(new)[:-1], catalogs, digest
    )


def delete_token(db: Connection, id_: str) -> None:
    """With the sessions that were opened with it."""
    db.rows("DELETE FROM tokens WHERE id = ? OR id LIKE ?", id_, f"{id_}.%")


def end_sessions(db: Connection, name: str, keep: int = 0) -> None:
    """All but the newest `keep`."""
    ids = db.column("SELECT id FROM tokens WHERE account = ? AND kind = 'session' ORDER BY created DESC", name)
    if ids[keep:]:
        db.rows("DELETE FROM tokens WHERE id IN ?list", ids[keep:])


def failures(db: Connection, sources: list[str]) -> dict[str, tuple[int, int]]:
    """(failures, locked until) by source."""
    rows = db.rows("SELECT source, failures, locked_until FROM login_failures WHERE source IN ?list", sources)
    return {source: (count, until) for source, count, until in rows}


def put_failures(db: Connection, source: str, count: int, locked_until: int, now: int) -> None:
    forgive(db, source)
    sql = "INSERT INTO login_failures (source, failures, locked_until, time) VALUES (?, ?, ?, ?)"
    db.rows(sql, source, count, locked_until, now)


def forgive(db: Connection, source: str) -> None:
    db.rows("DELETE FROM login_failures WHERE source = ?", source)


def sweep_failures(db: Connection, now: int, forgiven_before: int) -> None:
    db.rows("DELETE FROM login_failures WHERE time < ? AND locked_until < ?", forgiven_before, now)


def sweep_sessions(db: Connection, now: int) -> None:
    db.rows("DELETE FROM tokens WHERE kind = 'session' AND expires < ?", now)
