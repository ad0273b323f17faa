"""The rules for reaching a source: which hosts and files may be opened, and how a connection is tested."""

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
from lakemark.sources import reading
from lakemark.sources.files.storage import allowed_path
from lakemark.sources.registry import connector_of


class Connections:
    def __init__(self, folders: Sequence[Path], hosts: Sequence[str]) -> None:
        """With no `hosts`, any host is allowed."""
        self._hosts = AllowList("--crawl-allow", hosts, allows_public=False) if hosts else None
        self._folders = tuple(str(folder.resolve()) for folder in folders)
        self._tests = Budget(limits.CONNECTION_TESTS_AT_ONCE, "the connection tests")
        # A test gives its part back from its own thread, which can outlast the request.
        self._lock = threading.Lock()

    async def allowed(self, address: Address) -> Address:
        """What to connect to: the path with its links followed, or the host with the addresses that were checked."""
        storage = address.storage and await self.allowed(address.storage)
        address = replace(address, storage=storage, folders=self._folders)
        if not address.host:
            return replace(address, database=self._allowed_path(address))
        if self._hosts is None:
            return address
        return replace(address, pinned=tuple(map(str, await self._hosts.addresses(address.host))))

    def _allowed_path(self, address: Address) -> str:
        path, is_folder = allowed_path(address.database, self._folders), connector_of(address).is_folder
        # Those of `Path` raise for a name that is too long.
        if not (os.path.isdir if is_folder else os.path.isfile)(path):
            raise Invalid(f"{clip(address.database)} is not a {'folder' if is_folder else 'file'}")
        return path

    async def test(self, caller: Caller, address: Address) -> None:
        address = await self.allowed(address)
        with self._lock:
            self._tests.take(caller.name)

        def check() -> None:
            try:
                reading.check(address)
            finally:
                with self._lock:
                    self._tests.give_back(caller.name)

        try:
            await asyncio.wait_for(asyncio.wrap_future(in_background(check)), 3 * limits.CONNECT_SECONDS)
        except TimeoutError:
            raise ConnectionFailed(f"{address.host} did not answer in {3 * limits.CONNECT_SECONDS} seconds") from None
