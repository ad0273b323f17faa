"""An entity as `lakemark get` shows it to people."""

from collections import Counter
from collections.abc import Iterable

from lakemark.cli.output import print_table, say
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.columns import COLUMN_ARRAYS, EDITS, SCHEMA, column_name
from lakemark.model.health import CheckKind, Status
from lakemark.model.twins import TWIN_OF

# The label, the aspect, its array, and the field of an entry that holds the URN.
_LISTS = (
    ("Terms", "glossaryTerms", "terms", "urn"),
    ("Owners", "ownership", "owners", "owner"),
    ("Domains", "domains", "domains", None),
)


def _names(references: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(map(urns.short_name, references)))


def _tags(found: Iterable[Json]) -> str:
    return ", ".join(one["name"] + ("" if one["origin"] == "direct" else f" ({one['origin']})") for one in found)


def print_entity(entity: Json, tags: list[Json], column_tags: Json, description: str = "") -> None:
    """`description` is for a column, as that is in its table's aspects."""
    aspects: dict[str, Json] = entity["aspects"] | entity.get("combined", {})
    say(entity["name"] + (" (removed)" if entity["removed"] else ""), "bold")
    # What a person wrote wins over what was ingested.
    by_priority = sorted(aspects, key=lambda name: not name.startswith("editable"))
    texts = (aspects[name].get(field) for name in by_priority for field in ("description", "definition"))
    facts = {
        "Kind": entity["kind"],
        "URN": entity["urn"],
        "Path": " > ".join(entity["path"]),
        "Description": description or next((text for text in texts if isinstance(text, str) and text), ""),
        "Tags": _tags(tags),
    }
    for label, aspect, array, field in _LISTS:
        facts[label] = _names(entry[field] if field else entry for entry in aspects.get(aspect, {}).get(array, ()))
    facts["Deprecated"] = _deprecation(aspects.get("deprecation", {}))
    facts |= _vitals(entity["quality"]) if "quality" in entity else {}
    facts["Part of"] = aspects.get(TWIN_OF, {}).get("entity", "")
    facts["Twins"] = ", ".join(map(urns.short_name, entity.get("twins", ())))
    for label, text in {**facts, "Aspects": ", ".join(entity["aspects"])}.items():
        if text:
            say(f"{label + ':':13}{text}")
    _print_failures(entity.get("quality", {}))
    if columns := aspects.get(SCHEMA, {}).get("fields"):
        edits = {edit["fieldPath"]: edit for edit in aspects.get(EDITS, {}).get(COLUMN_ARRAYS[EDITS], ())}
        say()
        rows = (_column(column, edits.get(column["fieldPath"], {}), column_tags) for column in columns)
        print_table(("COLUMN", "TYPE", "TAGS", "DESCRIPTION"), rows)
    for urn, reason in entity.get("untraced", {}).items():
        name = column_name(urns.unescape((urns.split_column(urn) or [urn])[-1]))
        say(f"The lineage of {name} was not traced: {reason}.", "yellow")


def _deprecation(value: Json) -> str:
    instead = f"Use {urns.label(value['replacement'])} instead." if "replacement" in value else ""
    return f"{value['note']} {instead}".strip() or "yes" if value.get("deprecated") else ""


def _vitals(quality: Json) -> dict[str, str]:
    counts = Counter(check["status"] for check in quality["checks"])
    checks = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return {
        "Health": quality["status"] + (f" (checks: {checks})" if checks else ""),
        "Rows": "" if quality["rows"] is None else f"{quality['rows']:,}",
        "Updated": quality["updated"] or "",
    }


def _print_failures(quality: Json) -> None:
    for check in quality.get("checks", ()):
        if check["status"] == Status.FAILING:
            incident = f" ({check['urn']})" if check["kind"] == CheckKind.INCIDENT else ""
            say(f"{'Failing:':13}{check['name']}{incident}", "red")
    for path in quality.get("upstream_paths", ()):
        say(f"{'Upstream:':13}{path[0]['name']} is failing: {' > '.join(step['name'] for step in path)}", "yellow")


def _column(column: Json, edit: Json, column_tags: Json) -> tuple[str, ...]:
    tags = _tags(column_tags.get(column["fieldPath"], ()))
    description = edit.get("description") or column.get("description", "")
    return column_name(column["fieldPath"]), column["nativeDataType"], tags, description
