"""Keeping the edges in step with the aspects that state them. Tag attachments are edges too."""

from collections.abc import Iterator

from lakemark.model import limits, twins
from lakemark.model.errors import LakemarkError
from lakemark.model.links import Link, has_links, links_of
from lakemark.model.records import Node, State
from lakemark.model.registry import AspectType
from lakemark.store import graph, tables
from lakemark.store.commit.twins import load_wholes, wholes_of
from lakemark.store.commit.workspace import Workspace
from lakemark.store.database import Row
from lakemark.store.tables import EdgeRow


def update_edges(work: Workspace) -> None:
    changed = {(id_, name): at for id_, touched in work.touched.items() for name, at in touched.changed.items()}
    revisions = work.restated | changed
    stated: dict[tuple[int, str], dict[Link, None]] = {}
    # For these, `stated` has only what an edit adds, and all that was stated before stands.
    extended = set()
    for id_, name in revisions:
        node, held = work.by_id[id_], work.aspects[id_]
        # An aspect that the registry has lost can still be deleted, with its entity.
        if name not in held:
            stated[id_, name] = {}
        elif (aspect := work.registry.aspects.get(name)) is not None and has_links(aspect):
            try:
                if (links := _additions(work, node, aspect)) is not None:
                    extended.add((id_, name))
                stated[id_, name] = links_of(aspect, node.urn, held[name].value) if links is None else links
            except LakemarkError as error:
                raise error.within(f"{node.urn}, {name}") from None
    origins = list({id_ for id_, _ in stated.keys() - extended if not work.is_new(work.by_id[id_])})
    rows = graph.rows_where(work.db, "origin IN ?list", origins) if origins else []
    # The stored edges that nothing has stated again so far.
    stale = {row.id: row for row in rows if (key := (row.origin, row.aspect)) in stated and key not in extended}
    work.load(
        [urn for links in stated.values() for link in links for urn in (link.source, link.target, link.via) if urn]
    )
    # The table of a column that an alias led to has not been read.
    load_wholes(work, [work.nodes[urn] for urn in work.meant.values() if urn in work.nodes])
    if any(map(twins.is_twin, work.by_id.values())):
        _add_copies(work, stated, revisions)
    sources = {work.node(link.source, revisions[key]).id for key in extended for link in stated[key]}
    standing = graph.rows_where(work.db, "source IN ?list", list(sources)) if sources else []
    # The id of each edge, by all of its fields but the id and the revision. Two aliases can state one edge.
    known: dict[Row, int] = {
        (row.origin, row.aspect, row.source, row.relationship, row.target, row.kind, row.via, row.note): row.id
        for row in (*stale.values(), *standing)
    }
    added = work.added_edges
    for (origin, name), links in stated.items():
        revision = revisions[origin, name]
        for link in links:
            source, target = work.node(link.source, revision), work.node(link.target, revision)
            via = work.node(link.via, revision).id if link.via else None
            edge = (origin, name, source.id, link.relationship, target.id, link.kind, via, link.note)
            if edge in known:
                stale.pop(known[edge], None)
            else:
                known[edge] = work.last_edge = work.last_edge + 1
                added.append(EdgeRow(work.last_edge, *edge, revision))
                if target.state == State.HARD_DELETED or source.state == State.HARD_DELETED:
                    _name_again(work, (source, target), revision)
    if stale:
        work.ended_edges += stale.values()
        work.db.rows("DELETE FROM edges WHERE id IN ?list", [row.id for row in stale.values()])
        ended = [(*row, revisions[row.origin, row.aspect]) for row in stale.values()]
        work.db.insert(tables.PAST_EDGES, ended)
    work.db.insert(tables.EDGES, added)


def _additions(work: Workspace, node: Node, aspect: AspectType) -> dict[Link, None] | None:
    """The links that an edit of some columns adds; None unless it is one that takes none away."""
    if (node.id, aspect.name) in work.restated or (edit := work.edit_of(node, aspect.name)) is None:
        return None
    old, new = (links_of(aspect, node.urn, value) for value in (edit.old, edit.new))
    if not old.keys() <= new.keys():
        return None
    added = {link: None for link in new if link not in old}
    stored = work.db.value("SELECT count(*) FROM edges WHERE origin = ?", node.id) if added else 0
    return added if stored + len(added) <= limits.ASPECT_EDGES else None


def _add_copies(
    work: Workspace, stated: dict[tuple[int, str], dict[Link, None]], revisions: dict[tuple[int, str], int]
) -> None:
    """Tags, owners and lineage that name a twin hold for its whole, so all that reads edges sees one entity."""
    ends = {
        urn: work.node(urn, revisions[key])
        for key, links in stated.items()
        for link in links
        for urn in (link.source, link.target)
    }
    wholes = wholes_of(work, list(ends.values()))

    def with_copy(link: Link) -> Iterator[Link]:
        source, target = ends[link.source], ends[link.target]
        if wholes.keys().isdisjoint((source.id, target.id)):
            yield link
            return
        yield link._replace(kind=twins.SET_APART.get(link.kind, link.kind))
        first, second = (work.resolve(wholes.get(end.id, end.urn)) for end in (source, target))
        if first != second and twins.is_copied(link.kind, link.relationship, twins.chain_of(work.by_id, source)):
            yield link._replace(source=first, relationship=twins.COPY + link.relationship, target=second)

    for key, links in stated.items():
        stated[key] = dict.fromkeys(one for link in links for one in with_copy(link))


def _name_again(work: Workspace, ends: tuple[Node, Node], revision: int) -> None:
    """An edge stated after a hard delete says that the thing is there after all, though undeclared."""
    for node in ends:
        if node.state == State.HARD_DELETED and node.since < revision:
            work.change(node, revision, state=State.UNDECLARED)
