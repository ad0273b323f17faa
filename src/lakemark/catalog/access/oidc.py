"""JSON Web Tokens from an identity provider, checked against its published keys."""

import math
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import jwt

from lakemark.model.codec import Json
from lakemark.model.errors import Unauthenticated, Unavailable

_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_CLOCK_SKEW_SECONDS = 30
# How old the keys may be: usually, and when none of them fits a token, as the provider may have a new one.
_KEYS_SECONDS = (300, 30)


@dataclass(frozen=True)
class Provider:
    issuer: str
    audience: str
    jwks: str
    user_claim: str = "sub"
    groups_claim: str = "groups"


class Claims(NamedTuple):
    name: str
    groups: tuple[str, ...]
    # In epoch seconds.
    expires: float


class _KeySet:
    """The keys as they were published. PyJWT's own set drops those with no `kid`, and guesses a missing `alg`."""

    def __init__(self, url: str) -> None:
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=5)
        self._lock = threading.Lock()
        self._keys: list[Json] = []
        self._fetched = self._failed = -math.inf

    def keys(self, max_age: float) -> list[Json]:
        asked = time.monotonic()
        if asked - self._fetched > max_age:
            with self._lock:
                # Those who waited for a fetch share its outcome.
                if asked > max(self._fetched, self._failed):
                    self._fetch()
                if asked - self._fetched > max_age:
                    raise Unavailable("cannot fetch the identity provider's keys: --oidc-jwks gives no JSON key set")
        return self._keys

    def _fetch(self) -> None:
        try:
            published = self._client.fetch_data()
            jwt.PyJWKSet.from_dict(published)
        except (jwt.PyJWTError, OSError, ValueError, TypeError):
            self._failed = time.monotonic()
        else:
            self._keys = [key for key in published["keys"] if isinstance(key, dict)]
            self._fetched = time.monotonic()


class Verifier:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._key_set = _KeySet(provider.jwks)

    def claims(self, token: str) -> Claims:
        """May fetch the keys, so it blocks."""
        provider = self._provider
        try:
            found = self._verified(token)
        except jwt.PyJWTError as error:
            raise Unauthenticated(f"the token is not valid: {error}") from None
        if not _is_name(name := _claim(found, provider.user_claim)):
            raise Unauthenticated(f'the token has no name in its claim "{provider.user_claim}"')
        return Claims(name, _groups(found, provider.groups_claim), float(found["exp"]))

    def _verified(self, token: str) -> Json:
        header = jwt.get_unverified_header(token)
        if (algorithm := header.get("alg")) not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError(f"its algorithm is none of {', '.join(_ALGORITHMS)}")
        for max_age in _KEYS_SECONDS:
            for key in self._key_set.keys(max_age):
                if _fits(key, header):
                    with suppress(jwt.InvalidKeyError, jwt.InvalidSignatureError):
                        return jwt.decode(
                            token,
                            jwt.PyJWK(key, algorithm),
                            _ALGORITHMS,
                            audience=self._provider.audience,
                            issuer=self._provider.issuer,
                            leeway=_CLOCK_SKEW_SECONDS,
                            options={"require": ["exp"]},
                        )
        raise jwt.InvalidSignatureError("none of the identity provider's keys has signed it")


def _fits(key: Json, header: Json) -> bool:
    """Both `kid` and `alg` are optional, and bind where the key and the token both have them."""
    agree = all(not (key.get(name) and header.get(name)) or key[name] == header[name] for name in ("kid", "alg"))
    return agree and key.get("use") in ("sig", None)


def _claim(claims: Json, path: str) -> Any:
    """Dots lead into objects, as in Keycloak's `realm_access.roles`. They can also be part of a name, such as a URL."""
    if path in claims:
        return claims[path]
    for name, value in claims.items():
        if path.startswith(f"{name}.") and isinstance(value, dict):
            inner = _claim(value, path.removeprefix(f"{name}."))
            if inner is not None:
                return inner
    return None


def _groups(claims: Json, path: str) -> tuple[str, ...]:
    """Groups that cannot be read must not count as none: a role of one of them may deny."""
    value, outermost = _claim(claims, path), path.partition(".")[0]
    # OpenID Connect's list of the claims that are to be fetched from elsewhere.
    elsewhere = names if isinstance(names := claims.get("_claim_names"), dict) else {}
    # Entra marks too many groups in these two ways, whichever claim it would have put them in.
    is_overage = not value and (claims.get("hasgroups") or "groups" in elsewhere)
    if is_overage or path in elsewhere or outermost in elsewhere:
        raise Unauthenticated(
            f'the token\'s groups are not in its claim "{path}" but elsewhere, as happens when there are too many;'
            " have the identity provider send only the groups that are assigned to this application"
        )
    listed = value if isinstance(value, list) else [] if value is None else [value]
    leads_nowhere = value is None and not isinstance(claims.get(outermost), dict | None)
    if leads_nowhere or not all(type(group) in (str, int) for group in listed):
        raise Unauthenticated(f'the token\'s claim "{path}" is not a list of the names of groups')
    # What is not a name cannot hold a role.
    return tuple(sorted(set(filter(_is_name, map(str, listed)))))


def _is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 255 and value.isprintable()
