"""External sources: connectors that run elsewhere, and keep their settings and report their jobs here."""

from typing import Any

from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.secrets.vault import Secrets
from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.records import Node
from lakemark.model.secret_masks import masked, refuse_masks
from lakemark.model.structures import RECORD


class SourceChange(Struct):
    """What is None stays."""

    type: str | None = None
    # Its secret values are sealed, at any depth.
    config: Json | None = None
    active: bool | None = None


@operation
def create(edit: Editor, secrets: Secrets, external_id: str, details: SourceChange) -> Node:
    urn = edit.new_urn(external_id.strip(), lambda name: urns.make("source", urns.escape(name)))
    edit.put(urn, RECORD, {"externalId": external_id})
    update(edit, secrets, urn, details)
    return edit.existing(urn)


@operation
def update(edit: Editor, secrets: Secrets, urn: str, change: SourceChange) -> None:
    record = edit.current(urn, RECORD)
    facts: Json = {"config": {}, **record.get("metadata", {})}
    found: dict[str, str] = {}
    if change.config is not None:
        facts["config"] = _without_secrets(change.config, "config", found)
    if change.active is not None:
        facts["active"] = change.active
    edit.update(urn, RECORD, metadata=facts, type=change.type or record.get("type"))
    secrets.store(edit, urn, found)


def _without_secrets(value: Any, path: str, found: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _without_secrets(item, f"{path}.{name}", found) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item, f"{path}.{at}", found) for at, item in enumerate(value)]
    given = value if isinstance(value, str) else codec.encode(value).decode()
    refuse_masks({path: given})
    if value is None or isinstance(value, bool) or masked(path, given) == given:
        return value
    found[path.replace("\x00", "")] = given
    return masked(path, given)
