"""Where a source is, and how to log in to it. Each connector reads one from a URL, and writes it as one.

No option is passed on as text: the few that are allowed become fields, so none can name a file or a class.
"""

from dataclasses import dataclass, field
from typing import Literal

from lakemark.model.errors import Invalid, LakemarkError

# A system keeps its address in the properties of a Gravitino JDBC catalog.
URL, USER, PASSWORD, DATABASE, DRIVER = (f"jdbc-{name}" for name in ("url", "user", "password", "database", "driver"))
Tls = Literal["disable", "prefer", "require", "verify-ca", "verify-full"]


class UnsupportedDatabase(Invalid):
    pass


class ConnectionFailed(LakemarkError):
    """A crawled source cannot be reached or read. The message holds no password."""


@dataclass(frozen=True)
class Address:
    # Names its connector.
    platform: str
    # Empty, with the port 0, for a file or a folder of the server's.
    host: str
    port: int
    # Or the path. Empty for all of a MySQL server's.
    database: str
    user: str = ""
    password: str = field(default="", repr=False)
    tls: Tls = "prefer"
    # If any, the IP addresses to connect to, in place of looking the host up. The host still names the certificate.
    pinned: tuple[str, ...] = ()
    # Those that only its connector knows, by name.
    options: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # For a catalog, the object store that its tables are in.
    storage: "Address | None" = None
    # The server's folders in which it may lead to further files.
    folders: tuple[str, ...] = ()

    @property
    def dialect(self) -> str:
        """The same for two platforms if one can take the other's place."""
        return "mysql" if self.platform == "mariadb" else self.platform

    @property
    def place(self) -> tuple[str, str, int, str]:
        return self.dialect, self.host, self.port, self.database

    @property
    def recipient(self) -> tuple[object, ...]:
        """All that decides who gets to see the password, and what it opens."""
        return *self.place, self.user, self.tls, self.options, self.storage

    def option(self, name: str) -> str:
        return dict(self.options).get(name, "")

    def stands_for(self, stored: "Address") -> bool:
        """Whether it is the stored one with the password left out."""
        return not self.password and self.recipient == stored.recipient
