"""Tables that events rename and drop. Where a database describes a table, its word on both counts."""

from collections.abc import Sequence
from datetime import datetime

from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.identity import Resolver
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.openlineage.clocks import WROTE, Clock, stamp
from lakemark.catalog.ingestion.openlineage.datasets import PROPERTIES, is_described, names_of
from lakemark.model import sources
from lakemark.model.errors import clip
from lakemark.model.locations import Location
from lakemark.model.placement import ALIASES
from lakemark.store import nodes, tag_propagation

_STATUS, _DROPPED, _NAMED = "status", "dropped", "named"


def set_name(time: datetime, urn: str, names: Sequence[Location], edit: Editor) -> None:
    """The entity is known by the names already. Its other names become former ones."""
    if Clock(edit, urn).advance(_NAMED, stamp(time, names[0].name)):
        resolver, known = Resolver(edit), edit.current(urn, ALIASES).get("urns", [])
        current = {one for name in names for one in resolver.urns_at(name)}
        if known:
            edit.update(urn, ALIASES, former=[one for one in (urn, *known) if one not in current] or None)
        events = Source(edit, sources.EVENTS)
        if not is_described(edit, events, urn):
            events.update(urn, PROPERTIES, **names_of(names[0]))


def is_former_name(edit: Editor, resolver: Resolver, urn: str, name: Location) -> bool:
    former = edit.current(urn, ALIASES).get("former")
    return bool(former) and not set(resolver.urns_at(name)).isdisjoint(former or ())


def was_dropped(edit: Editor, urn: str) -> bool:
    return bool(Clock(edit, urn)[_DROPPED])


def set_existence(urn: str, at: str, is_drop: bool, edit: Editor) -> None:
    """A dropped table is gone until another run writes it. `at` is the stamp of the run."""
    clock, events = Clock(edit, urn), Source(edit, sources.EVENTS)
    if is_drop:
        clock.advance(_DROPPED, at)
    dropped = clock[_DROPPED]
    is_gone = all(one <= dropped or one.split()[1] == dropped.split()[1] for one in clock.of_all_sources(WROTE))
    if is_gone == bool(events.said(urn, _STATUS).get("removed")) or (is_gone and is_described(edit, events, urn)):
        return
    if is_gone and _passes_tags_on(edit, urn):
        edit.warnings.append(f"{clip(urn)} was dropped, but stays listed, as tags reach other tables through it")
    else:
        events.update(urn, _STATUS, removed=is_gone)


def _passes_tags_on(edit: Editor, urn: str) -> bool:
    """Lineage ends at a deleted table, so dropping a staging table would take the tags off its copies."""
    db, table = unfiltered(edit), edit.existing(urn)
    ids = [table.id, *(column.id for column in nodes.columns_of(db, [table.id]))]
    carried = tag_propagation.sources(db, ids, tag_propagation.flowing_tags(db)) | tag_propagation.reached(db, ids)
    return bool(tag_propagation.open_edges(db, {node for node, _ in carried}, into=False))
