"""There is always an admin who can log in: no change may remove the last, and a start that finds none makes one."""

import itertools
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from lakemark.catalog.access import passwords
from lakemark.model.errors import Conflict
from lakemark.model.records import now_millis
from lakemark.store import accounts, roles
from lakemark.store.accounts import TOKEN_PREFIX, Account, Token
from lakemark.store.database import Connection

_FIRST_ADMIN = "admin"
_FIRST_TOKEN = "first-admin"


def can_admin_log_in(db: Connection, has_provider: bool) -> bool:
    """By a password, the identity provider or a token. A path token only reads, and a session soon ends."""
    now = now_millis()
    return any(
        admin.password
        or (has_provider and admin.kind == "user")
        or any(one.kind == "api" and not one.has_expired(now) for one in accounts.tokens_of(db, admin.name))
        for admin in accounts.enabled_admins(db)
    )


@contextmanager
def keeping_an_admin(db: Connection, has_provider: bool) -> Iterator[None]:
    """Judges the effect of the changes made inside it, whichever they are."""
    could = can_admin_log_in(db, has_provider)
    yield
    if could and not can_admin_log_in(db, has_provider):
        raise Conflict("that would leave no admin who can log in; first give an admin a password or another token")


def replaces_first_token(db: Connection, given: str) -> bool:
    return accounts.digest_of(db, _FIRST_TOKEN) not in (None, passwords.digest(given))


def new_first_token() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(32)


def set_first_token(db: Connection, text: str) -> str:
    """Make `text` an admin's token. Gives the name of that admin."""
    admin = _first_admin(db)
    admin.admin, admin.disabled = 1, 0
    accounts.put_account(db, admin)
    old = accounts.token(db, _FIRST_TOKEN)
    if old is None or old.account != admin.name or replaces_first_token(db, text):
        accounts.delete_token(db, _FIRST_TOKEN)
        first = Token(_FIRST_TOKEN, admin.name, "api", "the first admin's", now_millis(), None)
        accounts.put_token(db, first, passwords.digest(text))
    roles.new_epoch(db)
    return admin.name


def _first_admin(db: Connection) -> Account:
    """`admin`, or else `admin-2` and so on: to enable or promote an account would raise its other credentials too."""
    names = itertools.chain([_FIRST_ADMIN], (f"{_FIRST_ADMIN}-{number}" for number in itertools.count(2)))
    while (account := accounts.account(db, name := next(names))) is not None:
        if account.admin and not account.disabled:
            return account
        if account.kind == "service" and all(one.id == _FIRST_TOKEN for one in accounts.tokens_of(db, name)):
            accounts.end_sessions(db, name)
            return account
    return Account(name, "service", None, 1, 0, _FIRST_ADMIN, now_millis())
