"""Turning logins on."""

import logging
import os
import re
from importlib.util import find_spec

from lakemark.catalog.access import admins
from lakemark.catalog.access.authentication import Logins
from lakemark.catalog.access.oidc import Provider
from lakemark.catalog.access.sign_on import Registration
from lakemark.catalog.notifications.recipients import LoginMode
from lakemark.model.errors import SetupError
from lakemark.server.settings import Settings
from lakemark.store.database import Connection
from lakemark.store.store import Store

log = logging.getLogger(__name__)
_SHORTEST_TOKEN = 16
_SCHEMES = ("https://", "http://")


def open_logins(store: Store, settings: Settings) -> Logins:
    provider, registration = _provider(settings), _registration(settings)
    if settings.auth:
        if settings.admin_token is not None and len(settings.admin_token) < _SHORTEST_TOKEN:
            raise SetupError(f"LAKEMARK_ADMIN_TOKEN needs at least {_SHORTEST_TOKEN} characters")
        store.submit(lambda db: _first_admin(db, settings, provider is not None)).result()
    return Logins(store, settings.auth, provider, registration)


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
    if not (issuer or audience or jwks or settings.oidc_client_id):
        return None
    if not (issuer and settings.auth and (audience or settings.oidc_client_id)):
        raise SetupError("an identity provider needs --auth, --oidc-issuer, and --oidc-client-id or --oidc-audience")
    if jwks and not jwks.startswith(_SCHEMES):
        raise SetupError("--oidc-jwks must be an https:// or http:// URL")
    if (settings.oidc_client_id or not jwks) and not issuer.startswith(_SCHEMES):
        raise SetupError("--oidc-issuer must be an https:// or http:// URL, below which the discovery document is")
    return Provider(issuer, audience or None, jwks or None, settings.oidc_user_claim, settings.oidc_groups_claim)


def _registration(settings: Settings) -> Registration | None:
    if not settings.oidc_client_id:
        if settings.oidc_client_secret or settings.oidc_client_secret_file:
            raise SetupError("a client's secret needs --oidc-client-id")
        return None
    if not (find_spec("authlib") and find_spec("httpx2")):
        raise SetupError("single sign-on needs Authlib: pip install 'lakemark[sso]'")
    public_url = (settings.public_url or "").rstrip("/") or None
    if public_url and not re.fullmatch(r"https?://[\w.:\[\]-]+", public_url, re.ASCII):
        raise SetupError("--public-url is a scheme and a host with no path, such as https://catalog.example.com")
    return Registration(settings.oidc_client_id, _client_secret(settings), settings.oidc_scopes, public_url)


def _client_secret(settings: Settings) -> str | None:
    if (path := settings.oidc_client_secret_file) is None:
        return settings.oidc_client_secret
    if settings.oidc_client_secret:
        raise SetupError("give either LAKEMARK_OIDC_CLIENT_SECRET or --oidc-client-secret-file")
    # The path is not quoted, in case it is the secret itself.
    try:
        secret = path.read_text().strip()
    except (OSError, UnicodeError):
        raise SetupError("--oidc-client-secret-file names no text file that can be read") from None
    if not secret:
        raise SetupError("the file that --oidc-client-secret-file names is empty")
    return secret
