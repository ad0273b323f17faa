"""A dbt project as tables, checks and exposures, with what lies between them in dbt alone left out."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from msgspec import Struct

from lakemark.formats import dbt_files
from lakemark.formats.dbt_adapters import Adapter, adapter_of
from lakemark.formats.dbt_checks import Check, checks_of, finished
from lakemark.formats.dbt_files import MANIFEST, CatalogTable, Config, Manifest, Owner, Resource, Tags, Target, millis
from lakemark.model import codec, limits
from lakemark.model.errors import Invalid, TooLarge, clip
from lakemark.model.names import check_name

_TABLES = ("model", "seed", "snapshot", "source")
_BUILDING = ("build", "run", "seed", "snapshot")
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


class Column(Struct):
    """As the YAML describes it."""

    name: str
    description: str
    type: str
    tags: list[str]


class Described(Struct, kw_only=True):
    id: str
    name: str
    description: str
    tags: list[str]
    owners: list[str]
    properties: dict[str, str]
    # The ids of the tables that it reads, also through ephemeral models and metrics.
    upstreams: list[str]


class Table(Described):
    path: tuple[str, ...]
    # False for a source, and for another project's model.
    is_built: bool
    materialized: str
    language: str
    code: str
    compiled: str
    documented: list[Column]
    # Whether dbt enforces the documented types.
    has_contract: bool
    # The columns that dbt adds to what the SQL selects.
    added_columns: list[str]
    # From catalog.json: the type of each column, and the size.
    found_columns: dict[str, str]
    rows: int | None
    size: int | None
    # When it was last built or loaded.
    written: int | None

    @property
    def is_view(self) -> bool:
        return self.materialized in ("view", "materialized_view")


class Exposure(Described):
    type: str
    url: str | None


class Project(Struct):
    name: str
    adapter: Adapter
    # Each comes after those that it reads.
    tables: list[Table]
    exposures: list[Exposure]
    checks: list[Check]
    # The documented columns of each ephemeral model, by the name of the CTE that it becomes.
    ephemeral: dict[str, list[Column]]
    # When catalog.json was written, and whether that was before the manifest.
    catalog_time: int | None
    is_catalog_old: bool
    # Where the files disagree.
    notes: list[str]


def read_project(folder: Path) -> Project:
    return _Reader(dbt_files.read_target(folder)).project()


class _Reader:
    def __init__(self, target: Target) -> None:
        self._target, manifest = target, target.manifest
        if not re.fullmatch(r"\w{1,64}", type_ := manifest.metadata.adapter_type or ""):
            raise Invalid(f"{MANIFEST}: metadata.adapter_type does not name the warehouse")
        self._adapter = adapter_of(type_)
        parts = (manifest.sources, manifest.nodes, manifest.unit_tests, manifest.exposures)
        between = (manifest.metrics, manifest.semantic_models, manifest.saved_queries)
        self._all = {id_: one for part in (*parts, *between) for id_, one in (part or {}).items()}
        if len(self._all) > limits.DBT_RESOURCES:
            raise TooLarge(f"{MANIFEST} has {len(self._all):,} resources; the limit is {limits.DBT_RESOURCES:,}")
        self._groups = {group.name: group.owner for group in (manifest.groups or {}).values()}
        self._found = {**(target.catalog.sources or {}), **target.catalog.nodes} if target.catalog else {}
        self._written = _write_times(target)
        self._upstreams: dict[str, list[str]] = {}

    def project(self) -> Project:
        manifest, catalog, order = self._target.manifest, self._target.catalog, self._in_order()
        for id_ in order:
            read = ([up] if _is_table(self._all[up]) else self._upstreams[up] for up in self._parents(id_))
            self._upstreams[id_] = list(dict.fromkeys(table for some in read for table in some))
        if not (tables := [self._table(id_, self._all[id_]) for id_ in order if _is_table(self._all[id_])]):
            raise Invalid(f"{MANIFEST} has no models, seeds, snapshots or sources")
        exposures = [
            Exposure(**self._described(id_, one), type=one.type or "dashboard", url=one.url)
            for id_, one in (manifest.exposures or {}).items()
        ]
        ephemeral = {
            f"__dbt__cte__{name}": _documented(one)
            for one in manifest.nodes.values()
            if one.resource_type == "model" and not _is_table(one)
            for name in (one.name, one.alias or one.name)
        }
        time = millis(catalog.metadata.generated_at) if catalog else None
        is_same_run = catalog is not None and catalog.metadata.invocation_id == manifest.metadata.invocation_id
        is_old = not is_same_run and (time or 0) < (millis(manifest.metadata.generated_at) or 0)
        notes: list[str] = []
        checks = list(checks_of(self._target, self._all, notes))
        return Project(_name_of(manifest), self._adapter, tables, exposures, checks, ephemeral, time, is_old, notes)

    def _parents(self, id_: str) -> list[str]:
        depends_on = self._all[id_].depends_on
        return sorted(up for up in (depends_on and depends_on.nodes) or () if up in self._all)

    def _in_order(self) -> list[str]:
        try:
            return list(TopologicalSorter({id_: self._parents(id_) for id_ in sorted(self._all)}).static_order())
        except CycleError as error:
            raise Invalid(f"{MANIFEST}: {clip(error.args[1][0])} depends on itself") from None

    def _described(self, id_: str, one: Resource) -> codec.Json:
        config = one.config or Config()
        meta = {**(one.source_meta or {}), **(config.meta or {}), **(one.meta or {})}
        own = {"dbt_unique_id": id_, "dbt_file_path": one.original_file_path, "maturity": one.maturity}
        listed = {**meta, **{name: value for name, value in own.items() if value}}
        listed |= {"materialization": config.materialized} if config.materialized else {}
        return {
            "id": id_,
            "name": one.label or one.name,
            "description": (one.description or "").strip(),
            "tags": _tags(id_, one.tags, config.tags),
            "owners": _owners(one.owner or meta.get("owner") or self._groups.get(config.group or "")),
            "properties": {k: v if isinstance(v, str) else codec.encode(v).decode() for k, v in listed.items()},
            "upstreams": self._upstreams[id_],
        }

    def _table(self, id_: str, one: Resource) -> Table:
        config, found = one.config or Config(), self._found.get(id_) or CatalogTable({})
        path = self._adapter.path(one.database, one.schema or "", one.identifier or one.alias or one.name)
        if not all(path):
            raise Invalid(f"{MANIFEST}: {clip(id_)} has no schema or no name")
        if (width := max(len(found.columns), len(one.columns or ()))) > limits.TABLE_FIELDS:
            raise TooLarge(f"{clip(id_)} has {width:,} columns; the limit is {limits.TABLE_FIELDS:,}")
        code, is_seed = one.raw_code or one.raw_sql or "", one.resource_type == "seed"
        documented = _documented(one)
        typed = {name: str(type_) for name, type_ in (config.column_types or {}).items() if is_seed}
        documented += [Column(name, "", type_, []) for name, type_ in typed.items() if name not in (one.columns or ())]
        columns = sorted(found.columns.values(), key=lambda column: column.index)
        return Table(
            **self._described(id_, one),
            path=path,
            is_built=is_seed or bool(code or one.compiled_code or one.compiled_sql),
            materialized=config.materialized or "",
            language=one.language or "sql",
            code=code.strip(),
            compiled=(one.compiled_code or one.compiled_sql or "").strip(),
            documented=documented,
            has_contract=bool(config.contract and config.contract.enforced),
            added_columns=_snapshot_columns(config) if one.resource_type == "snapshot" else [],
            found_columns={column.name: column.type or "" for column in columns if column.name},
            rows=_statistic(found, "num_rows", "row_count", "rows"),
            size=_statistic(found, "num_bytes", "bytes"),
            written=self._written.get(id_),
        )


def _is_table(one: Resource) -> bool:
    return one.resource_type in _TABLES and not (one.config and one.config.materialized == "ephemeral")


def _name_of(manifest: Manifest) -> str:
    packages = Counter(one.package_name for one in (*manifest.nodes.values(), *(manifest.sources or {}).values()))
    by_id = {hashlib.md5(name.encode(), usedforsecurity=False).hexdigest(): name for name in packages}
    name = (
        manifest.metadata.project_name or by_id.get(manifest.metadata.project_id or "") or packages.most_common()[0][0]
    )
    check_name(name, f"{MANIFEST}: the project's name")
    return name


def _write_times(target: Target) -> dict[str, int | None]:
    """`dbt compile` reports a success for each model too."""
    times = {one.unique_id: millis(one.max_loaded_at) for one in (target.sources.results if target.sources else ())}
    if (run := target.run_results) and run.args and run.args.which in _BUILDING:
        times |= {one.unique_id: finished(run, one) for one in run.results if one.status == "success"}
    # The year 1 stands for a table with no rows.
    return {id_: time for id_, time in times.items() if time and time > 0}


def _documented(one: Resource) -> list[Column]:
    return [
        Column(
            name,
            (column.description or "").strip(),
            column.data_type or "",
            _tags(one.name, column.tags, column.config.tags if column.config else None),
        )
        for column in (one.columns or {}).values()
        if (name := column.name.strip('"`'))
    ]


def _tags(holder: str, *lists: Tags) -> list[str]:
    names = sorted({name.strip() for given in lists for name in ([given] if isinstance(given, str) else given or ())})
    for name in filter(None, names):
        check_name(name, f"{MANIFEST}: {clip(holder)}: the tag")
    return list(filter(None, names))


def _owners(given: object) -> list[str]:
    """`meta.owner` is free text. By custom it is a handle such as `@ana`, an address, or a list of them."""
    if isinstance(given, Owner):
        given = given.email or given.name
    elif isinstance(given, dict):
        given = given.get("email") or given.get("name")
    listed: Iterable[object] = given.split(",") if isinstance(given, str) else given if isinstance(given, list) else ()
    names = (" ".join(one.split()).removeprefix("@").strip() for one in listed if isinstance(one, str))
    return list(dict.fromkeys(filter(None, names)))


def _snapshot_columns(config: Config) -> list[str]:
    names = (*_SNAPSHOT_COLUMNS, *(["dbt_is_deleted"] if config.hard_deletes == "new_record" else ()))
    return [(config.snapshot_meta_column_names or {}).get(name) or name for name in names]


def _statistic(table: CatalogTable, *names: str) -> int | None:
    """Each adapter has its own names for them."""
    values = (table.stats[name].value for name in names if table.stats and name in table.stats)
    return next((int(value) for value in values if isinstance(value, int | float) and 0 <= value < 2**63), None)
