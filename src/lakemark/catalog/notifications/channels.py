"""The channels that an admin sets up: one mail server, and any rooms in chat services."""

import asyncio
import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from lakemark.catalog.access.allow_list import AllowList
from lakemark.catalog.access.authorizer import require_admin
from lakemark.catalog.core.background import in_background
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.notifications.apprise_targets import Target
from lakemark.catalog.notifications.messages import compose
from lakemark.catalog.notifications.plain_text import Text, as_chat, as_mail
from lakemark.catalog.notifications.recipients import (
    LoginMode,
    address_of,
    is_address,
    name_of,
    rights_of,
    stored_login_mode,
)
from lakemark.catalog.notifications.watches import person_of
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model import limits
from lakemark.model.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable, clip
from lakemark.model.names import check_name
from lakemark.model.records import Caller, now_millis
from lakemark.store import accounts, announcements, channels, notices, secrets
from lakemark.store.channels import Backlog, Channel, Waiting
from lakemark.store.database import Connection
from lakemark.store.store import Store

T = TypeVar("T")
_LINK = re.compile(r"(?=.{1,255}\Z)https?://[\w.:\[\]-]+(?:/[\w./~%-]*)?", re.ASCII)
_TEST = Text("A test message from Lakemark", "This channel works.")


class ChannelStatus(NamedTuple):
    channel: Channel
    reader: str | None
    backlog: Backlog
    # Why messages wait, or none are sent.
    fault: str | None


class MailSettings(NamedTuple):
    is_wanted: bool
    address: str | None
    # Whether there is a mail server.
    is_available: bool


class Letter(NamedTuple):
    url: str
    text: Text
    address: str | None


def _node(id_: int) -> int:
    """Where a channel's URL is sealed: under a node id that no entity and no webhook has."""
    return -(2**62) - id_


class Channels:
    def __init__(self, store: Store, vault: Secrets, guard: AllowList, mode: LoginMode | None) -> None:
        """`mode` is None in a worker."""
        self.guard = guard
        self._store, self._secrets, self._mode = store, vault, mode
        has_provider = mode is LoginMode.PROVIDER
        if mode and store.snapshot(lambda db: announcements.setting(db, "has_provider")) != has_provider:
            store.submit(lambda db: announcements.put_setting(db, "has_provider", int(has_provider))).result()

    def login_mode(self, db: Connection) -> LoginMode:
        return self._mode or stored_login_mode(db)

    async def put(self, caller: Caller, name: str, url: str, reader: str | None, link: str) -> ChannelStatus:
        """A channel that has the name already gets the new settings, and keeps the messages that wait."""
        require_admin(caller, "manage channels")
        check_name(name, "the channel's name")
        if reader is not None:
            check_name(reader, "the reader's name")
        if link and not _LINK.fullmatch(link):
            raise Invalid("link must be the web app's address, such as https://catalog.example.com")
        target = await _blocking(lambda: Target(url))
        if (reader is None) != (target.kind == "mail"):
            raise Invalid(
                "a chat channel needs a reader, whose rights it has; mail takes none, as it has each person's"
            )
        await _blocking(lambda: target.check(self.guard))

        def work(db: Connection) -> ChannelStatus:
            if reader and self.login_mode(db) is not LoginMode.LOCAL and accounts.account(db, reader) is None:
                raise Invalid(f'the reader must be an account, and there is none called "{clip(reader)}"')
            id_, urn = _place_for(db, name, target), reader and Caller(reader).urn
            channels.configure(db, id_, str(target), link.rstrip("/"), urn)
            self._secrets.seal(db, _node(id_), {"url": url})
            return next(one for one in self._statuses(db) if one.channel.id == id_)

        return await self._store.transact(work)

    async def every(self, caller: Caller) -> list[ChannelStatus]:
        require_admin(caller, "manage channels")
        return await self._store.read(self._statuses)

    async def delete(self, caller: Caller, name: str) -> None:
        """With the messages that wait. Needs no key, so it is also the way out when one is lost."""
        require_admin(caller, "manage channels")

        def work(db: Connection) -> None:
            id_ = _named(db, name).id
            channels.delete(db, id_)
            secrets.delete_of(db, [_node(id_)])

        await self._store.transact(work)

    async def test(self, caller: Caller, name: str, address: str | None) -> str | None:
        """Sends a message now, and gives the error if there is one. A success cuts short the wait for a retry."""
        require_admin(caller, "manage channels")

        def read(db: Connection) -> tuple[int, Letter]:
            channel = _named(db, name)
            to = address or address_of(db, self.login_mode(db), caller.urn)
            if channel.kind == "mail" and not is_address(to):
                raise Invalid("a test mail needs an address to go to, such as you@example.com")
            return channel.id, Letter(self._url(db, channel), _TEST, to if channel.kind == "mail" else None)

        def worked(db: Connection) -> None:
            channels.note_success(db, id_, now_millis())
            channels.retry_now(db, id_)

        id_, letter = await self._store.read(read)
        try:
            await _blocking(lambda: self.send(letter))
        except (Unavailable, Invalid) as error:
            return str(error)
        await self._store.transact(worked)
        return None

    def mail_settings(self, snapshot: Snapshot) -> MailSettings:
        """The caller's own."""
        db, person = unfiltered(snapshot), person_of(snapshot)
        is_available = any(one.kind == "mail" for one in channels.every(db))
        return MailSettings(
            not notices.refuses_mail(db, person), address_of(db, self.login_mode(db), person), is_available
        )

    def letter(self, db: Connection, channel: Channel, waiting: Waiting) -> Letter | None:
        """For the delivering job: no door may show it. None if, by today's rights and wishes, nothing is to be sent."""
        mode, is_mail = self.login_mode(db), channel.kind == "mail"
        reader = waiting.recipient if is_mail else channel.reader
        caller = rights_of(db, mode, reader) if reader else None
        address = address_of(db, mode, waiting.recipient) if is_mail else None
        if caller is None or (is_mail and (address is None or notices.refuses_mail(db, waiting.recipient))):
            return None
        if (message := compose(Snapshot(db, self._store.registry, caller), waiting.notice)) is None:
            return None
        return Letter(self._url(db, channel), (as_mail if is_mail else as_chat)(message, channel.link), address)

    def send(self, letter: Letter) -> None:
        """Blocks."""
        try:
            Target(letter.url).send(self.guard, letter.text, letter.address)
        except (Unavailable, Invalid):
            raise
        except Exception as error:
            # A library's message could quote the URL.
            raise Unavailable(f"unexpected {type(error).__name__}") from None

    def _url(self, db: Connection, channel: Channel) -> str:
        return self._secrets.unseal(db, _node(channel.id))["url"]

    def _statuses(self, db: Connection) -> list[ChannelStatus]:
        backlogs, mode, found = channels.backlogs(db), self.login_mode(db), []
        for channel in channels.every(db):
            backlog = backlogs.get(channel.id, Backlog())
            fault = channel.error or backlog.refusal
            if channel.kind == "chat" and not (channel.reader and rights_of(db, mode, channel.reader)):
                fault = "its reader's account is disabled or deleted, so it is told nothing"
            found.append(ChannelStatus(channel, channel.reader and name_of(channel.reader), backlog, fault))
        return found


def _named(db: Connection, name: str) -> Channel:
    for channel in channels.every(db):
        if channel.name == name:
            return channel
    raise NotFound(f'there is no channel "{clip(name)}"')


def _place_for(db: Connection, name: str, target: Target) -> int:
    every = channels.every(db)
    for channel in every:
        if channel.name == name and channel.kind != target.kind:
            raise Conflict(f'the channel "{clip(name)}" is for {channel.kind}; choose another name')
        if channel.name != name and channel.kind == target.kind == "mail":
            raise Conflict(f'mail goes through the channel "{clip(channel.name)}"; use that name to replace its URL')
    if known := [channel.id for channel in every if channel.name == name]:
        return known[0]
    if len(every) >= limits.CHANNELS:
        raise TooLarge(f"a catalog can have {limits.CHANNELS} channels; delete one first")
    return channels.create(db, name, target.kind)


async def _blocking(work: Callable[[], T]) -> T:
    try:
        return await asyncio.wait_for(asyncio.wrap_future(in_background(work)), limits.SEND_SECONDS)
    except TimeoutError:
        raise Unavailable("the channel's server did not answer in time") from None
