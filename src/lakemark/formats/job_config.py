"""SeaTunnel job files: finding the blocks that name a catalog, and filling their placeholders in place."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from lakemark.formats import hocon
from lakemark.formats.hocon import Field, Kind, Piece, Value
from lakemark.model.errors import Invalid, clip

_SECTIONS = ("source", "transform", "sink")
_SOURCE_ID = "sourceId"
_PLACEHOLDER = re.compile(r"\$\{([^{}\n]*)\}")
# What Gravitino sends in place of a secret that it hides.
_MASK = "******"

# From a placeholder's name and place to its value, if it has one.
_Lookup = Callable[[str, int], str | None]


@dataclass(frozen=True, slots=True)
class Unfilled:
    line: int
    name: str
    source_id: str


@dataclass(frozen=True, slots=True)
class Filled:
    text: str
    unfilled: list[Unfilled]


@dataclass(frozen=True, slots=True)
class _Block:
    source_id: Value
    fields: list[Field]


class SeaTunnelJob:
    """Errors begin with their line; the caller knows the file."""

    def __init__(self, text: str, environment: Mapping[str, str], *, is_json: bool = False) -> None:
        self._text = text
        self._environment = environment
        self._root = hocon.scan(text)
        if is_json:
            _check_json(text)
        self._line_ends = [match.start() for match in re.finditer("\n", text)]
        self._blocks = [
            _Block(source_id, [field for field in fields if field.path != [_SOURCE_ID]])
            for fields in _plugins(self._root)
            if (source_id := _last(fields, _SOURCE_ID))
        ]

    @property
    def names_a_catalog(self) -> bool:
        return bool(self._blocks)

    def source_ids(self) -> dict[str, int]:
        """Each catalog that the job names, with the line that first does."""
        lines: dict[str, int] = {}
        for block in self._blocks:
            lines.setdefault(self._source_id(block), self._line(block.source_id.start))
        return lines

    def setting(self, name: str) -> str:
        """A key of the `env` block, or else the environment variable of that name."""
        fields = [
            replace(inner, path=[part.lower() for part in inner.path])
            for field in self._root
            if field.path[0] == "env"
            for inner in _inside(field)
        ]
        value = _last(fields, name.lower())
        text = self._literal(value, name.lower()) if value else None
        return (self._environment.get(name, "") if text is None else text).strip()

    def fill(self, catalogs: Mapping[str, Mapping[str, str]]) -> Filled:
        """`catalogs` holds the properties for each of `source_ids()`."""
        edits: list[tuple[Piece, str]] = []
        unfilled: list[Unfilled] = []
        for block in self._blocks:
            source_id = self._source_id(block)
            for pieces, fillable in _runs(block.fields, []):
                lookup = self._lookup(source_id, catalogs[source_id] if fillable else {}, unfilled)
                edits += _rewrite(self._text, pieces, lookup)
        parts, at = [], 0
        for piece, written in sorted(edits, key=lambda edit: edit[0].start):
            parts += [self._text[at : piece.start], written]
            at = piece.end
        return Filled("".join([*parts, self._text[at:]]), sorted(dict.fromkeys(unfilled), key=lambda left: left.line))

    def _lookup(self, source_id: str, properties: Mapping[str, str], unfilled: list[Unfilled]) -> _Lookup:
        def lookup(name: str, at: int) -> str | None:
            value = properties.get(name)
            if value is None:
                unfilled.append(Unfilled(self._line(at), name, source_id))
            elif value == _MASK:
                cause = f'the server masks "{clip(name)}" of catalog "{clip(source_id)}"'
                raise hocon.invalid_at(self._text, at, f"{cause}; METALAKE_URL must be one that may read secrets")
            return value

        return lookup

    def _source_id(self, block: _Block) -> str:
        if not (source_id := self._literal(block.source_id, _SOURCE_ID)):
            raise hocon.invalid_at(self._text, block.source_id.start, f"{_SOURCE_ID} is empty")
        return source_id

    def _literal(self, value: Value, key: str) -> str | None:
        """The text of a value that is needed before any catalog is, or None for an unset `${?NAME}`."""
        if not value.is_text:
            raise hocon.invalid_at(self._text, value.start, f"{key} must be text, not an object or a list")
        parts = []
        for piece in value.pieces:
            if piece.kind is not Kind.SUBSTITUTION:
                parts.append(piece.text)
            elif piece.text in self._environment:
                parts.append(self._environment[piece.text])
            elif not self._text.startswith("${?", piece.start):
                cause = f'{key} needs the environment variable "{clip(piece.text)}", which is not set'
                raise hocon.invalid_at(self._text, piece.start, cause)
        return "".join(parts) if parts else None

    def _line(self, at: int) -> int:
        return bisect_left(self._line_ends, at) + 1


def _check_json(text: str) -> None:
    try:
        # Numbers stay text, as Python refuses to convert very long ones.
        json.loads(text.removeprefix("\ufeff"), parse_int=str)
    except json.JSONDecodeError as error:
        raise Invalid(f"line {error.lineno}: not valid JSON: {error.msg}") from None


def _inside(field: Field) -> list[Field]:
    """The fields under the key's first name: `a.b = 1` means `a { b = 1 }`."""
    return [replace(field, path=field.path[1:])] if len(field.path) > 1 else field.value.fields


def _last(fields: list[Field], key: str) -> Value | None:
    """A repeated key takes its last value, and null unsets it."""
    value = next((field.value for field in reversed(fields) if field.path == [key]), None)
    is_null = value and [(piece.kind, piece.text) for piece in value.pieces] == [(Kind.BARE, "null")]
    return None if is_null else value


def _plugins(root: list[Field]) -> list[list[Field]]:
    """The fields of each block. Nothing deeper is a block: a schema may well have a column called sourceId."""
    blocks: list[list[Field]] = []
    latest: dict[tuple[str, str], list[Field]] = {}
    for section in root:
        if section.path[0] not in _SECTIONS:
            continue
        if len(section.path) == 1:
            blocks += [item.fields for item in section.value.items]
            if any(field.path in ([_SOURCE_ID], ["plugin_name"]) for field in section.value.fields):
                blocks.append(section.value.fields)
                continue
        for plugin in _inside(section):
            name = (section.path[0], plugin.path[0])
            if len(plugin.path) == 1:
                blocks += [item.fields for item in plugin.value.items]
            # HOCON would merge two blocks of one name, but SeaTunnel runs both. Only `Jdbc.user = x` adds to one.
            if len(plugin.path) == 1 or name not in latest:
                latest[name] = []
                blocks.append(latest[name])
            latest[name] += _inside(plugin)
    return blocks


def _runs(fields: list[Field], items: list[Value]) -> Iterator[tuple[list[Piece], bool]]:
    """All text at any depth, and whether a property may go there: not in a key, nor beside an object or a list."""
    for field in fields:
        yield field.key, False
    for value in [*(field.value for field in fields), *items]:
        yield value.pieces, value.is_text
        if not value.is_text:
            yield from _runs(value.fields, value.items)


def _rewrite(text: str, pieces: list[Piece], lookup: _Lookup) -> Iterator[tuple[Piece, str]]:
    """The new spelling of those pieces of one value that change."""
    spellings = [_spell(text, piece, lookup) for piece in pieces]
    before_quote = False
    for piece, spelling in zip(reversed(pieces), reversed(spellings), strict=True):
        # A quote that follows would lengthen a closing `"""`, or turn `""` into an opening one.
        if before_quote and spelling.startswith('"""'):
            spelling = _quoted(spelling[3:-3])
        if before_quote and spelling == '""':
            spelling = ""
        else:
            before_quote = spelling.startswith('"')
        if spelling != text[piece.start : piece.end]:
            yield piece, spelling


def _spell(text: str, piece: Piece, lookup: _Lookup) -> str:
    written = text[piece.start : piece.end]

    def escaped(match: re.Match[str]) -> str:
        value = lookup(json.loads(f'"{match[1]}"'), piece.start)
        return match[0] if value is None else _quoted(value)[1:-1]

    def verbatim(match: re.Match[str]) -> str:
        value = lookup(match[1], piece.start + 3 + match.start())
        return match[0] if value is None else value

    if piece.kind is Kind.QUOTED:
        return _PLACEHOLDER.sub(escaped, written)
    if piece.kind is Kind.TRIPLE:
        # Triple quotes have no escapes, so a string that would end early changes its kind of quotes.
        body = _PLACEHOLDER.sub(verbatim, piece.text)
        return _quoted(body) if '"""' in body.rstrip('"') else f'"""{body}"""'
    if piece.kind is Kind.SUBSTITUTION and (value := lookup(piece.text, piece.start)) is not None:
        return _quoted(value)
    return written


def _quoted(value: str) -> str:
    """HOCON's quoted strings are JSON's, and `${` means nothing inside them."""
    return json.dumps(value, ensure_ascii=False)
