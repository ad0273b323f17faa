"""What entities are found through: the labels that they carry, and their ancestors.

A document holds only the URNs and ids of these, so a rename changes one document. A query looks its words up in the
field `called` first, and then asks for whatever carries, or is below, the things that it found.
"""

from collections.abc import Mapping
from typing import Protocol

from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.placement import ALIASES
from lakemark.model.records import Node
from lakemark.search.analysis import indexed, words
from lakemark.search.clauses import Clause, Phrase
from lakemark.search.fields import CALLED, LABEL_FIELDS, OWNER_KINDS
from lakemark.search.relevance import stem

ANCESTOR_KINDS = ("container", "dataPlatform", "dataPlatformInstance", "metalake")
# These have a document even if they are only named, and never declared.
NAMED_KINDS = (*LABEL_FIELDS, *ANCESTOR_KINDS)
_PEOPLE_S_NAMES = (("corpUserInfo", "fullName"), ("corpUserEditableInfo", "displayName"))
_STEM = "~"
_NAME_CHARS = 1000


class Names(Protocol):
    """`called` is a clause on the field of that name."""

    def related(self, called: Clause) -> Clause:
        """What a plain word finds through labels and ancestors."""

    def carrying(self, field: str, called: Clause, text: str) -> Clause:
        """What has such a label in a field. If some labels are called just `text`, only they count."""

    def tagged(self, called: Clause, text: str) -> Clause:
        """The same for effective tags. `text` can also be a URN."""


def called(node: Node, aspects: Mapping[str, Json]) -> list[str]:
    names = [node.name, urns.short_name(node.urn) if answers_to_id(node, aspects) else None]
    names += [aspects.get(aspect, {}).get(field) for aspect, field in _PEOPLE_S_NAMES]
    lines = [line for name in dict.fromkeys(names) if name for line in indexed(name[:_NAME_CHARS])]
    return [*lines, " ".join(_STEM + stem(word) for line in lines for word in line.split())]


def answers_to_id(node: Node, aspects: Mapping[str, Json]) -> bool:
    """Whether the id in its URN is one of its names, and not a former name or a hash."""
    if node.kind == "tag":
        return ALIASES not in aspects
    if node.kind in ANCESTOR_KINDS:
        return False
    # Such as `Classification.Sensitive`, for a term that is called Sensitive.
    return node.kind in OWNER_KINDS or words(urns.short_name(node.urn).rpartition(".")[2]) == words(node.name)


def in_any_form(word: str) -> Clause:
    return Phrase(CALLED, (_STEM + stem(word),))
