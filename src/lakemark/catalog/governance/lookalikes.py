"""Which tag, term, domain or person somebody may mean by a name that they typed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from lakemark.model import urns
from lakemark.model.records import Node

_SEPARATORS = re.compile(r"[\s._-]+")
_NEAR, _LIKENESS, _COMPARED_CHARS = 5, 0.8, 60


def lookalikes(known: Iterable[Node], name: str) -> list[Node]:
    """Those that differ from it only in case, accents or separators, by their name or by the id in their URN."""
    wanted = _folded(name)
    return [node for node in known if wanted in _spellings(node)]


def resembling(known: Sequence[Node], name: str) -> list[Node]:
    """The lookalikes, and then a few of which it may be a misspelling or a part."""
    wanted, by_name = _folded(name)[:_COMPARED_CHARS], defaultdict(list)
    for node in known:
        by_name[_folded(node.name)[:_COMPARED_CHARS]].append(node)
    near = get_close_matches(wanted, by_name, _NEAR, _LIKENESS) + sorted((o for o in by_name if wanted in o), key=len)
    found = [*lookalikes(known, name), *[node for one in dict.fromkeys(near) for node in by_name[one]][:_NEAR]]
    return list({node.id: node for node in found}.values())


def _spellings(node: Node) -> set[str]:
    id_ = urns.label(node.urn)
    return {_folded(one) for one in (node.name, id_, id_.partition("@")[0])}


def _folded(name: str) -> str:
    plain = "".join(char for char in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(char))
    return _SEPARATORS.sub("", plain) or plain
