"""The store: snapshots for any thread, and one thread that does all of this process's writing."""

import asyncio
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from lakemark.model.errors import Unavailable
from lakemark.model.registry import Registry
from lakemark.model.writes import Batch, Receipt
from lakemark.store import log
from lakemark.store.commit import commit
from lakemark.store.database import Connection, Database, LoopReader, NeedsThread
from lakemark.store.leadership import Leadership
from lakemark.store.progress import Progress

T = TypeVar("T")
_READ_THREADS = 6
# Waiting batches share a transaction until they add up to this many writes.
_GROUP_WRITES = 1000


class _QueuedWrite(NamedTuple):
    work: Batch | Callable[[Connection], Any]
    done: "Future[Any]"


class Store:
    def __init__(self, database: Database, registry: Registry) -> None:
        self.database = database
        self.registry = registry
        self.leadership = Leadership(database)
        self._local = threading.local()
        self._connections: list[Connection | LoopReader] = []
        self._jobs: queue.SimpleQueue[_QueuedWrite | None] = queue.SimpleQueue()
        self._closed = False
        self._memo: dict[Any, Any] = {}
        # The newest revision that this process knows of. Others may have written newer ones.
        self.head = Progress(self.snapshot(log.head))
        self._readers = ThreadPoolExecutor(_READ_THREADS, thread_name_prefix="reader")
        self._writer = threading.Thread(target=self._write_until_closed, name="writer", daemon=True)
        self._writer.start()

    def snapshot(self, read: Callable[[Connection], T]) -> T:
        """Run reads that all see the same moment, on the calling thread."""
        with self._connection().transaction() as db:
            return read(db)

    async def read(self, read: Callable[[Connection], T], quick: bool = False) -> T:
        """`quick` promises a few lookups by key, which are done on the event loop."""
        if quick:
            with suppress(NeedsThread):
                return await self._on_loop().read(read, is_one_statement=False)
        return await asyncio.get_running_loop().run_in_executor(self._readers, self.snapshot, read)

    def lookup(self, read: Callable[[Connection], T]) -> Awaitable[T]:
        """A read by key in one statement."""
        return self._on_loop().read(read, is_one_statement=True)

    async def commit(self, batch: Batch) -> Receipt:
        """Returns once the batch is on disk."""
        receipt: Receipt = await asyncio.wrap_future(self.submit(batch))
        return receipt

    async def transact(self, work: Callable[[Connection], T]) -> T:
        """Read, decide and `commit` with no other write in between."""
        result: T = await asyncio.wrap_future(self.submit(work))
        return result

    def submit(self, work: Batch | Callable[[Connection], Any]) -> "Future[Any]":
        if self._closed:
            raise Unavailable("the server is shutting down")
        job = _QueuedWrite(work, Future())
        # Running futures cannot be cancelled, so a client that hangs up cannot disturb the writer.
        job.done.set_running_or_notify_cancel()
        self._jobs.put(job)
        return job.done

    def close(self) -> None:
        """Finish the writes that were accepted, then close every connection."""
        self._closed = True
        self._jobs.put(None)
        self._writer.join()
        self.leadership.close()
        self._readers.shutdown()
        self.head.release()
        for connection in self._connections:
            connection.close()

    def _connection(self) -> Connection:
        connection: Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = self._local.connection = self.database.connect()
            connection.memo = self._memo
            self._connections.append(connection)
        return connection

    def _on_loop(self) -> LoopReader:
        """A background job can have an event loop of its own."""
        reader: LoopReader | None = getattr(self._local, "reader", None)
        if reader is None:
            reader = self._local.reader = self.database.loop_reader(self._memo)
            self._connections.append(reader)
        return reader

    def _write_until_closed(self) -> None:
        job = self._jobs.get()
        while job is not None:
            group, size = [], 0
            while job is not None and isinstance(job.work, Batch):
                group.append(job)
                size += len(job.work.writes)
                if size >= _GROUP_WRITES or self._jobs.empty():
                    self._commit_group(group)
                    group, size = [], 0
                job = self._jobs.get()
            if group:
                self._commit_group(group)
            if job is not None and callable(job.work):
                try:
                    job.done.set_result(self._in_transaction(job.work))
                except Exception as error:
                    job.done.set_exception(error)
                job = self._jobs.get()

    def _commit_group(self, group: list[_QueuedWrite]) -> None:
        batches = [job.work for job in group if isinstance(job.work, Batch)]
        try:
            receipts = self._in_transaction(lambda db: commit(db, self.registry, batches))
        except Exception as error:
            if len(group) > 1 and not isinstance(error, Unavailable):
                # One batch's fault must not fail the others.
                for job in group:
                    self._commit_group([job])
            else:
                for job in group:
                    job.done.set_exception(error)
        else:
            for job, receipt in zip(group, receipts, strict=True):
                job.done.set_result(receipt)

    def _in_transaction(self, work: Callable[[Connection], T]) -> T:
        with self._connection().transaction(write=True) as db:
            result = work(db)
            head = log.head(db)
        self.head.advance(head)
        return result
