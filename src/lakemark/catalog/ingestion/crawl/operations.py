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
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.personal_data import jobs as classification
from lakemark.catalog.ingestion import other_names, source_removal
from lakemark.catalog.ingestion.crawl import databases, scheduling
from lakemark.catalog.ingestion.crawl.connections import Connections
from lakemark.catalog.ingestion.crawl.databases import Registration, SourceEdit, find_database, require_usable
from lakemark.catalog.ingestion.crawl.job_state import CRAWL, CrawlSettings
from lakemark.catalog.ingestion.job_records import TICKETS, JobRecord, JobRecords, if_open
from lakemark.catalog.ingestion.other_names import OtherNames
from lakemark.catalog.ingestion.source_removal import Removal
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model import limits, urns
from lakemark.model.access import Right
from lakemark.model.addresses import PASSWORD, URL, Address
from lakemark.model.errors import Conflict, Forbidden, Invalid, clip
from lakemark.model.records import Caller, Node
from lakemark.model.secret_masks import refuse_masks
from lakemark.sources.registry import address_if_any, address_of, default_name, parse_url, stored_as
from lakemark.store import jobs, schedules
from lakemark.store.database import Connection
from lakemark.store.schedules import Schedule

__all__ = ["Crawls", "RegisteredDatabase", "Registration", "Schedule", "SourceEdit"]


class RegisteredDatabase(Struct):
    system: Node
    # With no password.
    url: str
    schedule: Schedule | None
    other_names: OtherNames
    # With a mask for the password. None if it has no URL that can be crawled.
    address: Address | None


class Crawls:
    def __init__(self, executor: Executor, sealed: Secrets, records: JobRecords, connections: Connections) -> None:
        self._executor, self._secrets, self._records = executor, sealed, records
        self._connections = connections
        # Set when a crawl has been queued.
        self.arrived = threading.Event()

    async def register(self, caller: Caller, given: Registration) -> RegisteredDatabase:
        """Connects first, so that a mistake in the URL leaves nothing behind."""
        address = parse_url(given.url)
        refuse_masks(stored_as(address))
        known = await self._executor.read(
            caller, lambda snapshot: databases.registered(snapshot, given.name or default_name(address))
        )
        if known is None:
            await self._test_new(caller, urns.DEFAULT_METALAKE, address)
        elif await self._executor.read(
            caller, lambda snapshot: databases.is_new_login(snapshot, self._secrets, known, address)
        ):
            await self._connections.test(caller, address)
        return await self._executor.write(
            caller,
            lambda transaction: _database(transaction, databases.register(transaction, self._secrets, given, address)),
        )

    async def get(self, caller: Caller, system: str) -> RegisteredDatabase:
        return await self._executor.read(caller, lambda snapshot: _database(snapshot, find_database(snapshot, system)))

    async def edit(self, caller: Caller, given: SourceEdit) -> RegisteredDatabase:
        """Connects first, so that a mistake leaves the source as it was."""

        def plan(snapshot: Snapshot) -> tuple[Node, databases.Reconnection | None]:
            node = find_database(snapshot, given.system)
            return node, databases.reconnection(snapshot, self._secrets, node, given)

        node, tried = await self._executor.read(caller, plan)
        if tried is not None:
            await self._secrets.note_reveal(caller, node, [PASSWORD] if tried.reveals_password else [])
            await self._connections.test(caller, tried.new)

        def work(transaction: Transaction) -> RegisteredDatabase:
            if plan(transaction)[1] != tried:
                raise Conflict(f'"{node.name}" was changed meanwhile; try again')
            if tried is not None:
                databases.reconnect(transaction, self._secrets, node, tried.old, tried.new)
            if given.add != OtherNames() or given.remove != OtherNames():
                other_names.change(transaction, node, given.add, given.remove)
            return _database(transaction, node)

        return await self._executor.write(caller, work)

    async def remove(self, caller: Caller, system: str, delete_tables: bool) -> Removal:
        def work(transaction: Transaction) -> Removal:
            return source_removal.remove(transaction, self._secrets, find_database(transaction, system), delete_tables)

        return await self._executor.write(caller, work)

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
            if not used or ((old := address_if_any({**stored, **opened})) and old.recipient == address.recipient):
                return node, address, []
            snapshot.authorizer.require(node, Right.REVEAL, "send to another host, database or user the secrets of")
            return node, address, list(used)

        node, address, revealed = await self._executor.read(caller, choose)
        await self._secrets.note_reveal(caller, node, revealed)
        await self._connections.test(caller, address)

    async def test_url(self, caller: Caller, url: str) -> None:
        await self._test_new(caller, urns.DEFAULT_METALAKE, parse_url(url))

    async def test_properties(self, caller: Caller, metalake: str, properties: Mapping[str, str]) -> None:
        await self._test_new(caller, metalake, address_of(properties))

    async def _test_new(self, caller: Caller, metalake: str, address: Address) -> None:
        """For those who could register it."""

        def may(snapshot: Snapshot) -> bool:
            return (node := snapshot.node(metalake)) is not None and bool(
                snapshot.authorizer.rights(node) & Right.CREATE_SYSTEM
            )

        if not await self._executor.read(caller, may):
            raise Forbidden(f"{clip(caller.name)} may not register databases")
        await self._connections.test(caller, address)

    async def start(
        self,
        caller: Caller,
        system: str,
        dry_run: bool = False,
        force: bool = False,
        url: str | None = None,
        confirms: int | None = None,
    ) -> JobRecord:
        """A dry run can compare the system with another database, at `url`. No stored secret is then used.

        `confirms` is an earlier crawl that met a mass deletion. Only the tables that it missed are deleted.
        """
        if url is not None and not dry_run:
            raise Invalid("only a dry run can read another URL than the system's own")

        def choose(snapshot: Snapshot) -> tuple[Node, Address]:
            node = find_database(snapshot, system)
            return node, databases.stored_address(snapshot, self._secrets, node)

        (node, stored), ticket = await self._executor.read(caller, choose), secrets.token_hex(12)
        if confirms is not None:
            earlier = await self._records.get(caller, confirms)
            if earlier.subject != node.id or not earlier.state.get("missing"):
                raise Conflict(f'job {confirms} is not a crawl of "{node.name}" that met a mass deletion')
        address = stored if url is None else parse_url(url)
        await self._connections.allowed(address)
        other = None if url is None or address.stands_for(stored) else address
        settings = CrawlSettings(dry_run, force, confirms, ticket=ticket if other else None)

        def seal(db: Connection) -> None:
            if other:
                self._secrets.seal(db, TICKETS, {ticket: msgspec.json.encode(other).decode()})

        job = await self._records.submit(caller, CRAWL, node, msgspec.to_builtins(settings), {}, alongside=seal)
        self.arrived.set()
        return job

    async def classify(self, caller: Caller, urn: str, tag: str | None = None) -> JobRecord:
        """It shares the queue of crawls, as it may read their sources."""
        job = await self._executor.write(caller, lambda transaction: classification.queue(transaction, urn, tag))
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


def _database(snapshot: Snapshot, system: Node) -> RegisteredDatabase:
    properties, schedule = systems.properties(snapshot, system), schedules.of_system(unfiltered(snapshot), system.id)
    names = other_names.of_system(snapshot, system)
    return RegisteredDatabase(system, properties.get(URL, ""), schedule, names, address_if_any(properties))
