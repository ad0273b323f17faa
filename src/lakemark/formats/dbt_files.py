"""The files in dbt's `target` folder. Only the parts that Lakemark uses are decoded, in every version's spelling."""

import re
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, TooLarge, clip

T = TypeVar("T")

MANIFEST, CATALOG, RUN_RESULTS, SOURCES = FILES = ("manifest.json", "catalog.json", "run_results.json", "sources.json")
_OLDEST_MANIFEST = 5
_SCHEMA = re.compile(r"/dbt/([a-z-]+)/v([0-9]{1,4})\b")
Tags = list[str] | str | None


class Metadata(Struct):
    dbt_schema_version: str = ""
    generated_at: datetime | None = None
    invocation_id: str | None = None
    adapter_type: str | None = None
    # Before manifest v10 there is only the id, which is the MD5 of the name.
    project_name: str | None = None
    project_id: str | None = None


class _Head(Struct):
    metadata: Metadata | None = None


class Contract(Struct):
    enforced: bool | None = None


class Config(Struct):
    materialized: str | None = None
    tags: Tags = None
    meta: Json | None = None
    group: str | None = None
    contract: Contract | None = None
    column_types: Json | None = None
    hard_deletes: str | None = None
    snapshot_meta_column_names: dict[str, str | None] | None = None


class Column(Struct):
    name: str
    description: str | None = None
    data_type: str | None = None
    tags: Tags = None
    config: Config | None = None


class Owner(Struct):
    name: str | None = None
    email: list[str] | str | None = None


class DependsOn(Struct):
    nodes: list[str] | None = None


class TestMetadata(Struct):
    name: str
    kwargs: Json | None = None


class Resource(Struct):
    """A model, seed, snapshot, source, test, exposure, group or metric."""

    name: str
    resource_type: str = ""
    package_name: str = ""
    original_file_path: str | None = None
    description: str | None = None
    tags: Tags = None
    meta: Json | None = None
    config: Config | None = None
    depends_on: DependsOn | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    columns: dict[str, Column] | None = None
    language: str | None = None
    # Manifest v7 renamed `_sql` to `_code`.
    raw_code: str | None = None
    raw_sql: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None
    # Of a source.
    identifier: str | None = None
    source_meta: Json | None = None
    freshness: Json | None = None
    # Of a test.
    test_metadata: TestMetadata | None = None
    column_name: str | None = None
    attached_node: str | None = None
    # Of an exposure or a group.
    owner: Owner | None = None
    label: str | None = None
    type: str | None = None
    url: str | None = None
    maturity: str | None = None


class Manifest(Struct):
    metadata: Metadata
    nodes: dict[str, Resource]
    sources: dict[str, Resource] | None = None
    exposures: dict[str, Resource] | None = None
    unit_tests: dict[str, Resource] | None = None
    groups: dict[str, Resource] | None = None
    metrics: dict[str, Resource] | None = None
    semantic_models: dict[str, Resource] | None = None
    saved_queries: dict[str, Resource] | None = None


class CatalogColumn(Struct):
    name: str
    type: str | None = None
    index: int = 0


class Statistic(Struct):
    value: Any = None


class CatalogTable(Struct):
    columns: dict[str, CatalogColumn]
    stats: dict[str, Statistic] | None = None


class Catalog(Struct):
    metadata: Metadata
    nodes: dict[str, CatalogTable]
    sources: dict[str, CatalogTable] | None = None


class Timing(Struct):
    completed_at: datetime | None = None


class Result(Struct):
    unique_id: str
    status: str
    timing: list[Timing] | None = None
    failures: int | None = None
    message: str | int | None = None
    # Of a source's freshness.
    max_loaded_at: datetime | None = None
    snapshotted_at: datetime | None = None


class Arguments(Struct):
    # The command, such as `build`.
    which: str | None = None


class Results(Struct):
    metadata: Metadata
    results: list[Result]
    args: Arguments | None = None


class Target(Struct):
    manifest: Manifest
    catalog: Catalog | None
    run_results: Results | None
    sources: Results | None


def read_target(folder: Path) -> Target:
    if (manifest := _read(folder / MANIFEST, Manifest)) is None:
        raise Invalid(f"{MANIFEST} is missing; `dbt compile` writes it")
    catalog = _read(folder / CATALOG, Catalog)
    return Target(manifest, catalog, _read(folder / RUN_RESULTS, Results), _read(folder / SOURCES, Results))


def check_names(names: Collection[str]) -> None:
    if unknown := sorted(set(names) - set(FILES)):
        raise Invalid(f'"{clip(unknown[0])}" is none of {", ".join(FILES)}')


def check_size(name: str, size: int) -> None:
    if size > limits.DBT_FILE_BYTES:
        raise TooLarge(f"{name} has {size:,} bytes; the limit is {limits.DBT_FILE_BYTES:,}")


def is_manifest(path: Path) -> bool:
    """By its start, as a DataHub file can have the same name or mention dbt's schema, and is a list."""
    with path.open("rb") as file:
        start = file.read(4096)
    return not start.lstrip().startswith(b"[") and (b"/dbt/manifest/" in start or path.name == MANIFEST)


def millis(moment: datetime | None) -> int | None:
    return None if moment is None else int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)


def _read(path: Path, shape: type[T]) -> T | None:
    if not path.exists():
        return None
    check_size(path.name, path.stat().st_size)
    content, kind = path.read_bytes(), path.stem.replace("_", "-")
    metadata = codec.parse(content, _Head, path.name).metadata or Metadata()
    if (found := _SCHEMA.search(metadata.dbt_schema_version)) is None or found[1] != kind:
        raise Invalid(f"{path.name} is not dbt's file of that name: its metadata.dbt_schema_version does not say so")
    if shape is Manifest and int(found[2]) < _OLDEST_MANIFEST:
        raise Invalid(f"{path.name} is v{found[2]}; Lakemark reads v{_OLDEST_MANIFEST} (dbt 1.1) and later")
    return codec.parse(content, shape, path.name)
