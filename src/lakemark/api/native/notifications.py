"""Watches, the inbox, and the channels that carry mail and chat."""

from typing import Annotated, Literal

from litestar import delete, get, post
from litestar.params import FromQuery, QueryParameter
from msgspec import Meta, Struct, structs

from lakemark.api.call import Call
from lakemark.api.native.shapes import problems
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.notifications import inbox, watches
from lakemark.catalog.notifications.channels import ChannelStatus
from lakemark.catalog.notifications.messages import Message
from lakemark.model import limits
from lakemark.model.records import iso_time

Id = Annotated[int, Meta(ge=0, le=inbox.LAST_ID)]


class Watch(Struct, forbid_unknown_fields=True):
    urn: str


class Watched(Struct):
    urn: str
    kind: str
    name: str


class WatchList(Struct):
    watches: list[Watched]


class InboxMessage(Message):
    id: int
    time: str
    unread: bool


class MailView(Struct):
    wanted: bool
    address: Annotated[str | None, Meta(description="Where the caller's mail goes.")]
    available: Annotated[bool, Meta(description="Whether an admin has set up a mail server.")]


class Inbox(Struct):
    messages: Annotated[list[InboxMessage], Meta(description="Newest first.")]
    cursor: int | None
    unread: int
    mail: MailView


class Reading(Struct, forbid_unknown_fields=True):
    ids: Annotated[list[Id], Meta(max_length=limits.INBOX_MESSAGES)] = []
    through: Annotated[Id, Meta(description="Also this message and all older ones.")] = 0


class MailChoice(Struct, forbid_unknown_fields=True):
    wanted: bool


class ChannelRequest(Struct, forbid_unknown_fields=True):
    name: str
    url: Annotated[str, Meta(description="An Apprise URL. It is sealed, and never shown again.")]
    reader: Annotated[str | None, Meta(description="For chat, the account whose rights the channel has.")] = None
    link: Annotated[str, Meta(description="The web app's address, for links in messages.")] = ""


class ChannelView(Struct):
    name: str
    kind: Literal["mail", "chat"]
    service: Annotated[str, Meta(description="The URL's scheme and host.")]
    reader: str | None
    link: str
    waiting: Annotated[int, Meta(description="How many messages are yet to be delivered.")]
    waiting_since: str | None
    error: str | None
    retry_at: str | None
    delivered: Annotated[str | None, Meta(description="When it last took a message.")]


class ChannelList(Struct):
    channels: list[ChannelView]


class ChannelTest(Struct, forbid_unknown_fields=True):
    name: str
    to: Annotated[str | None, Meta(description="For mail. By default, the caller's own address.")] = None


class Tested(Struct):
    sent: bool
    error: str | None


def _view(status: ChannelStatus) -> ChannelView:
    one, backlog = status.channel, status.backlog
    since, retry_at, delivered = (iso_time(t) if t else None for t in (backlog.oldest, one.retry_at, one.delivered))
    return ChannelView(
        one.name,
        one.kind,
        one.service,
        status.reader,
        one.link,
        backlog.messages,
        since,
        status.fault,
        retry_at,
        delivered,
    )


@get("/v1/watches", responses=problems())
async def list_watches(request: Call) -> WatchList:
    """What the caller watches."""
    found = await request.catalog.read(request.caller, watches.watched)
    return WatchList([Watched(node.urn, node.kind, node.name) for node in found])


@post("/v1/watches", status_code=204, responses=problems(404, 413), body=Watch)
async def watch(request: Call) -> None:
    """Be told of an entity, and of all that it holds, as its owners are."""
    body = await request.parse(Watch)
    await request.catalog.write(request.caller, lambda transaction: watches.watch(transaction, body.urn))


@delete("/v1/watches", responses=problems())
async def unwatch(request: Call, urn: FromQuery[str]) -> None:
    """Stop watching an entity."""
    await request.catalog.write(request.caller, lambda transaction: watches.unwatch(transaction, urn))


@get("/v1/inbox", responses=problems())
async def read_inbox(
    request: Call,
    unread: Annotated[bool, QueryParameter(description="Only what is not marked as read.")] = False,
    limit: Annotated[int, QueryParameter(ge=1, le=100)] = 20,
    cursor: Annotated[int | None, QueryParameter(ge=0, le=inbox.LAST_ID)] = None,
) -> Inbox:
    """The caller's messages."""

    def read(snapshot: Snapshot) -> Inbox:
        page = inbox.page_of(snapshot, inbox.LAST_ID if cursor is None else cursor, limit, unread)
        messages = [
            InboxMessage(**structs.asdict(one.message), id=one.id, time=iso_time(one.time), unread=one.is_unread)
            for one in page.entries
        ]
        mail = MailView(*request.catalog.channels.mail_settings(snapshot))
        return Inbox(messages, page.cursor, inbox.count_unread(snapshot), mail)

    return await request.catalog.read(request.caller, read)


@post("/v1/inbox/read", status_code=204, responses=problems(), body=Reading)
async def mark_read(request: Call) -> None:
    """Mark messages as read."""
    body = await request.parse(Reading)
    await request.catalog.write(request.caller, lambda one: inbox.mark_read(one, body.ids, body.through))


@post("/v1/inbox/mail", status_code=204, responses=problems(), body=MailChoice)
async def choose_mail(request: Call) -> None:
    """Turn the caller's mail on or off. The inbox gets every message either way."""
    body = await request.parse(MailChoice)
    await request.catalog.write(request.caller, lambda transaction: inbox.set_wants_mail(transaction, body.wanted))


@get("/v1/channels", responses=problems())
async def list_channels(request: Call) -> ChannelList:
    """Every channel, with its backlog and what holds that up."""
    return ChannelList([_view(status) for status in await request.catalog.channels.every(request.caller)])


@post("/v1/channels", status_code=200, responses=problems(409, 413), body=ChannelRequest)
async def put_channel(request: Call) -> ChannelView:
    """Set up mail or a chat channel, or replace the settings of the one that has this name."""
    body = await request.parse(ChannelRequest)
    return _view(await request.catalog.channels.put(request.caller, body.name, body.url, body.reader, body.link))


@delete("/v1/channels", responses=problems(404))
async def delete_channel(request: Call, name: FromQuery[str]) -> None:
    """Delete a channel, with the messages that it has not delivered."""
    await request.catalog.channels.delete(request.caller, name)


@post("/v1/channels/test", status_code=200, responses=problems(404), body=ChannelTest)
async def send_test(request: Call) -> Tested:
    """Send a test message now."""
    body = await request.parse(ChannelTest)
    error = await request.catalog.channels.test(request.caller, body.name, body.to)
    return Tested(error is None, error)


ROUTES = [
    list_watches,
    watch,
    unwatch,
    read_inbox,
    mark_read,
    choose_mail,
    list_channels,
    put_channel,
    delete_channel,
    send_test,
]
