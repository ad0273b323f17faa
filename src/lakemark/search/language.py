"""The query language. Any text parses: an operator that makes no sense where it stands is ignored."""

import re

from msgspec import Struct

from lakemark.model import limits
from lakemark.model.errors import Invalid

_TOKEN = re.compile(
    r"""(?P<negated>(?<![^\s(])[-!](?=[^\s)-]))
      | (?P<field>(?<!:)(?!urn:li:)[A-Za-z_][\w.]*):(?!//)\s*(?=[^\s)])
      | "(?P<phrase>(?:\\.|[^"])*)"?
      | (?P<symbol>[()|+&])
      | (?P<word>urn:li:[^\s"()]*(?:\(\S*\))?|(?:\\.|[^\s"()|+])+)""",
    re.VERBOSE,
)
# Elasticsearch's, which DataHub's query builder writes. Before anything else a backslash is itself.
_ESCAPE = re.compile(r"""\\([-+=&|><!(){}\[\]^"~*?:\\/ ])""")
_OPERATORS = {"AND": "+", "&": "+", "OR": "|", "NOT": "-"}


class Word(Struct, frozen=True):
    text: str
    quoted: bool = False
    field: str | None = None


class Group(Struct, frozen=True):
    # "and", "or" or, with one part, "not".
    operator: str
    parts: "tuple[Word | Group, ...]"


def parse(text: str) -> Word | Group | None:
    """None if the text asks for nothing in particular."""
    if len(text) > limits.QUERY_CHARS:
        raise Invalid(f"the query is longer than {limits.QUERY_CHARS:,} characters")
    tokens = []
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        value = "-" if kind == "negated" else match[kind]
        if kind in ("negated", "symbol") or (kind == "word" and value in _OPERATORS):
            kind, value = "symbol", _OPERATORS.get(value, value)
        tokens.append((kind, value))
    if sum(kind != "symbol" for kind, _ in tokens) > limits.QUERY_WORDS:
        raise Invalid(f"the query has more than {limits.QUERY_WORDS} words")
    return _Parser(tokens[::-1]).alternatives(None, 0)


class _Parser:
    def __init__(self, stack: list[tuple[str, str]]) -> None:
        self._stack = stack

    def alternatives(self, field: str | None, depth: int) -> Word | Group | None:
        if depth > limits.QUERY_DEPTH:
            raise Invalid(f"the query's parentheses are nested more than {limits.QUERY_DEPTH} deep")
        branches: list[list[Word | Group]] = [[]]
        negated, own_field = False, None
        while self._stack:
            kind, value = self._stack.pop()
            part: Word | Group | None = None
            if kind == "field":
                if own_field:
                    branches[-1].append(Word(own_field))
                own_field = value
                continue
            if kind != "symbol":
                is_literal = kind == "phrase" or value.endswith("\\*")
                part = Word(_ESCAPE.sub(r"\1", value), is_literal, own_field or field)
            elif value == "(":
                part = self.alternatives(own_field or field, depth + 1)
            elif value == "-":
                negated = not negated
                continue
            elif value == "|":
                branches.append([])
            elif value == ")" and depth:
                break
            if part is not None:
                branches[-1].append(Group("not", (part,)) if negated else part)
            negated, own_field = False, None
        return _group("or", [found for branch in branches if (found := _group("and", branch))])


def _group(operator: str, parts: list[Word | Group]) -> Word | Group | None:
    return Group(operator, tuple(parts)) if len(parts) > 1 else parts[0] if parts else None
