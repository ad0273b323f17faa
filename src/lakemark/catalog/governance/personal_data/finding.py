"""Judging some tables' columns, and keeping the outcome as suggestions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance import tags
from lakemark.catalog.governance.personal_data.by_schema import ColumnFacts, judge_table
from lakemark.catalog.governance.personal_data.own_kinds import OwnKind
from lakemark.catalog.governance.tag_inheritance import inherit, tags_carried
from lakemark.model import urns
from lakemark.model.access import Right
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.personal_data import Finding
from lakemark.model.records import Node, State, Stored, now_millis
from lakemark.model.twins import is_twin
from lakemark.store import nodes, suggestions, tag_propagation
from lakemark.store.suggestions import OPEN, REJECTED, SuggestionRow

MAY_TAG = Right.WRITE | Right.APPLY_TAG
# Added to the place of a column that is made from others, so that sources come first.
DERIVED = 1000


class WantedTag(NamedTuple):
    urn: str
    name: str


class Found(NamedTuple):
    column: Node
    tag: WantedTag
    finding: Finding
    basis: str = "schema"


def wanted_tag(snapshot: Snapshot, place: Node, name: str) -> WantedTag:
    """The tag of that name in a place's metalake, in any letter case. It need not exist yet."""
    metalake = tags.metalake_of(snapshot, place)
    alike = (tag for tag in snapshot.tags(metalake) if tag.name.casefold() == name.casefold())
    found = next(iter(tags.named(snapshot, metalake, name)), None) or next(alike, None)
    return WantedTag(found.urn, found.name) if found else WantedTag(tags.urn_of(metalake, name), name)


def tables_under(snapshot: Snapshot, root: Node) -> list[Node]:
    """Those that have columns and that the caller may tag. A twin's columns are its whole's."""
    db, kinds = unfiltered(snapshot), snapshot.registry.entities
    ids = [root.parent or 0] if root.kind == urns.COLUMN else nodes.subtree_ids(db, root.id)
    found = [
        node
        for _, node in sorted(snapshot.by_ids(ids).items())
        if node.is_present and not is_twin(node) and node.kind in kinds and SCHEMA in kinds[node.kind].aspects
    ]
    rights = snapshot.authorizer.rights_on(found)
    return [node for node in found if rights[node.id] & MAY_TAG]


def by_schemas(snapshot: Snapshot, tables: Sequence[Node], tag: WantedTag, own: Sequence[OwnKind]) -> list[Found]:
    columns = {column.urn: column for column in snapshot.columns(*tables) if column.state == State.LIVE}
    loaded = snapshot.load(tables, COLUMN_ARRAYS)
    return [found for stored in loaded for found in _of_table(stored, columns, tag, own)]


def _of_table(table: Stored, columns: Mapping[str, Node], tag: WantedTag, own: Sequence[OwnKind]) -> Iterator[Found]:
    schema, name = table.value(SCHEMA), table.node.name.rpartition(".")[2] or table.node.name
    edited = {one["fieldPath"]: one.get("description") for one in table.value(EDITS).get(COLUMN_ARRAYS[EDITS], ())}
    keys = {urn for key in schema.get("foreignKeys", ()) for urn in key["sourceFields"]}
    facts: dict[ColumnFacts, Node] = {}
    for field in schema.get("fields", ()):
        if column := columns.get(urns.column(table.node.urn, field["fieldPath"])):
            description = edited.get(field["fieldPath"]) or field.get("description", "")
            facts[ColumnFacts.of(column.name, field, description, column.urn in keys)] = column
    for judged, finding in judge_table(name, list(facts)):
        yield Found(facts[judged], tag, finding)
    for kind in own:
        for column in facts.values():
            if matched := kind.by_name(name, column.name):
                yield Found(column, WantedTag(kind.tag.urn, kind.tag.name), matched)


def tags_on(snapshot: Snapshot, columns: Sequence[Node]) -> set[tuple[int, str]]:
    """(column, a tag's URN) for their effective tags."""
    chains = list(snapshot.ancestor_chains(columns))
    carried = tags_carried(snapshot, {node.id: node for chain in chains for node in chain}.values())
    return {(chain[-1].id, one.tag.urn) for chain in chains for one in inherit(chain, carried)}


def _row(found: Found, is_derived: bool, actor: str) -> SuggestionRow:
    column, tag, (kind, confidence, reason), basis = found
    percent = round(confidence * 100)
    place = DERIVED * is_derived + 100 - percent
    return SuggestionRow(column.id, *tag, str(kind), percent, reason, basis, place, OPEN, actor, now_millis())


@operation
def keep(edit: Editor, judged: Sequence[Node], found: Sequence[Found], sampled: Collection[int]) -> dict[str, int]:
    """The findings replace the open suggestions for some columns, and are counted as a job's outcomes are.

    What values gave stays, unless its table is among `sampled`.
    """
    db, columns = unfiltered(edit), {column.id: column for column in judged}
    meant = {alias.id: alias.parent for alias in nodes.aliases_of(db, columns)}
    stored, found = suggestions.of_nodes(db, {*columns, *meant}), [one for one in found if one.column.id in columns]
    # An acceptance settles nothing by itself: the column may have been dropped since, and come back with no tag.
    settled = {(meant.get(row.node, row.node), row.tag) for row in stored if row.state == REJECTED}
    settled |= tags_on(edit, [one.column for one in found])
    old = {(row.node, row.tag): row for row in stored if row.state == OPEN}
    unsampled = {id_ for id_, column in columns.items() if column.parent not in sampled}
    new = {key: row for key, row in old.items() if row.basis == "values" and row.node in unsampled}
    derived = {down for _, down in tag_propagation.open_edges(db, {one.column.id for one in found}, into=True)}
    for one in sorted(found, key=lambda one: -one.finding.confidence):
        if (key := (one.column.id, one.tag.urn)) not in settled and key not in new:
            row = _row(one, one.column.id in derived, edit.caller.name)
            new[key] = old[key] if key in old and old[key]._replace(actor=row.actor, time=row.time) == row else row
    suggestions.delete(db, gone := [row for key, row in old.items() if key not in new])
    suggestions.put(db, news := [row for key, row in new.items() if row != old.get(key)])
    added = len(new.keys() - old.keys())
    return {"added": added, "changed": len(news) - added, "unchanged": len(new) - len(news), "deleted": len(gone)}
