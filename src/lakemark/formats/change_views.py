"""A change as `/v1/changes` and webhooks show it."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from lakemark.model.records import Change, Transition, iso_time

ChangeType = Literal["UPSERT", "DELETE", "PURGED"]


class ChangeView(Struct):
    revision: int
    urn: str
    aspect: str
    type: ChangeType
    value: Any
    previous: Any
    actor: str
    time: Annotated[str, Meta(description="ISO 8601, in UTC.")]
    run: str | None
    successor: Annotated[
        str | UnsetType, Meta(description="For a deletion in a rename or a merge: what carried on.")
    ] = UNSET


def raw_json(value: bytes | None) -> Raw | None:
    return Raw(value) if value else None


def type_of(change: Change) -> ChangeType:
    return "DELETE" if change.value is None else "PURGED" if change.is_purged else "UPSERT"


def view_of(transition: Transition) -> ChangeView:
    change = transition.change
    return ChangeView(
        change.revision,
        change.urn,
        change.aspect,
        type_of(change),
        raw_json(change.value),
        raw_json(transition.before),
        change.actor,
        iso_time(change.time),
        change.run,
        transition.successor or UNSET,
    )
