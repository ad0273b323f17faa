"""DataHub's topics and the Avro schemas of their records. Ids are worked out, so every server agrees with no table."""

from collections.abc import Collection
from typing import Any

from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid

VERSIONED = "MetadataChangeLog_Versioned_v1"
TIMESERIES = "MetadataChangeLog_Timeseries_v1"
PLATFORM = "PlatformEvent_v1"
PROPOSALS = "MetadataChangeProposal_v1"
FAILED = "FailedMetadataChangeProposal_v1"
CHANGE_TOPICS = (VERSIONED, TIMESERIES, PLATFORM)
# Messages in brokers hold these ids, so neither they nor the order of _LATER_FIELDS can ever change.
SCHEMA_IDS = {VERSIONED: 1, TIMESERIES: 1, PLATFORM: 2, PROPOSALS: 3, FAILED: 4}
# An older client's proposals lack some of these. Each set of absent fields is a variant of the schema.
_LATER_FIELDS = ("headers", "lastRunId", "pipelineName", "version", "schemaVersion", "aspectCreated", "aspectModified")
# A schema's id is its topic's, plus this for each step of the variant's number. Variant 0 lacks nothing.
_VARIANT_STEP = 256
# A variant's number is the sum of these for the fields that it lacks.
_FIELD_FLAGS = {name: 2**position for position, name in enumerate(_LATER_FIELDS)}

_MODEL = "com.linkedin.pegasus2avro"
_CHANGE_TYPES = ["UPSERT", "CREATE", "UPDATE", "DELETE", "PATCH", "RESTATE", "CREATE_ENTITY"]
_TEXTS = {"type": "map", "values": "string"}


def _record(name: str, /, **fields: Any) -> Json:
    """A list is a union, and a tuple is a type with its default."""
    described = [
        {"name": field, "type": type_[0], "default": type_[1]}
        if isinstance(type_, tuple)
        else {"name": field, "type": type_}
        for field, type_ in fields.items()
    ]
    return {"type": "record", "name": name, "fields": described}


def _maybe(type_: Any) -> tuple[list[Any], None]:
    return ["null", type_], None


_TEXT = _maybe("string")
_RUN = (["string", "null"], "no-run-id-provided")
_STAMP = _record(f"{_MODEL}.common.AuditStamp", time="long", actor="string", impersonator=_TEXT, message=_TEXT)
_ASPECT = _record(f"{_MODEL}.mxe.GenericAspect", value="bytes", contentType="string")
_AUDIT = _record(
    "com.linkedin.events.KafkaAuditHeader",
    time="long",
    server="string",
    instance=_TEXT,
    appName="string",
    messageId={"type": "fixed", "name": "com.linkedin.events.UUID", "size": 16},
    auditVersion=_maybe("int"),
    fabricUrn=_TEXT,
    clusterConnectionString=_TEXT,
)
_SYSTEM = _record(
    f"{_MODEL}.mxe.SystemMetadata",
    lastObserved=(["long", "null"], 0),
    runId=_RUN,
    lastRunId=_RUN,
    pipelineName=_TEXT,
    registryName=_TEXT,
    registryVersion=_TEXT,
    properties=_maybe(_TEXTS),
    version=_TEXT,
    schemaVersion=_maybe("long"),
    aspectCreated=_maybe(_STAMP),
    aspectModified=_maybe(_STAMP),
)
_PROPOSED = {
    "auditHeader": _maybe(_AUDIT),
    "entityType": "string",
    "entityUrn": _TEXT,
    "entityKeyAspect": _maybe(_ASPECT),
    "changeType": {"type": "enum", "name": f"{_MODEL}.events.metadata.ChangeType", "symbols": _CHANGE_TYPES},
    "aspectName": _TEXT,
    "aspect": _maybe(_ASPECT),
    "systemMetadata": _maybe(_SYSTEM),
    "headers": _maybe(_TEXTS),
}
_PROPOSAL = _record(f"{_MODEL}.mxe.MetadataChangeProposal", **_PROPOSED)
_LOG = _record(
    f"{_MODEL}.mxe.MetadataChangeLog",
    **_PROPOSED,
    previousAspectValue=_maybe(_ASPECT),
    previousSystemMetadata=_maybe(_SYSTEM),
    created=_maybe(_STAMP),
)
# Every type is written out in full wherever it is used.
_RECORDS = {
    VERSIONED: _LOG,
    TIMESERIES: _LOG,
    PLATFORM: _record(
        f"{_MODEL}.mxe.PlatformEvent",
        header=_record(f"{_MODEL}.mxe.PlatformEventHeader", timestampMillis="long"),
        name="string",
        payload=_record(f"{_MODEL}.mxe.GenericPayload", value="bytes", contentType="string"),
    ),
    PROPOSALS: _PROPOSAL,
    FAILED: _record(
        f"{_MODEL}.mxe.FailedMetadataChangeProposal",
        auditHeader=_maybe(_AUDIT),
        metadataChangeProposal=_PROPOSAL,
        error="string",
    ),
}


def ids_of(topic: str) -> range:
    """The schemas that a topic's messages may have, the current one first."""
    variants = 2 ** len(_LATER_FIELDS) if topic == PROPOSALS else 1
    return range(SCHEMA_IDS[topic], variants * _VARIANT_STEP, _VARIANT_STEP)


def schema_of(id_: int) -> Json | None:
    topic = next((topic for topic in SCHEMA_IDS if id_ in ids_of(topic)), None)
    if topic is None:
        return None
    variant = id_ // _VARIANT_STEP
    absent = {name for name, flag in _FIELD_FLAGS.items() if variant & flag}
    schema: Json = _declared(_RECORDS[topic], absent, set())
    return schema


def id_for(topic: str, text: str) -> int | None:
    """The id of our schema that reads what a client's schema writes."""
    theirs = codec.parse(text, Json, "the schema")
    codec.check_depth(theirs)
    try:
        layout = _layout(theirs)
    except (KeyError, TypeError):
        raise Invalid("the schema is not an Avro schema") from None
    return next((id_ for id_ in ids_of(topic) if _layout(schema_of(id_)) == layout), None)


def avro_json(topic: str, record: Json) -> str:
    """A record in Avro's JSON encoding. Its bytes must be ASCII, the only ones that all clients read alike."""
    return codec.encode(_tagged(_RECORDS[topic], record)).decode()


def _declared(type_: Any, absent: Collection[str], seen: set[str]) -> Any:
    """Avro wants a named type defined at its first use, and only named after that."""
    if isinstance(type_, list):
        return [_declared(branch, absent, seen) for branch in type_]
    if isinstance(type_, str) or "name" not in type_:
        return type_
    if type_["name"] in seen:
        return type_["name"]
    seen.add(type_["name"])
    namespace, _, name = type_["name"].rpartition(".")
    declared = {**type_, "name": name, "namespace": namespace}
    if "fields" in type_:
        kept = (field for field in type_["fields"] if field["name"] not in absent)
        declared["fields"] = [{**field, "type": _declared(field["type"], absent, seen)} for field in kept]
    return declared


def _layout(type_: Any) -> Any:
    """What decides the bytes and their meaning: not comments, defaults or namespaces."""
    if isinstance(type_, str):
        return type_.rpartition(".")[2]
    if isinstance(type_, list):
        return [_layout(branch) for branch in type_]
    match type_["type"]:
        case "record":
            return _layout(type_["name"]), [(field["name"], _layout(field["type"])) for field in type_["fields"]]
        case "enum":
            # An older client knows only the first few.
            return "enum", type_["symbols"] == _CHANGE_TYPES[: len(type_["symbols"])]
        case "map":
            return "map", _layout(type_["values"])
        case "fixed":
            return "fixed", type_["size"]
    return _layout(type_["type"])


def _tagged(type_: Any, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(type_, list):
        [branch] = (branch for branch in type_ if branch != "null")
        return {branch if isinstance(branch, str) else branch.get("name", branch["type"]): _tagged(branch, value)}
    if isinstance(type_, dict) and "fields" in type_:
        return {field["name"]: _tagged(field["type"], value.get(field["name"])) for field in type_["fields"]}
    return value.decode() if type_ == "bytes" else value
