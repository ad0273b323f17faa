"""Where a table is, as a tool that connects to it would say."""

import re
from typing import NamedTuple

from lakemark.model.errors import Invalid

FILE_STORES = ("s3", "gcs", "abs", "hdfs", "dbfs", "file")
# A name on these is whole with no server: a path begins with its bucket, and one Kafka cluster has many addresses.
SERVERLESS = ("s3", "gcs", "hdfs", "dbfs", "file", "bigquery", "kafka")
# On these, the first server that is seen with a name gets the URN with no server, which DataHub's connector uses.
PLAINLY_NAMED = frozenset(
    {"abs", "athena", "azurecosmos", "azurekusto", "cassandra", "clickhouse", "crate", "databricks", "db2", "glue"}
    | {"fabric-warehouse", "hive", "milvus", "mssql", "oceanbase", "oracle", "presto", "redshift", "snowflake"}
    | {"spanner", "teradata", "trino"}
)
GLUE = "arn:aws:glue:"
_LOOPBACK = ("127.0.0.1", "::1")
_PLATFORMS = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "sqlserver": "mssql",
    "awsathena": "athena",
    "gs": "gcs",
    "hive2": "hive",
    "unitycatalog": "databricks",
    **dict.fromkeys(("s3a", "s3n"), "s3"),
    **dict.fromkeys(("abfs", "abfss", "wasb", "wasbs"), "abs"),
}
_PORTS = {
    "cassandra": 9042,
    "db2": 50000,
    "kafka": 9092,
    "mssql": 1433,
    "mysql": 3306,
    "oracle": 1521,
    "postgres": 5432,
    "redshift": 5439,
    "teradata": 1025,
}
# One host is one server here. Hive's metastore and its SQL service differ only by port.
_PORTLESS = ("hive", "databricks", "fabric-warehouse")
# What tools add to a host without meaning another.
_NOISE = {
    "abs": r"\.(?:dfs|blob)\.core\.windows\.net$",
    "fabric-warehouse": r"\.z\w\w(?=\.datawarehouse\.)|,1433$",
    "hdfs": r":8020$",
    "kafka": r",.*",
    "redshift": r"\.[a-z0-9]+(?=\.[a-z0-9-]+\.redshift\.amazonaws\.com)|\.redshift\.amazonaws\.com",
    "snowflake": r"\.snowflakecomputing\.com(?::443)?$",
}
_URI = re.compile(r"(?:jdbc:)?([a-z][a-z0-9+.-]*):(?://|(?=/))(.*)", re.IGNORECASE | re.DOTALL)
_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::([0-9]{1,5}))?")


class Location(NamedTuple):
    platform: str
    # Empty where the namespace names none.
    server: str
    # Such as the database, schema and table. A file's is one name.
    path: tuple[str, ...]
    # What lies between the server and the path, and is not in DataHub's URNs: Athena's catalog or Oracle's service.
    scope: str = ""
    # Other paths that surely mean the same table.
    spellings: tuple[tuple[str, ...], ...] = ()
    # The platform, server and name by which the first release stored it.
    former: tuple[str, str, str] | None = None

    @property
    def name(self) -> str:
        return ".".join(self.path)


class Uri(NamedTuple):
    """Its options are left behind, as they may hold a password. So may `login`."""

    scheme: str
    login: str
    host: str
    folder: str

    @property
    def platform(self) -> str:
        return _PLATFORMS.get(self.scheme, self.scheme)


def split_uri(namespace: str) -> Uri | None:
    if (uri := _URI.fullmatch(namespace)) is None:
        return None
    login, _, place = re.split(r"[?;]", uri[2])[0].rpartition("@")
    host, _, folder = place.partition("/")
    return Uri(uri[1].lower(), login, host.lower(), folder.strip("/"))


def server_name(host: str, port: int) -> str:
    return f"{'localhost' if host in _LOOPBACK else host}:{port}"


def server_on(platform: str, host: str) -> str:
    """The same for every spelling of a host, which may have a port."""
    host = re.sub(_NOISE[platform], "", host.lower()) if platform in _NOISE else host.lower()
    if (address := _HOST_AND_PORT.fullmatch(host)) is None:
        return host
    if platform in _PORTLESS:
        return server_name(address[1] or address[2], 0).removesuffix(":0")
    return server_name(address[1] or address[2], int(address[3] or _PORTS[platform])) if platform in _PORTS else host


def server_entry(text: str) -> str:
    """A host or an OpenLineage namespace, as a system's `otherNames` keeps it: with no login, folder or options."""
    text = text.strip()
    uri = split_uri(text)
    entry = f"{uri.scheme}://{uri.host}" if uri else text.rpartition("@")[2]
    if not (uri.host if uri else entry) or not entry.isprintable():
        raise Invalid("a server is a host such as db:5432, or an OpenLineage namespace such as hive://metastore")
    return entry


def servers_meant(entry: str, platform: str) -> list[tuple[str, str]]:
    """The (platform, server) pairs that an entry of a system on this platform stands for."""
    if entry.startswith(GLUE):
        return [("glue", entry.removeprefix(GLUE))]
    if uri := split_uri(entry):
        return [(uri.platform, server_on(uri.platform, uri.host))]
    platform = _PLATFORMS.get(platform, platform)
    # A namespace that is no URI counts as a platform of its own.
    return [(platform, server_on(platform, entry)), (entry, "")]
