"""Logging in and out, and one's own password."""

from urllib.parse import quote

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.model import limits
from lakemark.model.errors import Invalid
from lakemark.web.forms import Form
from lakemark.web.pages import page, see

SESSION_COOKIE = "lakemark_session"
ID_TOKEN_COOKIE = "lakemark_id_token"


def origin(call: Call) -> str:
    """Where the browser reaches us."""
    sign_on = call.catalog.logins.sign_on
    return (sign_on and sign_on.public_url) or f"{call.scope['scheme']}://{call.headers.get('host', '')}"


def cookie(call: Call, name: str, value: str, path: str, seconds: int, same_site: str = "Lax") -> str:
    """An empty value deletes it."""
    secure = "; Secure" if call.scope["scheme"] == "https" or origin(call).startswith("https:") else ""
    age = seconds if value else 0
    return f"{name}={quote(value, safe='')}; Path={path}; Max-Age={age}; HttpOnly; SameSite={same_site}{secure}"


def session_cookie(call: Call, token: str) -> str:
    """Lax, so that a link from elsewhere opens logged in. Nothing that is reached by a link changes anything."""
    return cookie(call, SESSION_COOKIE, token, "/", limits.SESSION_HOURS * 3600)


def id_token_cookie(call: Call, id_token: str) -> str:
    """With it, the provider logs out without asking. Strict, so that no other site's link can have that done."""
    return cookie(call, ID_TOKEN_COOKIE, id_token, "/ui/sign-off", limits.SESSION_HOURS * 3600, "Strict")


@get("/ui/login")
async def login_form(request: Call) -> Reply:
    if not request.catalog.logins.is_secured:
        return see("/")
    reply = await page(request, "login", message=None, next="/")
    # The provider leads back here after a logout.
    is_leaving = request.catalog.logins.sign_on and not request.cookies.get(SESSION_COOKIE)
    return reply.set_cookie(id_token_cookie(request, "")) if is_leaving else reply


@post("/ui/login")
async def log_in(request: Call) -> Reply:
    form, logins = await Form.of(request), request.catalog.logins
    if not logins.is_secured:
        raise Invalid("this server has no logins")
    token = await logins.log_in(form.text("name"), form.raw("password"), request.address)
    return see(form.back(), session_cookie(request, token))


@post("/ui/logout")
async def log_out(request: Call) -> Reply:
    await request.catalog.logins.end_session(request.caller)
    has_signed_on = request.catalog.logins.sign_on and request.caller.full_name
    return see("/ui/sign-off" if has_signed_on else "/ui/login", session_cookie(request, ""))


@post("/ui/password")
async def change_password(request: Call) -> Reply:
    form = await Form.of(request)
    await request.catalog.logins.prove_password(request.caller, form.raw("old"), request.address)
    await request.catalog.accounts.set_own_password(request.caller, form.raw("new"))
    return see("/ui/login", session_cookie(request, ""))


ROUTES = [login_form, log_in, log_out, change_password]
