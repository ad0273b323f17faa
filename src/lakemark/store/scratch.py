"""An upload's rows, in a throwaway SQLite file, so that its size does not decide a load's memory."""

import sqlite3
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec

from lakemark.model import codec
from lakemark.model.structures import StructureRow
from lakemark.store.external_ids import key_of
from lakemark.store.sqlite import our_error

_decode = msgspec.json.Decoder(StructureRow).decode
_AT_ONCE = 500
_SETUP = (
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -32768;"
    "CREATE TABLE rows (n INTEGER PRIMARY KEY, key TEXT, body TEXT); CREATE INDEX by_key ON rows (key)"
)


class Scratch:
    """Rows are numbered from 0, in the order in which they were added. One thread uses it at a time."""

    def __init__(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.executescript(_SETUP)
        except sqlite3.DatabaseError as error:
            raise our_error(error) from None
        self._waiting: list[object] = []
        self.count = 0

    def add(self, external_id: str, body: bytes) -> None:
        self._waiting += (self.count, key_of(external_id), body.decode())
        self.count += 1
        if len(self._waiting) == 3 * _AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if waiting := self._waiting:
            self._waiting = []
            self._run("INSERT INTO rows VALUES " + ",".join(["(?,?,?)"] * (len(waiting) // 3)), waiting)

    def numbers(self, keys: Collection[str]) -> dict[str, int]:
        """By `key_of` the external id."""
        sql = "SELECT json_group_array(json_array(key, n)) FROM rows WHERE key IN (SELECT value FROM json_each(?))"
        return dict(codec.decode(self._run(sql, [codec.encode(list(keys)).decode()])[0][0]))

    def find(self, ids: Collection[str]) -> dict[str, int]:
        found = self.numbers({key_of(id_) for id_ in ids})
        return {id_: found[key] for id_ in ids if (key := key_of(id_)) in found}

    def keys(self, numbers: Sequence[int]) -> list[str]:
        sql = "SELECT json_group_array(key) FROM rows WHERE n IN (SELECT value FROM json_each(?))"
        keys: list[str] = codec.decode(self._run(sql, [codec.encode(list(numbers)).decode()])[0][0])
        return keys

    def rows(self, numbers: Sequence[int]) -> dict[int, StructureRow]:
        sql = "SELECT group_concat(n || ' ' || body, char(10)) FROM rows WHERE n IN (SELECT value FROM json_each(?))"
        text = self._run(sql, [codec.encode(list(numbers)).decode()])[0][0]
        lines = (line.partition(" ") for line in text.split("\n")) if text else ()
        return {int(number): _decode(body) for number, _, body in lines}

    def repeats(self, limit: int) -> list[tuple[int, int]]:
        """(first, last) for external ids that several rows have."""
        sql = "SELECT min(n), max(n) FROM rows GROUP BY key HAVING count(*) > 1 ORDER BY 2 LIMIT ?"
        return self._run(sql, [limit])

    def close(self) -> None:
        self._db.close()

    def _run(self, sql: str, params: Sequence[object]) -> list[Any]:
        try:
            return self._db.execute(sql, params).fetchall()
        except sqlite3.DatabaseError as error:
            raise our_error(error) from None
