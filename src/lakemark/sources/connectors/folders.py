"""A folder of Parquet and Delta tables, on the server or on S3. Each folder that holds tables is a schema."""

import posixpath
import re
from abc import abstractmethod
from functools import partial
from importlib import import_module
from urllib.parse import quote, unquote

from lakemark.model import limits
from lakemark.model.addresses import Address
from lakemark.model.errors import Invalid, TooLarge
from lakemark.model.source_tables import PlainName, SourceDatabase, SourceTable
from lakemark.sources.connector import Advance, Connector, describing, printable, system_name
from lakemark.sources.files.buckets import bucket_address, bucket_options
from lakemark.sources.files.layout import DELTA_LOG, FileTable, tables_in
from lakemark.sources.files.storage import File, LocalStorage, Storage
from lakemark.sources.reading import limit_columns
from lakemark.sources.urls import Url, malformed, with_options

_S3_EXAMPLE = "s3://key:secret@bucket/folder"


class _Folder(Connector):
    extra, schema_type, is_folder = "files", "Folder", True

    @abstractmethod
    def _storage(self, address: Address) -> Storage: ...

    def name(self, address: Address) -> str:
        return system_name(posixpath.basename(address.database))

    def check(self, address: Address) -> None:
        for library in ("deltalake", "pyarrow"):
            import_module(library)
        self._storage(address).check(address.database)

    def read(self, address: Address, advance: Advance) -> SourceDatabase:
        from lakemark.sources.files import delta, parquet

        storage, root = self._storage(address), address.database.rstrip("/")
        found, files = SourceDatabase({}, []), list[File]()
        for entry in storage.walk(address.database):
            advance(0)
            if not isinstance(entry, File):
                found.unlisted[_label(root, entry.path)] = printable(entry.reason)
            elif len(files) < limits.CRAWL_FILES:
                files.append(entry)
            else:
                raise TooLarge(f"the folder has over {limits.CRAWL_FILES:,} files, which is the limit")
        listed, columns = tables_in(root, files), 0
        # Without all of its log, a Delta table would be taken for an older one, or for plain Parquet.
        incomplete = {one.partition(f"/{DELTA_LOG}")[0] for one in found.unlisted if f"/{DELTA_LOG}" in one}
        for number, one in enumerate(listed):
            label = _label(root, one.path)
            step = partial(lambda done, share: advance((done + share) / len(listed)), number)
            if one.format == "iceberg":
                found.unlisted[label] = "it is an Iceberg table; crawl its catalog"
            elif printable(one.path) != one.path:
                found.unlisted[label] = "its name is not UTF-8"
            elif not any(f"{label}/".startswith(f"{table}/") for table in incomplete):
                found.tables.append(table := self._table(label, one))
                with describing(table, address):
                    if one.format == "delta":
                        delta.describe(table, one, storage, step)
                    else:
                        parquet.describe(table, one, storage, address, step)
                limit_columns(columns := columns + len(table.columns))
        found.unlisted |= dict.fromkeys(sorted(incomplete), f"some of its {DELTA_LOG} cannot be read")
        found.schemas = dict.fromkeys(table.schema for table in found.tables)
        return found

    def _table(self, label: str, found: FileTable) -> SourceTable:
        """DataHub's connectors name a table by its path. Jobs know a Delta table only by its files."""
        platforms = ("delta-lake", self.platform) if found.format == "delta" else (self.platform,)
        schema, name = posixpath.split(label)
        return SourceTable(schema, name, "table", names=[PlainName(one, found.path.strip("/")) for one in platforms])


def _label(root: str, path: str) -> str:
    """From the crawled folder's own name on. If that folder is a table, it is also its schema."""
    own = posixpath.basename(root) or "root"
    return printable(f"{own}/{path.removeprefix(root).strip('/') or own}")


class LocalFolder(_Folder):
    platform, title, schemes = "file", "folder", ("file",)

    def parse(self, url: Url) -> Address:
        return Address(self.platform, "", 0, posixpath.normpath(unquote(url.path("file:///data/lake"))))

    def url(self, address: Address) -> str:
        return f"file://{quote(address.database)}"

    def _storage(self, address: Address) -> Storage:
        return LocalStorage(address.folders)


class S3Folder(_Folder):
    platform, title, schemes = "s3", "S3", ("s3", "s3a")

    def parse(self, url: Url) -> Address:
        bucket, port, folder, key, secret = url.server(_S3_EXAMPLE)
        if port is not None or not re.fullmatch(r"[a-z0-9_.-]+", bucket):
            raise malformed(_S3_EXAMPLE)
        return bucket_address(url, f"{bucket}/{unquote(folder)}".rstrip("/"), key, secret)

    def validate(self, address: Address) -> None:
        if address.password and not address.user:
            raise Invalid(f"the key's id is missing; the URL must be like {_S3_EXAMPLE}")

    def url(self, address: Address) -> str:
        return with_options(f"s3://{quote(address.database)}", **bucket_options(address))

    def _storage(self, address: Address) -> Storage:
        from lakemark.sources.files.s3 import S3Storage

        return S3Storage(address)


CONNECTORS = [LocalFolder(), S3Folder()]
