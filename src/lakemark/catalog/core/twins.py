"""Making and ending twins on purpose. The commit pairs by itself what DataHub's connectors send."""

from lakemark.catalog.core.editor import Editor
from lakemark.model.access import Right
from lakemark.model.codec import Json
from lakemark.model.errors import clip
from lakemark.model.records import Node
from lakemark.model.twins import SIBLINGS, TWIN_OF, Role, is_dbt


def try_to_set(edit: Editor, urn: str, node: Node | None, twin_of: Json) -> None:
    """Give an entity a whole, or with an empty value none. Without the rights to that it stays, with a warning."""
    old = edit.current(urn, TWIN_OF)
    if old == twin_of:
        return
    if edit.caller.limited and node is not None:
        wholes = edit.by_urns([value["entity"] for value in (old, twin_of) if value]).values()
        needed = Right.MANAGE if edit.current(urn, "ownership") else Right.WRITE
        if Right.MANAGE not in edit.authorizer.rights(node) or not all(
            needed in rights for rights in edit.authorizer.rights_on(wholes).values()
        ):
            edit.warnings.append(f"{clip(urn)} was not moved into or out of its table: that needs manage")
            return
    edit.put(urn, TWIN_OF, twin_of or None)


def are_siblings(one: Node, other: Node) -> bool:
    """Whether they could be: dbt's entity is never merged into a table, as its connector reads it back."""
    return one.kind == other.kind == "dataset" and is_dbt(one.urn) != is_dbt(other.urn)


def make_siblings(edit: Editor, one: Node, other: Node) -> None:
    dbt, table = (one, other) if is_dbt(one.urn) else (other, one)
    for node, sibling, kept in ((dbt, table, []), (table, dbt, edit.current(table.urn, SIBLINGS).get("siblings", []))):
        if sibling.urn not in (stored := edit.current(node.urn, SIBLINGS)).get("siblings", ()):
            edit.put(node.urn, SIBLINGS, {"primary": node is dbt, **stored, "siblings": [*kept, sibling.urn]})
    edit.ensure(dbt.urn, TWIN_OF, {"entity": table.urn, "role": Role.DBT.value})
