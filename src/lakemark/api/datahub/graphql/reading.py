"""Pacing one request's reads: what they may cost, and gathering keys into batches."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

from lakemark.model import limits
from lakemark.model.errors import TooLarge

V = TypeVar("V")
# A search, a traversal or a batch counts as this many fields.
READ_COST = 500
TOO_COSTLY = f"the request costs more than {limits.GRAPHQL_FIELDS:,} fields; ask for smaller pages or fewer fields"
TOO_LONG = f"the reply would be more than {limits.REPLY_BYTES:,} bytes; ask for smaller pages or fewer fields"
# How many turns of the event loop must pass with no field resolved before a batch is closed.
_QUIET_TURNS = 6


class Meter:
    def __init__(self) -> None:
        self.cost = 0
        # Of the reply's names and texts, and of the values that were read one by one.
        self.bytes = 0
        self._turn = asyncio.Lock()

    @property
    def is_spent(self) -> bool:
        return self.cost > limits.GRAPHQL_FIELDS or self.bytes > limits.REPLY_BYTES

    @property
    def refusal(self) -> str:
        return TOO_LONG if self.bytes > limits.REPLY_BYTES else TOO_COSTLY

    def spend(self, cost: int) -> None:
        self.cost += cost
        if self.is_spent:
            raise TooLarge(self.refusal)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Reads take turns, so a request holds one reader, and how keys are batched does not depend on timing."""
        async with self._turn:
            self.spend(READ_COST)
            yield

    async def settled(self) -> None:
        """Let every field that can go on without a read do so."""
        quiet = 0
        while quiet < _QUIET_TURNS:
            before = self.cost
            await asyncio.sleep(0)
            quiet = quiet + 1 if self.cost == before else 0


class Batcher(Generic[V]):
    """Gathers the keys that sibling fields ask for, and reads them together. `read` runs within a turn."""

    def __init__(self, meter: Meter, read: Callable[[list[str]], Awaitable[dict[str, V]]]) -> None:
        self.found: dict[str, V | None] = {}
        self._meter, self._read = meter, read
        self._batches: dict[str, asyncio.Task[None]] = {}
        self._open: tuple[list[str], asyncio.Task[None]] | None = None

    async def get(self, key: str) -> V | None:
        return (await self.many([key]))[0]

    async def many(self, keys: list[str]) -> list[V | None]:
        for batch in {self._batch_of(key) for key in keys if key not in self.found}:
            # The executor cancels the siblings of a field that fails, and others wait for the same batch.
            await asyncio.shield(batch)
        return [self.found[key] for key in keys]

    def _batch_of(self, key: str) -> asyncio.Task[None]:
        if key not in self._batches:
            if self._open is None:
                keys: list[str] = []
                self._open = keys, asyncio.create_task(self._gather(keys))
            self._open[0].append(key)
            self._batches[key] = self._open[1]
        return self._batches[key]

    async def _gather(self, keys: list[str]) -> None:
        async with self._meter.turn():
            await self._meter.settled()
            self._open = None
            for start in range(0, len(keys), limits.PAGE_SIZE):
                some = keys[start : start + limits.PAGE_SIZE]
                self.found.update({**dict.fromkeys(some), **await self._read(some)})
