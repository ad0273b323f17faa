"""What an identity provider publishes: its discovery document, and its keys."""

import math
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

import jwt
import msgspec

from lakemark.model.codec import Json
from lakemark.model.errors import Unavailable, clip

T = TypeVar("T")
TIMEOUT_SECONDS = 5


class Endpoints(msgspec.Struct):
    issuer: str
    jwks_uri: str
    # A provider that only issues tokens to programs has neither.
    authorization_endpoint: str | None = None
    token_endpoint: str | None = None
    end_session_endpoint: str | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


class Published(Generic[T]):
    """A document that is fetched when it is first needed, so that a provider that is down stops no start."""

    def __init__(self, fetch: Callable[[], T]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._value: T
        self._failure = ""
        self._fetched = self._failed = -math.inf

    def get(self, max_age: float) -> T:
        """May fetch, so it blocks."""
        asked = time.monotonic()
        if asked - self._fetched > max_age:
            with self._lock:
                # Those who waited for a fetch share its outcome.
                if asked > max(self._fetched, self._failed):
                    try:
                        self._value, self._fetched = self._fetch(), time.monotonic()
                    except Unavailable as error:
                        self._failure, self._failed = str(error), time.monotonic()
                if asked - self._fetched > max_age:
                    raise Unavailable(self._failure)
        return self._value


def fetch_endpoints(issuer: str) -> Endpoints:
    # Imported here, so that a server with no provider starts without it.
    import httpx

    url = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    try:
        reply = httpx.get(url, timeout=TIMEOUT_SECONDS).raise_for_status()
        found = msgspec.json.decode(reply.content, type=Endpoints)
    except httpx.HTTPStatusError as error:
        raise Unavailable(f"the identity provider answers {error.response.status_code} at {url}") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(f"the identity provider cannot be reached at {url}: {clip(str(error))}") from None
    except (msgspec.DecodeError, UnicodeError):
        raise Unavailable(f"the identity provider has no discovery document at {url}") from None
    if found.issuer != issuer:
        raise Unavailable(f'the identity provider calls itself "{clip(found.issuer)}", but --oidc-issuer is "{issuer}"')
    schemes = ("https://",) if issuer.startswith("https://") else ("https://", "http://")
    for one in (found.jwks_uri, found.authorization_endpoint, found.token_endpoint, found.end_session_endpoint):
        if one is not None and not (one.startswith(schemes) and one.isprintable()):
            raise Unavailable(f'the identity provider names "{clip(one)}", which is no {" or ".join(schemes)} URL')
    return found


def fetch_keys(url: str) -> list[Json]:
    """As they were published. PyJWT's own set drops those with no `kid`, and guesses a missing `alg`."""
    try:
        published = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=TIMEOUT_SECONDS).fetch_data()
        jwt.PyJWKSet.from_dict(published)
    except (jwt.PyJWTError, OSError, ValueError, TypeError):
        raise Unavailable("cannot fetch the identity provider's keys: their URL gives no JSON key set") from None
    return [key for key in published["keys"] if isinstance(key, dict)]
