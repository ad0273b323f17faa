"""Holding structured properties' values to their definitions, and clearing those of a property that is deleted."""

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.errors import Conflict, InvalidValue, LakemarkError
from lakemark.model.records import Node, State
from lakemark.model.sources import attributed_to
from lakemark.model.structured_properties import DEFINITION, PROPERTIES, check_change, check_values, without
from lakemark.store import aspects
from lakemark.store.commit.statements import StatementBook
from lakemark.store.commit.workspace import Touched, Workspace

# By property, each of its entries: who is said to have set it, and the values.
_Entries = dict[str, list[tuple[object, list[Json]]]]


def clear_deleted_properties(work: Workspace, book: StatementBook) -> None:
    """No edge leads from a value to its property, so a hard delete reads every entity's values."""
    gone = {
        touched.node.urn: touched.author
        for id_, touched in work.touched.items()
        if DEFINITION in touched.changed and touched.node.state == State.HARD_DELETED and not work.aspects[id_]
    }
    if not gone:
        return
    holders = [
        urn for urn, body in aspects.all_values(work.db, PROPERTIES) if _entries(codec.decode(body)).keys() & gone
    ]
    work.load(holders)
    book.load(list(work.nodes.values()))
    for node in (work.nodes[urn] for urn in holders):
        if not (named := _entries(value := work.value(node, PROPERTIES)).keys() & gone):
            continue
        entity, author, kept = work.registry.entity_of(node.urn), gone[min(named)], without(value, named)
        touched = work.touch_node(node, entity, entity.key_of(node.urn), author)
        if book.has_rows(node, PROPERTIES):
            said = book.open(node, entity.aspects[PROPERTIES])
            said.edit(kept)
            book.store(touched, entity.aspects[PROPERTIES], said, author)
        else:
            work.put(touched, PROPERTIES, codec.encode(kept), author, source=work.aspects[node.id][PROPERTIES].source)


def check_properties(work: Workspace) -> None:
    for touched in work.touched.values():
        if work.sets(touched, DEFINITION) and (new := work.value(touched.node, DEFINITION)):
            try:
                if touched.node.state == State.SOFT_DELETED and not touched.born and "status" not in touched.changed:
                    raise InvalidValue("it is soft-deleted; restore it before changing its definition")
                check_change({} if touched.born else work.old_value(touched.node, DEFINITION), new)
            except LakemarkError as error:
                raise error.within(touched.node.urn) from None
    if changed := [touched for touched in work.touched.values() if work.sets(touched, PROPERTIES)]:
        _check_values(work, changed)


def _check_values(work: Workspace, changed: list[Touched]) -> None:
    """A value may arrive before its definition, as ingestion sends them in any order."""
    before = {id_: _entries(work.old_value(touched.node, PROPERTIES)) for id_, touched in work.touched.items()}
    pairs = [(one, before[one.node.id], _entries(work.value(one.node, PROPERTIES))) for one in changed]
    properties = work.stored({urn for _, old, new in pairs for urn in (*old, *new)})
    # A merge or a rename takes values from one entity to another.
    moved = {urn for id_, old in before.items() if not work.aspects[id_] for urn in old}
    for touched, old, new in pairs:
        for urn in (urn for urn in {**old, **new} if urn in properties and _differs(old.get(urn), new.get(urn))):
            may_be_moved = urn in moved or (touched.node.kind == urns.COLUMN and touched.born is not None)
            try:
                if urn in new and _was_soft_deleted(work, properties[urn]) and not may_be_moved:
                    raise InvalidValue(f"{urn} is soft-deleted, and takes no values")
                # The values of a deleted property can be cleared away.
                if properties[urn].is_present and (definition := work.value(properties[urn], DEFINITION)):
                    _check_entries(urn, definition, touched.node, old, new)
            except LakemarkError as error:
                raise error.within(touched.node.urn) from None


def _was_soft_deleted(work: Workspace, node: Node) -> bool:
    """A file may hold a property, its values and its deletion."""
    return node.state == State.SOFT_DELETED and bool(work.old_value(node, "status").get("removed"))


def _check_entries(urn: str, definition: Json, node: Node, old: _Entries, new: _Entries) -> None:
    if urn in old and definition.get("immutable"):
        raise Conflict(f"{urn} is immutable, and already has a value")
    entries = new.get(urn, [])
    if len({source for source, _ in entries}) < len(entries):
        raise InvalidValue(f"{urn} is listed twice; put its values in one entry")
    for _, values in entries:
        check_values(urn, definition, node.kind, values)


def _differs(*sides: list[tuple[object, list[Json]]] | None) -> bool:
    old, new = ([values for _, values in side or ()] for side in sides)
    return old != new


def _entries(aspect: Json) -> _Entries:
    found: _Entries = {}
    for entry in aspect.get("properties", ()):
        found.setdefault(entry["propertyUrn"], []).append((attributed_to(entry), entry["values"]))
    return found
