"""Reading from PostgreSQL on the event loop, with the same plain functions that threads run.

Each read runs in a greenlet, which hands the loop whatever it has to wait for. SQLAlchemy's asyncio works this way too.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import psycopg
from greenlet import getcurrent, greenlet
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.generators import execute
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.waiting import Ready, Wait

from lakemark.model.errors import Unavailable
from lakemark.store.database import Connection, LoopReader, Row, T
from lakemark.store.postgres import PostgresConnection, for_psycopg
from lakemark.store.postgres_server import PostgresServer, as_our_errors

CONNECTIONS = 6
_PREPARED_STATEMENTS = 300


class _Runner:
    """Runs one function after another in the same greenlet, as a new one has to allocate its stack."""

    def __init__(self) -> None:
        self._greenlet = greenlet(self._serve)

    async def run(self, work: Callable[[], T]) -> T:
        given = self._greenlet.switch(work)
        while type(given) is not list:
            try:
                result = await given
            except BaseException as error:
                given = self._greenlet.throw(error)
            else:
                given = self._greenlet.switch(result)
        outcome: T = given.pop()
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    @staticmethod
    def _serve(work: Callable[[], Any]) -> None:
        while True:
            try:
                outcome = [work()]
            except (Exception, asyncio.CancelledError) as error:
                outcome = [error]
            work = _to_loop(outcome)


def _to_loop(what: Awaitable[Any] | list[Any]) -> Any:
    """From a runner's greenlet: something to wait for, or a list of the outcome."""
    parent = getcurrent().parent
    assert parent is not None
    return parent.switch(what)


class _YieldingConnection(psycopg.Connection[Row]):
    """psycopg does all of its waiting in one method."""

    def wait(self, gen: Any, *_: Any, **__: Any) -> Any:
        try:
            wanted = next(gen)
            while True:
                wanted = gen.send(self._until(wanted))
        except StopIteration as end:
            return end.value
        except asyncio.CancelledError:
            # Its reply is still to come.
            self.close()
            raise

    def _until(self, wanted: Wait) -> Ready:
        loop, socket = asyncio.get_running_loop(), self.pgconn.socket
        ready: asyncio.Future[Ready] = loop.create_future()

        def wake(state: Ready) -> None:
            if not ready.done():
                ready.set_result(state)

        loop.add_reader(socket, wake, Ready.R)
        if is_sending := wanted != Wait.R:
            loop.add_writer(socket, wake, Ready.W)
        try:
            state: Ready = _to_loop(ready)
            return state
        finally:
            loop.remove_reader(socket)
            if is_sending:
                loop.remove_writer(socket)


class _LoopConnection(PostgresConnection):
    is_on_loop = True
    # The server's count of moves when a transaction last began here.
    _checked_at = -1

    def run(self, read: Callable[[Connection], T], is_one_statement: bool) -> T:
        if is_one_statement and self._checked_at == self._server.moves:
            # Only the beginning of a transaction replaces a connection that was lost.
            with suppress(Unavailable):
                return read(self)
        moves = self._server.moves
        with self.transaction():
            self._checked_at = moves
            return read(self)

    def rows(self, sql: str, *params: Any) -> list[Row]:
        """Through psycopg's `pq` layer, as a cursor takes longer to set up than a read by key takes."""
        statement, values = for_psycopg(sql, params)
        adapter, link = self._adapter, self._db.pgconn
        with as_our_errors():
            dumped = adapter.dump_sequence(values, [PyFormat.AUTO] * len(values))
            if (name := self._prepared.get(key := (statement, adapter.types))) is None:
                if len(self._prepared) >= _PREPARED_STATEMENTS:
                    return super().rows(sql, *params)
                name, numbers = b"loop_%d" % len(self._prepared), count(1)
                link.send_prepare(name, re.sub("%s", lambda _: f"${next(numbers)}", statement).encode(), adapter.types)
                self._result()
                self._prepared[key] = name
            link.send_query_prepared(name, dumped, adapter.formats, Format.BINARY)
            adapter.set_pgresult(result := self._result())
            return adapter.load_rows(0, result.ntuples, tuple) if result.ntuples else []

    def rollback(self) -> None:
        # psycopg's own can also drop the prepared statements.
        with suppress(psycopg.Error):
            self._db.pgconn.send_query(b"ROLLBACK")
            self._result()

    def _result(self) -> PGresult:
        result: PGresult = self._db.wait(execute(self._db.pgconn))[0]
        if result.status not in (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK):
            error = error_from_result(result)
            # libpq's own errors, such as a lost connection, have no SQLSTATE.
            raise error if error.sqlstate else psycopg.OperationalError(str(error))
        return result

    def _connect(self) -> "psycopg.Connection[Row]":
        db: psycopg.Connection[Row] = _to_loop(asyncio.to_thread(self._server.connect, kind=_YieldingConnection))
        db.prepare_threshold = None
        self._adapter, self._prepared = Transformer(db), dict[object, bytes]()
        with as_our_errors():
            # Planning a read by key again for each key would take longer than the read.
            db.execute("SET plan_cache_mode = force_generic_plan")
        return db


class LoopPool(LoopReader):
    def __init__(self, server: PostgresServer, memo: dict[Any, Any]) -> None:
        self._server, self._memo = server, memo
        self._places = asyncio.Semaphore(CONNECTIONS)
        self._idle: list[tuple[_Runner, _LoopConnection]] = []

    async def read(self, read: Callable[[Connection], T], is_one_statement: bool) -> T:
        async with self._places:
            runner, db = pair = self._idle.pop() if self._idle else await self._open()
            try:
                return await runner.run(partial(db.run, read, is_one_statement))
            finally:
                self._idle.append(pair)

    def close(self) -> None:
        for _, db in self._idle:
            db.close()

    async def _open(self) -> tuple[_Runner, _LoopConnection]:
        db = await (runner := _Runner()).run(partial(_LoopConnection, self._server))
        db.memo = self._memo
        return runner, db
