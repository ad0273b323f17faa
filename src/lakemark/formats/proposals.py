"""DataHub's proposals and legacy snapshots, as its REST routes take them and as its files hold them."""

from collections.abc import Iterator, Mapping

from msgspec import Raw, Struct

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, LakemarkError, clip
from lakemark.model.records import SystemMetadata
from lakemark.model.registry import Registry
from lakemark.model.writes import Conditions, Op, Proposal, parse_time

_OPS = {
    "UPSERT": Op.UPSERT,
    "UPDATE": Op.UPSERT,
    "CREATE": Op.CREATE,
    "CREATE_ENTITY": Op.CREATE_ENTITY,
    "PATCH": Op.PATCH,
    "DELETE": Op.DELETE,
}
_PATCH_TYPE = "application/json-patch+json"
_ABSENT = Raw()


class Payload(Struct, rename="camel", gc=False):
    """JSON text in `value`; files may hold the JSON itself in `json`."""

    value: str | None = None
    content_type: str | None = None
    json: Raw = _ABSENT

    def body(self) -> bytes | None:
        return self.value.encode() if self.value is not None else bytes(self.json) or None


class LegacySnapshot(Struct, gc=False):
    urn: str
    # Each is a union: the record's full name, and its value.
    aspects: list[dict[str, Raw]]


class Record(Struct, rename="camel", gc=False):
    """A MetadataChangeProposal or, with `proposed_snapshot`, a MetadataChangeEvent."""

    entity_type: str | None = None
    entity_urn: str | None = None
    entity_key_aspect: Payload | None = None
    change_type: str = "UPSERT"
    aspect_name: str | None = None
    aspect: Payload | None = None
    # `datahub put --run-id` sends it as JSON text.
    system_metadata: SystemMetadata | str | None = None
    headers: dict[str, str] | None = None
    proposed_snapshot: dict[str, LegacySnapshot] | None = None


def read_records(registry: Registry, records: list[Record]) -> list[Proposal]:
    """Each proposal carries its record's number, counted from 1."""
    proposals = []
    for number, record in enumerate(records, 1):
        try:
            if record.proposed_snapshot is None:
                proposals.append(_proposal(registry, record, number))
            else:
                proposals += _from_snapshots(registry, record, record.proposed_snapshot, number)
        except LakemarkError as error:
            raise error.within(f"record {number}") from None
    return proposals


def system_of(given: SystemMetadata | str | None) -> SystemMetadata | None:
    return codec.parse(given, SystemMetadata, "systemMetadata") if isinstance(given, str) else given


def conditions_of(headers: Mapping[str, str] | None) -> Conditions | None:
    if not headers:
        return None
    given = {name.lower(): value for name, value in headers.items()}
    times = [
        parse_time(given[name], name) if name in given else None
        for name in ("if-modified-since", "if-unmodified-since")
    ]
    version = given.get("if-version-match")
    return Conditions(
        None if version is None else codec.integer(version, "If-Version-Match"),
        times[0],
        times[1],
        skip_existing=given.get("if-none-match") == "*",
    )


def _proposal(registry: Registry, record: Record, number: int) -> Proposal:
    op = _OPS.get(record.change_type)
    if op is None:
        raise Invalid(f'changeType must be one of {", ".join(_OPS)}, not "{clip(record.change_type)}"')
    body = None
    if record.aspect is not None:
        body = record.aspect.body()
        if record.aspect.content_type == _PATCH_TYPE and op is not Op.PATCH:
            raise Invalid(f"the aspect's contentType is {_PATCH_TYPE}, so changeType must be PATCH")
    return Proposal(
        record.entity_urn or _urn_from_key(registry, record),
        record.aspect_name,
        body,
        op,
        system_of(record.system_metadata),
        conditions_of(record.headers),
        record.entity_type,
        number=number,
    )


def _urn_from_key(registry: Registry, record: Record) -> str:
    body = record.entity_key_aspect.body() if record.entity_key_aspect else None
    if body is None or record.entity_type is None:
        raise Invalid("entityUrn is missing")
    entity = registry.entity(record.entity_type)
    key: Json = codec.decode(registry.validator.check(entity.key.record, body))
    fields = registry.schema.records[entity.key.record]
    parts = [str(key.get(name, "")) for name in fields]
    return urns.make(entity.name, *(p if urns.is_reference(p) else urns.escape(p) for p in parts))


def _from_snapshots(
    registry: Registry, record: Record, snapshots: dict[str, LegacySnapshot], number: int
) -> Iterator[Proposal]:
    system = system_of(record.system_metadata)
    for snapshot in snapshots.values():
        for union in snapshot.aspects:
            for name, value in union.items():
                aspect = registry.by_record.get(name.replace(".pegasus2avro.", "."))
                # An unknown record keeps its name, to be refused or skipped like any unknown aspect.
                yield Proposal(
                    snapshot.urn, aspect.name if aspect else name, bytes(value), system=system, number=number
                )
        if not snapshot.aspects:
            entity = registry.entity_of(snapshot.urn)
            key = entity.encoded_key(snapshot.urn)
            yield Proposal(snapshot.urn, entity.key.name, key, system=system, number=number)
