"""Where a database is, and how to log in to it, as a URL or a system's JDBC properties say.

No option is passed on as text: the few that are allowed become fields, so none can name a file or a class.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Literal
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from lakemark.model import limits
from lakemark.model.errors import Invalid, LakemarkError

URL, USER, PASSWORD, DATABASE, DRIVER = (f"jdbc-{name}" for name in ("url", "user", "password", "database", "driver"))
Tls = Literal["disable", "prefer", "require", "verify-ca", "verify-full"]

_PLATFORMS = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mariadb"}
_PORTS = {"postgres": 5432, "mysql": 3306, "mariadb": 3306}
_DRIVERS = {
    "postgres": "org.postgresql.Driver",
    "mysql": "com.mysql.cj.jdbc.Driver",
    "mariadb": "org.mariadb.jdbc.Driver",
    "sqlite": "org.sqlite.JDBC",
}
# The spellings of libpq, and of MySQL's and MariaDB's connectors.
_TLS: dict[str, Tls] = {
    **dict.fromkeys(("disable", "disabled"), "disable"),
    **dict.fromkeys(("allow", "prefer", "preferred"), "prefer"),
    **dict.fromkeys(("require", "required", "trust"), "require"),
    "verify-ca": "verify-ca",
    **dict.fromkeys(("verify-full", "verify-identity"), "verify-full"),
}
_OPTIONS = ("user", "password", "sslmode", "ssl", "usessl", "verifyservercertificate")
_SCHEME = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]{0,19})(?:\+\w+)?:", re.IGNORECASE)
# A name or an IP address. To libpq, a slash or an "@" would mean a local socket, and a comma a list.
_HOST = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,252}|[0-9a-f:.]{2,45}")
_MALFORMED = "the URL must be like postgresql://user:password@host:port/database, with @ / ? # % in its parts encoded"


class UnsupportedDatabase(Invalid):
    pass


class ConnectionFailed(LakemarkError):
    """A crawled database cannot be reached or read. The message holds no password."""


@dataclass(frozen=True)
class Address:
    platform: str
    # Empty, with the port 0, for SQLite.
    host: str
    port: int
    # For SQLite, the file. Empty for all of a MySQL server's.
    database: str
    user: str = ""
    password: str = field(default="", repr=False)
    tls: Tls = "prefer"
    # If any, the IP addresses to connect to, in place of looking the host up. The host still names the certificate.
    pinned: tuple[str, ...] = ()

    @property
    def dialect(self) -> str:
        return "mysql" if self.platform == "mariadb" else self.platform

    @property
    def place(self) -> tuple[str, str, int, str]:
        return self.dialect, self.host, self.port, self.database

    @property
    def recipient(self) -> tuple[object, ...]:
        """All that decides who gets to see the password, and what it opens."""
        return *self.place, self.user, self.tls

    def stands_for(self, stored: "Address") -> bool:
        """Whether it is the stored one with the password left out."""
        return not self.password and self.recipient == stored.recipient

    @property
    def name(self) -> str:
        """What its system is called, unless it is given a name."""
        own = PurePath(self.database).stem if self.platform == "sqlite" else self.database or self.host
        return re.sub(r"[^A-Za-z0-9_-]|^-", "_", own)[:64]

    @property
    def jdbc_url(self) -> str:
        """Without the user and the password."""
        if self.platform == "sqlite":
            return f"jdbc:sqlite:{self.database}"
        host = f"[{self.host}]" if ":" in self.host else self.host
        option = {"sslmode": self.tls} if self.platform == "postgres" else {"sslMode": self._java_tls}
        query = "" if self.tls == "prefer" else f"?{urlencode(option)}"
        scheme = "postgresql" if self.platform == "postgres" else self.platform
        return f"jdbc:{scheme}://{host}:{self.port}/{quote(self.database, safe='')}{query}"

    @property
    def _java_tls(self) -> str:
        if self.platform == "mariadb":
            return self.tls.replace("require", "trust")
        return {"disable": "DISABLED", "require": "REQUIRED", "verify-ca": "VERIFY_CA"}.get(self.tls, "VERIFY_IDENTITY")

    @property
    def provider(self) -> str:
        return "jdbc-postgresql" if self.platform == "postgres" else f"jdbc-{self.dialect}"

    @property
    def properties(self) -> dict[str, str]:
        """As a Gravitino JDBC catalog has them."""
        database = {DATABASE: self.database} if self.platform == "postgres" else {}
        login = {USER: self.user, PASSWORD: self.password}
        return {URL: self.jdbc_url, DRIVER: _DRIVERS[self.platform], **login, **database}


def parse_url(url: str) -> Address:
    """A URL that is given to Lakemark, in which an option that would have no effect is a mistake."""
    address, ignored = _parse(url)
    if ignored:
        # What does not look like a name may be part of a password.
        name = f' "{ignored[0]}"' if re.fullmatch(r"[\w.-]{1,40}", ignored[0]) else ""
        raise Invalid(f"the URL's option{name} is not allowed; only user, password and sslmode are")
    return _complete(address)


def address_of(properties: Mapping[str, str]) -> Address:
    """A system's. Its URL also serves JDBC clients, so options that are theirs are passed over.

    Masked properties do for finding the host, port and database.
    """
    if not properties.get(URL):
        raise Invalid(f'there is no property "{URL}" to connect with')
    address = _parse(properties[URL])[0]
    if address.platform == "sqlite":
        return _complete(address)
    database = properties.get(DATABASE) if address.platform == "postgres" else None
    user, password = address.user or properties.get(USER, ""), address.password or properties.get(PASSWORD, "")
    return _complete(replace(address, user=user, password=password, database=database or address.database))


def address_if_any(properties: Mapping[str, str]) -> Address | None:
    try:
        return address_of(properties)
    except Invalid:
        return None


def _complete(address: Address) -> Address:
    if "\x00" in address.database + address.user + address.password:
        raise Invalid("a connection's settings cannot hold NUL")
    if address.platform != "sqlite" and not address.user:
        raise Invalid("the user to connect as is missing")
    if address.platform == "postgres" and not address.database:
        raise Invalid("the name of the PostgreSQL database is missing")
    return address


def _parse(url: str) -> tuple[Address, list[str]]:
    """No error quotes the URL, which may hold a password anywhere."""
    url = url.strip()
    if len(url) > limits.URN_CHARS or (scheme := _SCHEME.match(url)) is None:
        raise Invalid(_MALFORMED)
    name, rest = scheme[1].lower(), url[scheme.end() :]
    if name == "sqlite":
        path, _, query = rest.removeprefix("///").partition("?")
        if not path.startswith("/"):
            raise Invalid("a SQLite URL needs an absolute path, as in sqlite:////data/shop.db")
        return Address(name, "", 0, path), [key for key, _ in parse_qsl(query, keep_blank_values=True)]
    if name not in _PLATFORMS:
        raise UnsupportedDatabase("Lakemark connects only to PostgreSQL, MySQL, MariaDB and SQLite")
    try:
        parts = urlsplit(rest)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise Invalid(_MALFORMED) from None
    if not _HOST.fullmatch(host) or port == 0 or "#" in rest or re.search(r"[@;/]", parts.path[1:]):
        raise Invalid(_MALFORMED)
    given, platform = dict(parse_qsl(parts.query, keep_blank_values=True)), _PLATFORMS[name]
    options = {key.lower(): value for key, value in given.items()}
    user = options.get("user") or unquote(parts.username or "")
    password = options.get("password") or unquote(parts.password or "")
    address = Address(platform, host, port or _PORTS[platform], unquote(parts.path[1:]), user, password, _tls(options))
    return address, [key for key in given if key.lower() not in _OPTIONS]


def _tls(options: Mapping[str, str]) -> Tls:
    def is_on(name: str) -> bool:
        return options.get(name, "false").lower() in ("true", "")

    if "sslmode" in options:
        if (mode := _TLS.get(options["sslmode"].lower().replace("_", "-"))) is None:
            raise Invalid("sslmode must be disable, prefer, require, verify-ca or verify-full")
        return mode
    if is_on("ssl"):
        return "verify-full"
    return "verify-ca" if is_on("verifyservercertificate") else "require" if is_on("usessl") else "prefer"
