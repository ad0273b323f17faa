"""Loading a table by its names in one statement, as engines do before every query."""

from collections.abc import Sequence
from typing import NamedTuple

from lakemark.catalog.access.redaction import redact_aspects
from lakemark.catalog.assets import tables, views
from lakemark.catalog.assets.availability import AVAILABILITY, in_use
from lakemark.catalog.assets.columns import LoadedTable
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.access import SYSTEM_KINDS
from lakemark.model.columns import COLUMN_DETAILS
from lakemark.model.descriptions import homes_of
from lakemark.model.minting import SETTINGS
from lakemark.model.records import State, Stored
from lakemark.store import paths

_OF_TABLE = ("datasetKey", *homes_of("dataset").aspects, *tables.ASPECTS, views.DEFINITION)
_ASPECTS = (AVAILABILITY, SETTINGS, COLUMN_DETAILS, *_OF_TABLE)


class Located(NamedTuple):
    # The metalake, the system and the containers. The first two have their availability and settings.
    above: list[Stored]
    table: LoadedTable


def table_at(snapshot: Snapshot, names: Sequence[str]) -> Located | None:
    """None unless it is a visible table with no twins, in containers, in a system and a metalake that are in use.

    The caller then takes the way step by step, which finds the others too, and says what is wrong.
    """
    if len(names) > paths.LONGEST:
        return None
    found = paths.along(unfiltered(snapshot), names, _ASPECTS)
    children = {one.node.parent: one for one in found if one.node.kind != urns.COLUMN}
    chain, above = [], None
    while step := children.pop(above, None):
        chain.append(step)
        above = step.node.id
    if len(chain) != len(names):
        return None
    metalake, system, *containers, table = chain
    is_plain = system.node.kind in SYSTEM_KINDS and all(one.node.kind == "container" for one in containers)
    if not (is_plain and metalake.node.state == table.node.state == State.LIVE and in_use(metalake) and in_use(system)):
        return None
    if not snapshot.authorizer.sees_everything:
        visible = {node.id for node in snapshot.authorizer.visible(one.node for one in found)}
        if not all(one.node.id in visible for one in chain):
            return None
        found = [one for one in found if one.node.id in visible]
        redact_aspects(snapshot.authorizer, snapshot.registry, {one.node.id: one.aspects for one in found})
    own = {name: aspect for name, aspect in table.aspects.items() if name in _OF_TABLE}
    return Located(chain[:-1], LoadedTable(table.node, own, [one for one in found if one.node.kind == urns.COLUMN]))
