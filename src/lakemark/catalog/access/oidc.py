"""JSON Web Tokens from an identity provider, checked against its published keys."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jwt

from lakemark.catalog.access.discovery import Published, fetch_endpoints, fetch_keys
from lakemark.model.codec import Json
from lakemark.model.errors import Unauthenticated

_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_CLOCK_SKEW_SECONDS = 30
# How old the keys may be: usually, and when none of them fits a token, as the provider may have a new one.
_KEYS_SECONDS = (300, 30)


@dataclass(frozen=True)
class Provider:
    issuer: str
    # Without one, no JWT is taken as a bearer token.
    audience: str | None
    # By default, the one in the discovery document.
    jwks: str | None
    user_claim: str = "sub"
    groups_claim: str = "groups"


class Claims(NamedTuple):
    name: str
    groups: tuple[str, ...]
    # In epoch seconds.
    expires: float
    issuer: str
    # Empty if the token has none.
    subject: str


class Person(NamedTuple):
    """What an ID token says."""

    claims: Claims
    full_name: str | None
    # Only one that the provider has verified.
    email: str | None
    # Whether the name is of a kind that nobody can choose.
    is_name_proven: bool


class Verifier:
    """Its checks may fetch the keys, so they block."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self.endpoints = Published(partial(fetch_endpoints, provider.issuer))
        self._keys = Published(lambda: fetch_keys(provider.jwks or self.endpoints.get(_KEYS_SECONDS[0]).jwks_uri))

    def claims(self, token: str) -> Claims:
        """Of a bearer token."""
        if self._provider.audience is None:
            raise Unauthenticated("this server takes no JWT as a bearer token; make a token in the web app")
        return self._claims_in(self._verified(token, self._provider.audience))

    def person(self, id_token: str, client_id: str, nonce: str) -> Person:
        found = self._verified(id_token, client_id)
        claims, user_claim = self._claims_in(found), self._provider.user_claim
        if found.get("nonce") != nonce or found.get("azp", client_id) != client_id or not claims.subject:
            raise Unauthenticated("the ID token was not issued for this sign-in")
        # Cognito sends the truth value as text.
        is_verified = found.get("email_verified") in (True, "true") and _is_name(found.get("email"))
        if user_claim == "email" and not is_verified:
            raise Unauthenticated("your e-mail address is your name here, but the provider has not verified it")
        full_name = found["name"].strip() if _is_name(found.get("name")) else None
        return Person(claims, full_name, found["email"] if is_verified else None, user_claim in ("sub", "email"))

    def _claims_in(self, found: Json) -> Claims:
        provider = self._provider
        if not _is_name(name := _claim(found, provider.user_claim)):
            raise Unauthenticated(f'the token has no name in its claim "{provider.user_claim}"')
        subject = found["sub"] if _is_name(found.get("sub")) else ""
        return Claims(name, _groups(found, provider.groups_claim), float(found["exp"]), provider.issuer, subject)

    def _verified(self, token: str, audience: str) -> Json:
        try:
            return self._decoded(token, audience)
        except jwt.PyJWTError as error:
            raise Unauthenticated(f"the token is not valid: {error}") from None

    def _decoded(self, token: str, audience: str) -> Json:
        header = jwt.get_unverified_header(token)
        if (algorithm := header.get("alg")) not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError(f"its algorithm is none of {', '.join(_ALGORITHMS)}")
        for max_age in _KEYS_SECONDS:
            for key in self._keys.get(max_age):
                if _fits(key, header):
                    with suppress(jwt.InvalidKeyError, jwt.InvalidSignatureError):
                        return jwt.decode(
                            token,
                            jwt.PyJWK(key, algorithm),
                            _ALGORITHMS,
                            audience=audience,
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
