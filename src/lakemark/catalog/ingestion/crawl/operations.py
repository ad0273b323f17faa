"""Registering, testing, crawling and scheduling databases. A system is named by its URN or its name."""

import asyncio
import secrets
import threading
from collections.abc import Mapping

import msgspec
from msgspec import Struct

from lakemark.catalog.assets import systems
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.crawl import databases, scheduling
from lakemark.catalog.ingestion.crawl.connections import Connections
from lakemark.catalog.ingestion.crawl.databases import Registration, find_database, require_usable
from lakemark.catalog.ingestion.crawl.job_state import CRAWL, CrawlReport, CrawlSettings, CrawlState
from lakemark.catalog.ingestion.job_records import TICKETS, JobRecord, JobRecords, if_open
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model import limits, urns
from lakemark.model.access import Right
from lakemark.model.addresses import URL, Address, address_of, parse_url
from lakemark.model.errors import Forbidden, Invalid, clip
from lakemark.model.records import Caller, Node
from lakemark.model.secret_masks import refuse_masks
from lakemark.store import jobs, schedules
from lakemark.store.database import Connection
from lakemark.store.schedules import Schedule

__all__ = ["Crawls", "RegisteredDatabase", "Registration", "Schedule", "report_of"]


class RegisteredDatabase(Struct):
    system: Node
    # With no password.
    url: str
    schedule: Schedule | None


class Crawls:
    def __init__(self, executor: Executor, sealed: Secrets, records: JobRecords, connections: Connections) -> None:
        self._executor, self._secrets, self._records = executor, sealed, records
        self._connections = connections
        # Set when a crawl has been queued.
        self.arrived = threading.Event()

    async def register(self, caller: Caller, given: Registration) -> RegisteredDatabase:
        """Connects first, so that a mistake in the URL leaves nothing behind."""
        address = parse_url(given.url)
        refuse_masks(address.properties)
        known = await self._executor.read(
            caller, lambda snapshot: databases.registered(snapshot, given.name or address.name)
        )
        if known is None:
            await self.test_new(caller, urns.DEFAULT_METALAKE, address)
        elif await self._executor.read(
            caller, lambda snapshot: databases.is_new_login(snapshot, self._secrets, known, address)
        ):
            await self._connections.test(address)
        return await self._executor.write(
            caller,
            lambda transaction: _database(transaction, databases.register(transaction, self._secrets, given, address)),
        )

    async def get(self, caller: Caller, system: str) -> RegisteredDatabase:
        return await self._executor.read(caller, lambda snapshot: _database(snapshot, find_database(snapshot, system)))

    async def test(self, caller: Caller, system: str, changed: Mapping[str, str] | None = None) -> None:
        """Raises `ConnectionFailed`. `changed` has all of the properties to try, with masks for stored secrets."""

        def choose(snapshot: Snapshot) -> tuple[Node, Address, list[str]]:
            node = find_database(snapshot, system)
            if changed is None:
                return node, databases.stored_address(snapshot, self._secrets, node), []
            stored = systems.properties(snapshot, node)
            opened = databases.stored_secrets(snapshot, self._secrets, node, stored)
            used = {name: value for name, value in opened.items() if changed.get(name) == stored[name]}
            address = address_of({**changed, **used})
            if not used or address.recipient == _recipient({**stored, **opened}):
                return node, address, []
            snapshot.authorizer.require(node, Right.REVEAL, "send to another host, database or user the secrets of")
            return node, address, list(used)

        node, address, revealed = await self._executor.read(caller, choose)
        await self._secrets.note_reveal(caller, node, revealed)
        await self._connections.test(address)

    async def test_url(self, caller: Caller, url: str) -> None:
        await self.test_new(caller, urns.DEFAULT_METALAKE, parse_url(url))

    async def test_new(self, caller: Caller, metalake: str, address: Address) -> None:
        """For those who could register it."""

        def may(snapshot: Snapshot) -> bool:
            return (node := snapshot.node(metalake)) is not None and bool(
                snapshot.authorizer.rights(node) & Right.CREATE_SYSTEM
            )

        if not await self._executor.read(caller, may):
            raise Forbidden(f"{clip(caller.name)} may not register databases")
        await self._connections.test(address)

    async def start(
        self, caller: Caller, system: str, dry_run: bool = False, force: bool = False, url: str | None = None
    ) -> JobRecord:
        """A dry run can compare the system with another database, at `url`. No stored secret is then used."""
        if url is not None and not dry_run:
            raise Invalid("only a dry run can read another URL than the system's own")

        def choose(snapshot: Snapshot) -> tuple[Node, Address]:
            node = find_database(snapshot, system)
            return node, databases.stored_address(snapshot, self._secrets, node)

        (node, stored), ticket = await self._executor.read(caller, choose), secrets.token_hex(12)
        address = stored if url is None else parse_url(url)
        await self._connections.allowed(address)
        other = None if url is None or address.stands_for(stored) else address
        settings = CrawlSettings(dry_run, force, ticket=ticket if other else None)

        def seal(db: Connection) -> None:
            if other:
                self._secrets.seal(db, TICKETS, {ticket: msgspec.json.encode(other).decode()})

        job = await self._records.submit(caller, CRAWL, node, msgspec.to_builtins(settings), {}, alongside=seal)
        self.arrived.set()
        return job

    def address_for(self, snapshot: Snapshot, system: Node, settings: CrawlSettings) -> Address:
        """For a job's thread. The caller's rights, the system's URL and DNS may have changed since it was queued."""
        if settings.ticket is None:
            address = databases.stored_address(snapshot, self._secrets, system)
        elif sealed := self._secrets.unseal(unfiltered(snapshot), TICKETS).get(settings.ticket):
            require_usable(snapshot, system)
            address = msgspec.json.decode(sealed, type=Address)
        else:
            raise Invalid("the URL of this dry run is no longer kept; send it again")
        return asyncio.run(self._connections.allowed(address))

    async def set_schedule(self, caller: Caller, system: str, seconds: int | None) -> RegisteredDatabase:
        """Crawl every so many seconds from now, with the caller's rights; None ends that."""
        low, high = limits.SCHEDULE_SHORTEST_SECONDS, limits.SCHEDULE_LONGEST_SECONDS
        if seconds is not None and not low <= seconds <= high:
            raise Invalid(f"the time between crawls must be from {low} to {high:,} seconds")

        def scheduled(snapshot: Snapshot) -> Node:
            node = find_database(snapshot, system)
            snapshot.authorizer.require(node, Right.WRITE, "schedule crawls of")
            return node

        def address(snapshot: Snapshot) -> Address:
            return databases.stored_address(snapshot, self._secrets, scheduled(snapshot))

        if seconds is not None:
            await self._connections.allowed(await self._executor.read(caller, address))

        @operation
        def work(edit: Editor) -> RegisteredDatabase:
            node = scheduled(edit)
            if seconds is None:
                schedules.delete_of(unfiltered(edit), [node.id])
            else:
                schedules.put(unfiltered(edit), scheduling.new_schedule(unfiltered(edit), caller, node.id, seconds))
            return _database(edit, node)

        return await self._executor.write(caller, work)

    async def jobs(self, caller: Caller, system: str, limit: int = 20) -> list[JobRecord]:
        """Of a system's newest loads and crawls, those that are open to the caller."""

        def work(snapshot: Snapshot) -> list[JobRecord]:
            newest = jobs.newest_of(unfiltered(snapshot), find_database(snapshot, system).id, limit)
            return [job for job in newest if if_open(unfiltered(snapshot), caller, job)]

        return await self._executor.read(caller, work)


def _recipient(properties: Mapping[str, str]) -> tuple[object, ...] | None:
    try:
        return address_of(properties).recipient
    except Invalid:
        return None


def _database(snapshot: Snapshot, system: Node) -> RegisteredDatabase:
    url = systems.properties(snapshot, system).get(URL, "")
    return RegisteredDatabase(system, url, schedules.of_system(unfiltered(snapshot), system.id))


def report_of(caller: Caller, job: JobRecord) -> CrawlReport | None:
    """What depends on a drop was listed as the sender sees it, so those who only manage the system get no list."""
    if job.kind != CRAWL:
        return None
    report = msgspec.convert(job.state, CrawlState).report
    return msgspec.structs.replace(report, drops=[]) if caller.limited and job.actor != caller.name else report
