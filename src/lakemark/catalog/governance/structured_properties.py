"""Setting structured properties. The commit holds every value to its property's definition."""

from collections.abc import Mapping, Sequence

from lakemark.catalog.core.editor import Editor, operation
from lakemark.model.errors import NotFound, clip
from lakemark.model.records import Node
from lakemark.model.structured_properties import DEFINITION, PROPERTIES


@operation
def assign(edit: Editor, node: Node, wanted: Mapping[str, Sequence[str | float] | None]) -> None:
    """By the URN of a property, its values, or None to remove it. Other properties stay."""
    old = edit.current(node.urn, PROPERTIES).get("properties", [])
    entries = {entry["propertyUrn"]: entry for entry in old}
    for urn, values in wanted.items():
        if values is None:
            entries.pop(urn, None)
            continue
        urn = edit.named(urn, "structuredProperty").urn
        if not edit.current(urn, DEFINITION):
            raise NotFound(f"{clip(urn)} has no definition")
        typed = [{"string" if isinstance(value, str) else "double": value} for value in values]
        if entries.get(urn, {}).get("values") != typed:
            entries[urn] = {"propertyUrn": urn, "values": typed}
    if list(entries.values()) != old:
        edit.put(node.urn, PROPERTIES, {"properties": list(entries.values())})
