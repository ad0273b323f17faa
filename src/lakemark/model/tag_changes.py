"""The log's record of a tag that lineage has brought or taken away, and why."""

from typing import Literal

import msgspec
from msgspec import Struct

from lakemark.model import urns
from lakemark.model.errors import clip

# Stands where the log has an aspect's name. Only the commit writes these entries, and no entity holds one as a value.
TAG_PROPAGATION = "tagPropagation"

CauseKind = Literal["tag", "lineage", "mask", "block", "switch", "deletion", "rename", "merge", "detached", "move"]
# For a tag that came, and for one that went.
_REASONS: dict[CauseKind, tuple[str, str]] = {
    "tag": ("it was attached to {urn}", "it was removed from {urn}"),
    "lineage": ("the lineage {edge} was added", "the lineage {edge} was removed"),
    "mask": ("the lineage {edge} no longer masks", "the lineage {edge} now masks"),
    "block": ("the lineage {edge} was unblocked", "the lineage {edge} was blocked"),
    "switch": ("its propagation was switched on", "its propagation was switched off"),
    "deletion": ("{urn} was restored", "{urn} was deleted"),
    "rename": ("{urn} was renamed",) * 2,
    "merge": ("{urn} was merged into it",) * 2,
    "detached": ("lineage still brings it, though it is no longer attached",) * 2,
    "move": ("{urn} was moved",) * 2,
}


class Cause(Struct, frozen=True, omit_defaults=True):
    kind: CauseKind
    # The change that did it.
    revision: int
    # What was tagged, switched, deleted, renamed or merged; for an edge, the entity that states or blocks it.
    urn: str
    upstream: str | None = None
    downstream: str | None = None

    @property
    def urns(self) -> set[str]:
        return {urn for urn in (self.urn, self.upstream, self.downstream) if urn}


class TagChange(Struct):
    tag: str
    change: Literal["added", "removed"]
    # None for a reader who may not see what it names.
    cause: Cause | None

    @property
    def is_added(self) -> bool:
        return self.change == "added"


read_tag_change = msgspec.json.Decoder(TagChange).decode


def reason(cause: Cause | None, is_added: bool) -> str:
    """To end a sentence about a tag with."""
    if cause is None:
        return "because of a change upstream"
    up, down, urn = (clip(urns.label(one)) if one else "" for one in (cause.upstream, cause.downstream, cause.urn))
    return "because " + _REASONS[cause.kind][not is_added].format(urn=urn, edge=f"{up} → {down}")
