"""The parts of a source's URL. No error quotes the URL, which may hold a password anywhere."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from lakemark.model import limits
from lakemark.model.addresses import Address, Tls
from lakemark.model.errors import Invalid

# The spellings of libpq, and of MySQL's and MariaDB's connectors.
_TLS: dict[str, Tls] = {
    **dict.fromkeys(("disable", "disabled"), "disable"),
    **dict.fromkeys(("allow", "prefer", "preferred"), "prefer"),
    **dict.fromkeys(("require", "required", "trust"), "require"),
    "verify-ca": "verify-ca",
    **dict.fromkeys(("verify-full", "verify-identity"), "verify-full"),
}
_SCHEME = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]{0,19}(?:\+\w{1,30})?):", re.IGNORECASE)
# A name or an IP address. To libpq, a slash or an "@" would mean a local socket, and a comma a list.
_HOST = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,252}|[0-9a-f:.]{2,45}")
_EXAMPLE = "postgresql://user:password@host:port/database"


def malformed(example: str = _EXAMPLE) -> Invalid:
    return Invalid(f"the URL must be like {example}, with @ / ? # % in its parts encoded")


class Server(NamedTuple):
    host: str
    port: int | None
    # As it was written, without its first slash.
    path: str
    user: str
    password: str


class Url:
    def __init__(self, text: str) -> None:
        text = text.strip()
        if len(text) > limits.URN_CHARS or (scheme := _SCHEME.match(text)) is None:
            raise malformed()
        self.scheme, self._rest = scheme[1].lower(), text[scheme.end() :]
        self._given = dict(parse_qsl(self._rest.partition("?")[2], keep_blank_values=True))
        self._options = {name.lower(): value for name, value in self._given.items()}
        # The options that its connector has asked for.
        self.known: dict[str, None] = {}

    def option(self, name: str) -> str | None:
        self.known[name] = None
        return self._options.get(name)

    def options(self, *names: str) -> tuple[tuple[str, str], ...]:
        return tuple((name, value) for name in names if (value := self.option(name)))

    @property
    def unknown_options(self) -> list[str]:
        return [name for name in self._given if name.lower() not in self.known]

    def path(self, example: str) -> str:
        """On the server. SQLAlchemy puts four slashes before it, a `file:` URL three, and JDBC one."""
        path = self._rest.partition("?")[0]
        path = path.removeprefix("//") if self.scheme == "file" else path.removeprefix("///")
        if not path.startswith("/"):
            raise Invalid(f"the URL needs an absolute path, as in {example}")
        return path

    def server(self, example: str = _EXAMPLE) -> Server:
        try:
            parts = urlsplit(self._rest)
            host, port = parts.hostname or "", parts.port
        except ValueError:
            raise malformed(example) from None
        if not _HOST.fullmatch(host) or port == 0 or "#" in self._rest or "@" in parts.path:
            raise malformed(example)
        user = self.option("user") or unquote(parts.username or "")
        return Server(host, port, parts.path[1:], user, self.option("password") or unquote(parts.password or ""))

    def database(self, platform: str, default_port: int) -> Address:
        """On a server, with the options that JDBC drivers have for TLS."""
        host, port, path, user, password = self.server()
        if re.search(r"[;/]", path):
            raise malformed()
        return Address(platform, host, port or default_port, unquote(path), user, password, self._tls())

    def _tls(self) -> Tls:
        given, *flags = map(self.option, ("sslmode", "ssl", "verifyservercertificate", "usessl"))
        if given is not None:
            if (mode := _TLS.get(given.lower().replace("_", "-"))) is None:
                raise Invalid("sslmode must be disable, prefer, require, verify-ca or verify-full")
            return mode
        ssl, verifies, uses = (flag is not None and flag.lower() in ("true", "") for flag in flags)
        return "verify-full" if ssl else "verify-ca" if verifies else "require" if uses else "prefer"


def host_and_port(address: Address) -> str:
    return f"[{address.host}]:{address.port}" if ":" in address.host else f"{address.host}:{address.port}"


def origin(address: Address) -> str:
    """Of a service that speaks HTTP. A usual port is left out, as a signature covers the host as it is sent."""
    scheme, port = ("http", ":80") if address.tls == "disable" else ("https", ":443")
    return f"{scheme}://{host_and_port(address).removesuffix(port)}"


def database_url(scheme: str, address: Address, **options: str) -> str:
    return with_options(f"{scheme}://{host_and_port(address)}/{quote(address.database, safe='')}", **options)


def with_options(url: str, **options: str) -> str:
    """Those that are not empty."""
    query = urlencode({name: value for name, value in options.items() if value}, safe=":/")
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


def require_user(address: Address) -> None:
    if not address.user:
        raise Invalid("the user to connect as is missing")
