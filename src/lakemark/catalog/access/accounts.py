"""Accounts, groups and tokens. Admins manage them; everybody manages their own password and tokens."""

import asyncio
import secrets
from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct

from lakemark.catalog.access import passwords
from lakemark.catalog.access.admins import keeping_an_admin
from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.model import access, limits
from lakemark.model.access import Holder
from lakemark.model.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound, TooLarge, clip
from lakemark.model.names import check_name
from lakemark.model.records import Caller, now_millis
from lakemark.store import accounts, identities, nodes, notices, roles
from lakemark.store.accounts import TOKEN_PREFIX, Account, Token, TokenKind
from lakemark.store.database import Connection
from lakemark.store.store import Store

_DAY_MILLIS = 86_400_000
_SESSIONS_OF_ACCOUNT = 100


class User(Struct):
    name: str
    kind: Literal["user", "service"]
    admin: bool
    disabled: bool
    has_password: bool
    groups: list[str]
    created: int


class SeenUser(Struct):
    """An account as a form showed it. Somebody else may have changed it since."""

    created: int
    admin: bool
    disabled: bool
    groups: list[str]


class TokenInfo(Struct):
    id: str
    account: str
    label: str
    created: int
    expires: int | None
    # For a path token, the URNs of the systems that it opens.
    catalogs: list[str] | None


def new_token(
    db: Connection,
    account: str,
    kind: TokenKind,
    label: str,
    expires: int | None,
    catalogs: Sequence[int] = (),
    parent: str | None = None,
) -> tuple[Token, str]:
    own = secrets.token_hex(6)
    token = Token(
        f"{parent}.{own}" if parent else own, account, kind, label, now_millis(), expires, tuple(catalogs) or None
    )
    text = f"{TOKEN_PREFIX}{own}_{secrets.token_urlsafe(32)}"
    accounts.put_token(db, token, passwords.digest(text))
    return token, text


def new_session(db: Connection, name: str, parent: Token | None = None) -> str:
    """`parent` is the API token that it is opened with, and which it does not outlast."""
    now = now_millis()
    expires = now + limits.SESSION_HOURS * 3_600_000
    if parent and parent.expires:
        expires = min(expires, parent.expires)
    accounts.sweep_sessions(db, now)
    accounts.end_sessions(db, name, keep=_SESSIONS_OF_ACCOUNT - 1)
    return new_token(db, name, "session", "", expires, parent=parent.id if parent else None)[1]


class Accounts:
    def __init__(self, store: Store, has_provider: bool) -> None:
        self._store, self._has_provider = store, has_provider

    async def users(self, caller: Caller) -> list[User]:
        require_admin(caller, "list accounts")

        def read(db: Connection) -> list[User]:
            groups: dict[str, list[str]] = {}
            for group, members in accounts.groups(db).items():
                for member in members:
                    groups.setdefault(member, []).append(group)
            return [_user(one, groups.get(one.name, [])) for one in accounts.every_account(db)]

        return await self._store.read(read)

    async def full_names(self, caller: Caller) -> dict[str, str]:
        """By account, for those that have signed in through the identity provider."""
        require_admin(caller, "list accounts")
        return await self._store.read(identities.full_names)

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
        seen: SeenUser | None = None,
    ) -> User:
        """None leaves a thing as it is, and so does a value that is the same as in `seen`.

        A new password ends the account's sessions, and so does disabling or enabling it.
        """
        require_admin(caller, "change accounts")
        stored = None if password is None else await asyncio.to_thread(passwords.hashed, password)

        def work(db: Connection) -> User:
            account, wanted = _account(db, name, seen), groups
            if stored is not None:
                _set_password(db, account, stored)
            if admin is not None and not (seen and admin == seen.admin):
                account.admin = int(admin)
            if disabled is not None and not (seen and disabled == seen.disabled) and disabled != account.disabled:
                account.disabled = int(disabled)
                accounts.end_sessions(db, name)
            if seen and groups is not None:
                added, removed = {*groups} - {*seen.groups}, {*seen.groups} - {*groups}
                wanted = {*accounts.groups_of(db, name), *added} - removed
            with keeping_an_admin(db, self._has_provider):
                return _put(db, caller, account, wanted)

        return await self._store.transact(work)

    async def set_own_password(self, caller: Caller, password: str) -> None:
        """The door has checked the old one through `Logins`, which throttles guesses."""
        stored = await asyncio.to_thread(passwords.hashed, password)

        def work(db: Connection) -> None:
            account = _account(db, caller.name)
            _set_password(db, account, stored)
            accounts.put_account(db, account)

        await self._store.transact(work)

    async def end_sessions(self, caller: Caller, name: str) -> None:
        """Its tokens stay, and it can log in again."""
        require_admin(caller, "end an account's sessions")
        await self._store.transact(lambda db: accounts.end_sessions(db, _account(db, name).name))

    async def delete_user(self, caller: Caller, name: str, seen: SeenUser | None = None) -> None:
        """With its tokens, roles, watches and messages."""
        require_admin(caller, "delete accounts")

        def work(db: Connection) -> None:
            _account(db, name, seen)
            with keeping_an_admin(db, self._has_provider):
                accounts.delete_account(db, name)
            roles.forget_holder(db, Holder("user", name).key)
            notices.forget_person(db, Caller(name).urn)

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
            if held is not None and (held.kind != "session" or held.parent):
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
            token, text = new_token(db, name, "path" if ids else "api", label, _expiry(db, name, days), ids)
            return _info(db, token), text

        return await self._store.transact(work)

    async def revoke_token(self, caller: Caller, id_: str) -> None:
        def work(db: Connection) -> None:
            token = accounts.token(db, id_)
            if token is None or (caller.limited and token.account != caller.name):
                raise NotFound(f'there is no token "{clip(id_)}"')
            with keeping_an_admin(db, self._has_provider):
                accounts.delete_token(db, id_)

        await self._store.transact(work)


def _account(db: Connection, name: str, seen: SeenUser | None = None) -> Account:
    if not name.isprintable() or (account := accounts.account(db, name)) is None:
        raise NotFound(f'there is no account "{clip(name)}"')
    if seen and seen.created != account.created:
        raise Conflict(f'the account "{clip(name)}" has been deleted and made anew; reload the page')
    return account


def _expiry(db: Connection, name: str, days: float | None) -> int | None:
    """Nothing tells us when somebody leaves the identity provider, so their tokens must end by themselves."""
    if identities.of_account(db, name):
        days = days or limits.SIGN_ON_DAYS
        if days > limits.SIGN_ON_DAYS:
            raise Invalid(
                f"a token of somebody who uses single sign-on lasts at most {limits.SIGN_ON_DAYS} days;"
                " for longer, use a service account"
            )
    return None if days is None else now_millis() + int(days * _DAY_MILLIS)


def _set_password(db: Connection, account: Account, stored: str) -> None:
    if account.kind == "service":
        raise Invalid("a service account has tokens, and no password")
    account.password = stored
    # It is a local account from now on.
    identities.delete(db, account.name)
    accounts.end_sessions(db, account.name)


def _put(db: Connection, caller: Caller, account: Account, groups: Collection[str] | None) -> User:
    accounts.put_account(db, account)
    for group in groups or ():
        check_name(group, "the group's name")
        accounts.add_group(db, group, caller.name, now_millis())
    if groups is not None:
        accounts.set_groups(db, account.name, set(groups))
    roles.new_epoch(db)
    return _user(account, accounts.groups_of(db, account.name))


def _user(one: Account, groups: list[str]) -> User:
    return User(one.name, one.kind, bool(one.admin), bool(one.disabled), one.password is not None, groups, one.created)


def _info(db: Connection, token: Token) -> TokenInfo:
    catalogs = [node.urn for node in nodes.by_ids(db, token.catalogs).values()] if token.catalogs else None
    return TokenInfo(token.id, token.account, token.label, token.created, token.expires, catalogs)
