"""Accounts, roles, tokens, webhooks, and how far the followers have come."""

from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.access import grant_targets, roles
from lakemark.catalog.access.accounts import SeenUser
from lakemark.catalog.assets.systems import systems_by_name
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.notifications.webhooks import Selection
from lakemark.model import codec, limits
from lakemark.model.access import OWN_PRIVILEGES, Effect, Holder
from lakemark.model.errors import Invalid
from lakemark.web.forms import Form, no_form
from lakemark.web.pages import page, read, see, write
from lakemark.web.text import link, sorted_by_name


async def _page(call: Call, name: str, **values: Any) -> Reply:
    return await page(call, f"admin/{name}", is_secured=call.catalog.logins.is_secured, **values)


@get("/ui/admin/users")
async def users(request: Call) -> Reply:
    caller, accounts = request.caller, request.catalog.accounts
    return await _page(request, "users", users=await accounts.users(caller), names=await accounts.full_names(caller))


def _seen(form: Form) -> SeenUser:
    if not form.flag("seen"):
        raise Invalid("the form does not say what it showed of the account; reload the page")
    return codec.parse(form.raw("seen"), SeenUser, "the field seen")


@post("/ui/admin/users/{action:str}")
async def change_users(request: Call) -> Reply:
    form, caller, accounts = await Form.of(request), request.caller, request.catalog.accounts
    name, password = form.required("name"), form.raw("password") or None
    match request.segment("action"):
        case "create":
            await accounts.create_user(
                caller, name, password, form.flag("service"), form.flag("admin"), form.names("groups")
            )
        case "change":
            seen = _seen(form)
            groups = form.names("groups", whole=seen.groups)
            await accounts.change_user(caller, name, password, form.flag("admin"), form.flag("disabled"), groups, seen)
        case "log-out":
            await accounts.end_sessions(caller, name)
            return await page(request, "notice", message=f"Ended the sessions of {name}.")
        case "delete":
            await accounts.delete_user(caller, name, _seen(form))
        case other:
            raise no_form(other)
    return see("/ui/admin/users")


@get("/ui/admin/roles")
async def list_roles(request: Call) -> Reply:
    def work(snapshot: Snapshot) -> dict[str, Any]:
        metalake = grant_targets.metalake_named(snapshot, request.text("metalake") or grant_targets.DEFAULT)
        return {
            "metalake": metalake,
            "metalakes": snapshot.metalakes(),
            "roles": (found := roles.roles_in(snapshot, metalake)),
            "allowed": roles.allowed_changes(snapshot, metalake, found),
            "systems": [node for node in systems_by_name(snapshot) if node.parent == metalake.id],
            "tags": sorted_by_name(snapshot.tags(metalake)),
        }

    caller, accounts = request.caller, request.catalog.accounts
    names = (
        {}
        if caller.limited
        else {"User": [one.name for one in await accounts.users(caller)], "Group": list(await accounts.groups(caller))}
    )
    has_provider = request.catalog.logins.has_provider
    return await _page(
        request, "roles", privileges=OWN_PRIVILEGES, names=names, has_provider=has_provider, **await read(request, work)
    )


def _change_role(transaction: Transaction, action: str, form: Form) -> None:
    metalake, name = grant_targets.metalake_named(transaction, form.required("metalake")), form.required("role")
    if form.flag("version"):
        roles.require_unchanged(transaction, metalake, name, form.text("version"))
    match action:
        case "create":
            roles.create_role(transaction, metalake, name, {}, [])
        case "delete":
            roles.delete_role(transaction, metalake, name)
        case "grant" | "revoke":
            on = grant_targets.entity(
                transaction, form.text("urn") or form.required("on"), deleted_too=action == "revoke"
            )
            by_tag = on.kind == "tag" if action == "grant" else form.flag("by_tag")
            effect: Effect = codec.convert(form.required("effect"), Effect, "effect")  # type: ignore[arg-type]
            grant = roles.Grant(on, form.required("privilege"), effect, by_tag)
            roles.set_grant(transaction, metalake, name, grant, action == "grant")
        case "give" | "take":
            holder = Holder("group" if form.text("kind") == "group" else "user", form.required("holder"))
            roles.set_holder(transaction, metalake, name, holder, action == "give")
        case other:
            raise no_form(other)


@post("/ui/admin/roles/{action:str}")
async def change_roles(request: Call) -> Reply:
    form, action = await Form.of(request), request.segment("action")
    await write(request, lambda transaction: _change_role(transaction, action, form))
    return see(form.back(link("/ui/admin/roles", metalake=form.text("metalake"))))


async def _tokens(call: Call, made: str | None) -> Reply:
    accounts = call.catalog.accounts
    users = [] if call.caller.limited else await accounts.users(call.caller)
    systems = await read(call, systems_by_name)
    values = {
        "tokens": await accounts.tokens(call.caller),
        "accounts": users,
        "systems": systems,
        "longest": limits.SIGN_ON_DAYS,
    }
    return await _page(call, "tokens", made=made, **values)


@get("/ui/admin/tokens")
async def tokens(request: Call) -> Reply:
    return await _tokens(request, None)


@post("/ui/admin/tokens")
async def change_tokens(request: Call) -> Reply:
    form, accounts = await Form.of(request), request.catalog.accounts
    if form.flag("revoke"):
        await accounts.revoke_token(request.caller, form.text("revoke"))
        return see("/ui/admin/tokens")
    days, catalogs = form.number("days") or None, [urn] if (urn := form.text("catalog")) else []
    _, made = await accounts.create_token(request.caller, form.text("account"), form.text("label"), days, catalogs)
    return await _tokens(request, made)


async def _webhooks(call: Call, made: str | None) -> Reply:
    return await _page(call, "webhooks", made=made, webhooks=await call.catalog.webhooks.every(call.caller))


@get("/ui/admin/webhooks")
async def webhooks(request: Call) -> Reply:
    return await _webhooks(request, None)


@post("/ui/admin/webhooks")
async def change_webhooks(request: Call) -> Reply:
    form, caller, hooks = await Form.of(request), request.caller, request.catalog.webhooks
    match form.text("do"):
        case "create":
            if len(name := form.text("name")) > limits.NAME_CHARS:
                raise Invalid(f"a webhook's name has at most {limits.NAME_CHARS} characters")
            selection = Selection(tuple(form.names("kinds")), tuple(form.names("aspects")), (), ())
            return await _webhooks(
                request, (await hooks.create(caller, form.required("url"), name, selection, None))[1]
            )
        case "pause" | "resume" as action:
            await hooks.set_paused(caller, form.number("id"), action == "pause")
        case "replay":
            await hooks.replay(caller, form.number("id"), form.number("after"))
        case "delete":
            await hooks.delete(caller, form.number("id"))
        case other:
            raise no_form(other)
    return see("/ui/admin/webhooks")


@get("/ui/admin/status")
async def status(request: Call) -> Reply:
    catalog = request.catalog
    followers = await catalog.changelog.followers(request.caller)
    lags = {"search index": await catalog.index.lag(), **followers}
    return await _page(request, "status", lags=lags, head=await catalog.changelog.head(request.caller))


@post("/ui/admin/reindex")
async def reindex(request: Call) -> Reply:
    documents = await request.catalog.index.rebuild(request.caller)
    return await page(request, "notice", message=f"Rebuilt, with {documents:,} documents.")


ROUTES = [
    users,
    change_users,
    list_roles,
    change_roles,
    tokens,
    change_tokens,
    webhooks,
    change_webhooks,
    status,
    reindex,
]
