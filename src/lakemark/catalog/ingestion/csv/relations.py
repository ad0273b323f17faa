"""What ties loaded structures together besides the tree: further parents, and the hashes of a graft's ancestors."""

from collections.abc import Collection, Iterable, Mapping

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.csv.digests import Digest, share
from lakemark.model import urns
from lakemark.model.records import Node, State
from lakemark.model.structures import DEFAULT_RELATION, OTHER_PARENTS, RECORD, STRUCTURE
from lakemark.store import nodes

_TYPES = "relationTypes"


def relation_types(snapshot: Snapshot) -> list[str]:
    """A type's id is its position, counted from 1."""
    metalake = snapshot.node(urns.DEFAULT_METALAKE)
    assert metalake is not None
    return [DEFAULT_RELATION, *snapshot.load_one(metalake, _TYPES).value(_TYPES).get("names", ())]


@operation
def register_relation_types(edit: Editor, names: Iterable[str]) -> None:
    known = relation_types(edit)
    if new := sorted(set(names) - set(known)):
        edit.put(urns.DEFAULT_METALAKE, _TYPES, {"names": known[1:] + new})


def set_other_parents(edit: Editor, parents: Mapping[str, list[tuple[str, str]]], foreign: Collection[str]) -> None:
    """`parents` has (parent, relation type) pairs by child, all as external ids. `foreign` children keep theirs too."""
    known = edit.by_external_ids(STRUCTURE, {*parents, *(id_ for pairs in parents.values() for id_, _ in pairs)})
    edit.preload([known[child] for child in parents if child in known])
    for child, pairs in parents.items():
        if child in known:
            listed = [{"urn": known[id_].urn, "type": relation} for id_, relation in sorted(pairs) if id_ in known]
            kept = edit.current(known[child].urn, OTHER_PARENTS).get("parents", []) if child in foreign else []
            edit.ensure(known[child].urn, OTHER_PARENTS, {"parents": kept + [one for one in listed if one not in kept]})
    register_relation_types(edit, (relation for pairs in parents.values() for _, relation in pairs))


def rehash_upwards(edit: Editor, start: Node) -> None:
    """After a graft, its parent has a new version and that parent's ancestors a new time."""
    for node in next(edit.ancestor_chains([start]))[:1:-1]:
        record = edit.current(node.urn, RECORD)
        if (old := Digest.parse(record.get("digest"))) is None:
            continue
        children = [child for child in nodes.all_children(unfiltered(edit), node.id) if child.state == State.LIVE]
        records = (stored.value(RECORD) for stored in edit.load(children, [RECORD]))
        digests = [d for one in records if "nestedIn" not in one and (d := Digest.parse(one.get("digest")))]
        sums = (sum(share(digest[at], DEFAULT_RELATION) for digest in digests) for at in (0, 2))
        new = Digest.of(old.own, *sums)
        edit.update(node.urn, RECORD, digest=str(new), version=record.get("version", 0) + (new.local != old.local))
        edit.flush()
