"""From nodes of the tree to ODF's objects, in a number of statements that does not depend on how many."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from lakemark.api.odf import classes
from lakemark.api.odf.annotation_forms import shown_annotation
from lakemark.api.odf.references import CONNECTION_SUFFIX, Links
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.annotations import Annotation
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA
from lakemark.model.descriptions import description_of, properties_of
from lakemark.model.records import Node, State, Stored
from lakemark.model.secret_masks import masked

_TERM_INFO, _LOCATIONS, _JDBC_URL = "glossaryTermInfo", "filesetLocations", "jdbc-url"


class Object(NamedTuple):
    # For a connection, its system.
    node: Node
    # For an annotation of a custom class, its base kind.
    class_: str
    attributes: Json


class Objects:
    def __init__(self, snapshot: Snapshot, links: Links) -> None:
        self.snapshot = snapshot
        self._links = links

    def find(self, id_: str) -> Object | None:
        own_id = id_ if id_.startswith("urn:") else id_.removesuffix(CONNECTION_SUFFIX)
        found = self.of(list(self.snapshot.by_ids_or_urns([own_id]).values()))
        return next((one for one in found if (one.class_ == classes.CONNECTION) == (own_id != id_)), None)

    def present(self, ids: Collection[int]) -> list[Node]:
        """Oldest first, and without the deleted."""
        return [node for _, node in sorted(self.snapshot.by_ids(ids).items()) if node.is_present]

    def of(self, nodes: Sequence[Node]) -> list[Object]:
        """Those that ODF sees, in the same order, each system followed by its connection if it has one.

        Tables and files lack their `columns`, which cost more than all the rest; `with_columns` adds them.
        """
        known = [node for node in nodes if node.kind in self.snapshot.registry.entities]
        loaded = self.snapshot.described(known, *classes.TELLING_ASPECTS, _TERM_INFO, _LOCATIONS)
        seen, owners = [], {}
        for stored, chain in zip(loaded, self.snapshot.ancestor_chains(known), strict=True):
            if class_ := classes.class_of(self.snapshot, stored, chain[:-1]):
                seen.append((stored, class_))
                if class_ == classes.COLUMN:
                    owners[chain[-2].id] = chain[-2]
        # What takes reads of its own is read for all at once.
        own = {
            **self._columns(list(owners.values())),
            **self._annotations([stored for stored, class_ in seen if class_ in classes.ANNOTATIONS]),
        }
        objects = []
        for stored, class_ in seen:
            objects.append(self._object(stored, class_, own.get(stored.node.urn) or self._attributes(stored, class_)))
            if class_ == classes.DATABASE and _has_connection(stored):
                objects.append(self._object(stored, classes.CONNECTION, self._connection(stored)))
        return objects

    def with_columns(self, objects: list[Object]) -> list[Object]:
        holders = [one for one in objects if one.class_ in (classes.TABLE, classes.FILE)]
        for holder, columns in zip(holders, self.columns_of([one.node for one in holders]), strict=True):
            holder.attributes["columns"] = [self._links.to(column) for column in columns]
        return objects

    def columns_of(self, tables: Sequence[Node]) -> list[list[Node]]:
        """Each table's, in the order of its schema."""
        live = {node.urn: node for node in self.snapshot.columns(*tables) if node.state == State.LIVE}
        return [
            [live[urn] for urn in _entries(table, SCHEMA) if urn in live]
            for table in self.snapshot.load(tables, [SCHEMA])
        ]

    def _object(self, stored: Stored, class_: str, own: Json) -> Object:
        common = {
            "name": stored.node.name,
            "reference": self._links.to(stored.node),
            "javaClass": classes.PACKAGE + class_,
            "description": description_of(stored),
            "originRef": stored.node.urn,
            "replicaRefs": None,
        }
        return Object(stored.node, class_, {**common, **own})

    def _attributes(self, stored: Stored, class_: str) -> Json:
        if class_ == classes.DATABASE:
            connections = [self._links.to_connection(stored.node)] if _has_connection(stored) else []
            return {"dbType": classes.platform_name(self.snapshot, stored.node), "connections": connections}
        if class_ == classes.FILE:
            return {"urlString": _location(stored), "encoding": properties_of(stored).get("encoding", "UTF-8")}
        return _term(stored.value(_TERM_INFO)) if class_ == classes.TERM else {}

    def _connection(self, system: Stored) -> Json:
        properties = properties_of(system)
        return {
            "reference": self._links.to_connection(system.node),
            "description": None,
            # Masked again, for a property that came through a door that seals nothing.
            "jdbcConnectionString": masked(_JDBC_URL, properties[_JDBC_URL]),
            "user": properties.get("jdbc-user"),
            # Not the mask, with which a discovery service would try to log in.
            "password": None,
        }

    def _columns(self, tables: Sequence[Node]) -> dict[str, Json]:
        found = {}
        for table in self.snapshot.load(tables, [SCHEMA, EDITS]):
            edits = _entries(table, EDITS)
            for urn, field in _entries(table, SCHEMA).items():
                # An empty edited description says that a person took the source's away.
                description = edits.get(urn, {}).get("description", field.get("description"))
                found[urn] = {"description": description or None, "dataType": field["nativeDataType"]}
        return found

    def _annotations(self, loaded: Sequence[Stored]) -> dict[str, Json]:
        annotations = {stored.node.urn: Annotation.of(stored) for stored in loaded}
        nodes = self.snapshot.by_ids_or_urns({t.urn for one in annotations.values() for t in one.targets if t.urn})
        return {
            urn: shown_annotation(one, [self._links.to_target(t, nodes.get(t.urn or "")) for t in one.targets])
            for urn, one in annotations.items()
        }


def _entries(table: Stored, aspect: str) -> dict[str, Json]:
    """What an aspect says of each column, by the column's URN."""
    entries = table.value(aspect).get(COLUMN_ARRAYS[aspect], ())
    return {urns.column(table.node.urn, entry["fieldPath"]): entry for entry in entries}


def _has_connection(system: Stored) -> bool:
    return bool(properties_of(system).get(_JDBC_URL))


def _location(file: Stored) -> str | None:
    locations, base = file.value(_LOCATIONS).get("locations", {}), file.value("datasetProperties")
    chosen = locations.get(properties_of(file).get("default-location-name"))
    url = next(filter(None, (chosen, *locations.values(), base.get("uri"), base.get("externalUrl"))), None)
    return masked("url", url) if url else None


def _term(info: Json) -> Json:
    properties = info.get("customProperties", {})
    abbreviations = [part.strip() for part in properties.get("abbreviations", "").split(",") if part.strip()]
    return {
        "description": info.get("definition") or None,
        "abbreviations": abbreviations or None,
        "example": properties.get("example"),
        "usage": properties.get("usage"),
    }
