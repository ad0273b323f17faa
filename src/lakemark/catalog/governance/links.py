"""Links from an entity to pages elsewhere. A link is known by its URL and its label together."""

from typing import NamedTuple

from lakemark.catalog.core.editor import Editor, operation
from lakemark.model.codec import Json
from lakemark.model.errors import AlreadyExists, Invalid, NotFound, clip
from lakemark.model.records import Node

_LINKS = "institutionalMemory"


class Link(NamedTuple):
    url: str
    label: str
    # Whether to show it beside the entity's name. None leaves that as it is.
    is_prominent: bool | None = None


@operation
def add(edit: Editor, node: Node, link: Link, may_exist: bool = False) -> None:
    entries = _entries(edit, node)
    if may_exist and any(_is(one, link) for one in entries):
        replace(edit, node, link, link)
    else:
        _check(link, entries)
        edit.put(node.urn, _LINKS, {"elements": [*entries, {"createStamp": edit.stamp, **_fields(link)}]})


@operation
def replace(edit: Editor, node: Node, old: Link, new: Link) -> None:
    """It keeps its place in the list."""
    entries = _entries(edit, node)
    if (entry := next((one for one in entries if _is(one, old)), None)) is None:
        raise NotFound(f'"{clip(node.name)}" has no link "{clip(old.label)}" to that URL')
    _check(new, [one for one in entries if one is not entry])
    changed = {**entry, **_fields(new), "updateStamp": edit.stamp}
    edit.put(node.urn, _LINKS, {"elements": [changed if one is entry else one for one in entries]})


@operation
def remove(edit: Editor, node: Node, url: str, label: str | None) -> None:
    """With no label, every link to the URL."""
    entries = _entries(edit, node)
    kept = [one for one in entries if one["url"] != url or label not in (None, one["description"])]
    if kept != entries:
        edit.put(node.urn, _LINKS, {"elements": kept})


def _entries(edit: Editor, node: Node) -> list[Json]:
    entries: list[Json] = edit.current(node.urn, _LINKS).get("elements", [])
    return entries


def _is(entry: Json, link: Link) -> bool:
    return (entry["url"], entry["description"]) == (link.url, link.label)


def _check(link: Link, others: list[Json]) -> None:
    if not link.url.strip():
        raise Invalid("a link needs a URL")
    if any(_is(one, link) for one in others):
        raise AlreadyExists(f'there is a link "{clip(link.label)}" to that URL already')


def _fields(link: Link) -> Json:
    settings = {} if link.is_prominent is None else {"settings": {"showInAssetPreview": link.is_prominent}}
    return {"url": link.url, "description": link.label, **settings}
