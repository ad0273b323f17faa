"""The items of an alter request. Each changes a draft, and the catalog stores the draft once all have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from lakemark.model import bodies, json_fields
from lakemark.model.bodies import Body, Text, at_most
from lakemark.model.errors import LakemarkError

T = TypeVar("T")


@dataclass
class Draft(Generic[T]):
    name: str
    comment: str | None
    properties: dict[str, str]
    # What only its kind of object has.
    own: T
    # The schema that it is to move to.
    schema: str | None = None


class Update(Body, tag_field="@type", tag=lambda name: name[0].lower() + name[1:]):
    """A subclass's name is its `@type`."""

    def apply(self, draft: Draft[Any]) -> None:
        raise NotImplementedError


class Rename(Update):
    new_name: Text

    def apply(self, draft: Draft[Any]) -> None:
        draft.name = self.new_name


class UpdateComment(Update):
    new_comment: str | None = None

    def apply(self, draft: Draft[Any]) -> None:
        draft.comment = self.new_comment


class SetProperty(Update):
    property: Text
    value: Text

    def apply(self, draft: Draft[Any]) -> None:
        draft.properties[self.property] = self.value


class RemoveProperty(Update):
    property: Text

    def apply(self, draft: Draft[Any]) -> None:
        draft.properties.pop(self.property, None)


PROPERTIES = (SetProperty, RemoveProperty)
COMMON = (Rename, UpdateComment, *PROPERTIES)


class AlterRequest(Body):
    # Which struct an item is depends on the kind of object, and on an "@type" in any letter case.
    updates: Annotated[list[Any], at_most()]

    def apply(
        self, draft: Draft[Any], allowed: Sequence[type[Update]], check: Callable[[Update], None] | None = None
    ) -> None:
        shapes = {str(shape.__struct_config__.tag): shape for shape in allowed}
        for number, given in enumerate(self.updates, 1):
            try:
                item = json_fields.record(given, "it")
                type_ = json_fields.choice(item, "@type", shapes)
                update = bodies.parse({**item, "@type": type_}, shapes[type_], type_)
                update.apply(draft)
                if check:
                    check(update)
            except LakemarkError as error:
                raise error.within(f"update {number}") from None
