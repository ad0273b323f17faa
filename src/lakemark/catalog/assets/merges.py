"""A merge that a person asks for, with an account of what it overruled."""

from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.assets import systems
from lakemark.catalog.assets.browsing import with_hidden_descendants
from lakemark.catalog.assets.cards import cards, names_of
from lakemark.catalog.assets.duplicates import Placed, placed
from lakemark.catalog.assets.entity_details import properties_in
from lakemark.catalog.core import merging
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.identity import CRAWL_RECORD
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot, Transaction
from lakemark.catalog.core.twins import are_siblings
from lakemark.model import urns
from lakemark.model.addresses import URL
from lakemark.model.column_types import type_key
from lakemark.model.errors import Conflict, clip
from lakemark.model.placement import PLACEMENT
from lakemark.model.records import Caller, Node, State
from lakemark.model.twins import is_twin

_LISTED = 1000
# By subject and name, a value that a page shows.
Shown = dict[tuple[str, str | None], object]


class Overruled(Struct):
    """Something that was said of the merged entity, or of one below it, and no longer shows."""

    # Its path from the merged entity down.
    of: str
    # description, column, type, tag, term, owner, domain or property.
    subject: str
    name: str | None
    lost: object
    kept: object


class Merged(Struct):
    keep: Placed
    other: Placed
    # The pairs of tables that became one.
    tables: int
    overruled: list[Overruled]
    overruled_count: int
    warnings: list[str]


class _RollBack(Exception):
    def __init__(self, merged: Merged) -> None:
        self.merged = merged


async def merge(executor: Executor, caller: Caller, keep: str, other: str, dry_run: bool = False) -> Merged:
    def work(transaction: Transaction) -> Merged:
        merged = _merge(transaction, _live(transaction, keep), _live(transaction, other))
        if dry_run:
            raise _RollBack(merged)
        return merged

    try:
        return await executor.write(caller, work)
    except _RollBack as rolled_back:
        return rolled_back.merged


def _live(snapshot: Snapshot, urn: str) -> Node:
    if (node := snapshot.existing(urn)).state != State.LIVE:
        raise Conflict(f"{clip(urn)} is deleted; restore it first")
    return node


@operation
def _merge(edit: Editor, keep: Node, other: Node) -> Merged:
    below = edit.authorizer.visible(with_hidden_descendants(edit, other, columns=True))
    parts = sorted((node for node in below if node.state == State.LIVE), key=lambda node: node.id)
    (was,), before = placed(edit, [other]), _shown(edit, parts)
    labels = [".".join(one.path[len(was.path) - 1 :]) for one in placed(edit, parts)]
    crawled = [chain for chain in edit.ancestor_chains([keep, other]) if _is_crawled(edit, chain)]
    merging.merge(edit, keep, other)
    if are_siblings(keep, other):
        edit.flush()
        return Merged(placed(edit, [edit.existing(keep.urn)])[0], was, 1, [], 0, [])
    if crawled and keep.parent != other.parent and not is_twin(crawled[0][-1]):
        # A crawl looks only in its own system, and a connector's next run would take the entity out of there.
        merging.keep_inherited(edit, [(keep, crawled[0][-2])])
        edit.update(keep.urn, PLACEMENT, parent=crawled[0][-2].urn)
        edit.flush()
    now = edit.by_urns([node.urn for node in parts])
    after = _shown(edit, [node for node in now.values() if node.state == State.LIVE])
    overruled = [
        one
        for node, label in zip(parts, labels, strict=True)
        if node.urn in now
        for one in _overruled(label, before[node.id], after.get(now[node.urn].id))
    ]
    tables = sum(node.kind == "dataset" and node.urn in now and now[node.urn].id != node.id for node in parts)
    warnings = [
        f'"{chain[1].name}" is still a source, and its next crawl brings its own tables back; remove it if it is the'
        " same database"
        for chain in crawled[1:]
        if chain[1].id != crawled[0][1].id
    ]
    kept = placed(edit, [now[other.urn]] if other.urn in now else [keep])[0]
    return Merged(kept, was, tables, overruled[:_LISTED], len(overruled), warnings)


def _is_crawled(edit: Editor, chain: Sequence[Node]) -> bool:
    return (
        len(chain) > 2 and bool(edit.current(chain[-1].urn, CRAWL_RECORD)) and URL in systems.properties(edit, chain[1])
    )


def _shown(snapshot: Snapshot, found: Sequence[Node]) -> dict[int, Shown]:
    shown: dict[int, Shown] = {}
    for some in in_batches(found):
        for card, stored in zip(cards(snapshot, some), snapshot.load(some, None), strict=True):
            values = {name: stored.value(name) for name in stored.aspects}
            domains = names_of(snapshot, values.get("domains", {}).get("domains", ()))
            shown[card.node.id] = {
                ("description", None): card.description,
                ("type", None): card.type if card.node.kind == urns.COLUMN else None,
                ("domain", None): ", ".join(domains.values()),
                **{("tag", one.tag.name): True for one in card.tags},
                **{("term", one.name): True for one in card.terms},
                **{("owner", one.name): True for one in card.owners},
                **{("property", name): value for name, value in properties_in(snapshot, values, None).items()},
            }
    return shown


def _overruled(label: str, before: Shown, after: Shown | None) -> list[Overruled]:
    if after is None:
        return [Overruled(label, "column", None, None, None)]

    def meaning(subject: str, value: object) -> object:
        return type_key(str(value)) if subject == "type" else value

    return [
        Overruled(label, subject, name, None if value is True else value, after.get((subject, name)) or None)
        for (subject, name), value in before.items()
        if value and meaning(subject, value) != meaning(subject, after.get((subject, name)))
    ]
