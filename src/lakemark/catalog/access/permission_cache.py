"""Keeping effective permissions between requests. Each read checks them in its own snapshot, so they are never stale.

What follows from rules holds for an epoch. Owners change far more often, so those changes are read from the log.
"""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from lakemark.catalog.access.effective_permissions import Basis, EffectivePermissions, basis_of, holders_of, work_out
from lakemark.catalog.access.ownership import Owning
from lakemark.model import urns
from lakemark.model.records import Caller
from lakemark.store import access_queries, log, roles, twins
from lakemark.store.database import Connection, NeedsThread
from lakemark.store.roles import Stamp

_CACHED_ENTRIES = 2_000_000
_CACHED_CALLERS = 1000
# Past this many changes, listing what a caller owns is likely to be quicker than reading them.
_LONGEST_GAP = 5000
_NO_RIGHTS = EffectivePermissions(is_scoped=True, own_masks={}, hides_vocabulary=True)


class _Known(NamedTuple):
    stamp: Stamp
    # The URNs of the caller and its groups.
    owners: list[str]
    owning: Owning


@dataclass
class _Shared:
    """What follows from a basis in an epoch. One thread works it out, and the others wait for that."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    permissions: EffectivePermissions | None = None


def permissions_of(db: Connection, caller: Caller) -> EffectivePermissions:
    if not caller.verified:
        return _NO_RIGHTS
    key = caller.name, caller.groups, caller.has_unknown_groups, caller.catalogs
    cache: dict[object, _Known] = db.memo.setdefault("permissions", {})
    known, stamp = cache.get(key), roles.stamp(db)
    if known is None or known.stamp != stamp:
        if not (known := known and _caught_up(db, known, stamp)):
            known = _work_out(db, caller, stamp)
            held = {id(one.owning.permissions): one.owning.permissions.size for one in list(cache.values())}
            if len(cache) >= _CACHED_CALLERS or sum(held.values()) > _CACHED_ENTRIES:
                cache.clear()
                db.memo.pop("rules", None)
        cache[key] = known
    return known.owning.permissions


def _caught_up(db: Connection, known: _Known, stamp: Stamp) -> _Known | None:
    old, owning = known.stamp, known.owning
    if old.epoch != stamp.epoch or not 0 < stamp.revision - old.revision <= _LONGEST_GAP:
        return None
    # The time tells this log from one that lost its end in a fail-over.
    if log.time_of(db, old.revision) != old.time:
        return None
    if changed := access_queries.owners_changed(db, old.revision):
        changed.update(twins.wholes_of(db, changed))
        if not changed.isdisjoint(owning.base.metalakes):
            return None
        owned, before = access_queries.owned_among(db, known.owners, changed), set(filter(owning.owns, changed))
        if owned != before:
            owning = owning.changed(db, owned - before, before - owned)
    return _Known(stamp, known.owners, owning)


def _work_out(db: Connection, caller: Caller, stamp: Stamp) -> _Known:
    if db.is_on_loop:
        raise NeedsThread
    holders = holders_of(db, caller)
    owners = [urns.make("corpuser" if kind == "user" else "corpGroup", urns.escape(name)) for kind, name in holders]
    owned = access_queries.owned_by(db, owners)
    metalakes = owned.intersection(access_queries.metalakes(db))
    base = _from_rules(db, basis_of(db, caller, holders, metalakes), stamp.epoch)
    return _Known(stamp, owners, Owning.of(db, base, owned - metalakes))


def _from_rules(db: Connection, basis: Basis, epoch: int) -> EffectivePermissions:
    kept_in, kept = db.memo.get("rules", (None, {}))
    if kept_in != epoch:
        db.memo["rules"] = epoch, (kept := {})
    shared: _Shared = kept.setdefault(basis, _Shared())
    with shared.lock:
        shared.permissions = shared.permissions or work_out(db, basis)
        return shared.permissions
