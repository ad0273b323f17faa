"""Who says each description, tag, term, owner and domain of an entity, and going back to what its sources say."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

from msgspec import Struct

from lakemark.catalog.assets import descriptions
from lakemark.catalog.assets.cards import names_of
from lakemark.catalog.core import provenance
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot, absent
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import sources, urns
from lakemark.model.access import SYSTEM_KINDS, Right
from lakemark.model.column_paths import column_key
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.descriptions import description_fields
from lakemark.model.errors import Conflict
from lakemark.model.facts import FactPath
from lakemark.model.merge_rules import is_editable
from lakemark.model.records import Node
from lakemark.model.sources import EARLIER, PEOPLE
from lakemark.model.statements import Statements
from lakemark.model.twins import Role, role_of
from lakemark.store import nodes, twins

Subject = Literal["description", "domain", "tag", "term", "owner"]
# The aspect and the array of each set.
_SETS: dict[Subject, FactPath] = {
    "tag": ("globalTags", "tags"),
    "term": ("glossaryTerms", "terms"),
    "owner": ("ownership", "owners"),
}


class Said(Struct, frozen=True):
    # As it is stored, and for people to read.
    source: str
    label: str
    # The text, or the domain's name. None for a tag, a term or an owner.
    value: str | None


class Origin(Struct):
    subject: Subject
    # Of the tag, term or owner.
    urn: str | None
    name: str | None
    # For a description or a domain, the one that shows comes first.
    said: list[Said]
    # By a person, though a source still states it.
    removed: bool
    # Whether a person has overruled a source, and the caller can undo that.
    may_revert: bool


class _Place(NamedTuple):
    """Where a subject can be stated."""

    subject: Subject
    # The URN of the entity or column, or of its twin.
    about: str
    # A column's values are mostly in its table's aspects.
    holder: Node
    aspect: str
    path: FactPath
    is_for_people: bool


class _Stated(NamedTuple):
    at: _Place
    source: str
    # None for a removal.
    value: Any

    @property
    def is_persons(self) -> bool:
        return self.source == PEOPLE or (self.source == EARLIER and self.at.is_for_people)

    @property
    def place(self) -> object:
        return self.at.holder.id, self.at.aspect, self.at.path


def origins_of(snapshot: Snapshot, urn: str) -> list[Origin]:
    if (node := snapshot.find(urn)) is None or not (node.exists or node.is_present):
        raise absent(urn)
    node = snapshot.whole(node)
    found, rights = _stated(snapshot, node), snapshot.authorizer.rights(node)
    domains = (urn for one in found.get(("domain", None), ()) for urn in (one.value or {}).get("domains", ()))
    names = names_of(snapshot, {*domains, *(urn for _, urn in found if urn)})
    by = _nameable(snapshot, {one.source for stated in found.values() for one in stated})
    origins = []
    for (subject, target), stated in found.items():
        counting, is_edited = _counting(stated), any(one.is_persons for one in stated[:1])
        # Where a person has left no value at all, the next place's shows.
        stated.sort(key=lambda one: counting[one.place] is None)
        values = [_shown(subject, one.value, names) for one in stated]
        # What names only things that are hidden or deleted is left out.
        shown = [(one, value) for one, value in zip(stated, values, strict=True) if value or one.is_persons]
        if not any(value for _, value in shown) or (target and target not in names):
            continue
        is_contested = any(not one.is_persons for one, _ in shown)
        if target:
            is_removed = is_overruled = not any(counting.values())
        else:
            is_overruled = is_edited and is_contested
            is_removed = is_overruled and not shown[0][1]
        said = (
            Said(by[one.source], sources.label(by[one.source]), None if target else value)
            for one, value in shown
            if value
        )
        may_revert = is_overruled and _needed(subject) in rights
        origins.append(Origin(subject, target, names.get(target or ""), [*dict.fromkeys(said)], is_removed, may_revert))
    return origins


@operation
def revert(edit: Editor, urn: str, subject: Subject, target: str | None = None) -> None:
    """Forget what people did to a description or a domain, or that they removed the tag, term or owner `target`."""
    node = edit.as_shown().whole(edit.named(urn))
    edit.authorizer.require(node, _needed(subject), "change")
    target = target and edit.named(target).urn
    if not any((one.subject, one.urn, one.may_revert) == (subject, target, True) for one in origins_of(edit, urn)):
        raise Conflict(f'no person has overruled a source on this {subject} of "{node.name}"')
    stated = _stated(edit, node)[subject, target]
    if subject == "description" and stated[0].source == EARLIER:
        # Only an edit that is recorded as a person's can be forgotten.
        text = "" if stated[0].value else next(one.value for one in stated if one.value)
        descriptions.describe(edit, edit.named(stated[0].at.about), text)
    for one in stated:
        if one.is_persons:
            provenance.revert(edit, one.at.holder.urn, one.at.aspect, one.at.path)


def _nameable(snapshot: Snapshot, speakers: set[str]) -> dict[str, str]:
    """An ingestion can be named after the URNs that it puts on what it attaches. With a hidden one, it has no name."""
    named = {source: set(re.findall(r"urn:li:\S+", source)) for source in speakers}
    hidden = snapshot.authorizer.hidden_urns({urn for some in named.values() for urn in some})
    return {source: source if hidden.isdisjoint(some) else sources.ingestion("") for source, some in named.items()}


def _needed(subject: Subject) -> Right:
    return Right.MANAGE if subject == "owner" else Right.WRITE


def _shown(subject: Subject, value: Any, names: dict[str, str]) -> str:
    if subject == "domain":
        return ", ".join(names[urn] for urn in (value or {}).get("domains", ()) if urn in names)
    return str(value or "")


def _counting(stated: list[_Stated]) -> dict[object, Any]:
    """The value that wins in each place."""
    return {one.place: one.value for one in reversed(stated)}


def _stated(snapshot: Snapshot, node: Node) -> dict[tuple[Subject, str | None], list[_Stated]]:
    """Unfiltered, but only ever about this one entity or column, and those of its twins that the caller sees."""
    places = _places(snapshot, node)
    holders, wanted = {place.holder.id: place.holder for place in places}, {place.aspect for place in places}
    said = {id_: provenance.statements_of(snapshot, holder, wanted) for id_, holder in holders.items()}
    found: dict[tuple[Subject, str | None], list[_Stated]] = {}
    for place in places:
        if statements := said[place.holder.id].get(place.aspect):
            is_set = place.subject in _SETS
            for path in _entries(statements, place.path) if is_set else [place.path]:
                found.setdefault((place.subject, path[len(place.path)] if is_set else None), []).extend(
                    _Stated(place._replace(path=path), by, value) for by, value in statements.sources_of(path)
                )
    return found


def _entries(statements: Statements, prefix: FactPath) -> list[FactPath]:
    return [path for path in (*statements.facts(), *statements.removals()) if path[: len(prefix)] == prefix]


def _places(snapshot: Snapshot, node: Node) -> list[_Place]:
    """In the order in which a page prefers them: people's words first, and a twin's docs before a table's comment."""
    db, places = unfiltered(snapshot), list[_Place]()
    for part in (node, *snapshot.authorizer.visible(twins.parts_of(db, node))):
        table = nodes.by_urn(db, column[0]) if (column := urns.split_column(part.urn)) else None
        own = _own_places(snapshot, part, table)
        if part is not node and role_of(table or part) is Role.PARTITION:
            places += [place for place in own if place.subject == "tag"]
        else:
            has_words = part is node or (table or part).is_present
            places += [place for place in own if has_words or place.subject in _SETS]

    def rank(place: _Place) -> tuple[int, bool, bool]:
        is_comment = place.subject == "description" and not place.is_for_people
        is_outranked = is_comment and place.about == node.urn and node.kind not in SYSTEM_KINDS
        return get_args(Subject).index(place.subject), is_comment, is_outranked

    return sorted(places, key=rank)


def _own_places(snapshot: Snapshot, node: Node, table: Node | None) -> Iterator[_Place]:
    def place(subject: Subject, holder: Node, aspect: str, *path: str) -> _Place:
        is_for_people = subject == "description" and is_editable(snapshot.registry.aspects[aspect])
        return _Place(subject, node.urn, holder, aspect, path, is_for_people)

    for aspect, field in description_fields(snapshot.registry.entity(node.kind)):
        yield place("description", node, aspect, field)
    yield place("domain", node, "domains")
    yield from (place(subject, node, *at) for subject, at in _SETS.items())
    if table and (column := urns.split_column(node.urn)):
        path = urns.unescape(column[1])
        for aspect, key in ((EDITS, path), (SCHEMA, column_key(path)), (SCHEMA, f"={path}")):
            entry = aspect, COLUMN_ARRAYS[aspect], key
            yield place("description", table, *entry, "description")
            yield from (place(subject, table, *entry, *at) for subject, at in _SETS.items())
