"""Each table's columns and their lineage, worked out from the compiled SQL in the order of dependency."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from lakemark.formats.dbt import Project, Table
from lakemark.model.lineage import NOT_SELECTED, QueryLineage, TracedColumn

_OWN_SCHEMAS = ("information_schema", "pg_catalog", "sys")


class Known(NamedTuple):
    """What the catalog has of a table, before the load."""

    urn: str
    # The type of each column, as it is stored and as the project last said.
    stored: Mapping[str, str] = {}
    said: Mapping[str, str] = {}
    # Whether a database or another project has listed them, and whether the project knew all of them.
    is_listed: bool = False
    was_whole: bool = False
    # What the project last said of it. Its tables are URNs.
    lineage: QueryLineage | None = None


@dataclass
class Traced:
    urn: str
    # With the type of each, which is empty if it is not known.
    columns: dict[str, str]
    # Whether they are all of its columns.
    is_whole: bool
    # The spelling of each column, by its name in lower case.
    spellings: dict[str, str]
    # Whether only another source's list shows that.
    is_borrowed: bool = False
    lineage: QueryLineage = field(default_factory=QueryLineage)
    # By column, the tags of the ephemeral models' columns that it comes from.
    tags: dict[str, set[str]] = field(default_factory=dict)


class ProjectTracer:
    def __init__(
        self,
        project: Project,
        known: Mapping[tuple[str, ...], Known],
        look_up: Callable[[tuple[str, ...]], Known],
        is_proposal: bool,
    ) -> None:
        """`look_up` is for tables that SQL names without `ref` or `source`. A proposal has not been built yet."""
        self._project, self._known, self._look_up, self._is_proposal = project, dict(known), look_up, is_proposal
        self._folded = {_folded(path): path for path in known}
        self._urns = {table.id: known[table.path].urn for table in project.tables}
        self._own = set(self._urns.values())
        self._watched = {name: columns for name, columns in project.ephemeral.items() if any(c.tags for c in columns)}
        # By URN.
        self.traced: dict[str, Traced] = {}

    def trace(self, table: Table) -> None:
        """After the tables that it reads."""
        known = self._known[table.path]
        traced = self.traced[known.urn] = Traced(known.urn, {}, False, _spellings(known.stored))
        found = {self._spell(traced, name): type_ for name, type_ in table.found_columns.items()}
        traced.spellings = _spellings(found) | traced.spellings
        is_sql = bool(table.compiled) and table.language == "sql"
        is_current = bool(found) and not (is_sql and (self._is_proposal or self._project.is_catalog_old))
        # An incremental model's table keeps columns that its SQL has stopped selecting, and a hook can add some.
        left_over = (
            [name for name, why in known.lineage.untraced.items() if why == NOT_SELECTED] if known.lineage else []
        )
        selected = self._query(table, found if is_current else left_over) if is_sql else None
        made = [self._spell(traced, name) for name in (*(selected.columns if selected else ()), *table.added_columns)]
        if is_current:
            names, traced.is_whole = list(found), True
        elif selected and not selected.is_partial:
            listed = found or known.said
            names, traced.is_whole = made + [name for name in listed if "." in name and _root(name) in made], True
        else:
            names = self._presumed(table, known, traced, found, made if selected else [])
        types = self._types(table, known, traced, found, is_current)
        traced.columns = {name: types.get(name, "") for name in names}
        traced.spellings = _spellings(names) | traced.spellings
        if selected and selected.is_partial and not is_current:
            selected = self._query(table, names)
        if table.is_built and table.materialized != "seed":
            self._settle(table, traced, selected or self._guess(table, known, traced))

    def follow_demand(self, tables: Iterable[Table]) -> None:
        """A column that is read from a `select *` of unknown columns passes through it. `tables` begins downstream."""
        read: dict[Hashable, set[str]] = defaultdict(set)
        for table in tables:
            traced = self.traced[self._urns[table.id]]
            wanted = read[traced.urn] - traced.lineage.columns.keys()
            if wanted and traced.lineage.is_partial and table.compiled and table.language == "sql":
                self._settle(table, traced, self._query(table, [*traced.columns, *sorted(wanted)]))
            for urn, name in traced.lineage.indirect.union(*traced.lineage.columns.values()):
                read[urn].add(name)

    def _types(
        self, table: Table, known: Known, traced: Traced, found: Mapping[str, str], is_current: bool
    ) -> dict[str, str]:
        """Only a contract tells what a type will be. Without one, a proposal leaves each as it was."""
        declared = {self._spell(traced, column.name): column.type for column in table.documented}
        enforced = declared if table.has_contract else {}
        weakest_first = [{} if known.is_listed else known.stored, declared, known.said, found]
        if self._is_proposal:
            weakest_first = [known.said, enforced]
        elif not is_current:
            weakest_first.append(enforced)
        return {name: type_ for types in weakest_first for name, type_ in types.items() if type_}

    def _presumed(self, table: Table, known: Known, traced: Traced, found: Iterable[str], made: list[str]) -> list[str]:
        """The columns of a table whose SQL, if it has any, does not name them all. None is dropped on a guess."""
        if found:
            names = [*found, *made]
        elif known.is_listed:
            names = [*known.stored, *made]
        elif known.was_whole:
            names = [*known.said, *made]
        else:
            passed = (
                self._query(table, (), as_if_whole=True).columns if table.compiled and table.language == "sql" else ()
            )
            typed = [name for name, type_ in known.stored.items() if type_ or (table.is_built and not table.compiled)]
            names = [*typed, *passed, *made, *(column.name for column in table.documented)]
        traced.is_whole = bool(found) or known.is_listed or known.was_whole
        traced.is_borrowed = not (found or known.was_whole)
        return list(dict.fromkeys(self._spell(traced, name) for name in names))

    def _query(self, table: Table, also: Iterable[str], as_if_whole: bool = False) -> QueryLineage:
        # Imported here, as sqlglot is slow to load.
        from lakemark.sources.sql.lineage import trace
        from lakemark.sources.sql.values import Table as Read

        def find(parts: tuple[str, ...]) -> Read:
            if not parts or (len(parts) > 1 and parts[-2].casefold() in _OWN_SCHEMAS):
                return Read(None, None)
            read = self._read(table, parts)
            is_whole = read.is_whole or as_if_whole
            return Read(
                read.urn, [name for name in read.columns if _root(name) not in read.columns] if is_whole else None
            )

        selected = [name for name in also if name.lower() not in table.added_columns]
        listed = set(selected)
        outermost = [name for name in selected if _root(name) not in listed]
        return trace(table.compiled, self._project.adapter.dialect, find, also=outermost, watched=self._watched)

    def _read(self, table: Table, parts: tuple[str, ...]) -> Traced:
        """A name that is not whole is taken to be in the model's own schema or database."""
        *above, schema, name = (*table.path[: -len(parts)], *parts)
        path = self._project.adapter.path(above[-1] if above else None, schema, name)
        path = path if path in self._known else self._folded.get(_folded(path), path)
        if path not in self._known:
            self._known[path] = self._look_up(path)
        known = self._known[path]
        return self.traced.get(known.urn) or Traced(known.urn, dict(known.stored), known.is_listed, {})

    def _guess(self, table: Table, known: Known, traced: Traced) -> QueryLineage:
        """Without SQL, what was traced before stays. Any other column may come from those of its name."""
        upstreams = [self.traced[self._urns[id_]] for id_ in table.upstreams]
        before, is_python = known.lineage or QueryLineage(), table.language != "sql"
        reason = f"it is a {table.language} model" if is_python else "the manifest lacks its compiled SQL"
        # The manifest still tells which of the project's own tables it reads.
        unread = {one for one in before.tables if is_python or one in self._own} - {one.urn for one in upstreams}

        def kept(columns: Iterable[TracedColumn]) -> frozenset[TracedColumn]:
            return frozenset(column for column in columns if column[0] not in unread)

        guess = QueryLineage([one for one in before.tables if one not in unread], indirect=kept(before.indirect))
        guess.is_partial = not traced.is_whole
        for name in traced.columns:
            if not is_python and known.lineage and name in known.said and name not in before.untraced:
                guess.columns[name] = kept(before.columns.get(name, ()))
            elif not is_python and name in before.untraced:
                guess.columns[name], guess.untraced[name] = kept(before.columns.get(name, ())), before.untraced[name]
            else:
                alike = ((up.urn, up.spellings.get(name.lower())) for up in upstreams)
                guess.columns[name] = frozenset((urn, column) for urn, column in alike if column)
                guess.untraced[name] = reason
        return guess

    def _settle(self, table: Table, traced: Traced, found: QueryLineage) -> None:
        """Spell every column as its table does, and add what the SQL does not show."""
        spell, added = partial(self._spell, traced), {self._spell(traced, name) for name in table.added_columns}
        tables = list(dict.fromkeys([*(self._urns[id_] for id_ in table.upstreams), *found.tables]))
        lineage = traced.lineage = QueryLineage(tables, indirect=self._spelt(found.indirect))
        lineage.is_partial = found.is_partial and not traced.is_whole
        for name, sources in found.columns.items():
            if (own := spell(name)) not in added and (own in traced.columns or not traced.is_whole):
                lineage.columns[own] = self._spelt(sources)
                lineage.untraced |= {own: found.untraced[name]} if name in found.untraced else {}
                traced.tags[own] = {tag for source in sources for tag in self._ephemeral_tags(*source)}
        for name in traced.columns:
            if name not in lineage.columns and (root := _root(name)) in lineage.columns:
                lineage.columns[name] = frozenset(self._nested(one, name[len(root) :]) for one in lineage.columns[root])

    def _spelt(self, columns: Iterable[TracedColumn]) -> frozenset[TracedColumn]:
        return frozenset(
            (urn, self._spell(self.traced[urn], name) if urn in self.traced else name)
            for urn, name in columns
            if urn not in self._watched
        )

    def _nested(self, source: TracedColumn, rest: str) -> TracedColumn:
        """The same field of the struct that it comes from, if that has it."""
        table = self.traced.get(str(source[0]))
        return (source[0], source[1] + rest) if table and source[1] + rest in table.columns else source

    def _ephemeral_tags(self, cte: Hashable, name: str) -> list[str]:
        return [tag for one in self._watched.get(str(cte), ()) if one.name.lower() == name.lower() for tag in one.tags]

    def _spell(self, traced: Traced, name: str) -> str:
        return name if name in traced.columns else traced.spellings.get(name.lower(), self._project.adapter.spell(name))


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """Case counts only where it tells two apart."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in names:
        alike[name.lower()].append(name)
    return {folded: spelt[0] for folded, spelt in alike.items() if len(spelt) == 1}


def _folded(path: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.casefold() for name in path)


def _root(name: str) -> str:
    """The struct that a nested column is in. Empty for any other."""
    return name.partition(".")[0] if "." in name else ""
