"""What each source last said in one aspect of one entity, and the value that follows from that.

A source's statement is the whole value that it sent. People have no such value: theirs is the facts that they set or
removed, laid over what the sources say. So is what was stored before its source was recorded.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.column_paths import column_key
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.facts import Fact, FactPath, Facts, Rule, Whole
from lakemark.model.merge_rules import content, is_column, is_editable, meaning, shape_of
from lakemark.model.registry import AspectType
from lakemark.model.sources import EARLIER, PEOPLE, SourceKind, attributed_to, kind_of

# That the aspect is there, even if it says nothing.
_EXISTS: Facts = {(): Fact(Rule.FIRST, True)}
_WORDS_RANK = [SourceKind.EVENT, SourceKind.DATABASE, SourceKind.FILE]
_STRUCTURE_RANK = [SourceKind.EVENT, SourceKind.FILE, SourceKind.DATABASE]
_decode_overlay = msgspec.json.Decoder(list[tuple[FactPath, Rule, Any]]).decode


class Statement(Struct, array_like=True):
    source: str
    # These two order the statements of one aspect: by which came first, and by which changed last.
    created: int
    changed: int
    run: str | None
    value: bytes


class Names(NamedTuple):
    """Today's names of what statements may know by another."""

    urn: Callable[[str], str] = str
    # The paths of the entity's renamed columns.
    columns: Mapping[str, str] = {}


class Statements:
    def __init__(self, aspect: AspectType, stored: Iterable[Statement], names: Names) -> None:
        self._aspect, self._shape, self._names = aspect, shape_of(aspect), names
        self._sources = {one.source: one for one in sorted(stored, key=lambda one: one.created)}
        self._people, self._earlier = (self._overlay(self._sources.pop(name, None)) for name in (PEOPLE, EARLIER))
        self._said = {source: self.split(codec.decode(one.value)) for source, one in self._sources.items()}

    @classmethod
    def of_one(cls, aspect: AspectType, source: str, run: str | None, body: bytes, names: Names) -> "Statements":
        """While there is one source, the stored value is its statement."""
        if source not in (PEOPLE, EARLIER):
            return cls(aspect, [Statement(source, 1, 1, run, body)], names)
        made = cls(aspect, (), names)
        (made._people if source == PEOPLE else made._earlier).update(made.split(codec.decode(body)))
        return made

    def rows(self) -> list[Statement]:
        overlays = [(PEOPLE, self._people), (EARLIER, self._earlier)]
        if self._sources or any(map(_matters, (self._people, self._earlier))):
            overlays = [pair for pair in overlays if _matters(pair[1])]
        return list(self._sources.values()) + [
            Statement(name, 0, 0, None, codec.encode([(path, *fact) for path, fact in facts.items()]))
            for name, facts in overlays
            if facts
        ]

    def only_source(self, stored: Json | None) -> str | None:
        """The source of a stored value that says all that the statements do."""
        rows = self.rows()
        if stored is None or len(rows) != 1 or any(fact.value is None for fact in self._people.values()):
            return None
        is_renamed = self._aspect.name == EDITS and self._names.columns and self._sources
        return None if is_renamed else rows[0].source

    def state(self, source: str, run: str | None, body: bytes | None, claims: Iterable[FactPath] = ()) -> None:
        """A source speaks, or with no value withdraws. `claims` is what it knows that it said in `EARLIER`."""
        old, new = self._said.get(source, {}), self.split(None if body is None else codec.decode(body))
        if body is None:
            self._sources.pop(source, None)
            self._said.pop(source, None)
        elif not old or _contents(old) != _contents(new):
            turn = 1 + max((max(one.created, one.changed) for one in self._sources.values()), default=0)
            created = self._sources[source].created if source in self._sources else turn
            self._sources[source], self._said[source] = Statement(source, created, turn, run, body), new
        for path in claims:
            if path in self._earlier and not attributed_to(self._earlier[path].value):
                del self._earlier[path]
        if (kind := kind_of(source)) is not SourceKind.EVENT:
            lists_columns = kind is SourceKind.DATABASE and self._aspect.name == SCHEMA and any(map(is_column, new))
            self._overrule_people(old, new, lists_columns)
            self._take_over_earlier(new, lists_columns)

    def _overrule_people(self, old: Facts, new: Facts, lists_columns: bool) -> None:
        """People's words and sets stay. The source knows the structure, and has the rest when it changes its mind."""
        for path, fact in list(self._people.items()):
            if fact.rule in (Rule.SET, Rule.WORDS):
                continue
            is_stated = path in new and (
                fact.rule is Rule.STRUCTURE or fact.value is None or new[path] != old.get(path)
            )
            if is_stated or (lists_columns and fact.rule is Rule.STRUCTURE):
                del self._people[path]

    def _take_over_earlier(self, new: Facts, lists_columns: bool) -> None:
        """What a source repeats was its own. What differs in an editable aspect was probably typed by a person."""
        for path, fact in list(self._earlier.items()):
            if path in new:
                is_persons = attributed_to(fact.value) or (fact.rule is Rule.WORDS and is_editable(self._aspect))
                if not is_persons or content(fact) == content(new[path]):
                    del self._earlier[path]
            elif lists_columns and fact.rule is Rule.STRUCTURE:
                del self._earlier[path]

    def edit(self, value: Json | None) -> None:
        """A person leaves the aspect with exactly this value."""
        wanted = self.split(value)
        # Columns first: removing one must not count as removing its tags and its description.
        for only_columns in (True, False) if self._aspect.name == SCHEMA else (False,):
            now = self.facts()
            for path in {**now, **wanted}:
                is_same = path in now and path in wanted and content(now[path]) == content(wanted[path])
                if is_same or (only_columns and not is_column(path)):
                    continue
                is_others = self._earlier.pop(path, None) or any(path in said for said in self._said.values())
                self._people.pop(path, None)
                if path in wanted or is_others:
                    self._people[path] = wanted.get(path) or Fact(now[path].rule, None)

    def revert(self, prefix: FactPath) -> None:
        """Forget what people did to the facts under a path."""
        self._people = {path: fact for path, fact in self._people.items() if path[: len(prefix)] != prefix}

    def undo(self, run: str, value: Json | None) -> None:
        """A run is rolled back, to a value from before it. Its source's statement of that time is not kept."""
        undone = [source for source, one in self._sources.items() if one.run == run]
        if not undone:
            self._undo_edit(value)
        for source in undone:
            del self._sources[source], self._said[source]
        now = self.facts()
        self._earlier |= {p: fact for p, fact in self.split(value).items() if content(now.get(p)) != content(fact)}

    def _undo_edit(self, value: Json | None) -> None:
        """What goes back to a source's word is that source's again, so that its later changes show."""
        before = dict(self._people)
        self.edit(value)
        for path, fact in list(self._people.items()):
            is_stated = fact.value is not None and any(path in said for said in self._said.values())
            if is_stated and before.get(path) != fact and content(self._chosen(path)) == content(fact):
                del self._people[path]

    def taken_back(self, before: Json | None, after: Json | None, now: Json) -> tuple[Json | None, int]:
        """`now` without an earlier change, or None if none of that is left, and how many facts changed again since."""
        old, new, facts = self.split(before), self.split(after), self.split(now)
        changed = [path for path in {**old, **new} if path and content(old.get(path)) != content(new.get(path))]
        standing = {path for path in changed if content(facts.get(path)) == content(new.get(path))}
        kept = sum(path not in standing and content(facts.get(path)) != content(old.get(path)) for path in changed)
        restored = {path: fact for path, fact in facts.items() if path not in standing}
        restored |= {path: fact for path, fact in old.items() if path in standing}
        return self._join(restored) if standing else None, kept

    def absorb(self, other: "Statements") -> None:
        """Take in what is said of another entity that has turned out to be this one. Ours wins where both speak."""
        ours = self.facts()

        def added(facts: Facts, to: Facts) -> Facts:
            return {p: fact for p, fact in facts.items() if p not in to and not (to and fact.rule is Rule.STRUCTURE)}

        last = max((one.created for one in self._sources.values()), default=0)
        for place, (source, one) in enumerate(sorted(other._sources.items(), key=lambda pair: -pair[1].changed), 1):
            own = self._said.get(source, {})
            self._said[source] = own | added(other._said[source], own)
            kept = self._sources.get(source) or Statement(source, last + place, -place, one.run, b"")
            self._sources[source] = msgspec.structs.replace(kept, value=codec.encode(self._join(self._said[source])))
        self._earlier |= added(other._earlier, ours)
        words = {p: fact for p, fact in other._people.items() if fact.rule is Rule.WORDS and fact.value is not None}
        self._people = {**words, **added(other._people, ours), **self._people}

    def forget_overruled(self) -> None:
        """Keep no value that the stored one does not show."""
        now = self.facts()
        self._people = {path: fact for path, fact in self._people.items() if fact.value is None or path in now}
        self._earlier = {path: fact for path, fact in now.items() if path not in self._people}
        self._sources, self._said = {}, {}

    def sources_of(self, path: FactPath) -> list[tuple[str, Any]]:
        """Who states a fact, and what each says. The one that counts comes first, and None is a removal."""
        overlays = [
            (name, facts) for name, facts in ((PEOPLE, self._people), (EARLIER, self._earlier)) if path in facts
        ]
        speakers = sorted((s for s, said in self._said.items() if path in said), key=lambda s: self._rank(s, path))
        return [(name, facts[path].value) for name, facts in (*overlays, *((s, self._said[s]) for s in speakers[::-1]))]

    def removals(self) -> list[FactPath]:
        """What a source still states, and a person has removed."""
        removed = (path for path, fact in self._people.items() if fact.value is None and fact.rule is Rule.SET)
        return [path for path in removed if any(path in said for said in self._said.values())]

    def facts(self) -> Facts:
        listing = self._listing()
        facts: Facts = {path: listing[path] for path in listing if is_column(path)}
        for said in self._said.values():
            for path in said:
                if path not in facts and not (listing and is_column(path)):
                    facts[path] = self._chosen(path)
        facts = {path: fact for path, fact in (facts | self._earlier | self._people).items() if fact.value is not None}
        if self._aspect.name != SCHEMA:
            return facts
        return {path: fact for path, fact in facts.items() if not is_column(path[:2]) or path[:2] in facts}

    def value(self, stored: Json | None) -> Json | None:
        """What to store. It is `stored` itself if that says the same, and otherwise keeps its order."""
        facts, before = self.facts(), self.split(stored)
        listed = [path for path in self._listing() if is_column(path) and path in facts]
        is_listed = self._aspect.name == SCHEMA and len(listed) == sum(map(is_column, facts))
        is_reordered = is_listed and not self._people and listed != [path for path in before if is_column(path)]
        is_respelt = self._aspect.name == EDITS and any(
            entry["fieldPath"] in self._names.columns for entry in (stored or {}).get(COLUMN_ARRAYS[EDITS], ())
        )
        if dict(_contents(facts)) == dict(_contents(before)) and not (is_reordered or is_respelt):
            return stored
        if not facts:
            return None
        if self.only_source({}) in self._sources:
            return codec.parse(next(iter(self._sources.values())).value, Json)
        order = dict.fromkeys([*listed, *before, *facts])
        value = self._join({path: facts[path] for path in order if path in facts})
        return stored if stored and self._aspect.schema.same(self._aspect.record, stored, value) else value

    def explains(self, stored: Json | None) -> bool:
        """Whether a value is the one that follows, in whatever order."""
        value = self.value(stored)
        return value is stored or dict(_contents(self.split(value))) == dict(_contents(self.split(stored)))

    def split(self, value: Json | None) -> Facts:
        if value is None:
            return {}
        facts = dict(self._shape.split(self._respelt(value), ()))
        return self._renamed(facts if isinstance(self._shape, Whole) else _EXISTS | facts)

    def _join(self, facts: Facts) -> Json:
        value: Json = self._shape.join(facts) or {}
        for name, field in self._aspect.schema.records[self._aspect.record].items():
            if field.required and name not in value:
                stated = (said[name,].value for said in self._said.values() if (name,) in said)
                value[name] = next(stated, self._aspect.schema.blank(field.type, {}))
        return value

    def _listing(self) -> Facts:
        """The statement that says which columns there are."""
        listing = [s for s, said in self._said.items() if self._aspect.name == SCHEMA and any(map(is_column, said))]
        return self._said[max(listing, key=self._structure_rank)] if listing else {}

    def _structure_rank(self, source: str) -> tuple[int, int]:
        return _STRUCTURE_RANK.index(kind_of(source)), self._sources[source].changed

    def _rank(self, source: str, path: FactPath) -> tuple[int, ...]:
        (rule, value), statement, kind = self._said[source][path], self._sources[source], kind_of(source)
        if rule in (Rule.SET, Rule.FIRST):
            return (-statement.created,)
        if rule is Rule.STRUCTURE:
            return self._structure_rank(source)
        by_words = rule is Rule.WORDS and not is_editable(self._aspect)
        rank = _WORDS_RANK.index(kind) if by_words else kind is not SourceKind.EVENT
        return not _is_blank(value), rank, statement.changed

    def _chosen(self, path: FactPath) -> Fact:
        speakers = [source for source, said in self._said.items() if path in said]
        best = speakers[0] if len(speakers) == 1 else max(speakers, key=lambda source: self._rank(source, path))
        fact = self._said[best][path]
        if fact.rule is not Rule.STRUCTURE or best == speakers[0]:
            return fact
        # Where sources of one kind agree, the spelling that came first stays.
        peers = (self._said[source][path] for source in speakers if kind_of(source) == kind_of(best))
        return next(one for one in peers if meaning(path, one) == meaning(path, fact))

    def _overlay(self, stored: Statement | None) -> Facts:
        rows = _decode_overlay(stored.value) if stored else ()
        respelt = {tuple(self._respelt(list(path))): Fact(rule, self._respelt(value)) for path, rule, value in rows}
        return self._renamed(respelt)

    def _respelt(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._respelt(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._respelt(item) for item in value]
        return self._names.urn(value) if isinstance(value, str) and value.startswith("urn:li:") else value

    def _renamed(self, facts: Facts) -> Facts:
        """What was said of a column under an old name is said of it under the new one, unless both are listed."""
        array, moves = COLUMN_ARRAYS.get(self._aspect.name), self._names.columns
        if array is None or not moves:
            return facts
        if self._aspect.name == SCHEMA:
            keys = {column_key(old): column_key(new) for old, new in moves.items()}
            moves = {old: new for old, new in keys.items() if not ((array, old) in facts and (array, new) in facts)}
        moved = {
            (array, moves[path[1]], *path[2:]) if path[:1] == (array,) and path[1] in moves else path: fact
            for path, fact in facts.items()
        }
        return moved | {path: facts[path] for path in moved if path in facts}


def _contents(facts: Facts) -> list[tuple[FactPath, object]]:
    return [(path, content(fact)) for path, fact in facts.items() if fact.rule is not Rule.STAMP]


def _matters(overlay: Facts) -> bool:
    return any(
        fact.rule is not Rule.STAMP and (fact.rule is not Rule.FIRST or fact.value is None) for fact in overlay.values()
    )


def _is_blank(value: object) -> bool:
    """A source that leaves a description empty does not take away another's."""
    return all(map(_is_blank, value.values())) if isinstance(value, dict) else value in ("", [])


def differs_only_in_stamps(aspect: AspectType, old: Json, new: Json) -> bool:
    shape = shape_of(aspect)
    return _contents(dict(shape.split(old, ()))) == _contents(dict(shape.split(new, ())))
