"""Suspected renames, and a person's verdict on each."""

from collections.abc import Collection

from msgspec import Struct

from lakemark.catalog.assets.duplicates import Placed, placed
from lakemark.catalog.core import provenance
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.identity import CRAWL_RECORD, Resolver, Wish, claim
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.attachments import TAGS, attach
from lakemark.model import codec, sources, urns
from lakemark.model.access import Right
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, SCHEMA, SUSPECTED_RENAME
from lakemark.model.errors import Conflict, Forbidden, clip
from lakemark.model.links import with_urns_replaced
from lakemark.model.placement import ALIASES, INSTANCE
from lakemark.model.records import Node, State
from lakemark.store import aspects, graph, nodes


class SuspectedRename(Placed):
    former: str
    may_decide: bool


class SuspectedRenames(Struct):
    renames: list[SuspectedRename]
    total: int
    cursor: str | None


def suspected_renames(snapshot: Snapshot, limit: int, cursor: str | None) -> SuspectedRenames:
    marked = snapshot.by_ids(aspects.holders(unfiltered(snapshot), SUSPECTED_RENAME))
    live = [node for _, node in sorted(marked.items()) if node.state == State.LIVE]
    rest = [node for node in live if node.id > codec.integer(cursor or "0", "the cursor", 0)]
    shown = rest[:limit]
    marks, rights = snapshot.values(shown, SUSPECTED_RENAME), snapshot.authorizer.rights_on(shown)
    found = [
        SuspectedRename(one.urn, one.kind, one.name, one.path, mark["formerPath"], Right.WRITE in rights[node.id])
        for node, one in zip(shown, placed(snapshot, shown), strict=True)
        if (mark := marks.get((node.id, SUSPECTED_RENAME)))
    ]
    return SuspectedRenames(found, len(live), str(shown[-1].id) if rest[limit:] else None)


@operation
def decide(edit: Editor, urn: str, is_rename: bool) -> list[str]:
    """If it is no rename, the tags that carried over go back to the old name. Gives their names."""
    node = edit.existing(urn)
    edit.authorizer.require(node, Right.WRITE, "decide on the rename of")
    if not (former := edit.current(node.urn, SUSPECTED_RENAME).get("formerPath")):
        raise Conflict(f"{clip(urn)} is not a suspected rename")
    edit.put(node.urn, SUSPECTED_RENAME, None)
    if is_rename:
        return []
    if column := urns.split_column(node.urn):
        taken_off = _part_column(edit, node, column[0], former)
    else:
        _require_all_of(edit, node)
        names = edit.current(node.urn, ALIASES).get("former", [])
        taken_off = _split_crawled(edit, node, former, names) if node.urn in names else _part_table(edit, node, names)
    return sorted({tag.name for tag in edit.by_ids(taken_off).values()})


def _require_all_of(edit: Editor, table: Node) -> None:
    """The table is about to be described afresh, with none of the rules that it is under."""
    rights = edit.authorizer.rights_on([table, *nodes.columns_of(unfiltered(edit), [table.id])])
    if any(Right.MANAGE | Right.WRITE | Right.VISIBLE not in one for one in rights.values()):
        raise Forbidden(f"{clip(edit.caller.name)} may not reject this: it needs manage on the table and its columns")


def _part_column(edit: Editor, column: Node, table: str, former: str) -> set[int]:
    aliases = nodes.aliases_of(unfiltered(edit), [column.id])
    merged_at = {row.since for row in aliases if row.urn == urns.column(table, former)}
    olds = [row for row in aliases if row.since in merged_at and _table_of(row) == table]
    _release(edit, column, {row.urn for row in olds})
    # What a source still says under the old name no longer means this column.
    for aspect in COLUMN_ARRAYS:
        provenance.revert(edit, table, aspect, ("",))
    return _give_back(edit, [(old, column) for old in olds])


def _part_table(edit: Editor, table: Node, names: list[str]) -> set[int]:
    """A connector has made the new table, and the old one was merged into it. That comes back, soft-deleted."""
    db = unfiltered(edit)
    new = {node.id: node for node in (table, *nodes.columns_of(db, [table.id]))}
    olds = [row for row in nodes.aliases_of(db, new) if names and names[0] == (_table_of(row) or row.urn)]
    _release(edit, table, names)
    for urn in names[:1]:
        for aspect in ("container", INSTANCE):
            edit.ensure(urn, aspect, edit.current(table.urn, aspect) or None)
        edit.put(urn, "status", {"removed": True})
    return _give_back(edit, [(old, new[old.parent or 0]) for old in olds])


def _split_crawled(edit: Editor, table: Node, former: str, names: list[str]) -> set[int]:
    """A crawl has given the old table the new name. It gets its own back and is soft-deleted, and a new one is made."""
    db, crawl, chain = unfiltered(edit), Source(edit, sources.CRAWL), next(edit.ancestor_chains([table]))
    said = {
        aspect: value for aspect in provenance.statements_of(edit, table) if (value := crawl.said(table.urn, aspect))
    }
    record = edit.current(table.urn, CRAWL_RECORD)
    tags = {one.tag for one in graph.attachments(db, [table.id, *nodes.live_column_ids(db, [table.id])])}
    crawl.update(table.urn, "datasetProperties", name=former.removeprefix(f"{chain[-2].name}."))
    crawl.say(table.urn, "status", {"removed": True})
    _release(edit, table, set(edit.current(table.urn, ALIASES).get("urns", ())) - set(names))
    resolver, path = Resolver(edit), (chain[-2].name, table.name)
    wish = Wish(path, chain[-2], repr(path))
    (match,) = resolver.match(resolver.home(chain[1]), "dataset", [wish], lambda node: node.id != table.id)
    paths = [field["fieldPath"] for field in said.get(SCHEMA, {}).get("fields", ())]
    moves = {urns.column(table.urn, path): urns.column(match.urn, path) for path in paths}
    for aspect, value in said.items():
        crawl.say(match.urn, aspect, with_urns_replaced(value, moves))
    edit.put(match.urn, CRAWL_RECORD, record)
    claim(edit, match.urn, match.aliases)
    return tags


def _release(edit: Editor, node: Node, aliases: Collection[str]) -> None:
    kept = [urn for urn in edit.current(node.urn, ALIASES).get("urns", ()) if urn not in aliases]
    edit.put(node.urn, ALIASES, {"urns": kept} if kept else None)
    edit.flush()


def _give_back(edit: Editor, pairs: list[tuple[Node, Node]]) -> set[int]:
    """A pair is the row that became an alias, and the entity that took its tags."""
    db, taken_off = unfiltered(edit), set[int]()
    for old, new in pairs:
        carried, own = ({one.tag for one in graph.attachments(db, [node.id], old.since - 1)} for node in (old, new))
        fields = edit.current(table, SCHEMA).get("fields", ()) if (table := _table_of(new)) else ()
        entry: Json = next((field for field in fields if urns.column(table or "", field["fieldPath"]) == new.urn), {})
        stated = {one["tag"] for one in entry.get(TAGS, {}).get("tags", ())}
        tags = [tag for tag in nodes.by_ids(db, carried).values() if tag.is_present]
        borrowed = [tag for tag in tags if tag.id not in own and tag.urn not in stated]
        attach(edit, old, [tag.urn for tag in tags], (), TAGS)
        attach(edit, new, (), borrowed, TAGS)
        taken_off |= {tag.id for tag in borrowed}
    return taken_off


def _table_of(node: Node) -> str | None:
    return parts[0] if (parts := urns.split_column(node.urn)) else None
