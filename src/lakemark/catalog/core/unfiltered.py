"""The exception to filtered reads. No door may import this."""

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.store.database import Connection


def unfiltered(snapshot: Snapshot) -> Connection:
    """The store itself, with all that is hidden from the caller. Nothing read here may reach a reply unchecked."""
    return snapshot._db
