"""The inbox, watches, and the admin's page of channels."""

from typing import Any

from litestar import get, post

from lakemark.api.call import Call, Reply
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.notifications import inbox, watches
from lakemark.web.forms import Form, no_form
from lakemark.web.pages import page, read, see, write

_MESSAGES = 25


@get("/ui/inbox")
async def show_inbox(request: Call) -> Reply:
    before = request.number("before", inbox.LAST_ID, high=inbox.LAST_ID)

    def work(snapshot: Snapshot) -> dict[str, Any]:
        return {
            "found": inbox.page_of(snapshot, before, _MESSAGES, only_unread=False),
            "watched": watches.watched(snapshot),
            "mail": request.catalog.channels.mail_settings(snapshot),
        }

    return await page(request, "inbox", is_first=before == inbox.LAST_ID, **await read(request, work))


def _change(transaction: Transaction, action: str, form: Form) -> None:
    match action:
        case "watch":
            watches.watch(transaction, form.required("urn"))
        case "unwatch":
            watches.unwatch(transaction, form.required("urn"))
        case "read":
            inbox.mark_read(transaction, [form.number("id")])
        case "read-all":
            inbox.mark_read(transaction, through=form.number("id"))
        case "mail":
            inbox.set_wants_mail(transaction, form.flag("wanted"))
        case other:
            raise no_form(other)


@post("/ui/inbox/{action:str}")
async def change_inbox(request: Call) -> Reply:
    form, action = await Form.of(request), request.segment("action")
    await write(request, lambda transaction: _change(transaction, action, form))
    return see(form.back("/ui/inbox"))


async def _channels(call: Call, tested: str | None = None, error: str | None = None) -> Reply:
    found, is_secured = await call.catalog.channels.every(call.caller), call.catalog.logins.is_secured
    return await page(call, "admin/channels", channels=found, tested=tested, error=error, is_secured=is_secured)


@get("/ui/admin/channels")
async def channels(request: Call) -> Reply:
    return await _channels(request)


@post("/ui/admin/channels")
async def change_channels(request: Call) -> Reply:
    form, caller, known = await Form.of(request), request.caller, request.catalog.channels
    name = form.required("name")
    match form.text("do"):
        case "set":
            await known.put(caller, name, form.required("url"), form.text("reader") or None, form.text("link"))
        case "test":
            return await _channels(request, name, await known.test(caller, name, form.text("to") or None))
        case "delete":
            await known.delete(caller, name)
        case other:
            raise no_form(other)
    return see("/ui/admin/channels")


ROUTES = [show_inbox, change_inbox, channels, change_channels]
