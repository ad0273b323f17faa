"""One POST to a webhook's receiver."""

import asyncio
import base64
import ssl
from functools import cached_property
from urllib.parse import unquote_to_bytes

import httpx

from lakemark import __version__
from lakemark.catalog.access.allow_list import AllowList, IpAddress
from lakemark.catalog.notifications.webhook_targets import Target, bracketed
from lakemark.model.errors import Unavailable

# For an address that is not the host's last, so that a dead one leaves time for the next.
_CONNECT_SECONDS = 3


class Sender:
    def __init__(self, guard: AllowList) -> None:
        self._guard = guard

    async def post(self, target: Target, headers: dict[str, str], body: bytes, seconds: float) -> None:
        """Returns if the receiver acknowledged. Errors have our own words: a library's can quote the request."""
        try:
            async with asyncio.timeout(seconds):
                status = await self._to_any(target, headers, body)
        except TimeoutError:
            raise Unavailable(f"{target.origin} did not answer in time") from None
        except (httpx.TransportError, OSError) as error:
            raise Unavailable(f"{target.origin} {_fault(error)}") from None
        if not 200 <= status < 300:
            note = "; redirects are not followed" if 300 <= status < 400 else ""
            raise Unavailable(f"{target.origin} answered {status}{note}")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return httpx.create_ssl_context()
        except OSError:
            raise Unavailable("the trusted certificates cannot be read; check SSL_CERT_FILE") from None

    async def _to_any(self, target: Target, headers: dict[str, str], body: bytes) -> int:
        *others, last = await self._guard.addresses(target.host)
        for address in others:
            try:
                return await self._send(_request(target, address, headers, body, _CONNECT_SECONDS))
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await self._send(_request(target, last, headers, body, None))

    async def _send(self, request: httpx.Request) -> int:
        # A bare transport, as a client would log the URL, and knows of proxies and redirects. A new one each
        # time, as a pool would give a connection that was verified for one name to another at the same address.
        async with httpx.AsyncHTTPTransport(verify=request.url.scheme == "https" and self._tls) as transport:
            response = await transport.handle_async_request(request)
            # The body is never read, and the parser bounds the head.
            await response.aclose()
            return response.status_code


def _request(
    target: Target, address: IpAddress, signed: dict[str, str], body: bytes, connect_seconds: float | None
) -> httpx.Request:
    headers = {"host": target.authority, "content-type": "application/json", "user-agent": f"Lakemark/{__version__}"}
    if target.user_info:
        user, _, password = target.user_info.partition(":")
        headers["authorization"] = f"Basic {base64.b64encode(unquote_to_bytes(f'{user}:{password}')).decode()}"
    return httpx.Request(
        "POST",
        f"{target.scheme}://{bracketed(str(address))}:{target.port}{target.path}",
        headers=headers | signed,
        content=body,
        extensions={"sni_hostname": target.host.removesuffix("."), "timeout": {"connect": connect_seconds}},
    )


def _fault(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"has a certificate that is not accepted: {cause.verify_message}"
        cause = cause.__cause__ or cause.__context__
    return "cannot be connected to" if isinstance(error, httpx.ConnectError) else "gave no valid HTTP reply"
