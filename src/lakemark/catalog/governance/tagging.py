"""The one tag system. Inheritance is worked out when reading, so tagging a system is one change."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from lakemark.catalog.access.authorizer import Authorizer
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance.tag_propagation import set_propagation
from lakemark.catalog.history.changelog import Moment, revision_of
from lakemark.model import attribution, limits, urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.minting import scoped
from lakemark.model.placement import ALIASES, PLACEMENT
from lakemark.model.records import Caller, Node, State
from lakemark.store import graph, nodes, tag_propagation
from lakemark.store.database import Connection

TAGS, TERMS = "globalTags", "glossaryTerms"
Origin = Literal["direct", "inherited", "propagated"]


class EffectiveTag(Struct):
    tag: Node
    origin: Origin
    # The entity that carries it: the one asked about, or an ancestor.
    holder: Node
    # Whether lineage brought it to the holder.
    has_flowed: bool = False
    # Once explained: the nodes that it came through, from where it is attached. Hidden ones are left out.
    via: list[Node] = []


def tags_by_level(snapshot: Snapshot, chain: Sequence[Node], at: int | None = None) -> list[EffectiveTag]:
    """A tag once for each node of a chain that carries it: the last node's own first, then by distance."""
    carried = tags_carried(snapshot.authorizer, chain, at)
    return [
        one if node is chain[-1] else replace(one, origin="inherited")
        for node in reversed(chain)
        for one in carried.get(node.id, ())
    ]


def tags_carried(authorizer: Authorizer, found: Iterable[Node], at: int | None = None) -> dict[int, list[EffectiveTag]]:
    """By node, its direct tags and then its propagated ones."""
    holders = {node.id: node for node in found}
    has_flowed = {(one.holder, one.tag): False for one in graph.attachments(authorizer.db, holders, at)}
    has_flowed.update(
        {pair: True for pair in sorted(tag_propagation.reached(authorizer.db, holders, at)) if pair not in has_flowed}
    )
    tags = authorizer.seen_values(nodes.by_ids(authorizer.db, {tag for _, tag in has_flowed}, at), at)
    carried: dict[int, list[EffectiveTag]] = {}
    for (holder, tag), flowed in has_flowed.items():
        if tag in tags and tags[tag].state in State.SHOWN:
            one = EffectiveTag(tags[tag], "propagated" if flowed else "direct", holders[holder], flowed)
            carried.setdefault(holder, []).append(one)
    return carried


def nearest(found: Sequence[EffectiveTag]) -> list[EffectiveTag]:
    """Each tag once, from the nearest level that has it."""
    first: dict[int, EffectiveTag] = {}
    for one in found:
        first.setdefault(one.tag.id, one)
    return list(first.values())


def effective_tags(snapshot: Snapshot, urn: str, as_of: Moment | None = None, paths: bool = True) -> list[EffectiveTag]:
    """Without `paths` it is a few lookups by key, and `via` lacks the way that lineage has carried a tag."""
    at = revision_of(snapshot.db, as_of, urn)
    node = existing(snapshot, urn, at)
    chain = [*nodes.ancestors_in(nodes.with_ancestors(snapshot.db, [node], at), node), node]
    found = nearest(tags_by_level(snapshot, chain, at))
    for one in found:
        if one.has_flowed and paths:
            path = tag_propagation.path_to(snapshot.db, one.holder.id, one.tag.id, at)
            seen = snapshot.authorizer.seen_values(nodes.by_ids(snapshot.db, path, at), at)
            one.via = [seen[id_] for id_ in path if id_ in seen]
        one.via = [*one.via, one.holder] if one.origin == "inherited" else one.via
    return found


def attached_tags(db: Connection, caller: Caller, urn: str) -> list[EffectiveTag] | None:
    """The effective tags, in one statement unless the caller is limited.

    None unless the URN is a seen entity's own, and lineage has brought it no tag.
    """
    if "\x00" in urn or (found := graph.chain_tags(db, urn)) is None or not found[0].exists:
        return None
    node, pairs = found
    if caller.limited:
        seen = {one.id for one in Authorizer(db, caller).seen([node, *(tag for _, tag in pairs)])}
        if node.id not in seen:
            return None
        pairs = [pair for pair in pairs if pair[1].id in seen]
    first: dict[int, EffectiveTag] = {}
    for holder, tag in pairs:
        if tag.state in State.SHOWN and tag.id not in first:
            is_own = holder.id == node.id
            first[tag.id] = EffectiveTag(
                tag, "direct" if is_own else "inherited", holder, False, [] if is_own else [holder]
            )
    return list(first.values())


def metalake_of(snapshot: Snapshot, node: Node) -> Node:
    """What has no place in the tree counts as the default metalake's."""
    top = next(snapshot.ancestor_chains([node]))[0]
    return top if top.kind == "metalake" else existing(snapshot, urns.DEFAULT_METALAKE)


def tag_urn(metalake: Node, name: str) -> str:
    return urns.make("tag", scoped(metalake.urn, name))


def check_tag_name(name: str) -> None:
    if not name or name != name.strip() or len(name) > limits.NAME_CHARS or not name.isprintable():
        rule = f"1 to {limits.NAME_CHARS} printable characters, with no space at either end"
        raise Invalid(f'the name "{clip(name)}" must be {rule}')


def create_tag(edit: Editor, metalake: Node, name: str, description: str | None, properties: dict[str, str]) -> str:
    urn = edit.mint(name, partial(tag_urn, metalake))
    edit.describe(urn, name, description, properties)
    if metalake.urn != urns.DEFAULT_METALAKE:
        edit.update(urn, PLACEMENT, parent=metalake.urn)
    return urn


def change_by_name(
    edit: Editor, urn: str, add: Collection[str], remove: Collection[str], propagate: bool | None = None
) -> list[EffectiveTag]:
    """Attach and detach tags of the entity's metalake, creating those that it lacks. A name may be a tag's URN.

    `propagate` says whether the added tags are to flow downstream, from wherever they are attached.
    """
    node = existing(edit, urn)
    metalake = metalake_of(edit, node)
    if both := set(add) & set(remove):
        raise Invalid(f'the tag "{clip(min(both))}" is both to add and to remove')
    named = partial(tags_named, edit, metalake)
    added = []
    for name in dict.fromkeys(add):
        if found := named(name):
            added.append(found[0].urn)
        else:
            added.append(name if name.startswith("urn:li:tag:") else create_tag(edit, metalake, name, None, {}))
    for one in added if propagate is not None else ():
        set_propagation(edit, one, bool(propagate))
    attach(edit, node, added, [tag for name in remove for tag in named(name)])
    edit.flush()
    return effective_tags(edit, urn)


def tags_named(snapshot: Snapshot, metalake: Node, name: str) -> list[Node]:
    """The name may be a tag's URN."""
    if name.startswith("urn:li:tag:"):
        return [found] if (found := snapshot.node(name)) else []
    check_tag_name(name)
    return snapshot.tags(metalake, name) or [n for n in unrenamed(snapshot, [tag_urn(metalake, name)]) if n.exists]


def unrenamed(snapshot: Snapshot, tag_urns: Collection[str]) -> list[Node]:
    """Ingested tags answer to the name in their URN as well as to their display name; renamed ones do not."""
    found = snapshot.authorizer.seen(
        node for node in nodes.rows_of_urns(snapshot.db, tag_urns).values() if node.state in State.SHOWN
    )
    return [stored.node for stored in snapshot.load(found, [ALIASES]) if not stored.aspects]


def attach(edit: Editor, node: Node, add: Sequence[str], remove: Sequence[Node], home: str = TAGS) -> None:
    """The caller owns what it adds, so ingestion keeps it. A column's go where DataHub's UI puts them.

    With `home` set to TERMS, this attaches glossary terms instead.
    """
    unwanted = {tag.urn for tag in (*remove, *nodes.aliases_of(edit.db, [tag.id for tag in remove]))}
    listed, key, required = ("tags", "tag", {}) if home == TAGS else ("terms", "urn", {"auditStamp": edit.stamp})
    stamp = attribution.stamp(edit.caller.urn, edit.caller.urn, edit.stamp["time"])

    def changed(value: Json, adding: Sequence[str]) -> Json:
        kept = [entry for entry in value.get(listed, ()) if entry[key] not in unwanted]
        owned = {entry[key] for entry in kept if "attribution" in entry}
        # Adding what ingestion attached takes it over.
        kept = [entry for entry in kept if "attribution" in entry or entry[key] not in adding]
        return {
            **required,
            **value,
            listed: kept + [{key: tag, "attribution": stamp} for tag in adding if tag not in owned],
        }

    column = urns.split_column(node.urn)
    if (own := edit.current(node.urn, home)) or (add and not column):
        edit.put(node.urn, home, changed(own, () if column else add))
    if column is None:
        return
    table, values = column[0], {aspect: edit.current(column[0], aspect) for aspect in COLUMN_ARRAYS}
    path = field_path(edit, node)
    for aspect, array in COLUMN_ARRAYS.items():
        entries, adding = values[aspect].get(array, []), add if aspect == EDITS else ()
        if adding and all(entry["fieldPath"] != path for entry in entries):
            entries.append({"fieldPath": path})
        for entry in entries:
            if entry["fieldPath"] == path and (adding or home in entry):
                entry[home], adding = changed(entry.get(home, {}), adding), ()
                edit.put(table, aspect, {**values[aspect], array: entries})


def field_path(edit: Editor, column: Node) -> str:
    """As its table spells it, which the URN does not always tell."""
    table, escaped = urns.split_column(column.urn) or ("", "")
    entries = (entry for aspect, array in COLUMN_ARRAYS.items() for entry in edit.current(table, aspect).get(array, ()))
    return next((e["fieldPath"] for e in entries if urns.escape(e["fieldPath"]) == escaped), urns.unescape(escaped))


def existing(snapshot: Snapshot, urn: str, at: int | None = None) -> Node:
    snapshot.registry.entity_of(urn).key_of(urn)
    node = snapshot.authorizer.node(urn, at)
    if node is None or not node.exists:
        raise NotFound(f"{clip(urn)} {'does' if at is None else 'did'} not exist")
    return node
