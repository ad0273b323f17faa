"""DataHub's patch language: JSON Patch in which arrays are addressed by the keys of their entries."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import UNSET, Raw, Struct

from lakemark.model import codec, limits
from lakemark.model.codec import Json
from lakemark.model.definitions import Type
from lakemark.model.domains import ASSOCIATIONS, DOMAINS, with_associations
from lakemark.model.errors import Invalid, InvalidValue, LakemarkError, clip
from lakemark.model.patch_arrays import ColumnLineage, KeyedArray, default_keys, flatten
from lakemark.model.schema import Schema, shape_of


class Operation(Struct):
    op: Literal["add", "remove", "replace"]
    path: str
    value: Raw = Raw(b"null")


class Patch(Struct, rename="camel"):
    patch: list[Operation]
    array_primary_keys: dict[str, list[str]] | None = None


def read_patch(body: bytes) -> Patch:
    if body.lstrip()[:1] == b"[":
        patch = Patch(codec.parse(body, list[Operation], "the patch"))
    else:
        patch = codec.parse(body, Patch, "the patch")
    for operation in patch.patch:
        if operation.path[:1] not in ("", "/"):
            raise Invalid(f'the patch path "{clip(operation.path)}" must begin with "/"')
        if operation.path.count("/") > limits.JSON_DEPTH:
            raise Invalid(f"a patch path has more than {limits.JSON_DEPTH} segments")
        if operation.op != "remove" and bytes(operation.value) == b"null":
            raise Invalid(f'the patch operation at "{clip(operation.path)}" has no value')
    if any(len(keys) > limits.JSON_DEPTH for keys in (patch.array_primary_keys or {}).values()):
        raise Invalid(f"an array has more than {limits.JSON_DEPTH} primary keys")
    return patch


def apply_patch(schema: Schema, record: str, current: Json | None, patch: Patch, hints: Mapping[str, Any]) -> Any:
    """The patched value, not yet validated; None if the aspect was absent and stays so.

    `current` is used up. `hints` fills required fields, by name, of the records that the patch creates.
    """
    if current is None and all(operation.op == "remove" for operation in patch.patch):
        return None
    root = {"": schema.blank(record, hints) if current is None else current}
    if any(operation.path.startswith(f"/{ASSOCIATIONS}") for operation in patch.patch) and DOMAINS in root[""]:
        root[""] = with_associations(root[""])
    patcher = _Patcher(schema, patch.array_primary_keys or {}, hints)
    for operation in patch.patch:
        path = [step.replace("~1", "/").replace("~0", "~") for step in operation.path.split("/")]
        value = UNSET
        if operation.op != "remove":
            value = schema.normalise(None, codec.parse(operation.value, object, "the patch"))
        try:
            patcher.in_object(root, {"map": record}, path, operation.op, value)
        except LakemarkError as error:
            raise error.within(f'patch path "{clip(operation.path)}"') from None
    return flatten(root.get("", {}))


class _Patcher:
    def __init__(self, schema: Schema, keys: dict[str, list[str]], hints: Mapping[str, Any]) -> None:
        self._schema = schema
        self._keys = keys
        self._hints = hints

    def in_object(self, holder: Json, type_: Type | None, path: list[str], op: str, value: Any) -> None:
        name, rest = path[0], path[1:]
        inner = self._schema.child(type_, name)
        if not rest:
            if op != "remove":
                if shape_of(type_, "union"):
                    holder.clear()
                holder[name] = value
            elif (field := (self._schema.fields_of(type_) or {}).get(name)) and field.required:
                # A required collection is emptied; validation refuses to lose any other required field.
                holder.pop(name, None)
                if shape_of(inner, "array") or shape_of(inner, "map"):
                    holder[name] = self._schema.blank(inner, {})
            else:
                holder.pop(name, None)
            return
        if holder.get(name) is None:
            if op == "remove":
                return
            blank = self._schema.blank(inner, self._hints)
            holder[name] = {} if blank is None else blank
        holder[name] = self._inside(holder[name], name, inner, rest, op, value)

    def _inside(self, target: Any, name: str, type_: Type | None, path: list[str], op: str, value: Any) -> Any:
        """Patch inside a value. Gives the value back, or the keyed view that now stands for it."""
        if isinstance(target, dict):
            self.in_object(target, type_, path, op, value)
            return target
        if not isinstance(target, list | KeyedArray | ColumnLineage):
            if op == "remove":
                return target
            raise InvalidValue(f'"{clip(name)}" is a plain value, with nothing inside it')
        item = shape_of(type_, "array")
        keys = self._keys.get(name) or default_keys(self._schema, name, item)
        if name == "fineGrainedLineages" and name not in self._keys and not _is_position(path[0]):
            lineage = target if isinstance(target, ColumnLineage) else ColumnLineage(flatten(target))
            lineage.apply(path, op, value)
            return lineage
        if keys is None or self._means_position(keys, item, path[0], value):
            entries: list[Any] = target if isinstance(target, list) else flatten(target)
            self._at_position(entries, item, path, op, value)
            return entries
        view = target if isinstance(target, KeyedArray) else KeyedArray(flatten(target), keys)
        self._at_keys(view, item, path, op, value)
        return view

    def _means_position(self, keys: list[str], item: Type | None, step: str, value: Any) -> bool:
        """A column may be called "0" or "-", but a URN may not."""
        if not _is_position(step):
            return False
        if keys == [""]:
            return bool(value != step)
        return self._schema.child(item, keys[0]) == "urn"

    def _at_keys(self, view: KeyedArray, item: Type | None, path: list[str], op: str, value: Any) -> None:
        key, rest = path[: len(view.keys)], path[len(view.keys) :]
        if any(rest):
            entries = view.get(key)
            if not entries and op != "remove":
                entries = [view.keyed(self._schema.blank(item, self._hints) or {}, key)]
                view.put(key, entries)
            for entry in entries:
                self._inside(entry, key[-1], item, rest, op, value)
        elif op == "remove":
            view.put(key, [])
        elif shape_of(item, "union") and isinstance(value, str):
            view.put(key, [{"string": value}])
        else:
            view.put(key, [view.keyed(entry, key) for entry in view.entries_in(value, len(key))])

    def _at_position(self, entries: list[Any], item: Type | None, path: list[str], op: str, value: Any) -> None:
        step, rest = path[0], path[1:]
        if not _is_position(step):
            raise InvalidValue('this array has no keys: use a position, "-" or arrayPrimaryKeys')
        index = len(entries) if step == "-" else int(step)
        if op == "add" and not rest and index <= len(entries):
            entries.insert(index, value)
        elif index >= len(entries):
            if op != "remove":
                raise InvalidValue(f"the array has only {len(entries)} entries")
        elif rest:
            entries[index] = self._inside(entries[index], step, item, rest, op, value)
        elif op == "remove":
            del entries[index]
        else:
            entries[index] = value


def _is_position(step: str) -> bool:
    return step == "-" or (step.isascii() and step.isdigit() and len(step) < 10)
