"""Adding what a caller owns to its permissions. A change of owner costs the same however much the rules cover."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from lakemark.catalog.access.effective_permissions import IS_OWNED, Ancestry, EffectivePermissions, allowing
from lakemark.model import access
from lakemark.store import access_queries
from lakemark.store.database import Connection

_OWNER = allowing(access.OWNER) | IS_OWNED


class Owning(NamedTuple):
    """Nothing in it is ever changed, as reads of earlier snapshots may still use it."""

    base: EffectivePermissions
    permissions: EffectivePermissions
    # By ancestor, how many owned nodes it leads down to.
    ways: Counter[int]
    # Those of the unread ancestors that owning does not open either.
    closed: set[int]

    @classmethod
    def of(cls, db: Connection, base: EffectivePermissions, owned: set[int]) -> "Owning":
        return cls(base, base, Counter(), set()).changed(db, owned, ())

    def owns(self, id_: int) -> bool:
        return bool(self.permissions.own_masks.get(id_, 0) & IS_OWNED)

    def changed(self, db: Connection, gained: Collection[int], lost: Collection[int]) -> "Owning":
        """The tree and the rules must be as they were."""
        base, old = self.base, self.permissions
        if not (gained or lost or base.unread):
            return self
        own, ways, unread = old.own_masks.copy(), self.ways.copy(), old.unread.copy()
        tree = Ancestry(db, base.own_masks, {*gained, *lost})
        for ids, step in ((gained, 1), (lost, -1)):
            for id_ in ids:
                own[id_] = base.own_masks.get(id_, 0) | (_OWNER if step > 0 else 0)
                if not own[id_]:
                    del own[id_]
                if not base.is_blocked(tree.masks[id_]):
                    above = [up for up in tree.chain(id_)[1:] if tree.leads_down(base, up)]
                    ways.update(dict.fromkeys(above, step))
                    unread |= tree.unread(base, above)
        new, ways = replace(old, own_masks=own, unread=unread), +ways
        if ways.keys() != self.ways.keys():
            new.visible_ancestors = base.visible_ancestors | ways.keys()
        shown = unread.keys() & new.visible_ancestors
        closed = {id_ for id_ in shown if not any(own.get(up, 0) & IS_OWNED for up in unread[id_])}
        if closed != self.closed:
            new.with_hidden_columns = {*base.with_hidden_columns, *closed, *access_queries.twins_of(db, closed)}
        return Owning(base, new, ways, closed)
