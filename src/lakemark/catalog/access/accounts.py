"""Accounts, groups and tokens. Admins manage them; everybody manages their own password and tokens."""

import asyncio
import secrets
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct

from lakemark.catalog.access import passwords
from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import access, limits
from lakemark.model.access import Holder
from lakemark.model.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound, TooLarge, clip
from lakemark.model.names import check_name
from lakemark.model.records import Caller, now_millis
from lakemark.store import accounts, nodes, roles
from lakemark.store.accounts import Account, Token, TokenKind
from lakemark.store.database import Connection
from lakemark.store.store import Store

TOKEN_PREFIX = "lm_"
FIRST_ADMIN = "admin"
_FIRST_TOKEN = "first-admin"
_DAY_MILLIS = 86_400_000


class User(Struct):
    name: str
    kind: Literal["user", "service"]
    admin: bool
    disabled: bool
    has_password: bool
    groups: list[str]
    created: int


class TokenInfo(Struct):
    id: str
    account: str
    label: str
    created: int
    expires: int | None
    # For a path token, the URNs of the systems that it opens.
    catalogs: list[str] | None


def new_token(
    db: Connection, account: str, kind: TokenKind, label: str, expires: int | None, catalogs: Sequence[int] = ()
) -> tuple[Token, str]:
    token = Token(secrets.token_hex(6), account, kind, label, now_millis(), expires, tuple(catalogs) or None)
    text = f"{TOKEN_PREFIX}{token.id}_{secrets.token_urlsafe(32)}"
    accounts.put_token(db, token, passwords.digest(text))
    return token, text


def replaces_first_token(db: Connection, given: str) -> bool:
    return accounts.digest_of(db, _FIRST_TOKEN) not in (None, passwords.digest(given))


def ensure_admin(db: Connection, given: str | None) -> str | None:
    """Make the first admin, or give it the operator's token. Gives the token if it had to be made up."""
    if given is None and any(one.admin and not one.disabled for one in accounts.every_account(db)):
        return None
    old = accounts.account(db, FIRST_ADMIN)
    admin = old or Account(FIRST_ADMIN, "service", None, 1, 0, FIRST_ADMIN, now_millis())
    admin.admin, admin.disabled = 1, 0
    accounts.put_account(db, admin)
    text = given or TOKEN_PREFIX + secrets.token_urlsafe(32)
    first = Token(_FIRST_TOKEN, FIRST_ADMIN, "api", "the first admin's", now_millis(), None)
    accounts.put_token(db, first, passwords.digest(text))
    roles.new_epoch(db)
    return None if given else text


class Accounts:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def users(self, caller: Caller) -> list[User]:
        require_admin(caller, "list accounts")

        def read(db: Connection) -> list[User]:
            groups: dict[str, list[str]] = {}
            for group, members in accounts.groups(db).items():
                for member in members:
                    groups.setdefault(member, []).append(group)
            return [_user(one, groups.get(one.name, [])) for one in accounts.every_account(db)]

        return await self._store.read(read)

    async def groups_of(self, caller: Caller) -> list[str]:
        return sorted({*caller.groups, *await self._store.lookup(lambda db: accounts.groups_of(db, caller.name))})

    async def create_user(
        self,
        caller: Caller,
        name: str,
        password: str | None = None,
        service: bool = False,
        admin: bool = False,
        groups: Collection[str] = (),
    ) -> User:
        """A user with no password is one of the identity provider's. A service account has only tokens."""
        require_admin(caller, "create accounts")
        check_name(name, "the account's name")
        # Basic credentials end a name at its first colon.
        if ":" in name or name == Caller().name:
            raise Invalid(f'an account cannot be called "{Caller().name}", nor have a colon in its name')
        if service and password is not None:
            raise Invalid("a service account has tokens, and no password")
        stored = None if password is None else await asyncio.to_thread(passwords.hashed, password)

        def work(db: Connection) -> User:
            if accounts.account(db, name):
                raise AlreadyExists(f'the account "{clip(name)}" exists')
            new = Account(name, "service" if service else "user", stored, int(admin), 0, caller.name, now_millis())
            return _put(db, caller, new, groups)

        return await self._store.transact(work)

    async def change_user(
        self,
        caller: Caller,
        name: str,
        password: str | None = None,
        admin: bool | None = None,
        disabled: bool | None = None,
        groups: Collection[str] | None = None,
    ) -> User:
        """None leaves a thing as it is. A new password ends the account's sessions."""
        require_admin(caller, "change accounts")
        return await self._change(caller, name, password, admin, disabled, groups)

    async def set_own_password(self, caller: Caller, password: str) -> None:
        """The door has checked the old one through `Logins`, which throttles guesses."""
        await self._change(caller, caller.name, password, None, None, None)

    async def _change(
        self,
        caller: Caller,
        name: str,
        password: str | None,
        admin: bool | None,
        disabled: bool | None,
        groups: Collection[str] | None,
    ) -> User:
        stored = None if password is None else await asyncio.to_thread(passwords.hashed, password)

        def work(db: Connection) -> User:
            account = _account(db, name)
            was_admin = account.admin and not account.disabled
            if stored is not None:
                if account.kind == "service":
                    raise Invalid("a service account has tokens, and no password")
                account.password = stored
                accounts.end_sessions(db, name)
            account.admin = account.admin if admin is None else int(admin)
            account.disabled = account.disabled if disabled is None else int(disabled)
            user = _put(db, caller, account, groups)
            if was_admin:
                _require_an_admin(db)
            return user

        return await self._store.transact(work)

    async def delete_user(self, caller: Caller, name: str) -> None:
        """With its tokens and roles."""
        require_admin(caller, "delete accounts")

        def work(db: Connection) -> None:
            account = _account(db, name)
            accounts.delete_account(db, name)
            roles.forget_holder(db, Holder("user", name).key)
            if account.admin and not account.disabled:
                _require_an_admin(db)

        await self._store.transact(work)

    async def groups(self, caller: Caller) -> dict[str, list[str]]:
        """The members of each. A group is made by naming it in an account."""
        require_admin(caller, "list groups")
        return await self._store.read(accounts.groups)

    async def delete_group(self, caller: Caller, name: str) -> None:
        require_admin(caller, "delete groups")

        def work(db: Connection) -> None:
            if name not in accounts.groups(db):
                raise NotFound(f'there is no group "{clip(name)}"')
            accounts.delete_group(db, name)
            roles.forget_holder(db, Holder("group", name).key)

        await self._store.transact(work)

    async def tokens(self, caller: Caller) -> list[TokenInfo]:
        """The caller's own; for an admin, everybody's."""
        whose = caller.name if caller.limited else None
        return await self._store.read(lambda db: [_info(db, one) for one in accounts.tokens_of(db, whose)])

    async def create_token(
        self, caller: Caller, account: str | None, label: str, days: float | None, catalogs: Collection[str] = ()
    ) -> tuple[TokenInfo, str]:
        """With `catalogs`, the URNs of systems, it is a path token. The text is not kept, so it is given only here."""
        name = account or caller.name
        if name != caller.name:
            require_admin(caller, "make tokens for others")
        if len(label) > limits.NAME_CHARS or not label.isprintable():
            raise Invalid(f"a token's label has at most {limits.NAME_CHARS} printable characters")
        if days is not None and not 0 < days <= 36_500:
            raise Invalid("a token lasts for more than 0 and at most 36,500 days")

        def work(db: Connection) -> tuple[TokenInfo, str]:
            _account(db, name)
            held = accounts.token(db, caller.token) if caller.token and caller.limited else None
            # Or a leaked token could be made to outlast its revocation.
            if held is not None and held.kind != "session":
                raise Forbidden("a token cannot make another; log in with a password, or ask an admin")
            if len(accounts.tokens_of(db, name)) >= limits.TOKENS_OF_ACCOUNT:
                raise TooLarge(f"an account has at most {limits.TOKENS_OF_ACCOUNT} tokens; revoke some")
            snapshot, ids = Snapshot(db, self._store.registry, caller), []
            for urn in catalogs:
                if (
                    (node := snapshot.by_urns([urn]).get(urn)) is None
                    or not node.exists
                    or node.kind not in access.SYSTEM_KINDS
                ):
                    raise NotFound(f"there is no catalog {clip(urn)}")
                ids.append(node.id)
            expires = None if days is None else now_millis() + int(days * _DAY_MILLIS)
            token, text = new_token(db, name, "path" if ids else "api", label, expires, ids)
            return _info(db, token), text

        return await self._store.transact(work)

    async def revoke_token(self, caller: Caller, id_: str) -> None:
        def work(db: Connection) -> None:
            token = accounts.token(db, id_)
            if token is None or (caller.limited and token.account != caller.name):
                raise NotFound(f'there is no token "{clip(id_)}"')
            accounts.delete_token(db, id_)

        await self._store.transact(work)


def _account(db: Connection, name: str) -> Account:
    if not name.isprintable() or (account := accounts.account(db, name)) is None:
        raise NotFound(f'there is no account "{clip(name)}"')
    return account


def _put(db: Connection, caller: Caller, account: Account, groups: Collection[str] | None) -> User:
    accounts.put_account(db, account)
    for group in groups or ():
        check_name(group, "the group's name")
        accounts.add_group(db, group, caller.name, now_millis())
    if groups is not None:
        accounts.set_groups(db, account.name, set(groups))
    roles.new_epoch(db)
    return _user(account, accounts.groups_of(db, account.name))


def _require_an_admin(db: Connection) -> None:
    if not any(one.admin and not one.disabled for one in accounts.every_account(db)):
        raise Conflict("that is the last admin; make another first")


def _user(one: Account, groups: list[str]) -> User:
    return User(one.name, one.kind, bool(one.admin), bool(one.disabled), one.password is not None, groups, one.created)


def _info(db: Connection, token: Token) -> TokenInfo:
    catalogs = [node.urn for node in nodes.by_ids(db, token.catalogs).values()] if token.catalogs else None
    return TokenInfo(token.id, token.account, token.label, token.created, token.expires, catalogs)
