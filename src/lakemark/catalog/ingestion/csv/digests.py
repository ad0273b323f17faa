"""The hashes that decide a structure's version. They are stored, so their arithmetic never changes.

`own` covers the structure itself. `local` adds its children's own hashes, and a new one means a new version.
`deep` adds all descendants, and a new one only moves the time of its last update. Children are summed, so their
order has no effect.
"""

import hashlib
import zlib
from typing import NamedTuple

import msgspec

from lakemark.model.structures import StructureRow

MASK = 2**64 - 1
_encode = msgspec.json.Encoder(order="sorted").encode


class Digest(NamedTuple):
    own: int
    local: int
    deep: int

    @classmethod
    def of(cls, own: int, own_sum: int = 0, deep_sum: int = 0) -> "Digest":
        """From the sums of `share` over the children's own and deep hashes."""
        return cls(own, _mixed(own, own_sum), _mixed(own, deep_sum))

    @classmethod
    def parse(cls, text: str | None) -> "Digest | None":
        try:
            parts = [int(part, 16) & MASK for part in (text or "").split(".")]
        except ValueError:
            return None
        return cls(*parts) if len(parts) == 3 else cls.of(parts[0])

    def __str__(self) -> str:
        return ".".join(f"{part:x}" for part in (self[:1] if self.own == self.local == self.deep else self))


def own_hash(row: StructureRow) -> int:
    facts = [row.external_id, row.name, row.group, row.type, row.class_, row.description or None, row.metadata]
    return int.from_bytes(hashlib.blake2b(_encode(facts), digest_size=8).digest())


def share(child: int, relation: str) -> int:
    return child * (2 * zlib.crc32(relation.encode()) + 1) & MASK


def _mixed(own: int, children: int) -> int:
    if not children & MASK:
        return own
    return int.from_bytes(hashlib.blake2b(f"{own} {children & MASK}".encode(), digest_size=8).digest())
