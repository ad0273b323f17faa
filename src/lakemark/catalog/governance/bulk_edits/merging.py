"""Comparing what a person wants with what the catalog holds by now, cell by cell."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.attachments import TAGS, TERMS
from lakemark.catalog.governance.bulk_edits.cells import Cells, cells_of
from lakemark.catalog.governance.bulk_edits.intents import Intent, Value
from lakemark.catalog.governance.bulk_edits.report import CellChange, EditReport, OnConflict
from lakemark.catalog.governance.domains import DOMAINS
from lakemark.catalog.governance.owners import OWNERSHIP
from lakemark.formats.edit_csv import Field, Item, join_items
from lakemark.formats.spreadsheets import plain
from lakemark.model import urns
from lakemark.model.access import Right
from lakemark.model.descriptions import description_fields
from lakemark.model.errors import clip
from lakemark.model.records import Node

_ASPECTS = {"tags": TAGS, "terms": TERMS, "owners": OWNERSHIP, "domain": DOMAINS}
# Any of them will do.
_NEEDED = {"tags": Right.WRITE | Right.APPLY_TAG, "owners": Right.MANAGE}
_SHOWN_CHARS = 2000


class Step(NamedTuple):
    node: Node
    field: Field
    now: Value
    wanted: Value

    @property
    def added(self) -> list[str]:
        return [urn for urn in self.wanted if urn not in self.now]

    @property
    def removed(self) -> list[str]:
        return [urn for urn in self.now if urn not in self.wanted]


def merge(
    snapshot: Snapshot, intents: Sequence[Intent], new: Collection[str], on_conflict: OnConflict, report: EditReport
) -> list[Step]:
    """`new` has the stand-ins for the labels that are yet to be created."""
    found = {urn: node for urn, node in snapshot.by_urns({one.urn for one in intents}).items() if node.is_present}
    cells = cells_of(snapshot, list({node.id: node for node in found.values()}.values()))
    named = {urn for one in intents for value in (one.base, one.wanted) if isinstance(value, dict) for urn in value}
    named |= {label.urn for own in cells.values() for some in own.labels.values() for label in some}
    labels = {urn: node for urn, node in snapshot.by_urns(named).items() if node.is_present}
    rights = snapshot.authorizer.rights_on([*found.values(), *labels.values()])

    def today(value: Value) -> Value:
        """Labels can have been renamed, merged or deleted since."""
        if isinstance(value, str):
            return value
        kept = {urn: name for urn, name in value.items() if urn in new}
        return {labels[urn].urn: labels[urn].name for urn in value if urn in labels} | kept

    def is_allowed(step: Step) -> bool:
        if rights[step.node.id] & _NEEDED.get(step.field, Right.WRITE):
            return True
        turned = (*step.added, *step.removed) if step.field == "tags" else ()
        return bool(turned) and all(urn not in labels or rights[labels[urn].id] & Right.APPLY_TAG for urn in turned)

    steps, firsts = [], dict[tuple[int, Field], tuple[int | None, Value]]()
    for line, urn, field, given, asked in intents:
        if (node := found.get(urn)) is None:
            report.refuse(line, f"{clip(urn)} has been deleted")
            continue
        own = cells[node.id]
        now = today(own.text(field) if field == "description" else own.direct(field))
        base, wanted = now if given is None else today(given), today(asked)
        if given is None and isinstance(now, dict) and isinstance(wanted, dict):
            wanted = now | wanted
        if (node.id, field) in firsts:
            if not _is_same(wanted, (first := firsts[node.id, field])[1]):
                report.refuse(line, f'line {first[0]} gives "{clip(node.name)}" another value for "{field}"')
            continue
        firsts[node.id, field], step = (line, wanted), Step(node, field, now, wanted)
        if _is_same(wanted, now):
            continue
        if not _can_have(snapshot, node, field):
            kind = "column" if node.kind == urns.COLUMN else node.kind
            report.refuse(line, f'"{clip(node.name)}" is a {kind}, which has no {field}')
        elif not is_allowed(step):
            report.refuse(line, f'{clip(snapshot.caller.name)} may not change the {field} of "{clip(node.name)}"')
        else:
            if is_conflict := not _is_same(base, now):
                report.add("conflicts", _change(line, own, step, _shown(base)))
            if not is_conflict or on_conflict == "overwrite":
                report.add("changes", _change(line, own, step))
                steps.append(step)
    return steps


def _is_same(one: Value, other: Value) -> bool:
    return plain(one) == plain(other) if isinstance(one, str) and isinstance(other, str) else {*one} == {*other}


def _can_have(snapshot: Snapshot, node: Node, field: Field) -> bool:
    if (entity := snapshot.registry.entities.get(node.kind)) is None:
        return False
    if field == "description":
        return node.kind == urns.COLUMN or bool(description_fields(entity))
    return _ASPECTS[field] in entity.aspects


def _shown(value: Value) -> str:
    return clip(value if isinstance(value, str) else join_items([Item(name) for name in value.values()]), _SHOWN_CHARS)


def _change(line: int | None, cells: Cells, step: Step, downloaded: str | None = None) -> CellChange:
    node, texts = step.node, (_shown(step.now), _shown(step.wanted), downloaded)
    return CellChange(line, node.urn, node.kind, node.name, cells.path, step.field, *texts)
