"""The accounts that have signed in through the identity provider. None of it is part of the log."""

from msgspec import Struct

from lakemark.model import codec
from lakemark.store.database import Connection

_COLUMNS = "account, issuer, subject, full_name, email, time, teams"


class Identity(Struct):
    """What the provider said at the last sign-in, which was at `time`."""

    account: str
    issuer: str
    subject: str
    full_name: str
    # Only one that the provider has verified.
    email: str | None
    time: int
    groups: tuple[str, ...]


def _one(db: Connection, condition: str, *params: str) -> Identity | None:
    for account, issuer, subject, full_name, email, time, teams in db.rows(
        f"SELECT {_COLUMNS} FROM identities WHERE {condition}", *params
    ):
        return Identity(account, issuer, subject, full_name, email, time, tuple(codec.decode(teams)))
    return None


def of_account(db: Connection, name: str) -> Identity | None:
    return _one(db, "account = ?", name)


def of_subject(db: Connection, issuer: str, subject: str) -> Identity | None:
    return _one(db, "issuer = ? AND subject = ?", issuer, subject)


def full_names(db: Connection) -> dict[str, str]:
    return dict(db.rows("SELECT account, full_name FROM identities"))


def put(db: Connection, new: Identity) -> None:
    delete(db, new.account)
    values = new.account, new.issuer, new.subject, new.full_name, new.email, new.time, codec.encode(new.groups).decode()
    db.rows(f"INSERT INTO identities ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", *values)


def delete(db: Connection, name: str) -> None:
    db.rows("DELETE FROM identities WHERE account = ?", name)
