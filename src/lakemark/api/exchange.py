"""One request on the wire: what it holds of the server's budgets, and how long its client may keep it waiting."""

import asyncio
import json
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from lakemark.catalog.core.warnings import gather_warnings
from lakemark.model import limits
from lakemark.model.budgets import Budget
from lakemark.model.errors import Invalid, TimedOut, TooLarge, clip

# Proxies refuse replies with long headers.
_WARNINGS = 3
# A larger reply is sent in pieces. The HTTP server would keep a whole one for as long as its client did not read it.
_WHOLE_REPLY_BYTES = 1024 * 1024
_PIECE_BYTES = 256 * 1024
# A body that has not moved for this long gives way to others of its caller, or if refused is waited for no more.
_STALLED_SECONDS = 1
# How long the rest of a refused body is read and dropped.
_DROPPING_SECONDS = 10


class Traffic:
    """What the requests of callers share. Strangers, who have not logged in, have a smaller one to themselves."""

    def __init__(self, is_for_strangers: bool) -> None:
        self.is_for_strangers = is_for_strangers
        most = limits.STRANGER_REQUESTS_AT_ONCE if is_for_strangers else limits.REQUESTS_AT_ONCE
        self.requests = Budget(most, "the requests under way")
        self.bodies = Budget(limits.BODY_BYTES_AT_ONCE, "the memory for large requests")
        self.replies = Budget(limits.REPLY_BYTES_AT_ONCE, "the memory for large replies")
        self.patience = limits.STRANGER_SILENCE_SECONDS if is_for_strangers else limits.SILENCE_SECONDS
        # Those that wait for their client, the longest wait first, with its start.
        self.waiting: dict[Exchange, float] = {}

    def make_room(self, budget: Budget, holder: str, stalled_for: float) -> None:
        """Cut off the holder's own stalled requests. Addresses are cheap, so for a stranger any stranger's will do."""
        latest = time.monotonic() - stalled_for
        while not budget.has_room(holder):
            for one, since in self.waiting.items():
                if since > latest:
                    return
                if (self.is_for_strangers or one.holder == holder) and budget in one.held:
                    one.cut_off()
                    break
            else:
                return


class Exchange:
    """Gives a door its `receive` and `send`."""

    status = 0
    holder = ""
    _traffic: Traffic
    _timer: asyncio.Timeout
    _patience: float
    _received = 0
    _is_received = False
    _is_given_up = False
    # The messages of a refusal that wait for `finish`, as the client is still sending.
    postponed: list[Any] | None = None

    def __init__(self, scope: Any, receive: Any, send: Any) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._warnings = gather_warnings()
        self.held: dict[Budget, int] = {}

    def admit(self, traffic: Traffic, holder: str) -> None:
        self._traffic, self.holder, self._patience = traffic, holder, traffic.patience
        if traffic.waiting:
            traffic.make_room(traffic.requests, holder, 0)
        traffic.requests.take(holder)
        self.held[traffic.requests] = 1
        if traffic.is_for_strangers:
            _check_stranger_body(self._announced_bytes() or 0)

    def release(self) -> None:
        while self.held:
            budget, amount = self.held.popitem()
            budget.give_back(self.holder, amount)

    def cut_off(self) -> None:
        del self._traffic.waiting[self]
        self._is_given_up = True
        self.release()
        if not self._timer.expired():
            self._timer.reschedule(0)

    async def receive(self) -> Any:
        if self._is_received:
            return await self._receive()
        message = await self._from_client(self._receive())
        self._is_received = not message.get("more_body")
        if message["type"] == "http.disconnect":
            raise Invalid("the connection was closed before the end of the request body")
        size = len(message.get("body", b""))
        self._credit(size)
        self._received += size
        if self._received > limits.SMALL_BODY_BYTES:
            self._hold_body()
        return message

    async def send(self, message: Any) -> None:
        if "status" in message:
            self.status = message["status"]
            if self._warnings:
                message["headers"] = [*message["headers"], *map(_warning_header, _first(self._warnings))]
            if self.status >= 400 and self._is_still_sending():
                self.postponed = []
        if self.postponed is not None:
            self.postponed.append(message)
        elif len(message.get("body", b"")) > _WHOLE_REPLY_BYTES and self.held:
            await self._send_in_pieces(message)
        else:
            await self._send(message)

    async def finish(self) -> None:
        """Drop the rest of the body, then refuse. Most clients read nothing until they have sent it all."""
        end = time.monotonic() + _DROPPING_SECONDS
        with suppress(TimeoutError):
            while time.monotonic() < end:
                if not (await asyncio.wait_for(self._receive(), _STALLED_SECONDS)).get("more_body"):
                    break
        for message in self.postponed or ():
            await self._send(message)

    def _hold_body(self) -> None:
        if self._traffic.is_for_strangers:
            _check_stranger_body(self._received)
        bodies = self._traffic.bodies
        # Only uploads can pass the limit of one body, and those go to disk.
        size = min(self._received, limits.BODY_BYTES)
        if more := size - self.held.get(bodies, 0):
            self._traffic.make_room(bodies, self.holder, _STALLED_SECONDS)
            bodies.take(self.holder, more)
            self.held[bodies] = size

    async def _send_in_pieces(self, message: Any) -> None:
        """The work is done, so the reply cannot be refused. If it is given up, the client sees that it is short."""
        body, replies = message["body"], self._traffic.replies
        self._traffic.make_room(replies, self.holder, 0)
        replies.add(self.holder, len(body))
        self.held[replies] = self.held.get(replies, 0) + len(body)
        with suppress(TimedOut):
            for start in range(0, len(body), _PIECE_BYTES):
                piece = {"type": "http.response.body", "body": body[start : start + _PIECE_BYTES], "more_body": True}
                await self._from_client(self._send(piece))
                self._credit(_PIECE_BYTES)
            await self._from_client(self._send({**message, "body": b""}))

    async def _from_client(self, step: Awaitable[Any]) -> Any:
        """Wait for something that the client can hold up."""
        started = self._traffic.waiting[self] = time.monotonic()
        try:
            async with asyncio.timeout(self._patience) as self._timer:
                result = await step
        except TimeoutError:
            self._is_given_up = True
        finally:
            self._traffic.waiting.pop(self, None)
        if self._is_given_up:
            raise TimedOut("the request body arrived too slowly; send it again")
        self._patience -= time.monotonic() - started
        return result

    def _credit(self, size: int) -> None:
        """Bytes earn time, so a trickle runs out of it as silence does."""
        self._patience = min(self._patience + size / limits.SLOWEST_BYTES_A_SECOND, self._traffic.patience)

    def _announced_bytes(self) -> int | None:
        """None for a body in chunks."""
        headers = dict(self._scope["headers"])
        if b"transfer-encoding" in headers:
            return None
        length = headers.get(b"content-length", b"")
        return int(length[:20]) if length.isdigit() else 0

    def _is_still_sending(self) -> bool:
        # HTTP/2 can end one stream and keep the connection.
        if self._is_received or self._is_given_up or self._scope["http_version"] == "2":
            return False
        # Such a client sends nothing until it is asked to, which reading would do.
        is_waiting = not self._received and b"expect" in dict(self._scope["headers"])
        return not is_waiting and self._announced_bytes() != 0


def _check_stranger_body(size: int) -> None:
    if size > limits.SMALL_BODY_BYTES:
        raise TooLarge(f"the request body is larger than the limit of {limits.SMALL_BODY_BYTES:,} bytes before a login")


def _first(warnings: list[str]) -> list[str]:
    more = len(warnings) - _WARNINGS
    return [*warnings[:_WARNINGS], f"and {more:,} more"] if more > 0 else warnings


def _warning_header(text: str) -> tuple[bytes, bytes]:
    """As JSON in ASCII, which is also one of HTTP's quoted strings."""
    return b"warning", b"299 lakemark " + json.dumps(clip(text, 400)).encode()
