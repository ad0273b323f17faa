"""From query text to what matches, and to the tiers that rank it."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from lakemark.model import urns
from lakemark.model.coverage import COVERAGE, COVERAGE_VALUES
from lakemark.model.health import HEALTH, STATES
from lakemark.model.queries import Criterion
from lakemark.search import language
from lakemark.search.analysis import fold, words
from lakemark.search.clauses import EVERYTHING, NOTHING, Clause, Near, Not, Phrase, Terms, all_of, any_of
from lakemark.search.documents import IS_ASSET, keyword, literal_name, squashed_name, stemmed_name
from lakemark.search.fields import CALLED, CONTEXT, HOLDS_LABELS, KIND, NAME, TEXT, URN, WEAK
from lakemark.search.filter_plan import FilterPlanner
from lakemark.search.language import Group, Word
from lakemark.search.names import Names, in_any_form
from lakemark.search.relevance import Sought, having, is_filler, scoring, stem


class _Reach(NamedTuple):
    """Where, and how loosely, a plain word is looked for."""

    fields: tuple[str, ...]
    prefixes: bool = False
    typos: bool = False
    stems: bool = False
    # Also as a part of a longer word.
    parts: bool = False


class TextPlan(NamedTuple):
    match: Clause
    tiers: tuple[Clause, ...] = ()
    is_scored: bool = False


_ANYWHERE = _Reach((NAME, TEXT, WEAK), prefixes=True, stems=True)
_STRICT = _Reach((NAME, TEXT, WEAK))
_NAME_PREFIX = _Reach((NAME,), prefixes=True)
_SHORTEST_PREFIX = {NAME: 2, TEXT: 3, WEAK: 3, CALLED: 3}
_IS_ASSET, _IS_COLUMN = (Terms("keywords", (one,)) for one in (IS_ASSET, keyword(KIND, urns.COLUMN)))
_IS_TAG = Terms("keywords", (keyword(KIND, "tag"),))
_SCORED_STEMS = 16
# More words than this are a question. In one, a word that nothing has is more likely a value than a typo.
_FEW_WORDS = 4


class TextPlanner:
    def __init__(self, filters: FilterPlanner, names: Names, text: str) -> None:
        self._text = text.strip().removeprefix("/q ").strip()
        self._tree = None if self._text in ("", "*") else language.parse(self._text)
        self._planner = _Planner(filters, names)
        self._plain = list(_plain_words(self._tree)) if self._tree else []
        every = [word for plain in self._plain if not plain.text.startswith("urn:li:") for word in words(plain.text)]
        self._words = list(dict.fromkeys([word for word in every if not is_filler(word)] or every))[:_SCORED_STEMS]

    @cached_property
    def sought(self) -> list[Sought]:
        """The words that hits are scored by."""
        by_stem = {stem(word): word for word in self._words}
        return [Sought(one, self._planner.related((word,), _ANYWHERE, False)) for one, word in by_stem.items()]

    @property
    def has_words(self) -> bool:
        return bool(self._plain)

    @property
    def is_question(self) -> bool:
        return len(self._plain) > _FEW_WORDS or (
            len(self._plain) > 2 and any(is_filler(fold(w.text)) for w in self._plain)
        )

    @property
    def fields(self) -> list[str]:
        """The names before its colons."""
        return [word.field for word in _all_words(self._tree) if word.field] if self._tree else []

    def every_word(self, parts: bool) -> TextPlan:
        text, tree = self._text, self._tree
        if text in ("", "*"):
            return TextPlan(EVERYTHING)
        # Names and URNs can hold anything, operators included, so the whole text always gets its chance.
        whole = any_of(Terms("exact", (literal_name(text.strip('"')),)), Terms(URN, (text,)))
        if (match := self._planner.clause(tree, _ANYWHERE._replace(parts=parts)) if tree else None) is None:
            return TextPlan(whole)
        if not self._plain:
            return TextPlan(any_of(match, whole), (whole,))
        spelt, every = " ".join(word.text for word in self._plain), Group("and", tuple(self._plain))
        squashed, others = Terms("exact", (squashed_name(spelt),)), Not(_IS_COLUMN)
        in_name, begins = self._tier(every, _Reach((NAME,))), self._tier(every, _NAME_PREFIX)
        tiers = (
            all_of(whole, others),
            all_of(squashed, others),
            Terms("exact", (stemmed_name(spelt),)),
            whole,
            squashed,
            all_of(_IS_COLUMN, begins) if any("." in word.text for word in self._plain) else NOTHING,
            all_of(_IS_ASSET, begins),
            all_of(others, begins),
            _IS_ASSET,
            others,
            in_name,
            begins,
        )
        return TextPlan(any_of(match, whole), tiers, bool(self._words))

    def with_typos(self) -> TextPlan | None:
        if self._tree is None or not self._plain or self.is_question:
            return None
        match = self._planner.clause(self._tree, _ANYWHERE._replace(typos=True)) or NOTHING
        in_name = self._tier(self._tree, _NAME_PREFIX._replace(typos=True))
        return TextPlan(match, (all_of(in_name, Not(_IS_COLUMN)), in_name), bool(self._words))

    def some_words(self, with_columns: bool) -> TextPlan | None:
        """Words and phrases become optional. Fields, URNs and what is excluded still hold."""
        parts = self._tree.parts if isinstance(self._tree, Group) and self._tree.operator != "not" else ()
        kept = [part for part in parts if not self._planner.is_bare(part)]
        if len(parts) == len(kept) or len(self._plain) < 2 or (kept and self._tree != Group("and", parts)):
            return None
        required = [clause for part in kept if (clause := self._planner.clause(part, _ANYWHERE)) is not None]
        found = [*map(scoring, self.sought), *map(having, self._words if with_columns else ())]
        if not self.is_question:
            found += [_piece((word,), _NAME_PREFIX._replace(typos=True), False) for word in self._words]
        match = all_of(*required, any_of(*found), EVERYTHING if with_columns else Not(_IS_COLUMN))
        exact = Terms("exact", (literal_name(self._text),))
        return TextPlan(any_of(match, exact), (exact, _IS_ASSET), bool(self._words))

    def any_word(self) -> Clause:
        """Has one of the words in its name or its description."""
        reach = _Reach((NAME, TEXT), prefixes=True, stems=True, parts=True)
        sought = [word for word in sought_words(self._text, ("column", "fieldPaths")) if not is_filler(word)]
        # A column's description is indexed without its stems.
        forms = (Phrase(TEXT, (form,)) for word in sought[:_SCORED_STEMS] for form in _forms(word))
        return any_of(*forms, *(_piece((word,), reach, False) for word in sought[:_SCORED_STEMS]))

    def exclusions(self) -> Clause:
        tree = self._tree
        parts = tree.parts if isinstance(tree, Group) and tree.operator == "and" else (tree,)
        negated = (part for part in parts if isinstance(part, Group) and part.operator == "not")
        return all_of(*(self._planner.clause(part, _STRICT) or EVERYTHING for part in negated))

    def _tier(self, of: Word | Group, reach: _Reach) -> Clause:
        return self._planner.clause(of, reach) or NOTHING


def sought_words(text: str, fields: tuple[str, ...] = ("column", "fieldPaths", "description")) -> list[str]:
    """The plain words of a query, and those that it looks for in some fields."""
    tree = language.parse(text)
    plain = [word.text for word in _plain_words(tree, fields) if not word.text.startswith("urn:li:")] if tree else []
    return list(dict.fromkeys(words(" ".join(plain))))


def _forms(word: str) -> list[str]:
    """The usual English words with the same stem."""
    root = stem(word)
    spelt = (root.removesuffix("i") + "y", *(root + ending for ending in ("", "e", "s", "es", "ed", "ing")))
    return [form for form in spelt if stem(form) == root]


def _all_words(tree: Word | Group) -> list[Word]:
    return [tree] if isinstance(tree, Word) else [word for part in tree.parts for word in _all_words(part)]


def _plain_words(tree: Word | Group, fields: tuple[str, ...] = ()) -> Iterator[Word]:
    """The words that a hit is wanted for, as opposed to filtered by."""
    if isinstance(tree, Group):
        if tree.operator != "not":
            for part in tree.parts:
                yield from _plain_words(part, fields)
    elif tree.field in (None, NAME, *fields):
        yield Word(tree.text, tree.quoted)


class _Planner:
    def __init__(self, filters: FilterPlanner, names: Names) -> None:
        self._filters = filters
        self._names = names
        self._fields = filters.fields

    def clause(self, tree: Word | Group, reach: _Reach) -> Clause | None:
        """None for a part with no letter or digit in it."""
        if isinstance(tree, Word):
            return self._word(tree, reach)
        inner = _STRICT if tree.operator == "not" else reach
        parts = [clause for part in tree.parts if (clause := self.clause(part, inner)) is not None]
        if not parts:
            return None
        return Not(parts[0]) if tree.operator == "not" else (all_of if tree.operator == "and" else any_of)(*parts)

    def is_bare(self, part: Word | Group) -> bool:
        """Whether it is only words. A question can have quotes, brackets, and a colon after a word."""
        if isinstance(part, Group):
            return part.operator != "not" and all(map(self.is_bare, part.parts))
        return not (
            part.text.startswith("urn:li:") or _is_state(part) or (part.field and self._fields.find(part.field))
        )

    def related(self, parts: tuple[str, ...], reach: _Reach, starred: bool) -> Clause:
        """Labels and ancestors count wherever the weakest words do."""
        if WEAK not in reach.fields:
            return NOTHING
        called = _piece(parts, _Reach((CALLED,), reach.prefixes, reach.typos), starred)
        return self._names.related(any_of(called, in_any_form("".join(parts))) if reach.stems else called)

    def _word(self, word: Word, reach: _Reach) -> Clause | None:
        if word.field is not None:
            if field := self._fields.find(word.field):
                return self._labelled(field, word) if field in HOLDS_LABELS else self._qualified(field, word)
            if _is_state(word):
                return self._filters.filter(((Criterion(word.field.lower(), (word.text,)),),))
            # Not a field after all, as in `note: late` or `s3:bucket`.
            return self.clause(Group("and", (Word(word.field), Word(word.text, word.quoted))), reach)
        if word.text == "*" and not word.quoted:
            return EVERYTHING
        if word.text.startswith("urn:li:"):
            return Terms(URN, (word.text,))
        if word.quoted:
            if not (phrase := tuple(words(word.text))):
                return None
            related = self.related(phrase, _Reach(reach.fields), False)
            return any_of(*(Phrase(field, phrase) for field in reach.fields), related)
        pieces = [tuple(found) for piece in word.text.replace("*", ".").split(".") if (found := words(piece))]
        if not pieces:
            return None
        starred = word.text.endswith("*")
        asked = [(piece, reach, starred and piece is pieces[-1]) for piece in pieces]
        clauses = [any_of(_piece(*one), self.related(*one)) for one in asked]
        if len(pieces) == 1:
            return clauses[0]
        # `orders.total` is also the column `total` of a table called `orders`.
        in_table = [Phrase(CONTEXT, piece) for piece in pieces[:-1]]
        return any_of(
            all_of(*clauses),
            all_of(*in_table, _piece(pieces[-1], reach._replace(fields=(NAME,), stems=False), starred)),
        )

    def _labelled(self, field: str, word: Word) -> Clause:
        """`tag:` means effective tags, and DataHub's `tags:` those that are stored."""
        text, starred = word.text, word.text.endswith("*") and not word.quoted
        is_urn, phrase = text.startswith("urn:li:"), tuple(words(text))
        called = _piece(phrase, _Reach((CALLED,)), starred) if phrase else Terms("exact", (literal_name(text),))
        if word.field == "tag" and not (is_urn and starred):
            return self._names.tagged(_IS_TAG if starred and text == "*" else called, text)
        if is_urn or text == "*":
            return self._filters.typed_value(field, text, word.quoted)
        by_id = Terms("keywords", (keyword(field, urns.make(HOLDS_LABELS[field], urns.escape(text))),))
        return any_of(self._names.carrying(field, called, text), by_id if word.field == field else NOTHING)

    def _qualified(self, field: str, word: Word) -> Clause:
        options = [self._filters.typed_value(field, word.text, word.quoted)]
        phrase = tuple(words(word.text))
        if phrase and field in self._fields.worded and not word.text.startswith("urn:li:"):
            starred = word.text.endswith("*") and not word.quoted
            targets: tuple[str, ...] = (NAME,) if field == NAME else (f"worded.{field}",)
            if field == "description":
                targets += ("worded.editedDescription",)
                is_column = Terms("keywords", (keyword(KIND, urns.COLUMN),))
                options.append(all_of(is_column, _piece(phrase, _Reach((TEXT,)), starred)))
            options.append(_piece(phrase, _Reach(targets), starred))
        return any_of(*options)


def _is_state(word: Word) -> bool:
    """With any other value, the name of one of these fields is a plain word."""
    return word.text.lower() in {HEALTH: STATES, COVERAGE: COVERAGE_VALUES}.get((word.field or "").lower(), ())


def _piece(parts: tuple[str, ...], reach: _Reach, starred: bool) -> Clause:
    """One identifier, such as `customer_id`, in any of the fields."""
    joined = "".join(parts)
    options: list[Clause] = []
    if reach.stems:
        options.append(having(joined, reach.parts))
    for field in reach.fields:
        if reach.stems and len(joined) > 3 and joined.endswith("s"):
            options.append(Phrase(field, (joined[:-1],)))
        prefix = starred or (reach.prefixes and len(joined) >= _SHORTEST_PREFIX[field])
        options.append(Near(field, joined, prefix=True) if prefix else Phrase(field, (joined,)))
        if len(parts) > 1:
            options.append(Phrase(field, parts))
            if starred or (prefix and field == NAME):
                options.append(all_of(Phrase(field, parts[:-1]), Near(field, parts[-1], prefix=True)))
        if reach.typos:
            options.append(_misspelt(field, joined))
            if len(parts) > 1:
                options.append(all_of(*(_misspelt(field, part) for part in parts)))
    return any_of(*options)


def _misspelt(field: str, word: str) -> Clause:
    # Another number is another thing, not a typo.
    if not (4 <= len(word) <= 40 and word.isalpha()):
        return Phrase(field, (word,))
    return Near(field, word, edits=1 if len(word) < 8 else 2)
