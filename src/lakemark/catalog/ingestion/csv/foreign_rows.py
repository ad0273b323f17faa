"""Rows whose external id another system holds. Ids are unique across systems, so such a row would change that one."""

from collections.abc import Sequence

from lakemark.catalog.assets.structures import read_structures
from lakemark.catalog.core.identity import Resolver
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.csv.upload import Upload
from lakemark.model import urns
from lakemark.model.errors import clip
from lakemark.model.records import Node
from lakemark.model.structures import STRUCTURE, Fault, space_of
from lakemark.store import external_ids, nodes
from lakemark.store.database import Connection


def check(snapshot: Snapshot, upload: Upload, numbers: Sequence[int], systems: Sequence[Node]) -> set[str]:
    """Adds a fault to the upload for each of these rows that is held outside `systems`.

    Gives the rows that are there only because both ends of a relation must be in the upload. They are not to be stored.
    """
    db = unfiltered(snapshot)
    if not _may_be_foreign(db, upload.scratch.keys(numbers), systems):
        return set()
    rows = upload.scratch.rows(numbers)
    ids = [row.external_id for row in rows.values()]
    by_urn = nodes.by_urns(db, [id_ for id_ in ids if id_.startswith("urn:li:") and "\x00" not in id_])
    held = {id_: node for id_, node in by_urn.items() if node.exists and space_of(node.kind) == STRUCTURE}
    held |= external_ids.nodes_of(db, STRUCTURE, ids)
    known = nodes.with_ancestors(db, held.values())
    chains = {
        number: [*above, node]
        for number, row in rows.items()
        if (node := held.get(row.external_id)) and _is_outside(above := nodes.ancestors_in(known, node), systems)
    }
    ours = _once_ours(snapshot, upload, chains, systems)
    foreign = {number: chain for number, chain in sorted(chains.items()) if number not in ours}
    visible = snapshot.authorizer.visible_ids([chain[-1].id for chain in foreign.values()])
    related = [chain[-1] for number, chain in foreign.items() if upload.is_only_related(number)]
    stored = {one.row.external_id: (one.row.name, one.row.type) for one in read_structures(snapshot, related)}
    references = {row.external_id for row in rows.values() if stored.get(row.external_id) == (row.name, row.type)}
    for number, chain in foreign.items():
        if (row := rows[number]).external_id not in references:
            holder = f'the system "{chain[1].name}"' if chain[-1].id in visible else "another system"
            message = f'{holder} holds the external id "{clip(row.external_id)}"; ids must differ across systems'
            upload.fault(Fault(upload.label_of(number), row.line, message))
    return references


def _may_be_foreign(db: Connection, keys: list[str], systems: Sequence[Node]) -> bool:
    """Going by their parents, which are far fewer than the rows."""
    if any(key.startswith("urn:li:") for key in keys):
        return True
    parents = nodes.by_ids(db, external_ids.parents_of(db, STRUCTURE, keys)).values()
    known = nodes.with_ancestors(db, parents)
    return any(_is_outside([*nodes.ancestors_in(known, parent), parent], systems) for parent in parents)


def _is_outside(above: list[Node], systems: Sequence[Node]) -> bool:
    return len(above) > 1 and above[1] not in systems


def _once_ours(snapshot: Snapshot, upload: Upload, chains: dict[int, list[Node]], systems: Sequence[Node]) -> set[int]:
    """Rows that were loaded here, and that a merge or a crawl has moved. They have this system's URN for their path."""
    if not (chains and systems):
        return set()
    home, paths = Resolver(snapshot).home(systems[0]), upload.paths(list(chains))
    heads = {number: chain[-2] if chain[-1].kind == urns.COLUMN else chain[-1] for number, chain in chains.items()}
    own = {number: home.urns_of(head.kind, paths[number])[0] for number, head in heads.items()}
    meant = nodes.by_urns(unfiltered(snapshot), {urn for urn in own.values() if "\x00" not in urn})
    return {number for number, head in heads.items() if meant.get(own[number]) == head}
