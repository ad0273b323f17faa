"""Which search documents a stretch of the log has outdated. An edit to one column outdates no other column's."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from lakemark.model import codec, column_entries, urns
from lakemark.model.column_entries import Edit
from lakemark.model.columns import COLUMN_ARRAYS, SCHEMA
from lakemark.model.placement import INSTANCE
from lakemark.model.records import Change
from lakemark.search.documents import WIDE_TABLE, Documents, rough_time
from lakemark.search.names import NAMED_KINDS
from lakemark.store import aspects, log, nodes, twins
from lakemark.store.database import Connection

# A table's columns have its values of these.
_INHERITED = (INSTANCE, "domains")


@dataclass
class Outdated:
    entities: set[int] = field(default_factory=set)
    # All the columns of these.
    tables: set[int] = field(default_factory=set)
    # Single columns, by their table.
    columns: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    # Documents hold their ancestors' ids, so all that is below these is outdated too.
    moved: set[int] = field(default_factory=set)

    @classmethod
    def wholly(cls, ids: Collection[int]) -> "Outdated":
        return cls(set(ids), set(ids))

    def add_wholly(self, ids: Collection[int]) -> None:
        self.entities.update(ids)
        self.tables.update(ids)

    @property
    def families(self) -> set[int]:
        """The entities whose own document is outdated, or one of their columns'."""
        return self.entities | self.tables | self.columns.keys()


def outdated_by(db: Connection, documents: Documents, first: int, last: int) -> Outdated:
    known, replaced = documents.registry.aspects, nodes.replaced_between(db, first, last)
    found = Outdated.wholly([id_ for id_, _ in replaced])
    found.moved = {id_ for id_, has_moved in replaced if has_moved}
    found.entities.update(nodes.first_named_between(db, NAMED_KINDS, first, last))
    to_compare: dict[int, int] = {}
    for revision, id_, name, version in log.touched(db, first, last):
        if name in _INHERITED or (name == SCHEMA and version <= 1):
            found.add_wholly([id_])
        elif name in COLUMN_ARRAYS:
            to_compare[revision] = id_
        elif name not in known or not known[name].timeseries:
            found.entities.add(id_)
    _compare(db, documents, found, [revision for revision, id_ in to_compare.items() if id_ not in found.tables])
    for column, owner in nodes.owners_of_columns(db, found.entities):
        found.entities.remove(column)
        found.tables.discard(column)
        found.columns[owner].add(column)
    found.add_wholly([*twins.former_wholes(db, first, last), *twins.wholes_of(db, found.families)])
    return found


def _compare(db: Connection, documents: Documents, found: Outdated, revisions: list[int]) -> None:
    """Change by change, and not the first with the last, as the index may hold any value in between."""
    edited: dict[str, int] = {}
    for page in log.transitions(db, revisions):
        for change, before in ((one.change, one.before) for one in page):
            # A purge has taken one of the two.
            if change.is_purged or (change.previous and not before):
                found.add_wholly([change.node])
                continue
            edit = column_entries.edit_between(change.aspect, before, change.value)
            edited.update({urns.column(change.urn, path): change.node for path in edit.old_paths | edit.new_paths})
            if change.node not in found.entities and _shows_on_table(db, documents, change, edit):
                found.entities.add(change.node)
    for urn, column in nodes.rows_of_urns(db, edited).items():
        found.columns[edited[urn]].add(column.id)


def _shows_on_table(db: Connection, documents: Documents, change: Change, edit: Edit) -> bool:
    """A type does not. On a wide table, nor does a label that another column has, if that got one as lately."""
    searched, array = documents.fields.paths[change.aspect].find, COLUMN_ARRAYS[change.aspect]
    old, new = (Counter((rule, item) for rule, item, _ in searched(value)) for value in (edit.old, edit.new))
    if not (differing := {*(old - new), *(new - old)}):
        return False
    if not all(rule.is_urn or rule.number for rule, _ in differing):
        return True
    schema = change.value if change.aspect == SCHEMA else aspects.current_value(db, change.urn, SCHEMA)
    if len(column_entries.split(SCHEMA, schema)[1]) <= WIDE_TABLE:
        return True
    for entry in map(codec.decode, reversed(column_entries.split(change.aspect, change.value)[1])):
        for rule, held, _ in searched({array: [entry]}) if entry["fieldPath"] not in edit.new_paths else ():
            differing = {(of, item) for of, item in differing if not (of is rule and _covers(held, item))}
        if not differing:
            return False
    return True


def _covers(held: str | int, item: str | int) -> bool:
    """A document has each URN once, and of the times only the latest."""
    return held == item if isinstance(held, str) or isinstance(item, str) else rough_time(held) >= rough_time(item)
