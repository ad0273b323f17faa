"""Which of a folder's files make up a table, judged by their names alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote

from lakemark.model.source_tables import PlainName
from lakemark.sources.files.storage import File

DELTA_LOG = "_delta_log"
_PARQUET = re.compile(r"\.(?:parquet|parq)$", re.IGNORECASE)
_PARTITION = re.compile(r"([^=]+)=.*", re.DOTALL)
# As Spark, Hive, Arrow, DuckDB and others name the pieces of a table.
_PIECE = re.compile(r"(?:part|data|chunk)(?:[-_.]?[0-9]|\.)|part-|[0-9]|.*[0-9a-f]{8}-?[0-9a-f]{4}", re.IGNORECASE)
_NUMBERED = re.compile(r"[-_.][0-9][-_0-9]*\.")


@dataclass
class FileTable:
    path: str
    format: Literal["parquet", "delta", "iceberg"]
    # Its Parquet files, or those of its Delta log.
    files: list[File] = field(default_factory=list)
    # The columns that it is partitioned by.
    keys: dict[str, None] = field(default_factory=dict)


def tables_in(root: str, files: Sequence[File]) -> list[FileTable]:
    listed = [(file, file.path.removeprefix(root).strip("/").split("/")) for file in files]
    found: dict[tuple[str, ...], FileTable] = {}

    def table_at(parts: Sequence[str], format_: Literal["parquet", "delta", "iceberg"]) -> FileTable:
        return found.setdefault(tuple(parts), FileTable("/".join([root, *parts]), format_))

    for file, parts in listed:
        if DELTA_LOG in parts[:-1] and not any(map(_is_hidden, parts[: parts.index(DELTA_LOG)])):
            table_at(parts[: parts.index(DELTA_LOG)], "delta").files.append(file)
    for _, parts in listed:
        if parts[-2:-1] == ["metadata"] and parts[-1].endswith((".metadata.json", ".metadata.json.gz")):
            table_at(parts[:-2], "iceberg")
    managed = set(found)
    for file, parts in listed:
        is_managed = any(tuple(parts[:depth]) in managed for depth in range(len(parts)))
        if not is_managed and not any(map(_is_hidden, parts)) and (own := _table_of(parts)) is not None:
            table = table_at(own, "parquet")
            table.files.append(file)
            table.keys |= {unquote(key[1]): None for one in parts[len(own) : -1] if (key := _PARTITION.fullmatch(one))}
    return [found[parts] for parts in sorted(found)]


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name


def _table_of(parts: Sequence[str]) -> Sequence[str] | None:
    """The path of a Parquet file's table."""
    *folders, name = parts
    if not _PARQUET.search(name):
        return None
    if (at := next((at for at, one in enumerate(folders) if _PARTITION.fullmatch(one)), None)) is not None:
        return folders[:at]
    is_piece = _PIECE.match(name) or (folders and _NUMBERED.search(name))
    return folders if is_piece else parts


def plain_name(location: str) -> PlainName | None:
    """Of the table that a query reads at a path, a pattern or an S3 URL. None for any other location."""
    if not (place := re.fullmatch(r"(?:(s3[an]?://)|(?:file://)?/)([^?]+)(?:\?.*)?", location, re.DOTALL)):
        return None
    parts = [part for part in place[2].split("/") if part]
    plain = parts[: next((at for at, part in enumerate(parts) if re.search(r"[*\[{=]", part)), len(parts))]
    if plain and (own := _table_of(plain)) is not None:
        plain = list(own)
    return PlainName("s3" if place[1] else "file", "/".join(plain)) if plain else None
