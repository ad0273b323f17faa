"""Forms: questions that the owners of an asset are asked to answer."""

import uuid
from collections.abc import Collection, Sequence

from lakemark.catalog.core import deletion
from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.new_entities import unused_urn
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.names import check_name
from lakemark.model.records import Node

FORM, FORMS, INFO = "form", "forms", "formInfo"
# The lists of an entity's forms, which are search fields too.
LISTS = ("incompleteForms", "completedForms")


@operation
def create(edit: Editor, id_: str | None, info: Json) -> str:
    """`info` has the fields of the aspect. A prompt with no id is given one. Gives the URN."""
    urn = unused_urn(edit, FORM, id_)
    _store(edit, urn, info)
    return urn


@operation
def update(edit: Editor, form: Node, fields: Json, add: Sequence[Json], remove: Collection[str]) -> None:
    """Sets fields of the aspect, adds prompts, and removes prompts by id."""
    info = _info(edit, form)
    kept = [prompt for prompt in info.get("prompts", ()) if prompt["id"] not in remove]
    _store(edit, form.urn, {**info, **fields, "prompts": [*kept, *add]})


@operation
def delete(edit: Editor, form: Node, holders: Sequence[Node]) -> None:
    """No edge leads to a form from what it is assigned to, so a search must have found the `holders`."""
    unassign(edit, form, holders)
    deletion.delete_everywhere(edit, form)


@operation
def assign(edit: Editor, form: Node, subjects: Sequence[Node]) -> None:
    """Those that have it already keep their answers."""
    prompts = [{"id": prompt["id"], "lastModified": edit.stamp} for prompt in _info(edit, form).get("prompts", ())]
    new = {"urn": form.urn, "incompletePrompts": prompts, "completedPrompts": []}
    edit.preload(subjects)
    for node in subjects:
        held: Json = {name: [] for name in (*LISTS, "verifications")} | edit.current(node.urn, FORMS)
        if all(one["urn"] != form.urn for name in LISTS for one in held[name]):
            edit.put(node.urn, FORMS, {**held, "incompleteForms": [*held["incompleteForms"], new]})


@operation
def assign_by_filter(edit: Editor, form: Node, filter_: Json, matches: Sequence[Node]) -> None:
    """Records the filter, and assigns the form to what it matches today."""
    assign(edit, form, matches)
    edit.put(form.urn, "dynamicFormAssignment", {"filter": filter_})


@operation
def unassign(edit: Editor, form: Node, subjects: Sequence[Node]) -> None:
    edit.preload(subjects)
    for node in subjects:
        if held := edit.current(node.urn, FORMS):
            lists = {name: [one for one in held[name] if one["urn"] != form.urn] for name in LISTS}
            verified = [one for one in held.get("verifications", ()) if one["form"] != form.urn]
            edit.update(node.urn, FORMS, **lists, verifications=verified)


def _info(edit: Editor, form: Node) -> Json:
    if not (info := edit.current(form.urn, INFO)):
        raise NotFound(f"{clip(form.urn)} has no definition")
    return info


def _store(edit: Editor, urn: str, info: Json) -> None:
    check_name(info["name"])
    prompts = [{"id": str(uuid.uuid4()), **prompt} for prompt in info.get("prompts", ())]
    if len({prompt["id"] for prompt in prompts}) < len(prompts):
        raise Invalid("two of the form's prompts have the same id")
    if any("structuredPropertyParams" not in prompt for prompt in prompts):
        raise Invalid("each prompt needs the structured property that it asks for")
    edit.put(urn, INFO, {**info, "prompts": prompts})
