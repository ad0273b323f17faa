"""The further servers and platform instances by which tools know a system."""

from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.assets.browsing import with_hidden_descendants
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.identity import Resolver, Wish, claim
from lakemark.catalog.core.paging import in_batches
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.openlineage.identity import DatasetIdentity
from lakemark.model import limits
from lakemark.model.access import Right
from lakemark.model.errors import Invalid, TooLarge
from lakemark.model.locations import server_entry
from lakemark.model.minting import OTHER_NAMES
from lakemark.model.records import Node, State
from lakemark.model.twins import Role, is_twin, role_of


class OtherNames(Struct, forbid_unknown_fields=True):
    # Hosts, or OpenLineage namespaces.
    servers: list[str] = []
    instances: list[str] = []


def of_system(snapshot: Snapshot, system: Node) -> OtherNames:
    return OtherNames(**snapshot.load_one(system, OTHER_NAMES).value(OTHER_NAMES))


@operation
def change(edit: Editor, system: Node, add: OtherNames, remove: OtherNames) -> None:
    """A new name counts at once. The aliases that a removed one has given to tables stay."""
    edit.authorizer.require(system, Right.MANAGE, "change the other names of")
    old = OtherNames(**edit.current(system.urn, OTHER_NAMES))
    servers = _changed(old.servers, [*map(server_entry, add.servers)], [*map(server_entry, remove.servers)])
    instances = _changed(old.instances, [name.strip() for name in add.instances], remove.instances)
    edit.update(system.urn, OTHER_NAMES, servers=servers or None, instances=instances or None)
    edit.flush()
    if set(instances) - set(old.instances):
        _claim_urns(edit, system)
    if set(servers) - set(old.servers):
        DatasetIdentity(edit).meet_all(system)


def _changed(known: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> list[str]:
    if not all(0 < len(name) <= limits.NAME_CHARS and name.isprintable() for name in add):
        raise Invalid(f"another name must have 1 to {limits.NAME_CHARS} printable characters")
    unwanted = set(remove)
    names = [name for name in dict.fromkeys([*known, *add]) if name not in unwanted]
    if len(names) > limits.OTHER_NAMES:
        raise TooLarge(f"a system can have at most {limits.OTHER_NAMES} other servers, and as many instances")
    return names


def _claim_urns(edit: Editor, system: Node) -> None:
    resolver = Resolver(edit)
    home, below = resolver.home(system), edit.authorizer.visible(with_hidden_descendants(edit, system, columns=False))
    below = [node for node in below if role_of(node) in (None, Role.PARTITION)]
    for kind in ("container", "dataset"):
        for some in in_batches(node for node in below if node.kind == kind and node.state == State.LIVE):
            wishes = []
            for chain in edit.ancestor_chains(some):
                # A partition hangs under its table, and is named as if it lay beside that.
                above = [node for node in chain[2:-1] if node.kind == "container" or not is_twin(chain[-1])]
                path = tuple(node.name for node in (*above, chain[-1]))
                # The minter adds the database itself.
                path = path[1:] if path[0] == home.minter.database and len(path) > 1 + (kind == "dataset") else path
                wishes.append(Wish(path, chain[-2], repr(path)))
            edit.preload(some)
            for match in resolver.match(home, kind, wishes):
                if match.node:
                    claim(edit, match.urn, match.aliases)
            edit.flush()
