"""One caller's effective permissions: what its grants, its tag rules and its ownerships allow and deny, by node.

What is allowed and denied on a node is one number, its *mask*. A node inherits the masks of its ancestors, and its
rights follow from all of them together. So a grant on a system of a million descendants is one entry, and checking
a table is two lookups.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from lakemark.model import access, urns
from lakemark.model.access import EVERY_RIGHT, Holder, Right
from lakemark.model.column_paths import column_key, key_and_parents
from lakemark.model.records import Caller
from lakemark.search.clauses import Clause
from lakemark.store import access_queries, accounts, nodes, roles
from lakemark.store.database import Connection

# From the lowest bit: the rights allowed, the rights denied, then the flags below.
Mask = int
_WIDTH = len(Right)
IS_CONFIDENTIAL: Mask = 1 << 2 * _WIDTH
IN_SCOPE: Mask = IS_CONFIDENTIAL << 1
IS_OWNED: Mask = IN_SCOPE << 1

_WITHOUT_COLUMNS = (*access.SYSTEM_KINDS, "metalake", "container", urns.COLUMN)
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
    # The visible ancestors that have columns, and that no grant lets it read. Each has its own id and its ancestors'.
    unread: dict[int, list[int]] = field(default_factory=dict)
    # The rest remembers answers, as far as they have been needed. First, the whole masks of nodes with children.
    inherited_masks: dict[int, Mask] = field(default_factory=dict, init=False)
    rights_by_id: dict[int, Right] = field(default_factory=dict, init=False)
    visible_urns: set[str] = field(default_factory=set, init=False)
    rights_by_mask_and_kind: dict[tuple[Mask, str], Right] = field(default_factory=dict, init=False)
    search_guard: Clause | None = field(default=None, init=False)
    _nodes_with: dict[Mask, set[int]] = field(default_factory=dict, init=False)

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


class Rule(NamedTuple):
    node: int
    by_tag: bool
    bits: Mask


class Basis(NamedTuple):
    """All that permissions follow from, but what is owned below a metalake. Callers with equal roles share it."""

    rules: frozenset[Rule]
    scope: tuple[int, ...] | None
    enrolled: frozenset[int] = frozenset()
    # An admin's path token meets no rule but its scope.
    is_admin: bool = False


def holders_of(db: Connection, caller: Caller) -> list[Holder]:
    groups = {*caller.groups, *accounts.groups_of(db, caller.name)}
    return [Holder("user", caller.name), *(Holder("group", name) for name in sorted(groups))]


def basis_of(db: Connection, caller: Caller, holders: list[Holder], owned_metalakes: Iterable[int]) -> Basis:
    if caller.catalogs and (account := accounts.account(db, caller.name)) and account.admin:
        return Basis(frozenset(), caller.catalogs, is_admin=True)
    keys = [holder.key for holder in holders]
    grants = roles.grants_of(db, roles.held_by(db, keys))
    if caller.has_unknown_groups:
        grants += [grant for grant in roles.grants_of(db, roles.held_by_groups(db)) if grant.effect == "deny"]
    exempt = {(grant.node, grant.privilege) for grant in grants if grant.effect == "only"}
    stated = {(g.node, g.by_tag, g.privilege, g.effect == "allow") for g in grants if g.effect != "only"}
    stated |= {(g.node, 1, g.privilege, False) for g in roles.restrictions(db) if (g.node, g.privilege) not in exempt}
    rules = {Rule(id_, False, allowing(access.OWNER)) for id_ in owned_metalakes}
    for node, by_tag, name, allows in stated:
        privilege = access.PRIVILEGES[name]
        rules.add(Rule(node, bool(by_tag), allowing(privilege.allows) if allows else denying(privilege.denies)))
    enrolled = [*roles.metalakes_of(db, keys), access_queries.DEFAULT_METALAKE_ID] if caller.catalogs is None else []
    return Basis(frozenset(rules), caller.catalogs, frozenset(enrolled))


def work_out(db: Connection, basis: Basis) -> EffectivePermissions:
    """`Owning` finishes them, also for a caller that owns nothing."""
    if basis.is_admin:
        mask = allowing(~Right.VISIBLE) | IN_SCOPE
        permissions = EffectivePermissions(is_scoped=True, own_masks=dict.fromkeys(basis.scope or (), mask))
        _walk_up(db, permissions, [])
        return permissions
    masks: dict[int, Mask] = defaultdict(int)

    def add(ids: Iterable[int], bits: Mask) -> None:
        for id_ in ids:
            masks[id_] |= bits

    for node, by_tag, bits in basis.rules:
        add(access_queries.tag_carriers(db, node, bool(bits & _ANY_RESTRICTION)) if by_tag else (node,), bits)
    add(access_queries.confidential(db), IS_CONFIDENTIAL)
    add(basis.scope or (), IN_SCOPE)
    _spread_over_columns(db, masks)

    permissions = EffectivePermissions(basis.scope is not None, dict(masks), metalakes=access_queries.metalakes(db))
    _walk_up(db, permissions, basis.enrolled)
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


class Ancestry:
    """Some nodes and all above them, with their whole masks."""

    def __init__(self, db: Connection, own_masks: dict[int, Mask], wanted: set[int]) -> None:
        self.parents: dict[int, int | None] = {}
        self.kinds: dict[int, str] = {}
        self.masks: dict[int, Mask] = {}
        parents, masks = self.parents, self.masks
        while wanted:
            for id_, parent, kind in access_queries.places(db, wanted):
                parents[id_], self.kinds[id_] = parent_of(id_, parent, kind), kind
            wanted = {up for id_ in wanted if (up := parents.get(id_)) is not None} - parents.keys()
        for id_ in parents:
            chain = []
            at: int | None = id_
            while at is not None and at not in masks:
                chain.append(at)
                at = parents[at]
            mask = 0 if at is None else masks[at]
            for link in reversed(chain):
                mask = masks[link] = mask | own_masks.get(link, 0)

    def chain(self, id_: int) -> list[int]:
        """From a node up."""
        found = [id_]
        while (up := self.parents[found[-1]]) is not None:
            found.append(up)
        return found

    def leads_down(self, permissions: EffectivePermissions, id_: int) -> bool:
        """A path token's metalake is blocked, and yet it is the way to its systems."""
        return not permissions.is_blocked(self.masks[id_] | IN_SCOPE)

    def unread(self, permissions: EffectivePermissions, ancestors: Iterable[int]) -> dict[int, list[int]]:
        holding = (id_ for id_ in ancestors if self.kinds[id_] not in _WITHOUT_COLUMNS)
        return {id_: self.chain(id_) for id_ in holding if Right.READ not in permissions.rights(self.masks[id_])}


def _walk_up(db: Connection, permissions: EffectivePermissions, enrolled: Iterable[int]) -> None:
    """From every node that has a mask, to find the visible ancestors and the tables with hidden columns."""
    own = permissions.own_masks
    tree = Ancestry(db, own, {*own, *permissions.metalakes})
    parents, kinds, masks = tree.parents, tree.kinds, tree.masks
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
            at: int | None = id_
            while at is not None and at not in ancestors:
                if tree.leads_down(permissions, at):
                    ancestors.add(at)
                at = parents[at]
    permissions.unread = tree.unread(permissions, ancestors & parents.keys())
    permissions.hides_vocabulary |= permissions.is_scoped
    reads_all = all(Right.READ in permissions.rights(masks[id_]) for id_ in permissions.metalakes)
    permissions.sees_everything = reads_all and not (permissions.is_scoped or is_any_blocked)
