"""Changing a structure together with all that lies below it."""

from collections.abc import Sequence

from lakemark.catalog.assets.browsing import with_hidden_descendants
from lakemark.catalog.core.deletion import soft_delete
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.governance.domains import DOMAINS, assign
from lakemark.model import urns
from lakemark.model.records import Node
from lakemark.model.structures import CONFIDENTIALITY


@operation
def update(edit: Editor, structure: Node, confidential: bool | None, domains: Sequence[Node], inherit: bool) -> None:
    """With `inherit`, its descendants too. None and no domains each leave what is there."""
    targets = with_hidden_descendants(edit, structure, columns=True) if inherit else [structure]
    edit.preload(targets)
    for target in targets:
        if confidential is not None:
            edit.ensure(target.urn, CONFIDENTIALITY, {"confidential": True} if confidential else None)
        if not domains or DOMAINS not in edit.registry.entities[target.kind].aspects:
            continue
        if target.kind == urns.COLUMN and target.id != structure.id:
            # A column with no domain of its own has its table's.
            edit.ensure(target.urn, DOMAINS, None)
        else:
            assign(edit, [target], domains)


@operation
def delete(edit: Editor, structure: Node, soft: bool) -> None:
    """A column leaves its table's schema either way."""
    if soft or structure.kind == urns.COLUMN:
        soft_delete(edit, with_hidden_descendants(edit, structure, columns=False))
    if not soft:
        edit.hard_delete(structure)
