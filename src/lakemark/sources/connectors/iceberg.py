"""An Iceberg catalog: a REST service, or the tables of a JDBC catalog in PostgreSQL or SQLite."""

from dataclasses import replace
from urllib.parse import quote, unquote

from lakemark.model.addresses import Address
from lakemark.model.errors import Invalid
from lakemark.model.source_tables import SourceDatabase
from lakemark.sources.connector import Advance, Connector, describing, system_name
from lakemark.sources.files.buckets import bucket_address, bucket_options
from lakemark.sources.reading import limit_columns
from lakemark.sources.urls import Url, database_url, origin, require_user, with_options

_KIND = "kind"
_KEY, _SECRET = "s3.access-key-id", "s3.secret-access-key"


class Iceberg(Connector):
    platform, title, extra, schema_type = "iceberg", "Iceberg", "iceberg", "Namespace"
    schemes = tuple(f"iceberg+{kind}" for kind in ("https", "http", "postgresql", "sqlite"))

    def parse(self, url: Url) -> Address:
        kind = url.scheme.partition("+")[2]
        if kind in ("http", "https"):
            host, port, path, user, password = url.server("iceberg+https://host:port/path")
            options = ((_KIND, "rest"), *url.options("warehouse", "scope"))
            address = Address(self.platform, host, port or 443, unquote(path).strip("/"), user, password, "verify-full")
            address = replace(address, options=options)
            return address if kind == "https" else replace(address, port=port or 80, tls="disable")
        if kind == "sqlite":
            address = Address(self.platform, "", 0, url.path("iceberg+sqlite:////data/catalog.db"))
        else:
            address = url.database(self.platform, 5432)
        return replace(address, options=((_KIND, kind), *url.options("catalog")), storage=_storage(url))

    def validate(self, address: Address) -> None:
        if address.option(_KIND) == "postgresql":
            require_user(address)
            if not address.database:
                raise Invalid("the name of the PostgreSQL database is missing")

    def url(self, address: Address) -> str:
        options = dict(address.options)
        if (kind := options.pop(_KIND)) == "rest":
            return with_options(f"iceberg+{origin(address)}/{quote(address.database)}", **options)
        # They are part of the URL, which is then sealed as a whole.
        if storage := address.storage:
            options |= {**bucket_options(storage, "s3."), _KEY: storage.user, _SECRET: storage.password}
        if kind == "sqlite":
            return with_options(f"iceberg+sqlite:///{address.database}", **options)
        return database_url(
            "iceberg+postgresql", address, sslmode="" if address.tls == "prefer" else address.tls, **options
        )

    def name(self, address: Address) -> str:
        return system_name(address.option("catalog") or address.option("warehouse")) or super().name(address)

    def check(self, address: Address) -> None:
        from lakemark.sources.iceberg.catalogs import open_catalog

        open_catalog(address.option(_KIND), address)

    def read(self, address: Address, advance: Advance) -> SourceDatabase:
        from lakemark.sources.iceberg import tables
        from lakemark.sources.iceberg.catalogs import open_catalog

        catalog, columns = open_catalog(address.option(_KIND), address), 0
        found = catalog.listing(lambda: advance(0))
        for number, table in enumerate(found.tables):
            advance(number / len(found.tables))
            with describing(table, address):
                tables.describe(table, catalog.metadata(table.key))
            limit_columns(columns := columns + len(table.columns))
        return found


def _storage(url: Url) -> Address | None:
    """Only if the URL says something of S3, as no table's location is to choose a host."""
    key, secret = url.option(_KEY) or "", url.option(_SECRET) or ""
    storage = bucket_address(url, "", key, secret, "s3.")
    if bool(key) != bool(secret):
        raise Invalid(f"{_KEY} and {_SECRET} go together")
    return storage if key or url.options("s3.endpoint", "s3.region") else None


CONNECTORS = [Iceberg()]
