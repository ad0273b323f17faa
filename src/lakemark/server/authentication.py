"""Turning logins on."""

import logging
import os

from lakemark.catalog.access import admins
from lakemark.catalog.access.authentication import Logins
from lakemark.catalog.access.oidc import Provider
from lakemark.catalog.notifications.recipients import LoginMode
from lakemark.model.errors import SetupError
from lakemark.server.settings import Settings
from lakemark.store.database import Connection
from lakemark.store.store import Store

log = logging.getLogger(__name__)
_SHORTEST_TOKEN = 16


def open_logins(store: Store, settings: Settings) -> Logins:
    provider = _provider(settings)
    if settings.auth:
        if settings.admin_token is not None and len(settings.admin_token) < _SHORTEST_TOKEN:
            raise SetupError(f"LAKEMARK_ADMIN_TOKEN needs at least {_SHORTEST_TOKEN} characters")
        store.submit(lambda db: _first_admin(db, settings, provider is not None)).result()
    return Logins(store, settings.auth, provider)


def login_mode(logins: Logins) -> LoginMode:
    if not logins.is_secured:
        return LoginMode.LOCAL
    return LoginMode.PROVIDER if logins.has_provider else LoginMode.ACCOUNTS


def _first_admin(db: Connection, settings: Settings, has_provider: bool) -> None:
    """The file is written before the transaction ends, so that no admin exists whose token nobody has."""
    if settings.admin_token is not None:
        if admins.replaces_first_token(db, settings.admin_token):
            log.warning("LAKEMARK_ADMIN_TOKEN is not the one in the database, and replaces it on every server")
        admins.set_first_token(db, settings.admin_token)
    elif not admins.can_admin_log_in(db, has_provider):
        token, path = admins.new_first_token(), settings.data / "admin-token"
        name = admins.set_first_token(db, token)
        # An older file may have been opened up to others.
        path.unlink(missing_ok=True)
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(token + "\n")
        log.info(
            "no admin could log in, so a new admin token is in a file; keep it safe",
            extra={"file": str(path), "account": name},
        )


def _provider(settings: Settings) -> Provider | None:
    issuer, audience, jwks = settings.oidc_issuer, settings.oidc_audience, settings.oidc_jwks
    if not (issuer or audience or jwks):
        return None
    if not (issuer and audience and jwks and settings.auth):
        raise SetupError("an identity provider needs all of --auth, --oidc-issuer, --oidc-audience and --oidc-jwks")
    if not jwks.startswith(("https://", "http://")):
        raise SetupError("--oidc-jwks must be an https:// or http:// URL")
    return Provider(issuer, audience, jwks, settings.oidc_user_claim, settings.oidc_groups_claim)
