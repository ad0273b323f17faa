"""The facets that give a dataset's other names, its lifecycle, and the tags and owners of datasets and jobs.

An event is worth storing without them, so one that cannot be read is left out with a warning.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple, TypeVar

from msgspec import Meta, Raw, Struct, field

from lakemark.formats.openlineage_names import locate, locate_table
from lakemark.model import codec, limits
from lakemark.model.errors import Invalid
from lakemark.model.locations import Location

Name = Annotated[str, Meta(pattern=r"^\s*[^\s\x00][^\x00]*$", max_length=limits.URN_CHARS)]
ABSENT = Raw(b"null")
F = TypeVar("F")
T = TypeVar("T")


class QualifiedName(Struct):
    namespace: Name
    name: Name


class _Facet(Struct):
    is_deleted: bool | None = field(default=None, name="_deleted")


class _Identifier(QualifiedName):
    type: str | None = None


class _Symlinks(_Facet):
    identifiers: list[_Identifier] | None = None


class _Lifecycle(_Facet, rename="camel"):
    lifecycle_state_change: str = ""
    previous_identifier: QualifiedName | None = None


class _Tag(Struct):
    key: Name
    value: str | bool | int | None = None
    field: str | None = None


class _Tags(_Facet):
    tags: list[_Tag] | None = None


class _Owner(Struct):
    name: Name
    type: str | None = None


class _Ownership(_Facet):
    owners: list[_Owner] | None = None


class _DbtConfig(Struct):
    materialized: str | None = None


class _DbtModel(_Facet):
    config: _DbtConfig = field(default_factory=_DbtConfig)


class Tag(NamedTuple):
    # Empty for the dataset or the job itself.
    column: str
    name: str


class Owner(NamedTuple):
    # A URN of DataHub's, or a name.
    who: str
    is_group: bool
    type: str


class Labels(NamedTuple):
    """None where the event does not say. An empty list withdraws what was said before."""

    tags: list[Tag] | None
    owners: list[Owner] | None


class Lifecycle(NamedTuple):
    # Such as DROP or RENAME.
    change: str = ""
    previous: Location | None = None


class FacetReader:
    def __init__(self) -> None:
        self.warnings: list[str] = []

    def links(self, symlinks: Raw) -> list[Location]:
        return self.read("symlinks", symlinks, _Symlinks, _links) or []

    def lifecycle(self, lifecycle: Raw) -> Lifecycle:
        return self.read("lifecycleStateChange", lifecycle, _Lifecycle, _lifecycle) or Lifecycle()

    def labels(self, tags: Raw, ownership: Raw) -> Labels:
        return Labels(self.read("tags", tags, _Tags, _tags), self.read("ownership", ownership, _Ownership, _owners))

    def is_ephemeral(self, dbt_model: Raw) -> bool:
        return self.read("dbt_model", dbt_model, _DbtModel, lambda facet: facet.config.materialized) == "ephemeral"

    def read(self, name: str, sent: Raw, shape: type[F], meaning: Callable[[F], T]) -> T | None:
        try:
            if sent == ABSENT:
                return None
            facet = codec.parse(sent, shape, "it is not valid")
            return meaning(shape() if isinstance(facet, _Facet) and facet.is_deleted else facet)
        except Invalid as error:
            self.warnings.append(f'a "{name}" facet was left out: {error}')
            return None


def _links(facet: _Symlinks) -> list[Location]:
    return [
        (locate_table if (one.type or "").upper() == "TABLE" else locate)(one.namespace, one.name)
        for one in facet.identifiers or ()
    ]


def _lifecycle(facet: _Lifecycle) -> Lifecycle:
    change, was = facet.lifecycle_state_change.upper(), facet.previous_identifier
    return Lifecycle(change, locate(was.namespace, was.name) if was and change == "RENAME" else None)


def _tags(facet: _Tags) -> list[Tag]:
    """A plain label comes with the value "true", or with its key again."""
    found = set()
    for tag in facet.tags or ():
        key, value = tag.key.strip(), "" if tag.value is None else str(tag.value).strip()
        is_plain = value.lower() in ("", "true", key.lower())
        found.add(Tag((tag.field or "").strip(), key if is_plain else f"{key}:{value}"))
    return sorted(found)


def _owners(facet: _Ownership) -> list[Owner]:
    found = set()
    for owner in facet.owners or ():
        kind, _, rest = (name := owner.name.strip()).partition(":")
        who = rest.strip() if kind.lower() in ("user", "team", "group") and rest.strip() else name
        # Airflow masks a name that is also one of its secrets.
        if who.strip("*"):
            found.add(Owner(who, who != name and kind.lower() != "user", (owner.type or "").upper()))
    return sorted(found)
