"""A structure's versions, read from the log."""

from collections.abc import Iterator

from msgspec import Struct

from lakemark.catalog.assets.structures import Structure, read_structures
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.model.records import Change
from lakemark.model.structures import RECORD
from lakemark.store import log


class Version(Struct):
    number: int
    created: int
    updated: int
    # When the next one replaced it.
    replaced: int | None = None


def versions_of(snapshot: Snapshot, structure: Structure) -> list[Version]:
    found: list[Version] = []
    for change in _records(snapshot, structure):
        if not change.value:
            continue
        number = change.decoded().get("version", 0)
        # A structure that was erased and loaded again counts from 0.
        found = [version for version in found if version.number <= number]
        if found and found[-1].number == number:
            found[-1].updated, found[-1].replaced = change.time, None
        else:
            if found:
                found[-1].replaced = change.time
            found.append(Version(number, change.time, change.time))
    return found or [Version(0, structure.created, structure.updated)]


def _records(snapshot: Snapshot, structure: Structure) -> Iterator[Change]:
    after = 0
    while page := log.history(unfiltered(snapshot), structure.node.id, [RECORD], after):
        yield from (one.change for one in page)
        after = page[-1].change.revision


def as_it_was(snapshot: Snapshot, structure: Structure, version: Version) -> tuple[Structure | None, int | None]:
    """The structure just before a version was replaced, and that revision.

    A load writes parents before their children, so the children are then still the version's own.
    """
    if version.replaced is None:
        return structure, None
    at = log.revision_at(unfiltered(snapshot), version.replaced - 1)
    return next(
        iter(read_structures(snapshot, [*snapshot.by_ids([structure.node.id], at).values()], at)),
        None,
    ), at
