"""Sharing what the server has only so much of, so that no caller can take it from the others."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from lakemark.model.errors import Overloaded


def within_share(held: int, used: int, total: int) -> bool:
    """A caller may take more while it holds less than is free.

    Alone it can take half, and the next one half of the rest, so something is left for a newcomer.
    """
    return held < total - used


def overloaded(what: str) -> Overloaded:
    return Overloaded(f"you have used your share of {what}; try again")


class Budget:
    """An amount that callers hold parts of. For one thread."""

    def __init__(self, total: int, what: str) -> None:
        self._total, self._what = total, what
        self._used = 0
        self._held: dict[str, int] = {}

    def has_room(self, holder: str) -> bool:
        return within_share(self._held.get(holder, 0), self._used, self._total)

    def take(self, holder: str, amount: int = 1) -> None:
        if not self.has_room(holder):
            raise overloaded(self._what)
        self.add(holder, amount)

    def add(self, holder: str, amount: int) -> None:
        """For what cannot be refused."""
        self._held[holder] = self._held.get(holder, 0) + amount
        self._used += amount

    def give_back(self, holder: str, amount: int = 1) -> None:
        self._used -= amount
        if left := self._held.pop(holder) - amount:
            self._held[holder] = left


class Turns:
    """Lets each caller do only a few things at once. The rest wait behind its own work, and not in front of others'."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        # The semaphore, and how many hold it or wait for it.
        self._lines: dict[Hashable, tuple[asyncio.Semaphore, int]] = {}

    @asynccontextmanager
    async def of(self, holder: str) -> AsyncIterator[None]:
        # Background jobs have event loops of their own, and a semaphore belongs to one.
        key = asyncio.get_running_loop(), holder
        semaphore, count = self._lines.get(key) or (asyncio.Semaphore(self._at_once), 0)
        self._lines[key] = semaphore, count + 1
        try:
            async with semaphore:
                yield
        finally:
            if count := self._lines.pop(key)[1] - 1:
                self._lines[key] = semaphore, count
