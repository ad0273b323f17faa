"""One way to talk to SQLite and PostgreSQL.

Statements are written once, with `?` for a parameter and two forms for a whole list, so that a batch of
any size takes one statement:

    id IN ?list             the parameter is a list of values
    FROM ?pairs AS p        the parameter is a list of (integer, text) pairs, read as p.id and p.text
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from lakemark.model.errors import LakemarkError, Unavailable
from lakemark.store.tables import SqlTable

T = TypeVar("T")
Row = tuple[Any, ...]


class Damaged(Unavailable):
    """The database answers, but its files or tables are not as Lakemark left them. No request is to blame."""


class NeedsThread(Exception):
    """Raised by a read on the event loop that has found much to do. It is run again on a thread."""


class Connection(ABC):
    """Belongs to one thread. Failures of the database are raised as `Unavailable`."""

    # Whether the open transaction is a write.
    writing = False
    # Whether the open read is on the event loop, which other requests are waiting for.
    is_on_loop = False
    # For what is worked out from this database, and checked against it before use. Its connections share it.
    memo: dict[Any, Any]

    @abstractmethod
    def rows(self, sql: str, *params: Any) -> list[Row]:
        """Run a statement, and give its rows if it has any."""

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Row]:
        """The rows of a query of any length, a few at a time, inside a transaction."""

    @abstractmethod
    def insert(self, table: SqlTable, rows: Sequence[Row], replace: bool = False) -> None: ...

    @abstractmethod
    def begin(self, write: bool) -> None:
        """Start a snapshot, or a write transaction that excludes every other one."""

    @abstractmethod
    def rollback(self) -> None:
        """Never fails."""

    @abstractmethod
    def close(self) -> None: ...

    def keep_more_pages(self) -> None:  # noqa: B027
        """For a busy connection to an embedded database: the writer's, and the event loop's."""

    def many(self, columns: str, source: str, *params: Any) -> Sequence[Sequence[Any]]:
        """`SELECT columns FROM source`, for results that can be long and hold only numbers and text."""
        return self.rows(f"SELECT {columns} FROM {source}", *params)

    def value(self, sql: str, *params: Any) -> Any:
        rows = self.rows(sql, *params)
        return rows[0][0] if rows else None

    def column(self, sql: str, *params: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *params)]

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator["Connection"]:
        self.writing = write
        try:
            self.begin(write)
            yield self
            self.rows("COMMIT")
        except BaseException:
            self.rollback()
            raise

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Inside a write: if this part raises, it is undone, and the transaction can go on."""
        self.rows("SAVEPOINT part")
        try:
            yield
        except Unavailable:
            raise
        except LakemarkError:
            self.rows("ROLLBACK TO SAVEPOINT part")
            self.rows("RELEASE SAVEPOINT part")
            raise
        self.rows("RELEASE SAVEPOINT part")


class Locks(ABC):
    """Named locks that one process holds against all others, until it releases them, closes this, or dies."""

    @abstractmethod
    def take(self, name: str) -> bool:
        """Does not wait."""

    @abstractmethod
    def release(self, name: str) -> None: ...

    @abstractmethod
    def keep_alive(self) -> None:
        """Raises `Unavailable` if the locks are lost."""

    @abstractmethod
    def close(self) -> None: ...


class LoopReader(ABC):
    """Runs reads by key on the event loop, as handing one to a thread would cost more than doing it."""

    @abstractmethod
    async def read(self, read: Callable[[Connection], T], is_one_statement: bool) -> T:
        """One statement is a snapshot by itself, and so needs no transaction."""

    @abstractmethod
    def close(self) -> None: ...


class Database(ABC):
    # The root of the driver's errors, of which connections translate only those that a running catalog can meet.
    fault: type[Exception]

    @abstractmethod
    def connect(self) -> Connection: ...

    @abstractmethod
    def loop_reader(self, memo: dict[Any, Any]) -> LoopReader: ...

    @abstractmethod
    def locks(self, holder: str) -> Locks: ...

    @abstractmethod
    def lock_holder(self, connection: Connection, name: str) -> str | None:
        """As of now, whatever snapshot the connection is in."""

    @abstractmethod
    def format_version(self, connection: Connection) -> str | None:
        """The newest migration that has run; None for an empty database."""
