"""Finding by effective tags. A document holds those of its own entity, and what it inherits comes from the store."""

from collections.abc import Callable, Sequence
from functools import partial

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance.tags import unrenamed
from lakemark.model import urns
from lakemark.model.queries import EFFECTIVE_TAGS, PROPAGATED_COLUMN_TAGS
from lakemark.model.twins import Role
from lakemark.search.clauses import Clause, Not, Terms, all_of, any_of
from lakemark.search.documents import IS_TWIN, keyword, reached_by
from lakemark.search.fields import OWN_TAGS
from lakemark.store import graph, nodes, tag_propagation, twins


def tagged(snapshot: Snapshot, names: Sequence[str]) -> Clause:
    """A name is a tag's URN, or means the tags of that name in every metalake."""
    tags = [tag for name in names for tag in snapshot.tags(None, name)]
    tags += unrenamed(snapshot, [urns.make("tag", urns.escape(name)) for name in names])
    return carrying_tags(snapshot, [*names, *(tag.urn for tag in tags)])


def tag_fields(snapshot: Snapshot) -> dict[str, Callable[[Sequence[str]], Clause]]:
    """For each field of a filter that the index lacks: what has one of some tags, given by their URNs."""
    return {EFFECTIVE_TAGS: partial(carrying_tags, snapshot), PROPAGATED_COLUMN_TAGS: partial(_with_columns, snapshot)}


def carrying_tags(snapshot: Snapshot, tags: Sequence[str]) -> Clause:
    """Tagged directly, on a twin or by lineage, or below something that is."""
    db, ids = unfiltered(snapshot), _ids(snapshot, tags)
    spellings = [node.urn for node in (*snapshot.by_ids(ids).values(), *nodes.aliases_of(db, ids))]
    crossing = _crossing(snapshot, ids)
    by_twins, staying = graph.tagged_by_twins(db, crossing), tuple(graph.tagged_above_columns(db, {*ids} - crossing))
    holders = {*graph.tagged_above_columns(db, crossing), *tag_propagation.reached_above_columns(db, ids), *by_twins}
    return any_of(
        Terms("keywords", (*(keyword(OWN_TAGS, urn) for urn in spellings), *map(reached_by, ids))),
        Terms("id", tuple(by_twins)),
        Terms("above", tuple(holders)),
        *([all_of(Terms("above", staying), Not(Terms("keywords", (IS_TWIN[Role.DBT],))))] if staying else ()),
    )


def _with_columns(snapshot: Snapshot, tags: Sequence[str]) -> Clause:
    """A hidden column does not make its table a hit."""
    db = unfiltered(snapshot)
    columns = nodes.owners_of_columns(db, snapshot.authorizer.visible_ids(_reached(snapshot, _ids(snapshot, tags))))
    tables = {table for _, table in columns}
    return Terms("id", (*tables, *(twin.id for twin in twins.below(db, tables))))


def _reached(snapshot: Snapshot, tags: Sequence[int]) -> set[int]:
    db, crossing = unfiltered(snapshot), _crossing(snapshot, tags)
    return {*(node for node, _ in tag_propagation.of_tags(db, tags)), *graph.tagged_by_twins(db, crossing)}


def _crossing(snapshot: Snapshot, tags: Sequence[int]) -> set[int]:
    """To whoever sees a dbt entity apart from its table, only the tags that propagate get from one to the other."""
    return tag_propagation.flowing_tags(unfiltered(snapshot)) & {*tags} if snapshot.caller.sees_twins else {*tags}


def _ids(snapshot: Snapshot, tags: Sequence[str]) -> list[int]:
    found = snapshot.by_urns([urn for urn in tags if urn.startswith("urn:li:tag:")])
    return [tag.id for tag in found.values() if tag.is_present]
