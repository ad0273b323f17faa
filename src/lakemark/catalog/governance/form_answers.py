"""Answering a form's prompts, and verifying an asset whose form is complete."""

from collections.abc import Mapping, Sequence

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.governance import structured_properties
from lakemark.catalog.governance.forms import FORMS, INFO, LISTS
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Conflict, Invalid, NotFound, clip
from lakemark.model.records import Node


@operation
def answer(
    edit: Editor,
    form: Node,
    subject: Node,
    prompt_id: str,
    values: Mapping[str, Sequence[str | float]],
    field_paths: Sequence[str] = (),
) -> None:
    """`values` is by the URN of the prompt's property. The form is complete once every required prompt is."""
    prompts = {one["id"]: one for one in edit.current(form.urn, INFO).get("prompts", ())}
    held = edit.current(subject.urn, FORMS)
    own = next((one for name in LISTS for one in held.get(name, ()) if one["urn"] == form.urn), None)
    if own is None or prompt_id not in prompts:
        raise NotFound(f'"{clip(subject.name)}" has not been asked "{clip(prompt_id)}" by that form')
    prompt = prompts[prompt_id]
    if [*values] != [prompt.get("structuredPropertyParams", {}).get("urn")]:
        raise Invalid("the answer must set the structured property that the prompt asks for")
    if (prompt["type"] == "FIELDS_STRUCTURED_PROPERTY") != bool(field_paths):
        raise Invalid("a prompt about columns needs their paths, and no other takes any")
    for node in [edit.named(urns.column(subject.urn, path)) for path in field_paths] or [subject]:
        structured_properties.assign(edit, node, values)
    done, left = ({one["id"]: one for one in own.get(name, ())} for name in ("completedPrompts", "incompletePrompts"))
    entry = {**left.pop(prompt_id, {}), **done.pop(prompt_id, {}), "id": prompt_id, "lastModified": edit.stamp}
    is_answered = not field_paths or _note_columns(edit, subject, entry, field_paths)
    (done if is_answered else left)[prompt_id] = entry
    is_complete = all(id_ in done for id_, one in prompts.items() if one.get("required"))
    lists = {name: [one for one in held[name] if one is not own] for name in LISTS}
    changed = {**own, "completedPrompts": [*done.values()], "incompletePrompts": [*left.values()]}
    lists["completedForms" if is_complete else "incompleteForms"].append(changed)
    edit.update(subject.urn, FORMS, **lists)


def _note_columns(edit: Editor, table: Node, entry: Json, paths: Sequence[str]) -> bool:
    """Says whether every column now has an answer."""
    known = {one["fieldPath"]: one for one in entry.get("fieldAssociations", {}).get("completedFieldPrompts", ())}
    known |= {path: {"fieldPath": path, "lastModified": edit.stamp} for path in paths}
    entry["fieldAssociations"] = {"completedFieldPrompts": [*known.values()]}
    answered = {urns.column(table.urn, path) for path in known}
    return all(column.urn in answered for column in edit.columns(table))


@operation
def verify(edit: Editor, form: Node, subject: Node) -> None:
    if edit.current(form.urn, INFO).get("type") != "VERIFICATION":
        raise Invalid(f'the form "{clip(form.name)}" is not for verification')
    held = edit.current(subject.urn, FORMS)
    if all(one["urn"] != form.urn for one in held.get("completedForms", ())):
        raise Conflict(f'the form "{clip(form.name)}" has not been completed for "{clip(subject.name)}"')
    others = [one for one in held.get("verifications", ()) if one["form"] != form.urn]
    edit.update(subject.urn, FORMS, verifications=[*others, {"form": form.urn, "lastModified": edit.stamp}])
