"""Which account a user of the identity provider is. Some providers let people choose their names, but no subject."""

from lakemark.catalog.access.accounts import new_session
from lakemark.catalog.access.oidc import Claims, Person
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.errors import Unauthenticated, clip
from lakemark.model.names import check_name
from lakemark.model.records import Caller, now_millis
from lakemark.model.registry import Registry
from lakemark.store import accounts, identities, roles
from lakemark.store.accounts import Account
from lakemark.store.database import Connection
from lakemark.store.identities import Identity

_PROFILE = "corpUserInfo"


def bearer_of(claims: Claims, compares_subjects: bool, db: Connection) -> Caller:
    """For a JWT. Entra and Okta give one person another subject in tokens that are meant for another audience."""
    name = _name_of(db, claims)
    account = _open_account(db, name)
    if compares_subjects and claims.subject:
        _refuse_namesake(identities.of_account(db, name), claims)
    return Caller(name, limited=not (account and account.admin), verified=True, groups=claims.groups)


def sign_in(registry: Registry, person: Person, db: Connection) -> str:
    """A session's token. The first sign-in makes the account if need be, and ties it to the subject."""
    claims, now = person.claims, now_millis()
    name = _name_of(db, claims)
    check_name(name, "the name")
    if name == Caller().name:
        raise Unauthenticated(f'nobody can sign in under the name "{name}"')
    account, known = _open_account(db, name), identities.of_account(db, name)
    _refuse_namesake(known, claims)
    if account is None:
        accounts.put_account(db, Account(name, "user", None, 0, 0, name, now))
        roles.new_epoch(db)
    elif account.admin and not person.is_name_proven and not (known and known.subject == claims.subject):
        raise Unauthenticated(
            f'"{clip(name)}" is an admin who has never signed in here, and a name alone does not prove who you are;'
            " have the account made an admin after its first sign-in"
        )
    transaction = Transaction(db, registry, Caller.unlimited(name))
    full_name = _unmistakable(transaction, person.full_name or name)
    identities.put(db, Identity(name, claims.issuer, claims.subject, full_name, person.email, now, claims.groups))
    _write_profile(transaction, full_name if person.full_name else None, person.email)
    return new_session(db, name)


def _name_of(db: Connection, claims: Claims) -> str:
    """The name of the first sign-in stays, or a new one would shed the account's denies, or its being disabled."""
    known = identities.of_subject(db, claims.issuer, claims.subject)
    return known.account if known else claims.name


def _open_account(db: Connection, name: str) -> Account | None:
    account = accounts.account(db, name)
    if account is not None and (account.disabled or account.password or account.kind == "service"):
        raise Unauthenticated(
            f'the account "{clip(name)}" cannot log in through the identity provider: it is disabled, or is a local one'
        )
    return account


def _refuse_namesake(known: Identity | None, claims: Claims) -> None:
    if known is not None and known.issuer == claims.issuer and known.subject != claims.subject:
        raise Unauthenticated(f'the account "{clip(known.account)}" belongs to another user of the identity provider')


def _unmistakable(snapshot: Snapshot, full_name: str) -> str:
    """Owners are chosen by name, so nobody may show under another's."""
    own = snapshot.caller
    others = [node for kind in ("corpuser", "corpGroup") for node in snapshot.of_kind(kind, full_name)]
    is_taken = any(node.urn != own.urn for node in others) or accounts.account(unfiltered(snapshot), full_name)
    return f"{full_name} ({own.name})" if is_taken and full_name != own.name else full_name


@operation
def _write_profile(edit: Editor, full_name: str | None, email: str | None) -> None:
    """Mail trusts a profile that its own user wrote, so this write must not carry on an address from somebody else."""
    urn = edit.caller.urn
    old = edit.current(urn, _PROFILE)
    if email or not old.get("email"):
        names = {"displayName": full_name} if full_name else {}
        edit.update(urn, _PROFILE, active=True, email=email, **names)
