"""A Delta table, read by deltalake from a copy of its log. The data files that the log names are never opened."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from lakemark.model.column_types import common_name
from lakemark.model.errors import Invalid, clip
from lakemark.model.source_tables import NestedColumn, SourceColumn, SourceTable, flattened, id_from
from lakemark.sources.connector import Advance
from lakemark.sources.files.layout import DELTA_LOG, FileTable
from lakemark.sources.files.storage import File, Storage

_COMMIT = re.compile(r"([0-9]{20})\.json")
# Of one file, or of one among so many.
_CHECKPOINT = re.compile(r"([0-9]{20})\.checkpoint(?:\.[0-9]{10}\.([0-9]{10})|\.[0-9a-f-]{36})?\.(?:parquet|json)")
_SIDECARS = "_sidecars"
_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)


def describe(table: SourceTable, found: FileTable, storage: Storage, advance: Advance) -> None:
    """The copy is what keeps deltalake from following a link, or from connecting by itself."""
    log = {file.path.removeprefix(f"{found.path}/{DELTA_LOG}/"): file for file in found.files}
    needed = _since_checkpoint(list(log))
    if not needed:
        raise Invalid(f"its {DELTA_LOG} holds no commit")
    with TemporaryDirectory(prefix="lakemark-delta-") as folder:
        Path(folder, DELTA_LOG, _SIDECARS).mkdir(parents=True)
        for number, name in enumerate(needed):
            advance(number / len(needed))
            copy = _copy(storage, log[name], Path(folder, DELTA_LOG, name))
            for sidecar in _sidecars(copy) if _CHECKPOINT.fullmatch(name) else ():
                if not _PLAIN_NAME.fullmatch(sidecar) or (inner := f"{_SIDECARS}/{sidecar}") not in log:
                    raise Invalid(f"its checkpoint names {clip(sidecar)}, which is not in its {DELTA_LOG}/{_SIDECARS}")
                _copy(storage, log[inner], Path(folder, DELTA_LOG, inner))
        try:
            _read(table, DeltaTable(folder), log[needed[-1]].modified)
        except Exception as error:
            reason = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).replace(folder, found.path)
            raise Invalid(f"cannot read {found.path}/{DELTA_LOG}: {reason}") from None


def _since_checkpoint(names: Sequence[str]) -> list[str]:
    """The newest checkpoint that has all of its files, and the commits from there on."""
    checkpoints: dict[tuple[str, int], list[str]] = {}
    for match in filter(None, map(_CHECKPOINT.fullmatch, names)):
        checkpoints.setdefault((match[1], int(match[2] or 1)), []).append(match[0])
    start = max((key for key, files in checkpoints.items() if len(files) >= key[1]), default=("", 0))
    commits = [match[0] for match in filter(None, map(_COMMIT.fullmatch, names)) if match[1] >= start[0]]
    return [*checkpoints.get(start, ()), *sorted(commits)]


def _copy(storage: Storage, file: File, target: Path) -> Path:
    with storage.open(file.path, file.size) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy, 8 * 1024 * 1024)
    return target


def _sidecars(checkpoint: Path) -> Iterator[str]:
    if checkpoint.suffix == ".json":
        actions = [json.loads(line) for line in checkpoint.read_bytes().splitlines() if line.strip()]
    else:
        with pq.ParquetFile(checkpoint) as file:
            actions = file.read(["sidecar"]).to_pylist() if "sidecar" in file.schema_arrow.names else []
    return (action["sidecar"]["path"] for action in actions if action.get("sidecar"))


def _read(table: SourceTable, delta: DeltaTable, modified: int) -> None:
    metadata, files = delta.metadata(), pa.table(delta.get_add_actions(flatten=True))
    table.id, table.comment = id_from(str(metadata.id)), metadata.description
    table.columns = flattened(_fields(json.loads(delta.schema().to_json())))
    # A writer need not count a file's rows.
    table.rows = None if files["num_records"].null_count else delta.count()
    table.size = sum(files["size_bytes"].to_pylist())
    table.written = next(iter(delta.history(1)), {}).get("timestamp", modified)


def _fields(type_: Any) -> list[NestedColumn]:
    if isinstance(type_, str):
        return []
    if type_["type"] == "struct":
        return [_column(field) for field in type_["fields"]]
    return [one for part in ("elementType", "valueType", "keyType") if part in type_ for one in _fields(type_[part])]


def _column(field: Any) -> NestedColumn:
    type_, about = field["type"], field["metadata"]
    common = common_name(type_) if isinstance(type_, str) else type_["type"].replace("array", "list")
    # It has an id only with column mapping, without which it cannot be renamed.
    comment, id_ = about.get("comment"), about.get("delta.columnMapping.id")
    return NestedColumn(
        SourceColumn(field["name"], _spelt(type_), common, field["nullable"], comment, id_), _fields(type_)
    )


def _spelt(type_: Any) -> str:
    if isinstance(type_, str):
        return type_
    if type_["type"] == "struct":
        return "struct<" + ",".join(f"{field['name']}:{_spelt(field['type'])}" for field in type_["fields"]) + ">"
    parts = (_spelt(type_[part]) for part in ("elementType", "keyType", "valueType") if part in type_)
    return f"{type_['type']}<{','.join(parts)}>"
