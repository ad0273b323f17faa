"""Storing a replaced value as its difference from the value that replaced it.

The current value stays whole, so only reads of the past pay. A purge takes the oldest first, so it breaks no chain.
A delta is a JSON array: the revision of its base, then parts. A part is bytes as Latin-1, or a range of the base.
"""

from lakemark.model import codec

# For a shorter value, the saving is not worth an update.
SHORTEST_VALUE = 8192
# Every version with a multiple of this for its number stays whole, which bounds the work of reading one.
LONGEST_CHAIN = 128
# After a difference, this many bytes are looked for in the base. It is longer than what a column shares with another.
_ANCHOR = 256
# How far ahead they are looked for at first.
_WINDOW = 65_536


def is_delta(stored: bytes | None) -> bool:
    """A whole value is a JSON object."""
    return stored is not None and stored[:1] == b"["


def make(value: bytes, base: bytes, base_revision: int) -> bytes | None:
    """None if it would not save half."""
    parts: list[object] = [base_revision]
    # All before `done` is in the parts, and `there` is where that ends in the base.
    done = at = there = 0
    while at < len(value):
        found = base.find(value[at : at + _ANCHOR], there, there + _WINDOW + 4 * (at - done))
        if found < 0:
            at += max(_ANCHOR, (at - done) // 2)
            continue
        length = _shared_length(memoryview(value)[at:], base, found)
        parts += [value[done:at].decode("latin-1"), (found, found + length)]
        done, at, there = at + length, at + length, found + length
    delta = codec.encode([*parts, value[done:].decode("latin-1")])
    return delta if 2 * len(delta) < len(value) else None


def _shared_length(value: memoryview, base: bytes, start: int) -> int:
    length, step = 0, _WINDOW
    while step:
        if length + step <= len(value) and base.startswith(value[length : length + step], start + length):
            length += step
        else:
            step //= 2
    return length


def base_of(delta: bytes) -> int:
    return int(delta[1 : delta.index(b",")])


def apply(delta: bytes, base: bytes) -> bytes:
    parts = codec.decode(delta)[1:]
    return b"".join([one.encode("latin-1") if type(one) is str else base[one[0] : one[1]] for one in parts])
