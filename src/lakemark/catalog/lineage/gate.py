"""The judgement of every dry run: a change is breaking if it can break a reader, and lineage knows of one."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.lineage.impact import Impact, impact_of
from lakemark.model import codec, limits, urns
from lakemark.model.codec import Json
from lakemark.model.column_types import signature
from lakemark.model.columns import SCHEMA, column_name
from lakemark.model.records import Node, State
from lakemark.model.schema_changes import Schemas, alterations
from lakemark.model.sources import PEOPLE
from lakemark.model.verdicts import JudgedChange, Verdict, listed
from lakemark.store import aspects

_DROPS = ("dropped", "renamed")
_CAN_BREAK = (*_DROPS, "narrowed", "retyped", "nullable")


class Proposed(NamedTuple):
    """A table as a source would describe it."""

    urn: str
    # Used only if the catalog does not have the table: its path below the metalake, with dots between.
    name: str
    # Its `schemaMetadata`. A column with no `nativeDataType` or no `nullable` is not judged by those.
    schema: Json
    # The new paths of columns by their old ones, from a source that can tell.
    renames: Mapping[str, str] | None = None
    # Whether the source may know only some of the table's columns.
    is_partial: bool = False


def assets_and_columns(snapshot: Snapshot, doomed: Sequence[Node]) -> list[Node]:
    """Those whose loss is reported. A table stands for its columns."""
    types, ids = snapshot.registry.entities, {node.id for node in doomed}
    assets = [node for node in doomed if (type_ := types.get(node.kind)) and type_.tree == "asset"]
    columns = [node for node in doomed if node.kind == urns.COLUMN and node.parent not in ids]
    return snapshot.authorizer.visible([*assets, *columns])


class Gate:
    """It is told of a change in parts, which can come from different snapshots, and then gives the verdict."""

    def __init__(self) -> None:
        self._changes: dict[str, list[JudgedChange]] = {}
        self._tables: set[str] = set()
        # The columns of the tables that come and go, by which a rename is suspected.
        self._signatures: dict[str, Hashable] = {}

    def compare(self, snapshot: Snapshot, source: str, tables: Sequence[Proposed]) -> None:
        """`source` is the name under which the schemas would be stated."""
        wanted, speaker = [table.urn for table in tables], Source(snapshot, source)
        live = {urn: node for urn, node in snapshot.by_urns(wanted).items() if node.state == State.LIVE}
        hidden, stored = snapshot.authorizer.hidden_urns(set(wanted)), _schemas(snapshot, [*live.values()])
        names = _names(snapshot, [*live.values()])
        speaker.preload([node.urn for node in live.values()])
        for table in (table for table in tables if table.urn not in hidden):
            if (node := live.get(table.urn)) is None:
                self.add(table.urn, table.name, table.schema)
                continue
            self._tables.add(node.urn)
            schemas = Schemas(before := stored.get(node.id, {}), before, table.schema, table.schema)
            if source != PEOPLE:
                outcome = speaker.outcome(node.urn, SCHEMA, table.schema, before)
                schemas = Schemas(before, speaker.said(node.urn, SCHEMA), table.schema, outcome)
            changes = defaultdict[str, list[JudgedChange]](list)
            for one in alterations(schemas, table.renames, table.is_partial):
                urn, name = urns.column(node.urn, one.path), f"{names[node.id]}.{column_name(one.path)}"
                changes[urn].append(JudgedChange(urn, urns.COLUMN, name, *one[1:]))
            self._changes |= changes

    def add(self, urn: str, name: str, schema: Json) -> None:
        self._changes[urn] = [JudgedChange(urn, "dataset", name, "added")]
        self._signatures[urn] = _signature(schema)

    def drop(self, snapshot: Snapshot, doomed: Sequence[Node]) -> None:
        for some in in_batches(assets_and_columns(snapshot, doomed)):
            names, stored = _names(snapshot, some), _schemas(snapshot, some)
            for node in some:
                self._changes.setdefault(node.urn, [JudgedChange(node.urn, node.kind, names[node.id], "dropped")])
                self._signatures[node.urn] = _signature(stored.get(node.id, {}))
            self._tables |= {node.urn for node in some if node.kind != urns.COLUMN}

    def rename(self, snapshot: Snapshot, table: Node, name: str) -> None:
        """For a source that can tell."""
        label = _names(snapshot, [table])[table.id]
        self._changes[table.urn] = [JudgedChange(table.urn, table.kind, label, "renamed", table.name, name)]

    def verdict(self, snapshot: Snapshot) -> Verdict:
        """Dependents are those of today, also where the same change would adapt or drop them."""
        self._suspect_renames()
        hidden = snapshot.authorizer.hidden_urns(set(self._changes))
        changes = [one for urn, found in self._changes.items() if urn not in hidden for one in found]
        risky = [one for one in changes if one.change in _CAN_BREAK]
        impacts = _impacts(snapshot, list(snapshot.by_urns({one.urn for one in risky}).values()))
        for one in risky:
            if (impact := impacts.get(one.urn)) is not None:
                one.breaking, one.dependent_count = True, len(impact.dependents)
                one.dependents = impact.dependents[: limits.LISTED_DEPENDENTS]
                one.owners = sorted({owner for dependent in impact.dependents for owner in dependent.owners})
        breaking, drops = sum(one.breaking for one in changes), sum(one.change in _DROPS for one in changes)
        is_limited = not snapshot.authorizer.sees_everything
        return Verdict(len(self._tables), breaking, len(changes) - breaking, drops, listed(changes), is_limited)

    def _suspect_renames(self) -> None:
        alike = defaultdict[Hashable, list[JudgedChange]](list)
        for urn, columns in self._signatures.items():
            alike[columns] += self._changes.get(urn, ()) if columns else ()
        for found in alike.values():
            if sorted(one.change for one in found) == ["added", "dropped"]:
                new, old = sorted(found, key=lambda one: one.change)
                old.change, old.before, old.after, old.suspected = "renamed", old.name, new.name, True
                del self._changes[new.urn]


def _impacts(snapshot: Snapshot, starts: list[Node]) -> dict[str, Impact]:
    """By URN, of those on which something depends. Some sources state a table's lineage only by column."""

    def felt(found: list[Node]) -> dict[str, Impact]:
        return {one.urn: one for one in impact_of(snapshot, found) if one.dependents or one.truncated}

    impacts = felt(starts)
    quiet = {node.id: node for node in starts if node.kind != urns.COLUMN and node.urn not in impacts}
    columns = {column.urn: column for column in snapshot.columns(*quiet.values())}
    for urn, impact in felt([*columns.values()]).items():
        whole = impacts.setdefault(quiet[columns[urn].parent or 0].urn, impact)
        whole.dependents = list({one.urn: one for one in (*whole.dependents, *impact.dependents)}.values())
    return impacts


def _schemas(snapshot: Snapshot, found: Sequence[Node]) -> dict[int, Json]:
    """With their hidden columns, which must not pass for new ones."""
    held = aspects.of_nodes(unfiltered(snapshot), [node.id for node in found], [SCHEMA])
    return {id_: codec.decode(one[SCHEMA].change.value or b"{}") for id_, one in held.items() if one}


def _names(snapshot: Snapshot, found: Sequence[Node]) -> dict[int, str]:
    chains = snapshot.ancestor_chains(found)
    return {chain[-1].id: ".".join(node.name for node in chain[1:] or chain) for chain in chains}


def _signature(schema: Json) -> Hashable:
    return signature({"fields": [{"nativeDataType": "", **field} for field in schema.get("fields", ())]})
