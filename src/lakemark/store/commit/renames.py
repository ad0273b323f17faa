"""Following a column or a table through a rename. Its old URN becomes an alias, which keeps meaning it."""

from lakemark.model import codec, column_entries, urns
from lakemark.model.codec import Json
from lakemark.model.column_paths import column_key
from lakemark.model.column_types import signature, type_key
from lakemark.model.columns import EDITS, SCHEMA, SUSPECTED_RENAME, column_name
from lakemark.model.facts import ColumnEdges, Fact, Facts, Rule
from lakemark.model.lineage import UNTRACED
from lakemark.model.placement import ALIASES
from lakemark.model.records import Node, State
from lakemark.model.sources import PEOPLE
from lakemark.model.writes import Write
from lakemark.store import graph, nodes, runs, tag_propagation
from lakemark.store.commit import twins
from lakemark.store.commit.aliases import release
from lakemark.store.commit.merging import Merger
from lakemark.store.commit.workspace import Author, Workspace

_COLUMN_EDGES = "fineGrainedLineages"


def follow_renames(merger: Merger, table: Node, write: Write, body: bytes, author: Author, source: str) -> bool:
    """Before a table gets another schema. Says whether its columns' names now mean something else."""
    work, held = merger.work, merger.work.aspects[table.id][SCHEMA]
    edit = column_entries.edit_between(SCHEMA, held.body, body)
    if edit.new_paths <= edit.old_paths and not write.proposal.renames:
        return False
    old, new = ({f["fieldPath"]: f for f in value.get("fields", ())} for value in (held.value, codec.decode(body)))
    told = {was: now for was, now in (write.proposal.renames or {}).items() if was not in new and now in new}
    if not (told or new.keys() - old.keys()):
        return False
    known, start = merger.book.renamed_columns(table), work.head
    for path in [path for path in known if path in new]:
        # The name is in use again: by the same column, if the name that it had meanwhile has gone.
        if known[path] not in new and write.proposal.renames is None:
            told[known[path]] = path
        _free_name(merger, table, path, author)
    suspected = _suspected(work, table, old, new) if write.proposal.renames is None and source != PEOPLE else {}
    told = (_respelt(old, new) if source != PEOPLE else {}) | told
    for was, now in (suspected | told).items():
        _rename(merger, table, was, now, was not in told, author)
    if work.head > start and (edits := write.entity.aspects.get(EDITS)) and EDITS in merger.book.aspects_of(table):
        merger.book.store(merger.touch(table, author), edits, merger.book.open(table, edits), author)
    return work.head > start


def follow_table_rename(merger: Merger, table: Node, run: str, author: Author) -> bool:
    """A connector deletes a tagged table in the run that created just one sibling with the same columns."""
    work, columns = merger.work, signature(merger.work.value(table, SCHEMA))
    if not (columns and table.state == State.LIVE and table.parent and tag_propagation.has_tags(work.db, table.id)):
        return False
    work.adopt(nodes.by_ids(work.db, runs.children_created(work.db, run, table.parent)).values())
    container = work.value(table, "container")
    near = [n for n in work.by_id.values() if n.kind == table.kind and n is not table and (n.exists or work.is_new(n))]
    merger.book.load(near)
    born = (n for n in near if (key := work.aspects[n.id].get("datasetKey")) and key.run == run)
    alike = [n for n in born if work.value(n, "container") == container and signature(work.value(n, SCHEMA)) == columns]
    if len(alike) != 1:
        return False
    former, touched = [table.urn, *work.value(table, ALIASES).get("urns", ())], merger.touch(alike[0], author)
    merger.merge(table, alike[0], author)
    for aspect, value in (
        (ALIASES, {**work.value(alike[0], ALIASES), "former": former}),
        (SUSPECTED_RENAME, {"formerPath": table.name}),
    ):
        work.put(touched, aspect, codec.encode(value), author, source=PEOPLE)
    return True


def with_edges_from_old_names(work: Workspace, said: Json, lineage: Json) -> Json:
    """A source's new lineage, with the edges from renamed columns that it said before and has now left out.

    Until a project's SQL has the new name, its tool cannot trace the old one. The data is still downstream.
    """
    old, new = (dict(ColumnEdges().split(value.get(_COLUMN_EDGES, ()), ())) for value in (said, lineage))
    tables = {entry["dataset"] for entry in lineage["upstreams"]}
    lost = [edge for edge in old if edge not in new and (parts := urns.split_column(edge[1])) and parts[0] in tables]
    if not lost:
        return lineage
    targets = {downstream for downstream, _ in lost}
    named = {
        upstream for downstream, upstream in (*lost, *new) if downstream in targets and urns.split_column(upstream)
    }
    work.load(named)
    found = {urn: node for urn in named if (node := work.nodes.get(work.resolve(urn)))}
    wholes = twins.wholes_of(work, found.values())
    today = {urn: work.resolve(wholes.get(node.id, node.urn)) for urn, node in found.items()}
    stated = {(downstream, today.get(upstream)) for downstream, upstream in new}
    kept: Facts = {
        (down, up): Fact(Rule.SET, {**old[down, up].value, "transformOperation": UNTRACED})
        for down, up in lost
        if _key(today.get(up, up)) != _key(up) and (down, today[up]) not in stated
        if not tag_propagation.masks(old[down, up].value.get("transformOperation"))
    }
    return {**lineage, _COLUMN_EDGES: [*lineage.get(_COLUMN_EDGES, ()), *ColumnEdges().join(kept)]} if kept else lineage


def _key(column: str) -> str:
    return column_key((urns.split_column(column) or ("", ""))[1])


def _respelt(old: Json, new: Json) -> dict[str, str]:
    """One source annotates a path, as in `[version=2.0].[type=int].id`, and another does not."""
    came = {column_name(path): path for path in reversed(new) if path not in old}
    pairs = ((was, came.get(column_name(was))) for was in old if was not in new)
    return {was: now for was, now in pairs if now and column_name(was) in (was, now)}


def _suspected(work: Workspace, table: Node, old: Json, new: Json) -> dict[str, str]:
    """A column that went and one that came, in one place and of one type. It matters only if the first has tags."""
    pairs = {
        was: now
        for (was, before), (now, after) in zip(old.items(), new.items(), strict=False)
        if was and now and was not in new and now not in old
        if type_key(before["nativeDataType"]) == type_key(after["nativeDataType"])
    }
    work.load([urns.column(table.urn, was) for was in pairs])
    ids = {node.id: was for was in pairs if (node := work.nodes.get(urns.column(table.urn, was)))}
    if not ids:
        return {}
    tagged = {one.holder for one in graph.attachments(work.db, ids)} | {
        id_ for id_, _ in tag_propagation.reached(work.db, ids)
    }
    return {was: pairs[was] for id_, was in ids.items() if id_ in tagged}


def _column(merger: Merger, table: Node, path: str) -> Node:
    work, urn = merger.work, urns.column(table.urn, path)
    work.load([urn])
    column = work.node(urn, work.head + 1)
    merger.book.load([column])
    return column


def _rename(merger: Merger, table: Node, was: str, now: str, is_suspected: bool, author: Author) -> None:
    work, known = merger.work, merger.book.renamed_columns(table)
    old, new = _column(merger, table, was), _column(merger, table, now)
    if old is not new:
        merger.merge(old, new, author)
        known.update({path: now for path, meant in known.items() if meant == was} | {was: now})
    if is_suspected or work.value(new, SUSPECTED_RENAME):
        body = codec.encode({"formerPath": was}) if is_suspected else None
        work.put(merger.touch(new, author), SUSPECTED_RENAME, body, author, source=PEOPLE)


def _free_name(merger: Merger, table: Node, path: str, author: Author) -> None:
    work, urn = merger.work, urns.column(table.urn, path)
    holder = _column(merger, table, path)
    kept = [alias for alias in work.value(holder, ALIASES).get("urns", ()) if alias != urn]
    body = codec.encode({"urns": kept}) if kept else None
    release(work, work.nodes[urn], work.put(merger.touch(holder, author), ALIASES, body, author, source=PEOPLE))
    del merger.book.renamed_columns(table)[path]
