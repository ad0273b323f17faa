"""Storing a chunk of a load. Doing it again changes nothing, which is what lets a killed job resume."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec import UNSET, structs

from lakemark.catalog.assets.structures import read_structures
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import claim, digest_of
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.csv.digests import Digest, own_hash
from lakemark.catalog.ingestion.csv.identity import RowMatch, match_units
from lakemark.catalog.ingestion.csv.missing_rows import loaded_columns, set_listed, withdraw
from lakemark.catalog.ingestion.csv.upload import Member, Unit
from lakemark.model import sources, urns
from lakemark.model.codec import Json
from lakemark.model.column_types import common_name, type_class
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA, blank_schema, column_name
from lakemark.model.descriptions import homes_of
from lakemark.model.placement import INSTANCE, PLACEMENT
from lakemark.model.records import Node, State
from lakemark.model.structures import MUTABLE, OTHER_PARENTS, RECORD, STRUCTURE, StructureRow
from lakemark.store import nodes

Outcome = Literal["added", "changed", "unchanged", "deleted"]
# By external id.
Outcomes = list[tuple[str, Outcome]]


@dataclass
class Load:
    system: Node
    # Whether an external id is in the upload.
    is_uploaded: Callable[[str], bool]
    merge: bool = False
    # URNs.
    domain: str | None = None
    source: str | None = None
    inherit_domains: bool = False


def merged_mutable(stored: Json, given: Json | None, merge: bool) -> Json:
    return stored if given is None else {**stored, **given} if merge else given


def _members(units: Sequence[Unit]) -> Iterator[Member]:
    return (member for unit in units for member in (unit.head, *unit.fields))


def as_they_are(snapshot: Snapshot, units: Sequence[Unit], known: dict[str, Node]) -> set[str]:
    """Rows that name another door's entity by its URN, and say nothing new: an export, loaded back."""
    rows = {m.row.external_id: m.row for m in _members(units) if m.row.external_id.startswith("urn:li:")}
    same = set()
    for structure in read_structures(snapshot, [known[id_] for id_ in rows if id_ in known]):
        row = rows.get(structure.row.external_id)
        if row and not structure.row.group and structure.deleted is None:
            seen = structs.replace(structure.row, group=row.group)
            if own_hash(seen) == own_hash(row) and row.mutable in (None, structure.row.mutable or {}):
                same.add(row.external_id)
    return same


def outcomes(snapshot: Snapshot, load: Load, units: Sequence[Unit]) -> Outcomes:
    """What storing the units would do to each structure."""
    known = snapshot.by_external_ids(STRUCTURE, [member.row.external_id for member in _members(units)])
    values, same = snapshot.values([*known.values()], RECORD, MUTABLE), as_they_are(snapshot, units, known)
    return _outcomes(snapshot, load, units, known, same, lambda node, name: values.get((node.id, name), {}))


def _outcomes(
    snapshot: Snapshot,
    load: Load,
    units: Sequence[Unit],
    known: dict[str, Node],
    same: set[str],
    value_of: Callable[[Node, str], Json],
) -> Outcomes:
    def is_same(member: Member, node: Node) -> bool:
        digest = Digest.parse(value_of(node, RECORD).get("digest"))
        mutable = {} if member.row.mutable is None else value_of(node, MUTABLE).get("values", {})
        is_merged = merged_mutable(mutable, member.row.mutable, load.merge) == mutable
        return digest is not None and digest.local == member.digest.local and is_merged

    found: Outcomes = []
    for unit in units:
        head = known.get(unit.head.row.external_id)
        for member in (unit.head, *unit.fields):
            id_ = member.row.external_id
            if (node := known.get(id_)) is None or id_ in same:
                found.append((id_, "unchanged" if id_ in same else "added"))
            else:
                is_live = head is not None and head.state == node.state == State.LIVE
                found.append((id_, "unchanged" if is_live and is_same(member, node) else "changed"))
    tables = [known[id_] for unit in units if (id_ := unit.head.row.external_id) in known]
    others = loaded_columns(
        snapshot, [t for t in tables if t.state == State.LIVE], [node.id for node in known.values()]
    )
    left = [id_ for id_ in others if id_ not in known]
    return found + [(id_, "deleted") for id_ in left if not load.is_uploaded(id_)]


def apply_units(edit: Editor, load: Load, units: Sequence[Unit]) -> Outcomes:
    parents = {unit.head.parent for unit in units if unit.head.parent}
    known = edit.by_external_ids(STRUCTURE, {*parents, *(member.row.external_id for member in _members(units))})
    same = as_they_are(edit, units, known)
    edit.preload(known.values())
    found = _outcomes(edit, load, units, known, same, lambda node, name: edit.current(node.urn, name))
    units = [unit for unit in units if any(member.row.external_id not in same for member in _members([unit]))]
    places = match_units(edit, load.system, units, known, load.is_uploaded)
    tables = [place.node for place in places if place.node]
    columns: dict[int | None, dict[str, Node]] = {table.id: {} for table in tables}
    for column in nodes.columns_of(unfiltered(edit), [table.id for table in tables]):
        columns[column.parent][column.urn] = column
    owned = [column for by_urn in columns.values() for column in by_urn.values()]
    loaded = {node.id for node in known.values()}
    others = [node for node in (*tables, *owned) if node.id not in loaded]
    edit.preload(others, [place.urn for place in places if place.node is None])
    writer, later = _Writer(edit, load, known), []
    writer.source.preload([place.urn for place in places])
    for place in places:
        writer.write_head(place)
        if urns.kind_of(place.urn) == "dataset":
            writer.write_fields(place, columns[place.node.id] if place.node else {})
        else:
            later += [Unit(member, []) for member in place.unit.fields]
    writer.drop_vacated()
    # Only a dataset has columns, so the fields of anything else are structures of their own.
    if later:
        edit.flush()
        apply_units(edit, load, later)
    return found


class _Writer:
    def __init__(self, edit: Editor, load: Load, known: dict[str, Node]) -> None:
        self._edit, self._load, self._known = edit, load, known
        self.source = Source(edit, sources.CSV)
        # Columns whose external id has gone to another entity.
        self._vacated: list[Node] = []

    def drop_vacated(self) -> None:
        """Left in its table with no record, a column would pass for another door's. One with a new record stays."""
        withdraw(self._edit, [node for node in self._vacated if not self._edit.current(node.urn, RECORD)], self.source)

    def write_head(self, place: RowMatch) -> None:
        edit, urn, row, parent = self._edit, place.urn, place.unit.head.row, place.above[-1]
        entity, source = edit.registry.entity_of(urn), self.source
        homes = homes_of(entity.name)
        self._write_record(urn, place.unit.head, {} if "subTypes" in entity.aspects else {"type": row.type})
        if homes.base in entity.aspects:
            described = {} if row.description is UNSET else {"description": row.description}
            source.update(urn, homes.base, **described, name=row.name)
        if "subTypes" in entity.aspects and edit.current(urn, "subTypes").get("typeNames", [])[:1] != [row.type]:
            source.say(urn, "subTypes", {"typeNames": [row.type]})
        if place.node is None or place.node.parent != parent.id:
            fits = parent.kind == "container" and "container" in entity.aspects
            if "container" in entity.aspects:
                source.update(urn, "container", container=parent.urn if fits else None)
            edit.update(urn, PLACEMENT, parent=None if fits or len(place.above) == 1 else parent.urn)
            if INSTANCE in entity.aspects:
                source.say(urn, INSTANCE, place.home.minter.platform_instance)
        claim(edit, urn, place.aliases)
        set_listed(edit, source, urn, True)
        if "domains" in entity.aspects and not edit.current(urn, "domains").get("domains"):
            inherits = self._load.inherit_domains and place.node is None
            nearest = (edit.current(node.urn, "domains").get("domains") for node in place.above[::-1] if inherits)
            if domains := next(filter(None, nearest), [self._load.domain] if self._load.domain else None):
                source.say(urn, "domains", {"domains": domains})

    def _write_record(self, urn: str, member: Member, more: Json) -> None:
        edit, row = self._edit, member.row
        earlier = self._known.get(row.external_id)
        old = edit.current(urn, RECORD)
        # It has moved to another table, or is no longer a column, and so has another URN.
        if (
            earlier
            and earlier.urn != urn
            and (moved := edit.current(earlier.urn, RECORD)).get("externalId") == row.external_id
        ):
            old = moved
            edit.put(earlier.urn, RECORD, None)
            if earlier.kind == urns.COLUMN:
                self._vacated.append(earlier)
            else:
                withdraw(edit, [earlier], self.source)
        digest = Digest.parse(old.get("digest")) if old.get("externalId") == row.external_id else None
        record = {
            "externalId": row.external_id,
            "group": row.group,
            "class": row.class_,
            "source": self._load.source or old.get("source"),
            "version": 0 if digest is None else old.get("version", 0) + (digest.local != member.digest.local),
            "digest": str(member.digest),
            "metadata": row.metadata or None,
            **more,
        }
        edit.ensure(urn, RECORD, {name: value for name, value in record.items() if value is not None})
        if row.mutable is not None:
            values = merged_mutable(edit.current(urn, MUTABLE).get("values", {}), row.mutable, self._load.merge)
            edit.ensure(urn, MUTABLE, {"values": values} if values else None)
        if not member.has_other_parents:
            edit.ensure(urn, OTHER_PARENTS, None)

    def write_fields(self, place: RowMatch, columns: dict[str, Node]) -> None:
        edit, table, members = self._edit, place.urn, place.unit.fields
        records = {urn: edit.current(urn, RECORD) for urn in columns}
        fields, paths, renames, claims = stated_fields(
            self.source, table, members, edit.current(table, SCHEMA), records
        )
        # Where a database lists the columns, it is also the one to rename them.
        if renames and not self.source.is_outranked(table, SCHEMA):
            edit.rename_columns(table, renames)
            if edits := edit.current(table, EDITS).get(COLUMN_ARRAYS[EDITS]):
                kept = (one for one in edits if one["fieldPath"] in renames or one["fieldPath"] not in renames.values())
                moved = [{**one, "fieldPath": renames.get(one["fieldPath"], one["fieldPath"])} for one in kept]
                edit.update(table, EDITS, **{COLUMN_ARRAYS[EDITS]: moved})
        edit.preload([], [urn for path in paths.values() if (urn := urns.column(table, path)) not in columns])
        for member in members:
            row, path = member.row, paths[member.row.external_id]
            name = None if column_name(path) == row.name else row.name
            more = {"type": row.type, "class": None, "name": name, "nestedIn": paths.get(member.parent or "")}
            self._write_record(urn := urns.column(table, path), member, more)
            set_listed(edit, self.source, urn, True)
        if fields or _by_path(self.source.said(table, SCHEMA) or claims):
            value = {**blank_schema(table, place.home.minter.platform_urn), "fields": fields}
            self.source.say(table, SCHEMA, value, claims, renames={})


class StatedFields(NamedTuple):
    fields: list[Json]
    # By external id, and by former path.
    paths: dict[str, str]
    renames: dict[str, str]
    # The part of a schema with no recorded source that earlier loads brought.
    claims: Json


def stated_fields(
    source: Source, table: str, members: list[Member], schema: Json, by_urn: dict[str, Json]
) -> StatedFields:
    """What a load says of a table's columns, given its stored schema and the record of each column that has a node."""
    stored, said = _by_path(schema), source.said(table, SCHEMA)
    known = ((path, urns.column(table, path)) for path in stored | _by_path(said))
    records = {path: by_urn[urn] for path, urn in known if urn in by_urn}
    claims = _loaded_part(source.unrecorded(table, SCHEMA), records, members)
    own = _by_path(said or claims)
    old_paths = {record["externalId"]: path for path, record in records.items() if record}
    old_paths |= {urns.column(table, path): path for path, record in records.items() if not record}
    paths, fields = _paths(members, old_paths, {path for path, record in records.items() if record}), []
    for member in members:
        path = paths[member.row.external_id]
        old = old_paths.get(member.row.external_id, path)
        fields.append(_field(member.row, path, own.get(old, {} if old in stored else {"nullable": True})))
    renames = {old_paths[id_]: path for id_, path in paths.items() if old_paths.get(id_, path) != path}
    return StatedFields(fields, paths, renames, claims)


def _by_path(schema: Json) -> dict[str, Json]:
    return {field["fieldPath"]: field for field in schema.get("fields", ())}


def _loaded_part(schema: Json, records: dict[str, Json], members: list[Member]) -> Json:
    """Of a schema whose source was not recorded, the columns that loads brought."""
    is_described = any(member.row.description is not UNSET for member in members)
    kept = ("fieldPath", "type", "nativeDataType", "nullable", *(["description"] if is_described else []))
    loaded = (field for path, field in _by_path(schema).items() if records.get(path))
    return {"fields": fields} if (fields := [{name: f[name] for name in kept if name in f} for f in loaded]) else {}


def _paths(members: list[Member], old_paths: dict[str, str], recorded: set[str]) -> dict[str, str]:
    """A field path for each external id: its name, with a digest after it where names repeat."""
    paths: dict[str, str] = {}
    taken: set[str] = set()
    # Those that are stored under their name keep it, wherever they come in the file.
    settled = {
        urns.escape(m.row.name): m.row.external_id for m in members if old_paths.get(m.row.external_id) == m.row.name
    }
    for member in members:
        row = member.row
        path = f"{paths[member.parent]}.{row.name}" if member.parent in paths else row.name
        old = old_paths.get(row.external_id)
        if old is not None and old not in recorded and column_name(old) == row.name:
            path = old
        elif urns.escape(path) in taken or settled.get(urns.escape(path), row.external_id) != row.external_id:
            path = f"{path}_{digest_of(row.external_id)}"
        paths[row.external_id] = path
        taken.add(urns.escape(path))
    return paths


def _field(row: StructureRow, path: str, old: Json) -> Json:
    field = {"nativeDataType": "", "type": type_class(None), **old, "fieldPath": path}
    native = row.metadata.get("data_type") or row.metadata.get("type")
    if isinstance(native, str) and native:
        precision = row.metadata.get("precision")
        native = f"{native}({precision})"[:200] if precision and "(" not in native else native[:200]
        if native != field["nativeDataType"]:
            field.update(nativeDataType=native, type=type_class(common_name(native)))
    if isinstance(row.metadata.get("nullable"), bool):
        field["nullable"] = row.metadata["nullable"]
    if row.description is not UNSET:
        field["description"] = row.description
    return {name: value for name, value in field.items() if value is not None}
