"""For each of dbt's adapters: DataHub's name for the platform, how its connector names a table, and the SQL dialect."""

from typing import NamedTuple


class Adapter(NamedTuple):
    platform: str
    # sqlglot's. Empty for standard SQL.
    dialect: str
    # Whether a table's name begins with its database.
    has_database: bool = True
    # Whether the warehouse, or else its connector, turns names to lower case.
    is_lower_case: bool = False
    # What the connector calls a database and a schema in the key of a container.
    container_keys: tuple[str, str] = ("database", "schema")

    def path(self, database: str | None, schema: str, name: str) -> tuple[str, ...]:
        parts = (database, schema, name) if database and self.has_database else (schema, name)
        return tuple(self.spell(part.strip('"`')) for part in parts)

    def spell(self, name: str) -> str:
        return name.lower() if self.is_lower_case else name


_ADAPTERS = {
    **dict.fromkeys(("postgres", "alloydb", "timescaledb"), Adapter("postgres", "postgres")),
    **dict.fromkeys(("sqlserver", "synapse", "fabric"), Adapter("mssql", "tsql")),
    **dict.fromkeys(("mysql", "mysql5", "mariadb"), Adapter("mysql", "mysql", has_database=False)),
    "athena": Adapter("athena", "athena", has_database=False, is_lower_case=True),
    "bigquery": Adapter("bigquery", "bigquery", container_keys=("project_id", "dataset_id")),
    "clickhouse": Adapter("clickhouse", "clickhouse", has_database=False),
    "databricks": Adapter("databricks", "databricks", is_lower_case=True),
    "duckdb": Adapter("duckdb", "duckdb"),
    "glue": Adapter("glue", "spark", has_database=False, is_lower_case=True),
    "hive": Adapter("hive", "hive", has_database=False, is_lower_case=True),
    "oracle": Adapter("oracle", "oracle", has_database=False, is_lower_case=True),
    "redshift": Adapter("redshift", "redshift", is_lower_case=True),
    "snowflake": Adapter("snowflake", "snowflake", is_lower_case=True),
    "spark": Adapter("hive", "spark", has_database=False, is_lower_case=True),
    "teradata": Adapter("teradata", "teradata", has_database=False),
    "trino": Adapter("trino", "trino", is_lower_case=True),
}


def adapter_of(type_: str) -> Adapter:
    return _ADAPTERS.get(type_) or Adapter(type_, "")
