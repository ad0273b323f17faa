"""The rules for reaching a database: which hosts and files may be opened, and how a connection is tested."""

import asyncio
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lakemark.catalog.access.allow_list import AllowList
from lakemark.catalog.core.background import in_background
from lakemark.model import limits
from lakemark.model.addresses import Address, ConnectionFailed
from lakemark.model.budgets import Budget
from lakemark.model.errors import Invalid, clip
from lakemark.model.records import Caller


class Connections:
    def __init__(self, folders: Sequence[Path], hosts: Sequence[str]) -> None:
        """With no `hosts`, any host is allowed."""
        self._hosts = AllowList("--crawl-allow", hosts, allows_public=False) if hosts else None
        self._folders = [folder.resolve() for folder in folders]
        self._tests = Budget(limits.CONNECTION_TESTS_AT_ONCE, "the connection tests")
        # A test gives its part back from its own thread, which can outlast the request.
        self._lock = threading.Lock()

    async def allowed(self, address: Address) -> Address:
        """What to connect to: the file with its links followed, or the host with the addresses that were checked."""
        if address.platform == "sqlite":
            return self._allowed_file(address)
        if self._hosts is None:
            return address
        return replace(address, pinned=tuple(map(str, await self._hosts.addresses(address.host))))

    def _allowed_file(self, address: Address) -> Address:
        path = Path(os.path.realpath(address.database))
        if not any(path.is_relative_to(folder) for folder in self._folders):
            raise Invalid(f"{clip(address.database)} is in none of the folders given to the server as --crawl-folder")
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            raise Invalid(f"{clip(address.database)} is not a file")
        return replace(address, database=str(path))

    async def test(self, caller: Caller, address: Address) -> None:
        address = await self.allowed(address)
        with self._lock:
            self._tests.take(caller.name)

        def check() -> None:
            try:
                from lakemark.sources import connections

                connections.check(address)
            finally:
                with self._lock:
                    self._tests.give_back(caller.name)

        try:
            await asyncio.wait_for(asyncio.wrap_future(in_background(check)), 3 * limits.CONNECT_SECONDS)
        except TimeoutError:
            raise ConnectionFailed(f"{address.host} did not answer in {3 * limits.CONNECT_SECONDS} seconds") from None
