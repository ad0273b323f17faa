"""All that a load would say, compared with what the project said last. Nothing is stored here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from lakemark.catalog.core.identity import Path
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.governance import owners, tags
from lakemark.catalog.governance.attachments import TAGS
from lakemark.catalog.ingestion.dbt import aspects as stating
from lakemark.catalog.ingestion.dbt.apply import Entry
from lakemark.catalog.ingestion.dbt.aspects import RECORD, Vocabulary
from lakemark.catalog.ingestion.dbt.identity import Place, Warehouse
from lakemark.catalog.ingestion.dbt.job_state import DbtSettings
from lakemark.catalog.ingestion.dbt.lineage import Known, Traced
from lakemark.formats.dbt import Project, Table
from lakemark.model import codec, sources, urns
from lakemark.model.codec import Json
from lakemark.model.columns import SCHEMA
from lakemark.model.errors import Conflict, Forbidden, clip
from lakemark.model.health import ASSERTION
from lakemark.model.lineage import DETAILS, LINEAGE
from lakemark.model.placement import INSTANCE, PLACEMENT
from lakemark.model.records import Node, State, Stored
from lakemark.store import aspects, nodes, statements

_DESCRIBING = {
    "dataset": (stating.PROPERTIES, SCHEMA),
    "container": ("containerProperties",),
    "dashboard": ("dashboardInfo",),
    "assertion": (ASSERTION,),
}


class Earlier(NamedTuple):
    node: Node
    record: Json


def earlier_load(snapshot: Snapshot, source: str) -> list[Earlier]:
    """What the project has described, oldest first."""
    db = unfiltered(snapshot)
    said = statements.of_source(db, source, RECORD)
    return [Earlier(node, codec.decode(said[id_])) for id_, node in sorted(nodes.by_ids(db, said).items())]


class Plan:
    def __init__(self, snapshot: Snapshot, project: Project, settings: DbtSettings) -> None:
        self.project, self.name = project, settings.project or project.name
        self.source = sources.dbt(self.name)
        self._instance = None if self.name == project.name else self.name
        self.earlier = earlier_load(snapshot, self.source)
        self._warehouse = Warehouse(snapshot, project.adapter, settings.system, [one.node for one in self.earlier])
        self._places = self._warehouse.places(snapshot, dict.fromkeys(table.path for table in project.tables))
        self.urns = {table.id: self._places[table.path].match.urn for table in project.tables}
        # By URN, with the model before the sources that name the same table.
        self.tables: dict[str, list[Table]] = defaultdict(list)
        for table in sorted(project.tables, key=lambda table: not table.is_built):
            self.tables[self.urns[table.id]].append(table)
        above = {node.parent for place in self._places.values() if (node := place.match.node) and node.parent}
        self._parents: dict[int | None, str] = {n.id: n.urn for n in nodes.by_ids(unfiltered(snapshot), above).values()}
        self._refuse_hidden(snapshot)
        if not settings.force:
            self._refuse_other_target()

    def known(self, snapshot: Snapshot, paths: Sequence[Path]) -> dict[Path, Known]:
        """Also for tables that are not the project's."""
        places = self._warehouse.places(snapshot, [path for path in paths if path not in self._places])
        matches = {path: (places.get(path) or self._places[path]).match for path in paths}
        project = Source(snapshot, self.source)
        project.preload([match.urn for match in matches.values()])
        held = aspects.of_nodes(unfiltered(snapshot), [m.node.id for m in matches.values() if m.node], [SCHEMA, RECORD])

        def known(urn: str, node: Node | None) -> Known:
            stored: Json = Stored(node, held[node.id]).value(SCHEMA) if node else {}
            record: Json = Stored(node, held[node.id]).value(RECORD) if node else {}
            is_other_project_s = record.get("allColumns") and any(
                map(sources.is_dbt, project.other_speakers(urn, SCHEMA))
            )
            return Known(
                urn,
                _types(stored),
                _types(project.said(urn, SCHEMA)),
                project.is_outranked(urn, SCHEMA) or bool(is_other_project_s),
                project.said(urn, RECORD).get("allColumns", False),
                stating.lineage_in(project.said(urn, LINEAGE), project.said(urn, DETAILS)),
            )

        return {path: known(match.urn, match.node) for path, match in matches.items()}

    def entries(self, snapshot: Snapshot, traced: Mapping[str, Traced]) -> list[Entry]:
        """In the order in which they are to be stored, with withdrawals last."""
        project, vocabulary = Source(snapshot, self.source), _vocabulary(snapshot)
        project.preload([place.match.urn for place in self._places.values()])
        # Without its SQL, a model keeps the tags that may have come to it through an ephemeral model.
        ephemeral = (column for columns in self.project.ephemeral.values() for column in columns)
        carried = {vocabulary.tag_urn(name) for column in ephemeral for name in column.tags}
        containers: dict[Path, Entry] = {}
        found = []
        for urn in dict.fromkeys(self.urns.values()):
            table = self.tables[urn][0]
            place, logic = self._places[table.path], project.said(urn, stating.LOGIC)
            if table.code and not table.compiled:
                traced[urn].tags = _tags_among(project.said(urn, SCHEMA), carried)
            stated = stating.table_statements(
                self.tables[urn], traced[urn], place.minter.platform_urn, vocabulary, logic
            )
            stated |= self._placing(project, place, containers)
            points = stating.table_points(table, self.project.catalog_time)
            found.append(Entry(urn, ".".join(table.path), stated, points, _new_aliases(place), not table.is_built))
        found = [*containers.values(), *found, *self._checks(traced), *self._exposures(vocabulary)]
        kept = {entry.urn for entry in found}
        placed = {one.node.urn for one in self.earlier if one.node.kind in ("dataset", "container")}
        # Schemas, and then databases.
        for _ in range(2):
            kept |= {project.said(urn, "container").get("container", urn) for urn in kept & placed}
        kept = {node.urn for node in nodes.by_urns(unfiltered(snapshot), kept).values()}
        return found + self._withdrawals(snapshot, [one for one in self.earlier if one.node.urn not in kept])

    def _placing(self, project: Source, place: Place, containers: dict[Path, Entry]) -> dict[str, Json]:
        """What another source has placed stays where it is. The containers that it needs are added to those given."""
        if (node := place.match.node) and node.state == State.LIVE and project.said(node.urn, INSTANCE):
            # A crawl may have moved its schema since, and it has moved along.
            return {}
        if not self._is_ours_to_place(project, place):
            return {INSTANCE: {}, "container": {}}
        if not place.above:
            return {INSTANCE: place.minter.platform_instance}
        above = self._places[place.above]
        if place.above not in containers:
            type_ = "Schema" if len(place.above) == 2 else "Database"
            stated = stating.container_statements(place.above[-1], type_) | self._placing(project, above, containers)
            is_ours = above.match.node is None or project.said(above.match.urn, RECORD)
            # A connector would move it into a container for the database, as it would a crawl's.
            pinned = above.minter.system if above.match.node is None and above.minter.database else None
            entry = Entry(above.match.urn, "", stated if is_ours else {}, {}, _new_aliases(above), pinned_to=pinned)
            containers[place.above] = entry
        return {INSTANCE: place.minter.platform_instance, "container": {"container": above.match.urn}}

    def _is_ours_to_place(self, project: Source, place: Place) -> bool:
        """Events leave a table directly in a system. If it belongs in that one, it goes into its schema."""
        urn, node = place.match.urn, place.match.node
        if node is None or project.said(urn, INSTANCE):
            return True
        placers = project.other_speakers(urn, "container", PLACEMENT)
        if placers:
            return all(map(sources.is_dbt, placers))
        return self._parents.get(node.parent) == place.minter.system

    def _checks(self, traced: Mapping[str, Traced]) -> Iterator[Entry]:
        for check in self.project.checks:
            if table := self.urns.get(check.subject):
                urn = stating.check_urn(check, self._instance)
                points = stating.check_points(check.outcome, urn, table) if check.outcome else {}
                yield Entry(urn, "", stating.check_statements(check, traced[table]), points, subject=table)

    def _exposures(self, vocabulary: Vocabulary) -> Iterator[Entry]:
        for exposure in self.project.exposures:
            stated = stating.exposure_statements(exposure, (self.urns[id_] for id_ in exposure.upstreams), vocabulary)
            yield Entry(stating.exposure_urn(exposure, self._instance), exposure.name, stated, is_optional=True)

    def _withdrawals(self, snapshot: Snapshot, gone: Sequence[Earlier]) -> list[Entry]:
        """Newest first, so that what reads a table, or lies in a container, goes before it."""
        project, visible = Source(snapshot, self.source), snapshot.authorizer.visible([one.node for one in gone])
        project.preload([node.urn for node in visible])
        records, entries = {one.node.id: one.record for one in gone}, []
        for node in reversed(visible):
            said = project.aspects_said(node.urn)
            others = project.other_speakers(node.urn, *_DESCRIBING[node.kind]) - {sources.PEOPLE}
            if others or (node.kind == "dataset" and INSTANCE not in said):
                stated: dict[str, Json] = {aspect: {} for aspect in said}
                # It would fall out of its schema.
                if not project.other_speakers(node.urn, "container"):
                    stated = {aspect: {} for aspect in said if aspect not in ("container", INSTANCE)}
            else:
                stated = {name: value for name, value in stating.removal(records[node.id]).items() if name in said}
            is_listed = node.kind in ("dataset", "dashboard") and not records[node.id].get("removed")
            label = urns.label(node.urn) if is_listed else ""
            entries.append(Entry(node.urn, label, stated, is_optional=True, is_withdrawal=True))
        return entries

    def _refuse_hidden(self, snapshot: Snapshot) -> None:
        known = {path: node for path, place in self._places.items() if (node := place.match.node)}
        seen = snapshot.authorizer.visible_ids([node.id for node in known.values()])
        for table in self.project.tables:
            if table.path in known and known[table.path].id not in seen:
                raise Forbidden(f'{clip(snapshot.caller.name)} may not describe "{clip(".".join(table.path))}"')

    def _refuse_other_target(self) -> None:
        """A developer's build must not take the documentation and the tags off production's tables."""
        built = (one for one in self.earlier if one.record.get("built") and not one.record.get("removed"))
        both = {one.record["id"]: one.node.urn for one in built if one.record["id"] in self.urns}
        moved = [id_ for id_, urn in both.items() if urn not in self.tables]
        if len(moved) > max(1, len(both) / 2):
            was, now = (clip(urns.label(urn)) for urn in (both[moved[0]], self.urns[moved[0]]))
            raise Conflict(
                f"{len(moved):,} of {len(both):,} models are other tables than at the last load ({was} is now {now}),"
                " so nothing was changed; compile for the same target, give this one a --project name of its own,"
                " or load with --force"
            )


def _new_aliases(place: Place) -> Sequence[str]:
    """For what exists, the crawl claims them when it sees it."""
    return () if place.match.node else place.match.aliases


def _types(schema: Json) -> dict[str, str]:
    fields: Iterable[Json] = schema.get("fields", ())
    return {field["fieldPath"]: field["nativeDataType"] for field in fields}


def _tags_among(schema: Json, wanted: set[str]) -> dict[str, set[str]]:
    fields: Iterable[Json] = schema.get("fields", ())
    return {one["fieldPath"]: {it["tag"] for it in one[TAGS]["tags"]} & wanted for one in fields if TAGS in one}


def _vocabulary(snapshot: Snapshot) -> Vocabulary:
    """A name is the tag, user or group that has it, or else a new one."""

    def tag_urn(name: str) -> str:
        metalake = snapshot.existing(urns.DEFAULT_METALAKE)
        unknown = name if tags.is_urn(name) else tags.urn_of(metalake, name)
        return next((tag.urn for tag in tags.named(snapshot, metalake, name)), unknown)

    return Vocabulary(cache(tag_urn), cache(lambda name: owners.urn_for(snapshot, name, owners.USER)))
