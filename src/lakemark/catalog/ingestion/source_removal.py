"""Removing a source: its schedule, its connection and, if asked, all that it holds."""

from msgspec import Struct

from lakemark.catalog.assets import systems
from lakemark.catalog.assets.browsing import with_hidden_descendants
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model import addresses
from lakemark.model.access import Right
from lakemark.model.errors import Conflict
from lakemark.model.records import Node, State
from lakemark.model.twins import is_twin
from lakemark.store import jobs, schedules

_CONNECTION = (addresses.URL, addresses.USER, addresses.PASSWORD, addresses.DATABASE, addresses.DRIVER)


class Removal(Struct):
    name: str
    had_connection: bool
    had_schedule: bool
    # The live ones that the caller can see.
    tables: int
    # Whether the system went, with all that it held.
    deleted: bool


def count_tables(snapshot: Snapshot, system: Node) -> int:
    below = snapshot.authorizer.visible(with_hidden_descendants(snapshot, system, columns=False))
    return sum(node.kind == "dataset" and node.state == State.LIVE and not is_twin(node) for node in below)


@operation
def remove(edit: Editor, secrets: Secrets, system: Node, delete_tables: bool) -> Removal:
    """Unless its tables are deleted, the system stays to hold them. It can then be connected again."""
    edit.authorizer.require(system, Right.MANAGE, "remove")
    db, properties = unfiltered(edit), systems.properties(edit, system)
    is_deleted = delete_tables or not with_hidden_descendants(edit, system, columns=False)[1:]
    had_schedule = schedules.of_system(db, system.id) is not None
    removal = Removal(system.name, addresses.URL in properties, had_schedule, count_tables(edit, system), is_deleted)
    if is_deleted:
        if running := [job for job in jobs.unfinished(db) if job.subject == system.id and job.status == "running"]:
            raise Conflict(f'job {running[0].id} is writing to "{system.name}"; remove it when that has ended')
        edit.hard_delete(system)
    elif removal.had_connection:
        # The secrets go first, as forgetting them needs no right to reveal them.
        secrets.store(edit, system.urn, dict.fromkeys(_CONNECTION))
        edit.set_properties(system, {name: value for name, value in properties.items() if name not in _CONNECTION})
    schedules.delete_of(db, [system.id])
    return removal
