"""The `m:` and `mm:` columns of a structures or fields file."""

from collections.abc import Callable, Sequence

from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip

Key = tuple[str, ...]

METADATA = "m"
MUTABLE = "mm"
NULLABLE = "nullable"
_TRUE = frozenset(("t", "true", "y", "yes", "on", "1"))


def json_column(prefix: str) -> str:
    """The column for what cells of text cannot express. It holds a JSON object."""
    return f"lakemark:{prefix}"


def is_true(cell: str) -> bool:
    return cell.strip().lower() in _TRUE


class MetadataKeys:
    """Dotted keys that can stand together: none comes twice, and none lies inside another."""

    def __init__(self) -> None:
        self._leaves: set[Key] = set()
        self._branches: dict[Key, Key] = {}

    def clash(self, key: Key) -> Key | None:
        enclosing = (key[:end] for end in range(1, len(key) + 1) if key[:end] in self._leaves)
        return next(enclosing, None) or self._branches.get(key)

    def add(self, key: Key) -> None:
        self._leaves.add(key)
        self._branches.update((key[:end], key) for end in range(1, len(key)))


class MetadataColumns:
    def __init__(self, header: Sequence[str], prefix: str, json_at: int, typed_nullable: bool = False) -> None:
        """`json_at` is the place of the JSON column, or -1."""
        self._json_at, self._json_name = json_at, f'"{json_column(prefix)}"'
        self._columns: list[tuple[int, Key, str, bool]] = []
        keys = MetadataKeys()
        for at, title in enumerate(header):
            start, colon, name = title.partition(":")
            if not colon or start.strip().lower() != prefix:
                continue
            key, shown = tuple(name.strip().split(".")), f'"{prefix}:{clip(name.strip())}"'
            if len(key) > limits.JSON_DEPTH:
                raise Invalid(f"the column {shown} is nested more than {limits.JSON_DEPTH} levels deep")
            if (other := keys.clash(key)) == key:
                raise Invalid(f"the column {shown} is given twice")
            if other:
                raise Invalid(
                    f'the columns "{prefix}:{clip(".".join(other))}" and {shown} conflict: '
                    "a dot nests keys, and one key cannot hold both a value and other keys"
                )
            keys.add(key)
            self._columns.append((at, key[:-1], key[-1], typed_nullable and key == (NULLABLE,)))
        self.places = [at for at, *_ in self._columns]
        self.present = bool(self._columns) or json_at >= 0

    def read(self, cells: list[str], text: Callable[[str], str] | None) -> Json:
        """`text` undoes the file's escapes, if it has any."""
        found: Json = {}
        for at, parents, name, is_flag in self._columns:
            if cell := cells[at]:
                holder = found
                for parent in parents:
                    holder = holder.setdefault(parent, {})
                holder[name] = is_true(cell) if is_flag else text(cell) if text else cell
        if cell := cells[self._json_at]:
            self._merge(found, self._parse(text(cell) if text else cell))
        return found

    def _parse(self, cell: str) -> Json:
        value = codec.parse(cell, Json, self._json_name)
        try:
            codec.check_depth(value)
        except Invalid:
            raise Invalid(f"{self._json_name} is nested more than {limits.JSON_DEPTH} levels deep") from None
        # The escape is plain text in the file, so the check of the whole row did not see it.
        if "\\u0000" in cell.replace("\\\\", ""):
            raise Invalid(f"{self._json_name} holds a NUL character")
        return value

    def _merge(self, found: Json, more: Json) -> None:
        for name, value in more.items():
            if name not in found:
                found[name] = value
            elif isinstance(found[name], dict) and isinstance(value, dict):
                self._merge(found[name], value)
            else:
                raise Invalid(f'the key "{clip(name)}" has a value both in its own column and in {self._json_name}')
