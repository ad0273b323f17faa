"""The changes since a revision that people are told of: lost tables and columns, new types, and ruled tags."""

from collections.abc import Iterator

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.notifications.entities import meant_today
from lakemark.model import codec, urns
from lakemark.model.columns import SCHEMA
from lakemark.model.notices import Cause, CauseKind
from lakemark.model.records import State, Transition
from lakemark.model.schema_changes import Alteration, Schemas, alterations
from lakemark.model.tag_changes import TAG_PROPAGATION, read_tag_change
from lakemark.store import announcements, aspects, former_names, log, nodes, roles, tag_propagation, twins
from lakemark.store.database import Connection
from lakemark.store.tag_propagation import Pair

_RETYPED = ("retyped", "narrowed", "widened")


def changes_after(db: Connection, revision: int) -> set[Cause]:
    found = {*_deleted_tables(db, revision), *_ruled_tags(db, revision)}
    for page in log.of_aspect(db, SCHEMA, revision):
        found.update(_altered_columns(db, page))
    return found


def _deleted_tables(db: Connection, revision: int) -> Iterator[Cause]:
    """A table that was renamed or merged is an alias, and a twin takes no table with it."""
    for some in in_batches({id_ for id_, _ in nodes.replaced_between(db, revision + 1, log.head(db))}):
        gone = [
            node
            for node in nodes.by_ids(db, some).values()
            if node.kind == "dataset" and node.state in (State.SOFT_DELETED, State.HARD_DELETED)
        ]
        for node in gone:
            before = nodes.by_ids(db, [node.id], node.since - 1).get(node.id)
            if before and before.state == State.LIVE and not twins.wholes(db, [before], node.since - 1):
                yield Cause(CauseKind.DELETED, node.id, node.since)


def _altered_columns(db: Connection, page: list[Transition]) -> Iterator[Cause]:
    page = [one for one in page if one.before and one.change.value]
    tables = meant_today(db, {one.change.node for one in page})
    # A twin's schema counts only for a whole that has none.
    described = aspects.of_nodes(db, [table.id for id_, table in tables.items() if table.id != id_], [SCHEMA])
    spans = {
        (one.change.node, one.change.previous or 0, one.change.revision): one
        for one in page
        if tables[one.change.node].is_present
        and (tables[one.change.node].id == one.change.node or not described[tables[one.change.node].id])
    }
    renames, altered = former_names.renamed_columns(db, spans), list[tuple[str, Alteration, int]]()
    for span, one in spans.items():
        before, after, moved = codec.decode(one.before or b""), one.change.decoded(), renames.get(span, {})
        for change in alterations(Schemas(before, before, after, after), moved, is_partial=False):
            if change.change == "dropped" or change.change in _RETYPED:
                urn = urns.column(one.change.urn, moved.get(change.path, change.path))
                altered.append((urn, change, one.change.revision))
    named = nodes.by_urns(db, {urn for urn, _, _ in altered})
    columns = meant_today(db, {node.id for node in named.values()})
    for urn, change, revision in altered:
        column, is_drop = columns[named[urn].id] if urn in named else None, change.change == "dropped"
        # A column that lives on under another name, or has come back since, is not lost.
        if column and column.state == (State.DROPPED if is_drop else State.LIVE):
            yield Cause(CauseKind.DROPPED if is_drop else CauseKind.RETYPED, column.id, revision)


def _ruled_tags(db: Connection, revision: int) -> Iterator[Cause]:
    """A tag that only moves, as from a column's old name to its new one, has neither come nor gone."""
    if not (ruled := roles.ruled_tags(db)):
        return
    pairs = announcements.attachments_changed(db, ruled, revision)
    ids = {tag.urn: id_ for id_, tag in nodes.by_ids(db, ruled).items()}
    for page in log.of_aspect(db, TAG_PROPAGATION, revision):
        named = ((one.change.node, read_tag_change(one.change.value).tag) for one in page if one.change.value)
        pairs.update((node, ids[tag]) for node, tag in named if tag in ids)
    for some in in_batches(pairs):
        today = meant_today(db, {id_ for id_, _ in some})
        meant = {node.id: node.id for node in tag_propagation.shown_nodes(db, {n.id for n in today.values()}).values()}
        meant |= {alias.id: alias.parent or 0 for alias in nodes.aliases_of(db, meant)}
        meant |= {id_: node.id for id_, node in today.items() if node.id in meant}
        had, has = (_carried(db, meant, ruled, at) for at in (revision, None))
        for pair in {(meant[id_], tag) for id_, tag in some if id_ in meant} - (had & has):
            yield Cause(CauseKind.TAG_ADDED if pair in has else CauseKind.TAG_REMOVED, *pair)


def _carried(db: Connection, meant: dict[int, int], tags: set[int], at: int | None) -> set[Pair]:
    pairs = tag_propagation.sources(db, meant, tags, at) | tag_propagation.reached(db, meant, at)
    return {(meant[id_], tag) for id_, tag in pairs}
