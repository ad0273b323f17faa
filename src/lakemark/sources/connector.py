"""What Lakemark needs to know about one kind of source."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from lakemark.model.addresses import PASSWORD, URL, USER, Address, ConnectionFailed
from lakemark.model.errors import Invalid, TooLarge, Unavailable, clip
from lakemark.model.secret_masks import MASK, masked
from lakemark.model.source_tables import PlainName, SourceDatabase, SourceTable, TableKey
from lakemark.sources.urls import Url

# Is told the share that has been read, and raises if the crawl is to stop. A source that is silent for long fails.
Advance = Callable[[float], None]
# These end a crawl. Any other error is about one object.
FATAL = (ConnectionFailed, TooLarge, Unavailable)


class Connector(ABC):
    """Its module is imported to read a URL, so it imports its library only inside `check` and `read`."""

    # DataHub's name for the platform, and people's.
    platform: str
    title: str
    schemes: tuple[str, ...]
    # The extra in pyproject.toml that installs its library.
    extra: str = ""
    # sqlglot's name for the SQL of its views.
    dialect: str = ""
    # Whether a view's definition spells each name as it is stored.
    has_exact_names: bool = False
    schema_type: str = "Schema"
    # Whether a local address is a folder, and not a file.
    is_folder: bool = False
    # Whether other tools name its tables with no platform instance. Those URNs become aliases.
    is_plainly_named: bool = True
    # Whether DataHub's connector would put its tables in other containers. They then stay where the crawl put them.
    holds_tables: bool = True
    # Whether it has `connect`.
    can_sample: bool = False

    @abstractmethod
    def parse(self, url: Url) -> Address:
        """Takes the options that it knows. No error may quote the URL, which can hold a password anywhere."""

    @abstractmethod
    def url(self, address: Address) -> str:
        """What `parse` reads back, without the user and the password."""

    @abstractmethod
    def check(self, address: Address) -> None:
        """Raises if the source cannot be reached."""

    @abstractmethod
    def read(self, address: Address, advance: Advance) -> SourceDatabase:
        """Uses only the address's credentials, its `pinned` addresses if it has any, and files in its `folders`."""

    def connect(self, address: Address) -> Any:
        """A read-only DB-API connection that takes SQL of its `dialect`, for sampling values."""
        raise Invalid(f"the values of a {self.title} source cannot be sampled")

    def validate(self, address: Address) -> None:  # noqa: B027
        """Refuses one that lacks something, once a system's properties have been added to its URL."""

    def name(self, address: Address) -> str:
        """What its system is called, unless it is given a name."""
        own = PurePath(address.database).stem if not address.host else address.database or address.host
        return system_name(own)

    def database(self, address: Address) -> str | None:
        """The name that comes before the schema's in its tables' URNs."""
        return None

    @property
    def provider(self) -> str:
        """Of its system, as a Gravitino catalog."""
        return f"lakehouse-{self.platform}"

    def properties(self, address: Address) -> dict[str, str]:
        return {URL: self.url(address), USER: address.user, PASSWORD: address.password}

    def traceable(self, definition: str) -> str:
        """A view's SQL, as it is to be traced."""
        return definition

    def tables_meant(self, address: Address, schema: str, parts: tuple[str, ...]) -> list[TableKey | PlainName]:
        """What a name can mean in a view of this schema, in the order in which the source would look."""
        return [(parts[-2] if len(parts) > 1 else schema, parts[-1])]


def system_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]|^-", "_", text)[:64]


def cause(error: BaseException, address: Address) -> str:
    """An error's message, on one line and without the address's secrets."""
    # SQLAlchemy wraps the driver's error, and adds the statement.
    text = str(getattr(error, "orig", error)) or type(error).__name__
    for one in filter(None, (address, address.storage)):
        for secret in (one.password, *(value for name, value in one.options if masked(name, value) == MASK)):
            text = text.replace(secret, MASK) if secret else text
    return clip(printable(" ".join(text.split())), 500)


def printable(text: str) -> str:
    """A file's name need not be Unicode."""
    return text.encode(errors="replace").decode().replace("\x00", "?")


@contextmanager
def describing(table: SourceTable, address: Address) -> Iterator[None]:
    """Whatever goes wrong with one table becomes its warning, and leaves what is stored of it as it was."""
    try:
        yield
        table.is_described = True
    except (*FATAL, ImportError, KeyboardInterrupt):
        raise
    # A panic in a library that is written in Rust is no `Exception`.
    except BaseException as error:
        table.leave_out(cause(error, address))
