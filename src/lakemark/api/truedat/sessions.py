"""Logging in, which Truedat's clients do first. With no logins, any password does and the token names the caller."""

from litestar import delete, get, post

from lakemark.api.call import Call, Reply, reply
from lakemark.api.callers import local_token
from lakemark.api.truedat.requests import body_of, optional, text


@post("/api/sessions")
async def log_in(request: Call) -> Reply:
    user, logins = await body_of(request, "user"), request.catalog.logins
    name = text(user, "user_name")
    if not logins.is_secured:
        return reply({"token": local_token(name)}, 201)
    return reply({"token": await logins.log_in(name, optional(user, "password", str) or "", request.address)}, 201)


@post("/api/sessions/refresh")
async def refresh(request: Call) -> Reply:
    logins, caller = request.catalog.logins, request.caller
    return reply({"token": await logins.renew_session(caller) if logins.is_secured else local_token(caller.name)}, 201)


@get(["/api/sessions", "/api/ping"])
async def ping() -> Reply:
    return Reply(b"pong", media_type=b"text/plain")


@delete("/api/sessions", status_code=200)
async def log_out(request: Call) -> Reply:
    await request.catalog.logins.end_session(request.caller)
    return Reply(status=204)


ROUTES = [log_in, refresh, ping, log_out]
