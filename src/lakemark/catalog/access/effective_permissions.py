"""One caller's effective permissions: what its grants, its tag rules and its ownerships allow and deny, by node.

What is allowed and denied on a node is one number, its *mask*. A node inherits the masks of its ancestors, and its
rights follow from all of them together. So a grant on a system of a million descendants is one entry, and checking
a table is two lookups.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from lakemark.model import access, urns
from lakemark.model.access import EVERY_RIGHT, Holder, Right
from lakemark.model.column_paths import column_key, key_and_parents
from lakemark.model.records import Caller
from lakemark.store import access_queries, accounts, nodes, roles
from lakemark.store.database import Connection

# From the lowest bit: the rights allowed, the rights denied, then the two flags below.
Mask = int
_WIDTH = len(Right)
IS_CONFIDENTIAL: Mask = 1 << 2 * _WIDTH
IN_SCOPE: Mask = IS_CONFIDENTIAL << 1

_CACHED_ENTRIES = 2_000_000
_CACHED_CALLERS = 1000
_PATH_TOKEN_RIGHTS = Right.READ | Right.REVEAL | Right.SEE_SYSTEM


def allowing(rights: Right) -> Mask:
    return rights.value


def denying(rights: Right) -> Mask:
    return rights.value << _WIDTH


_ANY_RESTRICTION = denying(EVERY_RIGHT) | IS_CONFIDENTIAL | IN_SCOPE


def _granted(mask: Mask) -> Right:
    """What is allowed and not denied."""
    return Right(mask & ~(mask >> _WIDTH) & EVERY_RIGHT.value)


@lru_cache(maxsize=10_000)
def _is_blocked(mask: Mask, is_scoped: bool) -> bool:
    if mask & denying(Right.READ) or (is_scoped and not mask & IN_SCOPE):
        return True
    return bool(mask & IS_CONFIDENTIAL) and Right.CONFIDENTIAL not in _granted(mask)


@lru_cache(maxsize=10_000)
def _rights(mask: Mask, is_scoped: bool) -> Right:
    if _is_blocked(mask, is_scoped):
        return Right.NONE
    return _granted(mask) & _PATH_TOKEN_RIGHTS if is_scoped else _granted(mask)


@dataclass
class EffectivePermissions:
    epoch: int
    # With a path token, only what lies in its systems counts.
    is_scoped: bool
    # By node, without what it inherits.
    own_masks: dict[int, Mask]
    # Visible without a grant, because something below them has one.
    visible_ancestors: set[int] = field(default_factory=set)
    with_hidden_columns: set[int] = field(default_factory=set)
    with_denied_columns: set[int] = field(default_factory=set)
    columns_with_masks: set[int] = field(default_factory=set)
    metalakes: list[int] = field(default_factory=list)
    hides_vocabulary: bool = False
    sees_everything: bool = False
    # The rest remembers answers, as far as they have been needed. First, the whole masks of nodes with children.
    inherited_masks: dict[int, Mask] = field(default_factory=dict)
    rights_by_id: dict[int, Right] = field(default_factory=dict)
    visible_urns: set[str] = field(default_factory=set)
    rights_by_mask_and_kind: dict[tuple[Mask, str], Right] = field(default_factory=dict)
    _nodes_with: dict[Mask, set[int]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """A URN takes the memory of two numbers."""
        return len(self.own_masks) + len(self.inherited_masks) + len(self.rights_by_id) + 2 * len(self.visible_urns)

    def is_blocked(self, mask: Mask) -> bool:
        """Whether a node is hidden whatever is granted on it."""
        return _is_blocked(mask, self.is_scoped)

    def rights(self, mask: Mask) -> Right:
        return _rights(mask, self.is_scoped)

    def nodes_with(self, bits: Mask) -> set[int]:
        """Those whose own mask has any of the bits. The set is shared: do not change it."""
        if bits not in self._nodes_with:
            self._nodes_with[bits] = {id_ for id_, mask in self.own_masks.items() if mask & bits}
        return self._nodes_with[bits]


def parent_of(id_: int, parent: int | None, kind: str) -> int | None:
    """What has no place in the tree counts as the default metalake's."""
    return access_queries.DEFAULT_METALAKE_ID if parent is None and kind != "metalake" else parent


def permissions_of(db: Connection, caller: Caller) -> EffectivePermissions:
    """The epoch is read in the caller's own snapshot, so cached permissions are never stale."""
    epoch, key = (
        roles.epoch(db),
        (caller.name, caller.verified, caller.groups, caller.has_unknown_groups, caller.catalogs),
    )
    cache: dict[object, EffectivePermissions] = db.memo.setdefault("permissions", {})
    if (known := cache.get(key)) is None or known.epoch != epoch:
        known = _work_out(db, caller, epoch)
        held = list(cache.values())
        if len(held) >= _CACHED_CALLERS or sum(one.size for one in held) > _CACHED_ENTRIES:
            cache.clear()
        cache[key] = known
    return known


def holders_of(db: Connection, caller: Caller) -> list[Holder]:
    groups = {*caller.groups, *accounts.groups_of(db, caller.name)}
    return [Holder("user", caller.name), *(Holder("group", name) for name in sorted(groups))]


def _work_out(db: Connection, caller: Caller, epoch: int) -> EffectivePermissions:
    if not caller.verified:
        return EffectivePermissions(epoch, is_scoped=True, own_masks={}, hides_vocabulary=True)
    if caller.catalogs and (account := accounts.account(db, caller.name)) and account.admin:
        mask = allowing(~Right.VISIBLE) | IN_SCOPE
        permissions = EffectivePermissions(epoch, is_scoped=True, own_masks=dict.fromkeys(caller.catalogs, mask))
        _walk_up(db, permissions, [])
        return permissions

    holders = holders_of(db, caller)
    masks: dict[int, Mask] = defaultdict(int)

    def add(ids: Iterable[int], bits: Mask) -> None:
        for id_ in ids:
            masks[id_] |= bits

    grants = roles.grants_of(db, roles.held_by(db, [holder.key for holder in holders]))
    if caller.has_unknown_groups:
        grants += [grant for grant in roles.grants_of(db, roles.held_by_groups(db)) if grant.effect == "deny"]
    exempt = {(grant.node, grant.privilege) for grant in grants if grant.effect == "only"}
    rules = {(g.node, g.by_tag, g.privilege, g.effect == "allow") for g in grants if g.effect != "only"}
    rules |= {(g.node, 1, g.privilege, False) for g in roles.restrictions(db) if (g.node, g.privilege) not in exempt}
    for node, by_tag, name, allows in rules:
        privilege = access.PRIVILEGES[name]
        bits = allowing(privilege.allows) if allows else denying(privilege.denies)
        add(access_queries.tag_carriers(db, node, deleted_too=not allows) if by_tag else (node,), bits)
    owners = [urns.make("corpuser" if kind == "user" else "corpGroup", urns.escape(name)) for kind, name in holders]
    add(access_queries.owned_by(db, owners), allowing(access.OWNER))
    add(access_queries.confidential(db), IS_CONFIDENTIAL)
    add(caller.catalogs or (), IN_SCOPE)
    _spread_over_columns(db, masks)

    is_scoped = caller.catalogs is not None
    permissions = EffectivePermissions(epoch, is_scoped, dict(masks), metalakes=access_queries.metalakes(db))
    enrolled = [*roles.metalakes_of(db, [holder.key for holder in holders]), access_queries.DEFAULT_METALAKE_ID]
    _walk_up(db, permissions, [] if is_scoped else enrolled)
    # A twin's profile can name a column that its schema lacks.
    permissions.with_hidden_columns.update(access_queries.twins_of(db, permissions.with_hidden_columns))
    return permissions


def _spread_over_columns(db: Connection, masks: dict[int, Mask]) -> None:
    """What restricts a column restricts its other spellings, and the columns nested in it, which are its siblings.

    It restricts the same columns in its table's twins too, which may still know it by a former name.
    """
    restricted = {id_: mask & _ANY_RESTRICTION for id_, mask in masks.items() if mask & _ANY_RESTRICTION}
    columns = access_queries.sibling_columns(db, restricted) if restricted else ()
    if wholes := access_queries.twins_of(db, {table for _, table, _ in columns}):
        tables = {id_: table for id_, table, _ in columns if id_ in restricted}
        former = [(row.parent, tables[row.parent or 0], row.name) for row in nodes.aliases_of(db, tables)]
        columns = [*columns, *former, *((row.id, row.parent, row.name) for row in nodes.columns_of(db, wholes))]
    keys = {name: list(key_and_parents(column_key(name))) for name in {name for _, _, name in columns}}
    by_key: dict[tuple[int, str], Mask] = defaultdict(int)
    for id_, table, name in columns:
        if id_ in restricted and keys[name]:
            by_key[table, keys[name][0]] |= restricted[id_]
    for id_, table, name in columns:
        while table is not None:
            for key in keys[name]:
                if (table, key) in by_key:
                    masks[id_] |= by_key[table, key]
            table = wholes.get(table)


def _walk_up(db: Connection, permissions: EffectivePermissions, enrolled: list[int]) -> None:
    """From every node that has a mask, to find the visible ancestors and the tables with hidden columns."""
    own, parents, kinds = permissions.own_masks, dict[int, int | None](), dict[int, str]()
    wanted = {*own, *permissions.metalakes}
    while wanted:
        for id_, parent, kind in access_queries.places(db, wanted):
            parents[id_], kinds[id_] = parent_of(id_, parent, kind), kind
        wanted = {up for id_ in wanted if (up := parents.get(id_)) is not None} - parents.keys()

    masks: dict[int, Mask] = {}
    for id_ in parents:
        chain = []
        at: int | None = id_
        while at is not None and at not in masks:
            chain.append(at)
            at = parents[at]
        mask = 0 if at is None else masks[at]
        for link in reversed(chain):
            mask = masks[link] = mask | own.get(link, 0)

    ancestors = permissions.visible_ancestors
    ancestors.update(id_ for id_ in enrolled if not permissions.is_blocked(masks.get(id_, 0)))
    is_any_blocked = False
    for id_ in own.keys() & parents.keys():
        kind, table = kinds[id_], parents[id_] if kinds[id_] == urns.COLUMN else None
        if kind == urns.COLUMN:
            permissions.columns_with_masks.add(id_)
        if table is not None and own[id_] & _ANY_RESTRICTION:
            permissions.with_denied_columns.add(table)
        if permissions.is_blocked(masks[id_]):
            is_any_blocked = True
            permissions.hides_vocabulary |= kind in access.VOCABULARY or kind == "metalake"
            if table is not None:
                permissions.with_hidden_columns.add(table)
        elif (rights := permissions.rights(masks[id_])) and own[id_] & (allowing(rights) | IN_SCOPE):
            at = id_
            while at is not None and at not in ancestors:
                # A path token's metalake is blocked, and yet it is the way to its systems.
                if not permissions.is_blocked(masks[at] | IN_SCOPE):
                    ancestors.add(at)
                at = parents[at]
    without_columns = (*access.SYSTEM_KINDS, "metalake", "container", urns.COLUMN)
    for id_ in ancestors & parents.keys():
        if kinds[id_] not in without_columns and Right.READ not in permissions.rights(masks[id_]):
            permissions.with_hidden_columns.add(id_)
    permissions.hides_vocabulary |= permissions.is_scoped
    reads_all = all(Right.READ in permissions.rights(masks[id_]) for id_ in permissions.metalakes)
    permissions.sees_everything = reads_all and not (permissions.is_scoped or is_any_blocked)
