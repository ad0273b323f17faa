"""What an overview needs for its buttons: who may press each, and what pressing it would do."""

from typing import Any, NamedTuple

from lakemark.catalog.access import abilities
from lakemark.catalog.assets.entity_details import EntityDetails
from lakemark.catalog.core.relations import present
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.governance import nesting
from lakemark.catalog.governance.blocks import blocks_into
from lakemark.model.access import Right
from lakemark.model.records import Node
from lakemark.web.edits import WORDS
from lakemark.web.text import sorted_by_name


class Word(NamedTuple):
    """A tag, a term, a group of terms or a domain, on its own page."""

    may_redefine: bool
    may_delete: bool
    # The terms and groups in a group, or the subdomains of a domain.
    held: list[Node]


def tools_of(snapshot: Snapshot, details: EntityDetails) -> dict[str, Any]:
    card, at = details.subject.card, details.subject.at
    node, word = card.node, None
    if node.kind in WORDS and at is None and node.is_present:
        held = sorted_by_name(nesting.children_of(snapshot, node))
        word = Word(abilities.may_redefine(snapshot, node), abilities.may_delete(snapshot, node), held)
    labels = {one.urn for own in (card, *details.columns) for one in own.terms} | {one.urn for one in details.domains}
    paths = nesting.paths_of(snapshot, [node, *present(snapshot, labels, at)], at)
    # A rule on a tag can lock one column of a table that is open.
    columns = [column.node for column in details.columns] if at is None else []
    return {
        "word": word,
        "paths": paths,
        "blocks": blocks_into(snapshot, node, at),
        "writable": abilities.having(snapshot, columns, Right.WRITE),
        "taggable": abilities.having(snapshot, columns, Right.WRITE | Right.APPLY_TAG),
    }
