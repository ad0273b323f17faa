"""Who says each description, tag, term, owner and domain of an entity, and going back to what its sources say."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from lakemark.catalog.assets import descriptions
from lakemark.catalog.assets.cards import names_of
from lakemark.catalog.core import provenance
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot, absent
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import sources, urns
from lakemark.model.access import Right
from lakemark.model.column_paths import column_key
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.descriptions import description_fields
from lakemark.model.errors import Conflict
from lakemark.model.facts import FactPath
from lakemark.model.merge_rules import is_editable
from lakemark.model.records import Node
from lakemark.model.sources import EARLIER, PEOPLE
from lakemark.model.statements import Statements
from lakemark.store import nodes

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


class _Stated(NamedTuple):
    holder: Node
    aspect: str
    path: FactPath
    source: str
    # None for a removal.
    value: Any
    is_persons: bool

    @property
    def place(self) -> object:
        return self.holder.id, self.aspect, self.path


def origins_of(snapshot: Snapshot, urn: str) -> list[Origin]:
    if (node := snapshot.find(urn)) is None or not (node.exists or node.is_present):
        raise absent(urn)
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
    node = edit.named(urn)
    edit.authorizer.require(node, _needed(subject), "change")
    target = target and edit.named(target).urn
    if not any((one.subject, one.urn, one.may_revert) == (subject, target, True) for one in origins_of(edit, urn)):
        raise Conflict(f'no person has overruled a source on this {subject} of "{node.name}"')
    stated = _stated(edit, node)[subject, target]
    if subject == "description" and stated[0].source == EARLIER:
        # Only an edit that is recorded as a person's can be forgotten.
        descriptions.describe(edit, node, "" if stated[0].value else next(one.value for one in stated if one.value))
    for one in stated:
        if one.is_persons:
            provenance.revert(edit, one.holder.urn, one.aspect, one.path)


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
    """Unfiltered, but only ever about this one entity or column."""
    places = list(_places(snapshot, node))
    holders, wanted = {holder.id: holder for _, holder, _, _ in places}, {aspect for _, _, aspect, _ in places}
    said = {id_: provenance.statements_of(snapshot, holder, wanted) for id_, holder in holders.items()}
    found: dict[tuple[Subject, str | None], list[_Stated]] = {}
    for subject, holder, aspect, prefix in places:
        if statements := said[holder.id].get(aspect):
            is_for_people = subject == "description" and is_editable(snapshot.registry.aspects[aspect])
            for path in _entries(statements, prefix) if subject in _SETS else [prefix]:
                found.setdefault((subject, path[len(prefix)] if subject in _SETS else None), []).extend(
                    _Stated(holder, aspect, path, by, value, by == PEOPLE or (by == EARLIER and is_for_people))
                    for by, value in statements.sources_of(path)
                )
    return found


def _entries(statements: Statements, prefix: FactPath) -> list[FactPath]:
    return [path for path in (*statements.facts(), *statements.removals()) if path[: len(prefix)] == prefix]


def _places(snapshot: Snapshot, node: Node) -> Iterator[tuple[Subject, Node, str, FactPath]]:
    """Where each subject can be stated: an entity, its aspect and a path. Descriptions come as a page prefers them."""
    entries: list[tuple[Node, str, FactPath]] = []
    if (column := urns.split_column(node.urn)) and (table := nodes.by_urn(unfiltered(snapshot), column[0])):
        path = urns.unescape(column[1])
        entries = [(table, EDITS, (COLUMN_ARRAYS[EDITS], path))]
        entries += [(table, SCHEMA, (COLUMN_ARRAYS[SCHEMA], key)) for key in (column_key(path), f"={path}")]
    texts = [(holder, aspect, (*at, "description")) for holder, aspect, at in entries]
    texts[1:1] = [(node, aspect, (field,)) for aspect, field in description_fields(snapshot.registry.entity(node.kind))]
    yield from (("description", *place) for place in texts)
    yield "domain", node, "domains", ()
    for subject, (name, array) in _SETS.items():
        yield subject, node, name, (array,)
        yield from ((subject, holder, aspect, (*at, name, array)) for holder, aspect, at in entries)
