"""Effective tags: a node's own, those that lineage has brought it, and those of its ancestors.

Inheritance is worked out when reading, so tagging a system is one change.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Literal

from msgspec import Struct

from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.moments import Moment
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model import urns
from lakemark.model.columns import SCHEMA
from lakemark.model.records import Caller, Node
from lakemark.model.twins import Role, is_twin, role_of
from lakemark.store import graph, tag_propagation, twins

Origin = Literal["direct", "inherited", "propagated"]
# By node: each tag on it, and whether lineage brought it.
Carried = Mapping[int, Sequence[tuple[Node, bool]]]


class EffectiveTag(Struct):
    tag: Node
    origin: Origin
    # The entity that carries it: the one asked about, or an ancestor.
    holder: Node
    # Whether lineage brought it to the holder.
    has_flowed: bool
    # The nodes that it came through, from where it is attached. Only `effective_tags` adds the way along lineage.
    via: list[Node]


def inherit(chain: Sequence[Node], carried: Carried, each_level: bool = False) -> list[EffectiveTag]:
    """The tags of the last node of a chain: its own first, then its ancestors' by distance.

    Each comes once, from the nearest level, or with `each_level` once for every level that has it.
    """
    found: dict[tuple[int, int], EffectiveTag] = {}
    for holder in reversed(chain):
        is_own = holder is chain[-1]
        for tag, has_flowed in carried.get(holder.id, ()):
            origin: Origin = "inherited" if not is_own else "propagated" if has_flowed else "direct"
            one = EffectiveTag(tag, origin, holder, has_flowed, [] if is_own else [holder])
            found.setdefault((tag.id, holder.id if each_level else 0), one)
    return list(found.values())


def tags_carried(snapshot: Snapshot, holders: Iterable[Node], at: int | None = None) -> Carried:
    """Direct tags come before propagated ones. `holders` has the tables of any columns."""
    db, known = unfiltered(snapshot), {node.id: node for node in snapshot.authorizer.visible(holders, at)}
    # A twin inherits from its whole, which is its parent. Its columns have no such tie to the whole's.
    columns = [n for n in known.values() if n.kind == urns.COLUMN and n.parent in known and is_twin(known[n.parent])]
    wholes = twins.wholes(db, columns, at)
    ids = {*known, *(whole.id for whole in wholes.values())}
    attached = graph.attachments(db, ids, at)
    has_flowed = {(one.holder, one.tag): False for one in attached if not one.is_copy}
    # To whoever sees two entities, a tag gets from one to the other as it does along any lineage.
    is_apart = snapshot.caller.sees_twins
    flowing = tag_propagation.flowing_tags(db) if is_apart and (wholes or len(attached) > len(has_flowed)) else ()
    for one in attached:
        if not is_apart or one.tag in flowing:
            has_flowed.setdefault((one.holder, one.tag), is_apart)
    for pair in sorted(tag_propagation.reached(db, ids, at)):
        has_flowed.setdefault(pair, True)
    on_wholes = defaultdict(list)
    for (holder, tag), flowed in has_flowed.items() if wholes else ():
        if not is_apart or tag in flowing:
            on_wholes[holder].append((tag, flowed or is_apart))
    for id_, whole in wholes.items():
        for tag, flowed in on_wholes[whole.id]:
            has_flowed.setdefault((id_, tag), flowed)
    tags = snapshot.by_ids({tag for _, tag in has_flowed}, at)
    carried: dict[int, list[tuple[Node, bool]]] = {}
    for (holder, tag), flowed in has_flowed.items():
        if tag in tags and tags[tag].is_present:
            carried.setdefault(holder, []).append((tags[tag], flowed))
    return carried


def effective_tags(snapshot: Snapshot, urn: str, as_of: Moment | None = None, paths: bool = True) -> list[EffectiveTag]:
    """Without `paths` it is a few lookups by key, and `via` lacks the way that lineage has carried a tag."""
    at = snapshot.revision(as_of, urn)
    (chain,) = snapshot.ancestor_chains([snapshot.whole(snapshot.existing(urn, at), at)], at)
    found = inherit(chain, tags_carried(snapshot, chain, at))
    for one in found:
        if one.has_flowed and paths:
            path = tag_propagation.path_to(unfiltered(snapshot), one.holder.id, one.tag.id, at)
            visible = snapshot.by_ids(path, at)
            one.via = [visible[id_] for id_ in path if id_ in visible] + one.via
    return found


def tags_of_columns(snapshot: Snapshot, urn: str, as_of: Moment | None = None) -> dict[str, list[EffectiveTag]]:
    """By path, for the columns that have any: their direct and propagated tags, without the way that those took."""
    at = snapshot.revision(as_of, urn)
    table = snapshot.existing(urn, at)
    fields = snapshot.load([table], [SCHEMA], at)[0].value(SCHEMA).get("fields", ())
    paths = {urns.column(table.urn, field["fieldPath"]): field["fieldPath"] for field in fields if field["fieldPath"]}
    columns = snapshot.by_urns(paths, at)
    carried = tags_carried(snapshot, [table, *columns.values()], at)
    return {paths[one]: inherit([column], carried) for one, column in columns.items() if column.id in carried}


def indirect_tags(snapshot: Snapshot, wanted: list[str]) -> dict[str, list[EffectiveTag]]:
    """By URN, the inherited and propagated ones, without their paths, in a fixed number of statements.

    Of the tags of a table and of what holds it, its dbt entity shows only those that propagate.
    """
    found = snapshot.by_urns(wanted)
    chains = list(snapshot.ancestor_chains(list(found.values())))
    carried = tags_carried(snapshot, {node.id: node for chain in chains for node in chain}.values())
    in_dbt = {chain[-1].id for chain in chains if Role.DBT in map(role_of, chain)}
    flowing = tag_propagation.flowing_tags(unfiltered(snapshot)) if in_dbt else ()

    def shows(one: EffectiveTag, node: Node) -> bool:
        is_tables = node.id in in_dbt and one.holder.kind != urns.COLUMN and role_of(one.holder) is not Role.DBT
        return one.origin != "direct" and (one.tag.id in flowing or not is_tables)

    return {
        urn: [one for one in inherit(chain, carried) if shows(one, chain[-1])]
        for urn, chain in zip(found, chains, strict=True)
    }


def propagated_to_columns(snapshot: Snapshot, tables: list[str]) -> dict[str, dict[str, list[EffectiveTag]]]:
    """The same for what lineage has brought to columns: by the URN of their table, and by their paths."""
    found = snapshot.by_urns(tables)
    reached = snapshot.by_ids(tag_propagation.reached_columns(unfiltered(snapshot), [n.id for n in found.values()]))
    paired = {twin.parent for twin in twins.of(unfiltered(snapshot), [node.id for node in found.values()])}
    paired_tables = [node for node in found.values() if is_twin(node) or node.id in paired]
    reached |= {column.id: column for column in snapshot.columns(*paired_tables)}
    carried = tags_carried(snapshot, [*paired_tables, *reached.values()])
    by_table: dict[int | None, dict[str, list[EffectiveTag]]] = defaultdict(dict)
    for column in reached.values():
        tags = [one for one in inherit([column], carried) if one.has_flowed]
        if tags and (parts := urns.split_column(column.urn)):
            by_table[column.parent][urns.unescape(parts[1])] = tags
    return {urn: by_table[node.id] for urn, node in found.items()}


def _in_one_statement(snapshot: Snapshot, urn: str) -> list[EffectiveTag] | None:
    """None unless the URN is a visible entity's own, and lineage has brought no tag to it or above it."""
    if "\x00" in urn or (found := graph.chain_tags(unfiltered(snapshot), urn)) is None:
        return None
    (node, attached), authorizer = found, snapshot.authorizer
    if not authorizer.sees_everything:
        visible = {one.id for one in authorizer.visible([node, *(tag for _, tag in attached)])}
        if node.id not in visible:
            return None
        attached = [(holder, tag) for holder, tag in attached if tag.id in visible]
    if not (node.exists and attached):
        return [] if node.exists else None
    nearest_first, carried = {node.id: node}, defaultdict(list)
    for holder, tag in attached:
        if tag.is_present:
            nearest_first.setdefault(holder.id, holder)
            carried[holder.id].append((tag, False))
    return inherit([*nearest_first.values()][::-1], carried)


class EffectiveTags:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def of(self, caller: Caller, urn: str, as_of: Moment | None = None) -> list[EffectiveTag]:
        """By the cheapest read that can tell them."""
        if as_of is None:
            found = await self._executor.lookup(caller, lambda snapshot: _in_one_statement(snapshot, urn))
            if found is not None:
                return found
        read = partial(effective_tags, urn=urn, as_of=as_of)
        found = await self._executor.read(caller, partial(read, paths=False), quick=True)
        return await self._executor.read(caller, read) if any(one.has_flowed for one in found) else found
