"""From credentials to a caller. The database is asked on every request, so a revocation holds at once everywhere."""

import asyncio
import hmac
import math
import secrets
import time
from functools import partial

from lakemark.catalog.access import passwords, provider_accounts
from lakemark.catalog.access.accounts import new_session
from lakemark.catalog.access.oidc import Claims, Provider, Verifier
from lakemark.catalog.access.sign_on import Registration, SignOn
from lakemark.model import codec, limits
from lakemark.model.errors import Overloaded, Unauthenticated
from lakemark.model.records import Caller, now_millis
from lakemark.store import accounts
from lakemark.store.accounts import Account, Token
from lakemark.store.database import Connection
from lakemark.store.store import Store

# (free failures, longest lock in seconds) for one name from one address, and for all names from one address.
_THROTTLES = ((5, 900), (50, 60))
_FORGIVEN_MILLIS = 3600 * 1000
_REMEMBERED = 10_000
# A signing key that the provider has withdrawn is trusted for at most this long.
_CLAIMS_SECONDS = 60
_UNKNOWN = "the token is unknown, expired or revoked"
_WRONG = "the name or the password is wrong"


class Logins:
    def __init__(
        self, store: Store, is_secured: bool, provider: Provider | None, registration: Registration | None
    ) -> None:
        self.is_secured, self.has_provider = is_secured, provider is not None
        self._store = store
        self._verifier = Verifier(provider) if provider else None
        self.sign_on = SignOn(store, self._verifier, registration) if self._verifier and registration else None
        self._is_one_audience = bool(provider and registration and provider.audience == registration.client_id)
        self._claims: dict[str, Claims] = {}
        # From a keyed hash of credentials to the stored hash that they were found to match.
        self._matched: dict[bytes, str] = {}
        self._key = secrets.token_bytes(32)
        self._hashing = asyncio.Semaphore(2)
        self._waiting = 0

    async def by_token(self, token: str, in_path: bool = False) -> Caller:
        """A path token works only in a path, and no other does: paths end up in other programs' logs."""
        if caller := await self._holder(token, in_path):
            return caller
        if self._verifier is None or in_path or token.count(".") != 2:
            raise Unauthenticated(_UNKNOWN)
        key = passwords.digest(token)
        if (claims := self._claims.get(key)) is None or claims.expires < time.time():
            claims = await asyncio.to_thread(self._verifier.claims, token)
            if len(self._claims) >= _REMEMBERED:
                self._claims.clear()
            self._claims[key] = claims._replace(expires=min(claims.expires, time.time() + _CLAIMS_SECONDS))
        return await self._store.read(partial(provider_accounts.bearer_of, claims, self._is_one_audience), quick=True)

    async def by_password(self, name: str, password: str, address: str) -> Caller:
        """A token does for a password, as some clients can send nothing but Basic credentials."""
        if not name.isprintable() or len(name) > limits.NAME_CHARS or len(password) > passwords.LONGEST:
            raise Unauthenticated(_WRONG)
        # Any text can be one, as the operator chooses the first admin's.
        if caller := await self._holder(password, False):
            return caller
        sources = [f"{address} {name}", address]
        account, _ = await self._store.read(partial(_unless_locked, name, sources), quick=True)
        key = hmac.digest(self._key, codec.encode([name, password]), "sha256")
        if account is None or account.password is None or self._matched.get(key) != account.password:
            account = await self._verified(name, password, sources, key)
        return Caller(name, limited=not account.admin, verified=True)

    async def prove_password(self, caller: Caller, password: str, address: str) -> None:
        """A login takes a token in place of a password. Here that would turn a leaked token into the account."""
        if (await self.by_password(caller.name, password, address)).token is not None:
            raise Unauthenticated("the old password is needed, and a token will not do")

    async def log_in(self, name: str, password: str, address: str) -> str:
        """A new session. One that is opened with an API token, given as the password, ends with that token."""
        caller = await self.by_password(name, password, address)
        return await self._store.transact(partial(_new_session, caller))

    async def renew_session(self, caller: Caller) -> str:
        """For a caller that has just given its password, or holds a session."""

        def work(db: Connection) -> str:
            if caller.token and _token(db, caller.token).kind != "session":
                raise Unauthenticated("only a session can be renewed")
            return _new_session(caller, db)

        return await self._store.transact(work)

    async def end_session(self, caller: Caller) -> None:
        def work(db: Connection) -> None:
            if caller.token and (held := accounts.token(db, caller.token)) and held.kind == "session":
                accounts.delete_token(db, held.id)

        await self._store.transact(work)

    async def _holder(self, token: str, in_path: bool) -> Caller | None:
        digest = passwords.digest(token)
        row = await self._store.lookup(lambda db: accounts.bearer(db, digest, now_millis()))
        if row is None:
            return None
        name, admin, id_, kind, catalogs, groups, full_name = row
        if (kind == "path") != in_path:
            return None
        scope = tuple(codec.decode(catalogs)) if in_path else None
        # Those of the newest sign-in, so that a token follows its holder in and out of groups.
        groups = tuple(codec.decode(groups)) if groups else ()
        return Caller(name, in_path or not admin, True, groups, token=id_, catalogs=scope, full_name=full_name)

    async def _verified(self, name: str, password: str, sources: list[str], key: bytes) -> Account:
        if self._waiting >= limits.LOGINS_AT_ONCE:
            raise Overloaded("too many logins are being checked; try again")
        self._waiting += 1
        try:
            async with self._hashing:
                # Read again: guesses that were sent together are throttled like any others.
                account, has_failed = await self._store.read(partial(_unless_locked, name, sources), quick=True)
                stored = account.password if account else None
                is_right = (stored is not None and self._matched.get(key) == stored) or await asyncio.to_thread(
                    passwords.matches, stored, password
                )
                if account is None or stored is None or not is_right:
                    await self._store.transact(partial(_note_failure, sources))
                    raise Unauthenticated(_WRONG)
        finally:
            self._waiting -= 1
        if len(self._matched) >= _REMEMBERED:
            self._matched.clear()
        self._matched[key] = stored
        if has_failed:
            await self._store.transact(lambda db: accounts.forgive(db, sources[0]))
        return account


def _token(db: Connection, id_: str) -> Token:
    if (token := accounts.token(db, id_)) is None:
        raise Unauthenticated(_UNKNOWN)
    return token


def _new_session(caller: Caller, db: Connection) -> str:
    now, held = now_millis(), _token(db, caller.token) if caller.token else None
    parent = None if held is None else held.id if held.kind == "api" else held.parent
    if (account := accounts.account(db, caller.name)) is None or account.disabled or not (account.password or parent):
        raise Unauthenticated("only an account's password or token opens a session")
    accounts.sweep_failures(db, now, now - _FORGIVEN_MILLIS)
    return new_session(db, caller.name, _token(db, parent) if parent else None)


def _unless_locked(name: str, sources: list[str], db: Connection) -> tuple[Account | None, bool]:
    """The account if enabled, and whether logins to it from here have failed. A lock stops any password."""
    failures = accounts.failures(db, sources)
    if (left := max((until for _, until in failures.values()), default=0) - now_millis()) > 0:
        seconds = math.ceil(left / 1000)
        raise Overloaded(f"too many logins have failed; try again in {seconds} s", seconds)
    account = accounts.account(db, name)
    return (None if account is None or account.disabled else account), sources[0] in failures


def _note_failure(sources: list[str], db: Connection) -> None:
    now = now_millis()
    accounts.sweep_failures(db, now, now - _FORGIVEN_MILLIS)
    known = accounts.failures(db, sources)
    for source, (free, longest) in zip(sources, _THROTTLES, strict=True):
        count = known.get(source, (0, 0))[0] + 1
        seconds = 0 if count < free else min(2 ** min(count - free + 1, 10), longest)
        accounts.put_failures(db, source, count, now + seconds * 1000, now)
