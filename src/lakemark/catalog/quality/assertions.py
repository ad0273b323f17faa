"""Assertions that outside tools define, and the results that they report."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from lakemark.catalog.core.editor import Editor, operation
from lakemark.model import urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, NotFound, clip
from lakemark.model.health import ASSERTION, ASSERTION_RUN
from lakemark.model.placement import INSTANCE
from lakemark.model.records import Node


class CustomAssertion(Struct, kw_only=True):
    subject: Node
    # The URN of the tool's platform.
    platform: str
    description: str
    field_paths: Sequence[str] = ()
    external_url: str | None = None
    # The other fields of the aspect's `customAssertion`, such as `type` and `logic`.
    details: Json = {}


class Result(Struct, kw_only=True):
    type: str
    # In epoch milliseconds; by default now.
    time: int | None = None
    severity: str | None = None
    external_url: str | None = None
    properties: Mapping[str, str] | None = None
    error_type: str | None = None
    error_message: str | None = None


def dbt_test_name(info: Json) -> str:
    """Empty for any other assertion. A test's id is `test.PROJECT.NAME`, and for a generic test a hash."""
    kind, *rest = str(info.get("customProperties", {}).get("dbt_unique_id", "")).split(".")
    return rest[1] if kind in ("test", "unit_test") and len(rest) > 1 else ""


@operation
def define(edit: Editor, urn: str | None, assertion: CustomAssertion) -> str:
    """Creates it, or with a URN replaces it. Gives the URN."""
    urn, subject = urn or urns.make("assertion", str(uuid.uuid4())), assertion.subject.urn
    if edit.registry.entity_of(assertion.platform).name != "dataPlatform":
        raise Invalid("the assertion's platform needs a name, or the URN of a dataPlatform")
    columns = [urns.column(subject, path) for path in assertion.field_paths]
    custom = {**assertion.details, **({"field": columns[0], "fields": columns} if columns else {}), "entity": subject}
    info = {
        "type": "CUSTOM",
        "entityUrn": subject,
        "customAssertion": custom,
        "description": assertion.description,
        "externalUrl": assertion.external_url,
        "source": edit.current(urn, ASSERTION).get("source") or {"type": "EXTERNAL", "created": edit.stamp},
    }
    edit.put(urn, ASSERTION, _without_nulls(info))
    edit.put(urn, INSTANCE, {"platform": assertion.platform})
    return urn


@operation
def report(edit: Editor, assertion: Node, result: Result) -> None:
    info = edit.current(assertion.urn, ASSERTION)
    definitions = (one for name, one in info.items() if name.endswith("Assertion"))
    subject = info.get("entityUrn") or next((one.get("entity") or one.get("dataset") for one in definitions), None)
    if subject is None:
        raise NotFound(f"{clip(assertion.urn)} does not say which entity it is about")
    time = result.time or edit.stamp["time"]
    outcome = {
        "type": result.type,
        "severity": result.severity,
        "externalUrl": result.external_url,
        "nativeResults": result.properties,
        "error": result.error_type and {"type": result.error_type, "properties": {"message": result.error_message}},
    }
    event = {"timestampMillis": time, "runId": str(time), "status": "COMPLETE", "result": outcome}
    edit.put(
        assertion.urn, ASSERTION_RUN, _without_nulls({**event, "assertionUrn": assertion.urn, "asserteeUrn": subject})
    )


def _without_nulls(value: Any) -> Any:
    return {k: _without_nulls(v) for k, v in value.items() if v is not None} if isinstance(value, dict) else value
