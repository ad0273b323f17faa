"""Derive the entity registry from the Avro schemas in the installed acryl-datahub package.

Only facts are kept: names, types, defaults and annotations. docs/reference/registry.md describes the output.

    python scripts/derive_registry.py > src/lakemark/model/data/datahub.json
"""

import json
import sys
from importlib.metadata import distribution
from pathlib import Path

SEARCH_FACTS = (
    "fieldName",
    "fieldType",
    "queryByDefault",
    "boostScore",
    "addToFilters",
    "hasValuesFieldName",
    "numValuesFieldName",
    "fieldNameAliases",
)
EDGE_FACTS = ("name", "isLineage", "isUpstream", "via")
# Some upstream schemas spell a boolean as text.
TEXT_BOOLEANS = {"true": True, "false": False}
PRIMITIVES = {"string", "boolean", "int", "long", "float", "double", "bytes"}


def wire_name(name, namespace):
    full = name if "." in name else f"{namespace}.{name}"
    return full.replace(".pegasus2avro.", ".")


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return value


def annotations(found, facts):
    """An annotation is either itself or a map from sub-path to annotation; always give the map."""
    by_path = found if any(key.startswith("/") for key in found) else {"": found}
    return {
        path: {fact: TEXT_BOOLEANS.get(str(note[fact]), note[fact]) for fact in facts if fact in note}
        for path, note in by_path.items()
    }


class Deriver:
    def __init__(self):
        self.sections = {"entities": {}, "aspects": {}, "records": {}, "enums": {}}
        self.aliased_unions = {}

    def add_aspect(self, schema):
        about = schema["Aspect"]
        aspect = {"record": self.type_of(schema, "")}
        if about.get("type") == "timeseries":
            aspect["timeseries"] = True
        if "schemaVersion" in about:
            aspect["schemaVersion"] = about["schemaVersion"]
        self.sections["aspects"][about["name"]] = aspect
        if "keyForEntity" in about:
            entity = {"key": about["name"], "aspects": sorted(set(about["entityAspects"]))}
            if about["entityCategory"] == "internal":
                entity["internal"] = True
            self.sections["entities"][about["keyForEntity"]] = entity

    def type_of(self, avro, namespace, urn=False):
        if isinstance(avro, list):
            members = [self.type_of(member, namespace, urn) for member in avro if member != "null"]
            if len(members) == 1 and "null" in avro:
                return members[0]
            return {"union": {self.member_key(member): member for member in members}}
        if isinstance(avro, str):
            if avro in PRIMITIVES:
                return "urn" if urn and avro == "string" else avro
            name = wire_name(avro, namespace)
            return self.aliased_unions.get(name, name)
        if avro["type"] == "array":
            return {"array": self.type_of(avro["items"], namespace, urn)}
        if avro["type"] == "map":
            return {"map": self.type_of(avro["values"], namespace)}
        namespace = avro.get("namespace", namespace)
        name = wire_name(avro["name"], namespace)
        if avro["type"] == "enum":
            self.sections["enums"][name] = avro["symbols"]
            return name
        fields = {field["name"]: self.field_of(field, namespace) for field in avro["fields"]}
        if fields.pop("fieldDiscriminator", None):
            self.aliased_unions[name] = {"union": {alias: field["type"] for alias, field in fields.items()}}
            return self.aliased_unions[name]
        self.sections["records"][name] = fields
        return name

    @staticmethod
    def member_key(member):
        return next(iter(member)) if isinstance(member, dict) else "string" if member == "urn" else member

    def field_of(self, avro, namespace):
        field = {"type": self.type_of(avro["type"], namespace, urn="Urn" in avro)}
        if avro.get("default") is not None:
            field["default"] = without_nulls(avro["default"])
        elif isinstance(avro["type"], list) and "null" in avro["type"]:
            field["optional"] = True
        if "Searchable" in avro:
            field["search"] = annotations(avro["Searchable"], SEARCH_FACTS)
        if "Relationship" in avro:
            field["edges"] = annotations(avro["Relationship"], EDGE_FACTS)
        return field


def derive():
    deriver = Deriver()
    folder = Path(distribution("acryl-datahub").locate_file("datahub/metadata/schemas"))
    for path in sorted(folder.glob("*.avsc")):
        schema = json.loads(path.read_bytes())
        if "Aspect" in schema:
            deriver.add_aspect(schema)
    # One definition to a line, so that a new upstream release gives a readable diff.
    sections = (
        f'"{title}": {{\n'
        + ",\n".join(f'"{name}": {json.dumps(section[name], separators=(",", ":"))}' for name in sorted(section))
        + "\n}"
        for title, section in deriver.sections.items()
    )
    return "{\n" + ",\n".join(sections) + "\n}\n"


if __name__ == "__main__":
    sys.stdout.write(derive())
