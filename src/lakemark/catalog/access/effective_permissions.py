"""Where one caller stands: the nodes that its grants, its tag rules and its ownerships put a mark on.

A node's mask is the OR of the marks on its chain, and its rights follow from the mask. So granting on a system of a
million descendants is one mark, and checking a table is two lookups.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from lakemark.model import access, urns
from lakemark.model.access import EVERY_RIGHT, RIGHT_BITS, Holder
from lakemark.model.records import Caller
from lakemark.store import access_queries, accounts, roles
from lakemark.store.database import Connection

DENIED_READ = access.READ << RIGHT_BITS
IS_CONFIDENTIAL, IN_SCOPE = 1 << 2 * RIGHT_BITS, 1 << 2 * RIGHT_BITS + 1
_CACHED_MARKS = 2_000_000
_CACHED_CALLERS = 1000


@dataclass
class EffectivePermissions:
    epoch: int
    # With a path token, only what lies in its systems counts.
    is_scoped: bool
    marks: dict[int, int]
    # Seen without being granted, as the way to something that is.
    visible_ancestors: set[int] = field(default_factory=set)
    # Seen, but with columns that are not.
    has_hidden_columns: set[int] = field(default_factory=set)
    marked_columns: set[int] = field(default_factory=set)
    with_denied_columns: set[int] = field(default_factory=set)
    metalakes: list[int] = field(default_factory=list)
    hides_vocabulary: bool = False
    sees_everything: bool = False
    # The masks of nodes that have children, as far as they have been needed.
    masks: dict[int, int] = field(default_factory=dict)
    # The rights on nodes that were asked about by id, and the URNs that were found to be seen.
    settled: dict[int, int] = field(default_factory=dict)
    seen_urns: set[str] = field(default_factory=set)
    # By mask and kind, the rights of a node that is not in the passage.
    verdicts: dict[tuple[int, str], int] = field(default_factory=dict)
    _marked: dict[int, set[int]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """A URN takes the memory of two numbers."""
        return len(self.marks) + len(self.masks) + len(self.settled) + 2 * len(self.seen_urns)

    def is_blocked(self, mask: int) -> bool:
        if mask & DENIED_READ or (self.is_scoped and not mask & IN_SCOPE):
            return True
        return bool(mask & IS_CONFIDENTIAL) and not mask & ~(mask >> RIGHT_BITS) & access.CONFIDENTIAL

    def rights(self, mask: int) -> int:
        if self.is_blocked(mask):
            return 0
        allowed = mask & ~(mask >> RIGHT_BITS) & EVERY_RIGHT
        return allowed & (access.READ | access.REVEAL | access.SEE_SYSTEM) if self.is_scoped else allowed

    def marked(self, bits: int) -> set[int]:
        """Shared: do not change it."""
        if bits not in self._marked:
            self._marked[bits] = {id_ for id_, mark in self.marks.items() if mark & bits}
        return self._marked[bits]


def parent_of(id_: int, parent: int | None, kind: str) -> int | None:
    """What has no place in the tree counts as the default metalake's."""
    return access_queries.DEFAULT_METALAKE_ID if parent is None and kind != "metalake" else parent


def permissions_of(db: Connection, caller: Caller) -> EffectivePermissions:
    """The epoch is read in the caller's own snapshot, so a cached standing is never a stale one."""
    epoch, key = roles.epoch(db), (caller.name, caller.groups, caller.catalogs)
    cache: dict[object, EffectivePermissions] = db.memo.setdefault("standings", {})
    if (known := cache.get(key)) is None or known.epoch != epoch:
        known = _work_out(db, caller, epoch)
        held = list(cache.values())
        if len(held) >= _CACHED_CALLERS or sum(one.size for one in held) > _CACHED_MARKS:
            cache.clear()
        cache[key] = known
    return known


def holders_of(db: Connection, caller: Caller) -> list[Holder]:
    groups = {*caller.groups, *accounts.groups_of(db, caller.name)}
    return [Holder("user", caller.name), *(Holder("group", name) for name in sorted(groups))]


def _work_out(db: Connection, caller: Caller, epoch: int) -> EffectivePermissions:
    if caller.catalogs and (account := accounts.account(db, caller.name)) and account.admin:
        permissions = EffectivePermissions(
            epoch, True, dict.fromkeys(caller.catalogs, EVERY_RIGHT & ~access.SEEN | IN_SCOPE)
        )
        _walk_up(db, permissions, [])
        return permissions
    holders = holders_of(db, caller)
    found: dict[int, int] = defaultdict(int)

    def mark(ids: Iterable[int], bits: int) -> None:
        for id_ in ids:
            found[id_] |= bits

    grants = roles.grants_of(db, roles.held_by(db, [holder.key for holder in holders]))
    exempt = {(grant.node, grant.privilege) for grant in grants if grant.effect == "only"}
    rules = {(g.node, g.by_tag, g.privilege, g.effect == "allow") for g in grants if g.effect != "only"}
    rules |= {(g.node, 1, g.privilege, False) for g in roles.restrictions(db) if (g.node, g.privilege) not in exempt}
    for node, by_tag, name, allows in rules:
        privilege = access.PRIVILEGES[name]
        bits = privilege.allows if allows else privilege.denies << RIGHT_BITS
        mark(access_queries.carriers(db, node, deleted_too=not allows) if by_tag else (node,), bits)
    owners = [urns.make("corpuser" if kind == "user" else "corpGroup", urns.escape(name)) for kind, name in holders]
    mark(access_queries.owned_by(db, owners), access.OWNER)
    mark(access_queries.confidential(db), IS_CONFIDENTIAL)
    mark(caller.catalogs or (), IN_SCOPE)
    permissions = EffectivePermissions(
        epoch, caller.catalogs is not None, dict(found), metalakes=access_queries.metalakes(db)
    )
    entered = [] if permissions.is_scoped else roles.metalakes_of(db, [holder.key for holder in holders])
    _walk_up(db, permissions, entered if permissions.is_scoped else [*entered, access_queries.DEFAULT_METALAKE_ID])
    return permissions


def _walk_up(db: Connection, permissions: EffectivePermissions, entered: list[int]) -> None:
    """Walk up from every mark, to find the passage and the veiled tables."""
    places: dict[int, tuple[int | None, str]] = {}
    wanted = {*permissions.marks, *permissions.metalakes}
    while wanted:
        places.update({row[0]: (parent_of(*row), row[2]) for row in access_queries.places(db, wanted)})
        wanted = {up for id_ in wanted if id_ in places and (up := places[id_][0]) is not None} - places.keys()
    masks: dict[int, int] = {}
    for id_ in places:
        chain = []
        at: int | None = id_
        while at is not None and at not in masks:
            chain.append(at)
            at = places[at][0]
        mask = 0 if at is None else masks[at]
        for link in reversed(chain):
            mask = masks[link] = mask | permissions.marks.get(link, 0)
    permissions.visible_ancestors.update(id_ for id_ in entered if not permissions.is_blocked(masks.get(id_, 0)))
    is_any_blocked = False
    for id_ in permissions.marks.keys() & places.keys():
        parent, kind = places[id_]
        if kind == urns.COLUMN:
            permissions.marked_columns.add(id_)
        if kind == urns.COLUMN and parent is not None and permissions.marks[id_] >> RIGHT_BITS:
            permissions.with_denied_columns.add(parent)
        if permissions.is_blocked(masks[id_]):
            is_any_blocked = True
            permissions.hides_vocabulary |= kind in access.VOCABULARY or kind == "metalake"
            if kind == urns.COLUMN and parent is not None:
                permissions.has_hidden_columns.add(parent)
        elif (rights := permissions.rights(masks[id_])) and permissions.marks[id_] & (rights | IN_SCOPE):
            at = id_
            while at is not None and at not in permissions.visible_ancestors:
                # A path token's metalake is blocked, and yet it is the way to its systems.
                if not permissions.is_blocked(masks[at] | IN_SCOPE):
                    permissions.visible_ancestors.add(at)
                at = places[at][0]
    outer = (*access.SYSTEM_KINDS, "metalake", "container", urns.COLUMN)
    for id_ in permissions.visible_ancestors & places.keys():
        if places[id_][1] not in outer and not permissions.rights(masks[id_]) & access.READ:
            permissions.has_hidden_columns.add(id_)
    permissions.hides_vocabulary |= permissions.is_scoped
    reads_all = not permissions.is_scoped and all(
        permissions.rights(masks[id_]) & access.READ for id_ in permissions.metalakes
    )
    permissions.sees_everything = reads_all and not is_any_blocked
