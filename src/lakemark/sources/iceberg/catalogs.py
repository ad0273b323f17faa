"""Listing an Iceberg catalog, and finding each table's metadata.

PyIceberg's own catalogs would load whatever class, and connect to whatever host, a table's properties name.
"""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from typing import Any, Protocol
from urllib.parse import quote

import requests
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.rest.auth import AuthManagerAdapter, LegacyOAuth2AuthManager, NoopAuthManager
from pyiceberg.exceptions import ForbiddenError, NoSuchNamespaceError, RESTError
from pyiceberg.serializers import Compressor, FromByteStream
from pyiceberg.table.metadata import TableMetadata
from requests.adapters import HTTPAdapter

from lakemark.model import limits
from lakemark.model.addresses import Address, ConnectionFailed
from lakemark.model.errors import Invalid, clip
from lakemark.model.locations import split_uri
from lakemark.model.source_tables import SourceDatabase, SourceTable, TableKey
from lakemark.sources.connector import FATAL, cause
from lakemark.sources.connectors import postgres, sqlite
from lakemark.sources.files.s3 import S3Storage
from lakemark.sources.files.storage import LocalStorage, Storage
from lakemark.sources.http import TIMEOUT, pool_for, require_own
from lakemark.sources.urls import origin

_VIEW = "Iceberg views are not crawled"


class Catalog(Protocol):
    def listing(self, advance: Callable[[], None]) -> SourceDatabase:
        """A namespace is a schema, with dots between its levels."""

    def metadata(self, key: TableKey) -> TableMetadata: ...


def open_catalog(kind: str, address: Address) -> Catalog:
    return _Rest(address) if kind == "rest" else _Jdbc(kind, address)


class _Jdbc:
    """The two tables that Iceberg's JDBC catalog and PyIceberg's SQL catalog share."""

    def __init__(self, kind: str, address: Address) -> None:
        self._address = address
        with closing(sqlite.connect(address) if kind == "sqlite" else postgres.connect(address)) as connection:
            if kind != "sqlite":
                connection.execute("SET LOCAL search_path TO DEFAULT")
            tables, properties = (_rows(connection, f"iceberg_{name}") for name in ("tables", "namespace_properties"))
        names = sorted({row["catalog_name"] for row in (*tables, *properties)})
        name = address.option("catalog") or (names[0] if len(names) == 1 else "")
        if names and name not in names:
            raise Invalid(f"the option catalog must name one of its catalogs: {clip(', '.join(names))}")
        self._tables = {
            (row["table_namespace"], row["table_name"]): row for row in tables if row["catalog_name"] == name
        }
        self._properties = [row for row in properties if row["catalog_name"] == name]

    def listing(self, advance: Callable[[], None]) -> SourceDatabase:
        names = {schema for schema, _ in self._tables} | {row["namespace"] for row in self._properties}
        comments = {
            row["namespace"]: row["property_value"] for row in self._properties if row["property_key"] == "comment"
        }
        found = SourceDatabase({name: comments.get(name) for name in sorted(names)}, [])
        for key, row in sorted(self._tables.items()):
            if row.get("iceberg_type") == "VIEW":
                found.unlisted[".".join(key)] = _VIEW
            else:
                found.tables.append(SourceTable(*key, "table"))
        return found

    def metadata(self, key: TableKey) -> TableMetadata:
        location = self._tables[key]["metadata_location"]
        storage, path = self._locate(location)
        try:
            with storage.open(path) as file:
                return FromByteStream.table_metadata(file, compression=Compressor.get_compressor(location))
        except (*FATAL, Invalid):
            raise
        except Exception as error:
            raise Invalid(f"cannot read {clip(location, 200)}: {cause(error, self._address)}") from None

    def _locate(self, location: str) -> tuple[Storage, str]:
        uri = split_uri(location)
        if uri and uri.platform == "s3":
            return self._s3, location.partition("://")[2]
        if (path := location.removeprefix("file:")).startswith("/"):
            return LocalStorage(self._address.folders), f"/{path.lstrip('/')}"
        raise Invalid(f"{clip(location)} is neither an absolute path nor on S3")

    @cached_property
    def _s3(self) -> Storage:
        if self._address.storage is None:
            raise Invalid("the catalog's URL has neither s3.region nor s3.endpoint")
        return S3Storage(self._address.storage)


def _rows(connection: Any, table: str) -> list[dict[str, Any]]:
    cursor = connection.execute(f"SELECT * FROM {table}")
    names = [column[0].lower() for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


class _OneHost(HTTPAdapter):  # type: ignore[misc]
    def __init__(self, address: Address) -> None:
        super().__init__()
        self._address, self._pool = address, pool_for(address)

    def get_connection_with_tls_context(self, request: Any, *_: Any, **__: Any) -> Any:
        require_own(request.url, self._address)
        return self._pool

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The pool does, with the system's authorities."""

    def send(self, request: Any, *_: Any, **__: Any) -> requests.Response:
        timeout: Any = TIMEOUT
        try:
            return super().send(request, timeout=timeout)
        except requests.RequestException as error:
            raise ConnectionFailed(str(error)) from None


class _Rest(RestCatalog):
    """The service sends each table's metadata, so no storage is opened."""

    def __init__(self, address: Address) -> None:
        self._address, self._url = address, f"{origin(address)}/{quote(address.database)}".rstrip("/")
        self._identifiers: dict[TableKey, tuple[str, ...]] = {}
        warehouse = {"warehouse": address.option("warehouse")} if address.option("warehouse") else {}
        super().__init__("crawled", uri=self._url, **warehouse)

    def _create_session(self) -> requests.Session:
        """A user and a password are an OAuth client's. A password alone is a token."""
        address, session = self._address, requests.Session()
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, _OneHost(address))
        credential = f"{address.user}:{address.password}" if address.user else None
        scope, tokens = {"scope": address.option("scope") or "catalog"}, f"{self._url}/v1/oauth/tokens"
        session.auth = AuthManagerAdapter(
            LegacyOAuth2AuthManager(session, tokens, credential, address.password, scope)
            if address.password
            else NoopAuthManager()
        )
        return session

    def _load_file_io(self, *_: Any, **__: Any) -> Any:
        return None

    def listing(self, advance: Callable[[], None]) -> SourceDatabase:
        found, waiting, seen = SourceDatabase({}, []), self.list_namespaces(), set[tuple[str, ...]]()
        while waiting:
            advance()
            # A service with no nested namespaces may list its top ones again.
            if (namespace := waiting.pop()) in seen or len(namespace) > limits.TREE_DEPTH:
                continue
            seen.add(namespace)
            schema = ".".join(namespace)
            try:
                self._identifiers |= {(schema, one[-1]): one for one in self.list_tables(namespace)}
                found.schemas[schema] = None
                found.schemas[schema] = self.load_namespace_properties(namespace).get("comment")
                waiting += self.list_namespaces(namespace)
                found.unlisted |= {".".join(view): _VIEW for view in self.list_views(namespace)}
            except (RESTError, ForbiddenError, NoSuchNamespaceError) as error:
                found.unlisted[schema] = cause(error, self._address)
        found.tables = [SourceTable(*key, "table") for key in sorted(self._identifiers)]
        return found

    def metadata(self, key: TableKey) -> TableMetadata:
        metadata: TableMetadata = self.load_table(self._identifiers[key]).metadata
        return metadata
