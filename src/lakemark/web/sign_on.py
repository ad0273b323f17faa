"""The browser's way to the identity provider and back. It goes by links, as the pages' forms may post only to us."""

import base64
import re

import msgspec
from litestar import get

from lakemark.api.call import Call, Reply
from lakemark.catalog.access.sign_on import Attempt, SignOn
from lakemark.model import limits
from lakemark.model.errors import Invalid, NotFound, Unauthenticated, Unavailable
from lakemark.web.forms import Form
from lakemark.web.login import ID_TOKEN_COOKIE, SESSION_COOKIE, cookie, id_token_cookie, origin, session_cookie
from lakemark.web.pages import page, see

_CALLBACK = "/ui/sign-on/callback"
# A cookie holds 4,096 bytes, and some proxies take no more for all of a reply's headers.
_NEXT_CHARS = 1500
_ID_TOKEN_CHARS = 3000


def _sign_on(call: Call) -> SignOn:
    if (found := call.catalog.logins.sign_on) is None:
        raise NotFound("this server has no single sign-on")
    return found


def _safe(path: str) -> str:
    return Form({"next": path}).back() if len(path) <= _NEXT_CHARS else "/"


def _cookie_name(state: str) -> str:
    """One for each attempt, so that several tabs can sign in at once."""
    return "lakemark_sign_on_" + re.sub(r"[^A-Za-z0-9]", "", state)[:8]


def _attempt_in(call: Call, name: str) -> Attempt | None:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(call.cookies.get(name, "") + "=="), type=Attempt)
    except (ValueError, msgspec.DecodeError):
        return None


async def _failed(call: Call, error: Exception, next_: str) -> Reply:
    """The usual page for an error would link back to this URL, and its code."""
    status, message = 503 if isinstance(error, Unavailable) else 401, str(error)
    return await page(call, "login", status, message=message[:1].upper() + message[1:], next=next_)


@get("/ui/sign-on")
async def begin(request: Call) -> Reply:
    next_ = _safe(request.text("next") or "")
    try:
        url, attempt = await _sign_on(request).begin(origin(request) + _CALLBACK, next_)
    except Unavailable as error:
        return await _failed(request, error, next_)
    value = base64.urlsafe_b64encode(msgspec.json.encode(attempt)).decode().rstrip("=")
    return see(url, cookie(request, _cookie_name(attempt.state), value, _CALLBACK, limits.SIGN_IN_MINUTES * 60))


@get(_CALLBACK)
async def finish(request: Call) -> Reply:
    answer = {name: value for name in request.query_params if (value := request.text(name))}
    name = _cookie_name(answer.get("state", ""))
    attempt = _attempt_in(request, name)
    next_ = _safe(attempt.next) if attempt else "/"
    try:
        session, id_token = await _sign_on(request).finish(origin(request) + _CALLBACK, attempt, answer)
    except (Unauthenticated, Unavailable, Invalid) as error:
        reply = await _failed(request, error, next_)
    else:
        reply = see(next_, session_cookie(request, session))
        reply.set_cookie(id_token_cookie(request, id_token if len(id_token) <= _ID_TOKEN_CHARS else ""))
    return reply.set_cookie(cookie(request, name, "", _CALLBACK, 0))


@get("/ui/sign-off")
async def leave_provider(request: Call) -> Reply:
    """Where logging out leads. The script that posted the form could not follow a redirect to another site."""
    if request.cookies.get(SESSION_COOKIE):
        return see("/")
    try:
        url = await _sign_on(request).logout_url(request.cookies.get(ID_TOKEN_COOKIE), origin(request) + "/ui/login")
    except Unavailable:
        url = None
    return await page(request, "signed_off", provider_url=url)


ROUTES = [begin, finish, leave_provider]
