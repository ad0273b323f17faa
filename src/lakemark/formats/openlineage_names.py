"""What the namespace and the name of an OpenLineage dataset say about where it is."""

import re

from lakemark.model.errors import Invalid
from lakemark.model.locations import Location, server_name

_PLATFORMS = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "sqlserver": "mssql",
    "awsathena": "athena",
    "gs": "gcs",
    **dict.fromkeys(("s3a", "s3n"), "s3"),
    **dict.fromkeys(("abfs", "abfss", "wasb", "wasbs"), "abs"),
}
_PORTS = {"postgres": 5432, "mysql": 3306}
_FILE_STORES = ("s3", "gcs", "abs", "hdfs", "dbfs", "file")
# DataHub's connectors name these with no server, and clients reach one Kafka cluster by many addresses.
_SERVERLESS = ("bigquery", "snowflake", "kafka")
_GLUE = "arn:aws:glue:"
_URI = re.compile(r"(?:jdbc:)?([a-z][a-z0-9+.-]*):(?://|(?=/))(.*)", re.IGNORECASE | re.DOTALL)
_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::([0-9]{1,5}))?")


def locate(namespace: str, name: str) -> Location:
    """A login or options in the namespace are left behind, as they may hold a password."""
    namespace, name = namespace.strip(), name.strip()
    if namespace.startswith(_GLUE):
        return Location("glue", namespace.removeprefix(_GLUE), (name.removeprefix("table/").replace("/", "."),))
    if (uri := _URI.fullmatch(namespace)) is None:
        return Location(namespace, "", (name,))
    platform = _PLATFORMS.get(uri[1].lower(), uri[1].lower())
    login, _, place = re.split(r"[?;]", uri[2])[0].rpartition("@")
    server, _, folder = place.partition("/")
    server, folder = server.lower(), folder.strip("/")
    if platform in _FILE_STORES:
        # Azure puts the container where a user would be.
        root = f"{login}@{server}" if platform == "abs" and login and ":" not in login else server
        return Location(platform, "", ("/".join([root, *filter(None, (folder, name.strip("/")))]) or "/",))
    if folder and not name.startswith(f"{folder}."):
        name = f"{folder}.{name}"
    if platform not in _PORTS:
        return Location(platform, "" if platform in _SERVERLESS else server, (name,))
    if address := _HOST_AND_PORT.fullmatch(server):
        server = server_name(address[1] or address[2], int(address[3] or _PORTS[platform]))
    return Location(platform, server, _table_path(platform, name))


def _table_path(platform: str, name: str) -> tuple[str, ...]:
    parts = [part.strip('"`') for part in name.split(".", 2 if platform == "postgres" else 1)]
    if not all(parts):
        raise Invalid("a part of a table's name is empty")
    # Spark leaves out the schema when its query does.
    return (parts[0], "public", parts[1]) if platform == "postgres" and len(parts) == 2 else tuple(parts)
