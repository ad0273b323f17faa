"""What the namespace and the name of an OpenLineage dataset say about where it is.

The names are those of OpenLineage's conventions, and the paths are spelled as DataHub's connectors do by default.
"""

import re
from collections.abc import Iterator

from lakemark.model.errors import Invalid
from lakemark.model.locations import FILE_STORES, GLUE, Location, Uri, server_on, split_uri

# How many parts a table's name has. Further dots are in the last.
_PARTS = {
    **dict.fromkeys(("cassandra", "clickhouse", "glue", "hive", "milvus", "mysql", "oceanbase", "teradata"), 2),
    **dict.fromkeys(("athena", "bigquery", "crate", "databricks", "db2", "fabric-warehouse", "mssql", "oracle"), 3),
    **dict.fromkeys(("postgres", "presto", "redshift", "snowflake", "spanner", "trino"), 3),
}
_LOWER_CASE = ("athena", "databricks", "glue", "hive", "presto", "redshift", "snowflake", "trino")
# These ignore case, and their connectors keep the case in which a table was created.
_ANY_CASE = ("mssql", "teradata")
_QUOTED = r'"((?:[^"]|"")*)"|`((?:[^`]|``)*)`|\[((?:[^\]]|\]\])*)\]'
_PART = re.compile(rf"(?:{_QUOTED})(?=\.|\Z)|((?:\\[.\\]|[^.])*)", re.DOTALL)
# A partition, a snapshot, a wildcard or the date of a shard.
_BIGQUERY_SUFFIX = re.compile(r"[$@].*|(?:_\d*)?\*$|(?<=[^\d_])_*\d{4}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$")
_DATABASE_OPTION = re.compile(r";\s*database(?:name)?=([^;]+)", re.IGNORECASE)


def locate(namespace: str, name: str) -> Location:
    """A login or options in the namespace are left behind, as they may hold a password."""
    namespace, name = namespace.strip(), name.strip()
    if namespace.startswith(GLUE):
        server, name = namespace.removeprefix(GLUE), name.removeprefix("table/").replace("/", ".")
        return _table("glue", server, name)._replace(former=("glue", server, name))
    if (uri := split_uri(namespace)) is None:
        return _in_namespace(namespace, name)._replace(former=(namespace, "", name))
    if uri.platform in FILE_STORES:
        return _file(uri, name)
    former = _former(uri, name)
    if uri.platform == "mssql" and (option := _DATABASE_OPTION.search(namespace)) and len([*_parts(name)]) < 3:
        name = f"{option[1]}.{name}"
    elif uri.platform == "azurecosmos":
        name = _joined(uri.folder.removeprefix("dbs/"), name.removeprefix("colls/"))
    else:
        name = _joined(uri.folder, name.replace("/", ".", 1) if uri.platform == "azurekusto" else name)
    return _table(uri.platform, server_on(uri.platform, uri.host), name)._replace(former=former)


def locate_table(namespace: str, name: str) -> Location:
    """For what a symlink calls a table. Spark gives the warehouse's folder where it knows no metastore."""
    uri = split_uri(namespace.strip())
    if uri is None or uri.platform not in FILE_STORES or "/" in name:
        return locate(namespace, name)
    warehouse = server_on("hive", uri.host) if uri.platform == "hdfs" else f"{uri.host}/{uri.folder}"
    return _table("hive", warehouse, name.strip())


def _in_namespace(namespace: str, name: str) -> Location:
    if namespace == "bigquery":
        return _table(namespace, "", name)
    if namespace == "file":
        return Location(namespace, "", (name,), spellings=((name.strip("/") or name,),))
    return Location(namespace, "", tuple(name.split(".")))


def _file(uri: Uri, name: str) -> Location:
    def below(root: str) -> str:
        return "/".join([root, *filter(None, (uri.folder, name.strip("/")))]) or "/"

    platform, server = uri.platform, server_on(uri.platform, uri.host)
    # Azure puts the container where a user would be.
    if platform == "abs" and uri.login and ":" not in uri.login:
        return Location(platform, server, (below(uri.login),), former=(platform, "", below(f"{uri.login}@{uri.host}")))
    path, former = below(uri.host if platform == "abs" else server), (platform, "", below(uri.host))
    return Location(platform, "" if platform == "abs" else server, (path,), "", ((path.strip("/") or path,),), former)


def _table(platform: str, server: str, name: str) -> Location:
    if platform not in _PARTS:
        return Location(platform, server, tuple(name.split(".")))
    parts, scope = [_cased(platform, *part) for part in _parts(name)], ""
    if platform in ("postgres", "mysql") and not all(parts):
        raise Invalid("a part of a table's name is empty")
    if platform == "bigquery":
        parts = ".".join(parts).split(".")
        parts[-1] = _BIGQUERY_SUFFIX.sub("", parts[-1]) or parts[-1]
    elif platform in ("athena", "oracle"):
        scope, parts = ".".join(parts[:-2]), parts[-2:]
    elif platform == "hive" and len(parts) == 3 and parts[0] == "spark_catalog":
        del parts[0]
    elif platform == "postgres" and len(parts) == 2:
        # Spark leaves out the schema when its query does.
        parts.insert(1, "public")
    last = min(len(parts), _PARTS[platform]) - 1
    path = (*parts[:last], ".".join(parts[last:]))
    return Location(platform, server, path, scope, (tuple(map(str.lower, path)),) if platform in _ANY_CASE else ())


def _parts(name: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it was quoted."""
    start = 0
    while start <= len(name) and (part := _PART.match(name, start)):
        start, text = part.end() + 1, part[part.lastindex or 0]
        if part[4] is None:
            yield text.replace(part[0][-1] * 2, part[0][-1]), True
        else:
            yield re.sub(r"\\([.\\])", r"\1", text), False


def _cased(platform: str, part: str, is_quoted: bool) -> str:
    if platform == "db2":
        return part if is_quoted else part.upper()
    is_folded = platform in ("oracle", "cassandra") and not is_quoted
    return part.lower() if platform in _LOWER_CASE or is_folded or (platform == "oracle" and part.isupper()) else part


def _joined(folder: str, name: str) -> str:
    return f"{folder}.{name}" if folder and not name.startswith(f"{folder}.") else name


def _former(uri: Uri, name: str) -> tuple[str, str, str]:
    """It kept the host as it was written, and knew nothing of quotes."""
    name = _joined(uri.folder, name)
    if uri.platform in ("postgres", "mysql"):
        parts = [part.strip('"`') for part in name.split(".", _PARTS[uri.platform] - 1)]
        parts[1:1] = ["public"] if uri.platform == "postgres" and len(parts) == 2 else []
        return uri.platform, server_on(uri.platform, uri.host), ".".join(parts)
    platform = uri.scheme if uri.scheme in ("hive2", "unitycatalog") else uri.platform
    return platform, "" if platform in ("bigquery", "snowflake", "kafka") else uri.host, name
