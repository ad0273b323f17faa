"""The rules for reaching a database: which files may be opened, and how a connection is tested."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from lakemark.model import limits
from lakemark.model.addresses import Address, ConnectionFailed
from lakemark.model.errors import Invalid, Overloaded, clip

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> "Future[T]":
    """On a thread that nothing waits for. A pool's would hold up a shutdown for as long as a database is silent."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="source", daemon=True).start()
    return future


class Connections:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = [folder.resolve() for folder in folders]
        self._tests = threading.Semaphore(limits.CONNECTION_TESTS_AT_ONCE)

    def allowed(self, address: Address) -> Address:
        """The address to connect to: for SQLite, with its links followed."""
        if address.platform != "sqlite":
            return address
        path = Path(os.path.realpath(address.database))
        if not any(path.is_relative_to(folder) for folder in self._folders):
            raise Invalid(f"{clip(address.database)} is in none of the folders given to the server as --crawl-folder")
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            raise Invalid(f"{clip(address.database)} is not a file")
        return replace(address, database=str(path))

    async def test(self, address: Address) -> None:
        address = self.allowed(address)
        if not self._tests.acquire(blocking=False):
            raise Overloaded("too many connections are being tested; try again")

        def check() -> None:
            try:
                from lakemark.sources import connections

                connections.check(address)
            finally:
                self._tests.release()

        try:
            await asyncio.wait_for(asyncio.wrap_future(in_background(check)), 3 * limits.CONNECT_SECONDS)
        except TimeoutError:
            raise ConnectionFailed(f"{address.host} did not answer in {3 * limits.CONNECT_SECONDS} seconds") from None
