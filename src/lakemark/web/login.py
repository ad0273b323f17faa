"""Logging in and out, and one's own password."""

from urllib.parse import quote

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.access.authentication import SESSION_SECONDS
from lakemark.model.errors import Invalid
from lakemark.web.forms import Form
from lakemark.web.pages import page, see

COOKIE = "lakemark_session"


def _cookie(call: Call, token: str) -> str:
    """Lax, so that a link from elsewhere opens logged in. Nothing that is reached by a link changes anything."""
    secure = "; Secure" if call.scope["scheme"] == "https" else ""
    return f"{COOKIE}={token}; Path=/; Max-Age={SESSION_SECONDS if token else 0}; HttpOnly; SameSite=Lax{secure}"


@get("/ui/login")
async def login_form(request: Call) -> Reply:
    return await page(request, "login", message=None, next="/") if request.catalog.logins.is_secured else see("/")


@post("/ui/login")
async def log_in(request: Call) -> Reply:
    form, logins = await Form.of(request), request.catalog.logins
    if not logins.is_secured:
        raise Invalid("this server has no logins")
    token = await logins.log_in(form.text("name"), form.raw("password"), request.address)
    return see(form.back(), _cookie(request, quote(token, safe="")))


@post("/ui/logout")
async def log_out(request: Call) -> Reply:
    await request.catalog.logins.end_session(request.caller)
    return see("/ui/login", _cookie(request, ""))


@post("/ui/password")
async def change_password(request: Call) -> Reply:
    form = await Form.of(request)
    await request.catalog.logins.prove_password(request.caller, form.raw("old"), request.address)
    await request.catalog.accounts.set_own_password(request.caller, form.raw("new"))
    return see("/ui/login", _cookie(request, ""))


ROUTES = [login_form, log_in, log_out, change_password]
