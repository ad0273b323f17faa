"""Single sign-on: OpenID Connect's code flow with PKCE.

The browser keeps all that there is to know about an attempt, so any process can finish what another began.
"""

import asyncio
import hmac
import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from msgspec import Struct

from lakemark.catalog.access import provider_accounts
from lakemark.catalog.access.discovery import TIMEOUT_SECONDS, Endpoints
from lakemark.catalog.access.oidc import Person, Verifier
from lakemark.model.errors import Unauthenticated, Unavailable, clip
from lakemark.store.store import Store

log = logging.getLogger(__name__)
T = TypeVar("T")
# Short, so that a provider which has gone down is told of on a page of ours, not by the browser.
_ENDPOINTS_SECONDS = 5
# Strangers can cause these requests, and must not fill the threads that everybody's pages need.
_REQUESTS_AT_ONCE = 3
_WAIT_SECONDS = 20


@dataclass(frozen=True)
class Registration:
    """Lakemark as a client of the provider. One without a secret is a public client."""

    client_id: str
    secret: str | None = field(repr=False)
    scopes: str
    # Where browsers reach the web app, if the requests do not tell.
    public_url: str | None


class Attempt(Struct, array_like=True):
    state: str
    nonce: str
    code_verifier: str
    # The page to go on to.
    next: str


class SignOn:
    def __init__(self, store: Store, verifier: Verifier, registration: Registration) -> None:
        self.public_url = registration.public_url
        self._store, self._verifier, self._registration = store, verifier, registration
        self._turns = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    async def begin(self, redirect_url: str, next_: str) -> tuple[str, Attempt]:
        """Where to send the browser, and what it must bring back."""
        attempt = Attempt(secrets.token_urlsafe(24), secrets.token_urlsafe(24), secrets.token_urlsafe(48), next_)

        def work() -> str:
            endpoints = self._endpoints()
            with self._client(endpoints, redirect_url) as client:
                url, _ = client.create_authorization_url(
                    endpoints.authorization_endpoint, attempt.state, attempt.code_verifier, nonce=attempt.nonce
                )
            return str(url)

        return await self._ask(work), attempt

    async def finish(self, redirect_url: str, attempt: Attempt | None, answer: dict[str, str]) -> tuple[str, str]:
        """A session's token and the ID token, from the parameters that the provider sent the browser back with."""
        if attempt is None or not hmac.compare_digest(attempt.state.encode(), answer.get("state", "").encode()):
            raise Unauthenticated("this sign-in was not begun in this browser, or took too long; sign in again")
        if "error" in answer or not answer.get("code"):
            raise _refusal(answer.get("error", "it sent no code"), answer.get("error_description"))

        def work() -> tuple[Person, str]:
            id_token = self._redeem(redirect_url, answer["code"], attempt.code_verifier)
            return self._verifier.person(id_token, self._registration.client_id, attempt.nonce), id_token

        person, id_token = await self._ask(work)
        return await self._store.transact(partial(provider_accounts.sign_in, self._store.registry, person)), id_token

    async def logout_url(self, id_token: str | None, back_to: str) -> str | None:
        """Where a browser ends its session with the provider, if there is such a place."""

        def work() -> str | None:
            from authlib.common.urls import add_params_to_uri

            params = {"client_id": self._registration.client_id, "post_logout_redirect_uri": back_to}
            url = self._endpoints().end_session_endpoint
            return url and str(add_params_to_uri(url, params | ({"id_token_hint": id_token} if id_token else {})))

        return await self._ask(work)

    async def _ask(self, work: Callable[[], T]) -> T:
        try:
            async with asyncio.timeout(_WAIT_SECONDS), self._turns:
                return await asyncio.to_thread(work)
        except TimeoutError:
            raise Unavailable("the identity provider does not answer in time") from None
        except Unavailable as error:
            log.warning("single sign-on is unavailable", extra={"cause": str(error)})
            raise

    def _endpoints(self) -> Endpoints:
        found = self._verifier.endpoints.get(_ENDPOINTS_SECONDS)
        if not (found.authorization_endpoint and found.token_endpoint):
            raise Unavailable("the identity provider's discovery document names no place to sign in")
        return found

    def _client(self, endpoints: Endpoints, redirect_url: str) -> Any:
        from authlib.integrations.httpx_client import OAuth2Client

        own, offered = self._registration, endpoints.token_endpoint_auth_methods_supported or ()
        only_posted = "client_secret_post" in offered and "client_secret_basic" not in offered
        return OAuth2Client(
            own.client_id,
            own.secret,
            "client_secret_post" if own.secret and only_posted else None,
            scope=list(dict.fromkeys(["openid", *own.scopes.split()])),
            redirect_uri=redirect_url,
            code_challenge_method="S256",
            timeout=TIMEOUT_SECONDS,
        )

    def _redeem(self, redirect_url: str, code: str, code_verifier: str) -> str:
        import httpx2
        from authlib.common.errors import AuthlibBaseError

        endpoints = self._endpoints()
        try:
            with self._client(endpoints, redirect_url) as client:
                tokens = client.fetch_token(
                    endpoints.token_endpoint, grant_type="authorization_code", code=code, code_verifier=code_verifier
                )
        except AuthlibBaseError as error:
            # Not the description, in which some providers quote the code.
            log.warning("the identity provider refused a code", extra={"error": clip(str(error.error))})
            raise _refusal(error.error, error.description) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, TypeError) as error:
            raise Unavailable(f"the identity provider's token endpoint failed ({type(error).__name__})") from None
        if not isinstance(id_token := tokens.get("id_token"), str):
            raise Unavailable("the identity provider sent no ID token")
        return id_token


def _refusal(error: object, description: object) -> Unauthenticated:
    detail = f" ({clip(str(description), 300)})" if description else ""
    return Unauthenticated(f"the identity provider refused the sign-in: {clip(str(error))}{detail}")
