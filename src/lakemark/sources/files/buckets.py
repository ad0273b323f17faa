"""The address of an S3 bucket. Its user and password are the two parts of a key."""

import re

from lakemark.model.addresses import Address
from lakemark.model.errors import Invalid
from lakemark.sources.urls import Url, origin

_REGION = "us-east-1"


def bucket_address(url: Url, path: str, key: str, secret: str, prefix: str = "") -> Address:
    """`prefix` begins the names of its options."""
    region = url.option(f"{prefix}region") or _REGION
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,40}", region):
        raise Invalid(f"{prefix}region must be like {_REGION}")
    given = url.option(f"{prefix}endpoint") or f"https://s3.{region}.amazonaws.com"
    refusal = Invalid(f"{prefix}endpoint must be like https://host:port")
    try:
        endpoint = Url(given)
        host, port, *more = endpoint.server()
    except Invalid:
        raise refusal from None
    if endpoint.scheme not in ("http", "https") or any(more) or endpoint.unknown_options:
        raise refusal
    options = (
        ("region", region),
        *((("session_token", token),) if (token := url.option(f"{prefix}session_token")) else ()),
    )
    if endpoint.scheme == "http":
        return Address("s3", host, port or 80, path, key, secret, "disable", options=options)
    return Address("s3", host, port or 443, path, key, secret, "verify-full", options=options)


def bucket_options(address: Address, prefix: str = "") -> dict[str, str]:
    return {f"{prefix}{name}": value for name, value in (("endpoint", origin(address)), *address.options)}
