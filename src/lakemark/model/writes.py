"""A proposal is what a door was asked to write; a write is a proposal that the registry has accepted."""

from collections.abc import Sequence
from datetime import UTC, datetime
from enum import Enum
from typing import Any

from msgspec import Struct

from lakemark.model import codec, limits, urns
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, InvalidValue, LakemarkError, TooLarge, clip
from lakemark.model.patch import Patch, read_patch
from lakemark.model.records import SystemMetadata
from lakemark.model.registry import AspectType, EntityType, Registry

NO_RUN = "no-run-id-provided"
# Begins the id of the run of a bulk edit.
EDIT_RUN = "bulk-edit-"


class Op(Enum):
    UPSERT = "upsert"
    CREATE = "create"  # fails if the aspect exists
    CREATE_ENTITY = "create_entity"  # fails if the entity exists
    PATCH = "patch"
    DELETE = "delete"  # one aspect; with no aspect or the key aspect, the whole entity
    # Only the catalog's own operations use these.
    BURY = "bury"  # delete the entity, and keep sources from bringing it back
    REVERT = "revert"  # forget people's edits of the facts under a path, which is the body
    MERGE = "merge"  # the aspect is `urnAliases`, and the entities that it lists become this one


class Conditions(Struct, frozen=True):
    # The version that the aspect must have; -1 for "absent".
    version: int | None = None
    modified_since: int | None = None
    unmodified_since: int | None = None
    # Drop a create whose target exists, instead of failing.
    skip_existing: bool = False


class Proposal(Struct, gc=False):
    urn: str
    aspect: str | None
    body: bytes | None = None
    op: Op = Op.UPSERT
    system: SystemMetadata | None = None
    conditions: Conditions | None = None
    # The entity type, if the writer named one.
    kind: str | None = None
    # For deleting timeseries points: the first and last time, inclusive, or the value of one point.
    span: tuple[int, int] | None = None
    point: bytes | None = None
    # For a rollback: the revision whose value this brings back, if it brings one back.
    restores: int | None = None
    undoes_run: str | None = None
    # The position of the record in the request, where that differs from the proposal's.
    number: int | None = None
    # Whose statement this is. Without one it is a person's edit, or in an ingestion the pipeline's statement.
    source: str | None = None
    # The part of a value from before sources were recorded that this source knows to be its own.
    claims: Json | None = None
    # For a schema, from a source that can tell: the old path of each renamed column, with its new one.
    renames: dict[str, str] | None = None


class Write(Struct, gc=False):
    proposal: Proposal
    entity: EntityType
    key: dict[str, str]
    aspect: AspectType
    body: bytes | None
    patch: Patch | None
    run: str | None
    system: bytes | None
    number: int

    @property
    def deletes_entity(self) -> bool:
        return self.aspect is self.entity.key and self.proposal.op in (Op.DELETE, Op.BURY)

    @property
    def label(self) -> str:
        return _label(self.number, self.proposal)


class Batch(Struct):
    """Writes that are stored together or not at all."""

    writes: list[Write]
    actor: str
    # The writes are a source's statements, and not a person's edits.
    ingestion: bool = False


class Receipt(Struct):
    # The newest revision once the batch was stored.
    revision: int
    changed: int
    unchanged: int
    # What the writer should know of what it has done.
    warnings: list[str] = []


def upsert(urn: str, aspect: str, value: Any) -> Proposal:
    return Proposal(urn, aspect, codec.encode(value))


def delete(urn: str, aspect: str | None = None) -> Proposal:
    return Proposal(urn, aspect, op=Op.DELETE)


def parse_time(text: str, what: str) -> int:
    """An ISO 8601 time as epoch milliseconds; with no zone, it is UTC."""
    try:
        moment = datetime.fromisoformat(text)
        return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise Invalid(f'{what} must be an ISO 8601 time, not "{clip(text)}"') from None


def check_batch_size(size: int) -> None:
    if size > limits.BATCH_WRITES:
        raise TooLarge(f"the batch has {size:,} writes; the limit is {limits.BATCH_WRITES:,}")


def prepare(registry: Registry, proposals: Sequence[Proposal]) -> list[Write]:
    """Do every check that needs no stored data. An error names the record."""
    keys: dict[str, tuple[EntityType, dict[str, str]]] = {}
    writes = []
    for position, proposal in enumerate(proposals, 1):
        number = proposal.number or position
        try:
            if proposal.urn not in keys:
                entity = registry.entity_of(proposal.urn)
                keys[proposal.urn] = entity, entity.key_of(proposal.urn)
                if entity.name == urns.COLUMN and urns.split_column(proposal.urn) is None:
                    raise InvalidValue("a column's parent cannot be another column")
            writes.append(_prepare(registry, proposal, *keys[proposal.urn], number))
        except LakemarkError as error:
            raise error.within(_label(number, proposal)) from None
    return writes


def _prepare(registry: Registry, proposal: Proposal, entity: EntityType, key: dict[str, str], number: int) -> Write:
    if proposal.kind not in (None, entity.name) and registry.entity(proposal.kind or "") is not entity:
        raise InvalidValue(f"the entity type is {proposal.kind}, but the URN's is {entity.name}")
    op, body, patch = proposal.op, proposal.body, None
    if proposal.aspect is None and op not in (Op.DELETE, Op.BURY):
        raise Invalid("the aspect's name is missing")
    aspect = entity.key if proposal.aspect is None else registry.aspect(entity, proposal.aspect)
    if op in (Op.DELETE, Op.BURY):
        if aspect is entity.key and proposal.urn == urns.DEFAULT_METALAKE:
            raise InvalidValue("the default metalake cannot be deleted")
        body = None
    elif body is None:
        raise Invalid("the aspect's value is missing")
    elif aspect.timeseries and op is not Op.UPSERT:
        raise InvalidValue("a timeseries aspect can only be upserted")
    elif op is Op.PATCH:
        if aspect is entity.key:
            raise InvalidValue("a key aspect cannot be patched")
        patch, body = read_patch(body), None
    elif op is not Op.REVERT:
        body = registry.validator.check(aspect.record, body)
    run, system = None, None
    if proposal.system is not None:
        run, system = _run_of(proposal.system), codec.encode(proposal.system)
    return Write(proposal, entity, key, aspect, body, patch, run, system, number)


def _run_of(system: SystemMetadata) -> str | None:
    if not -(2**63) <= (system.last_observed or 0) < 2**63:
        raise InvalidValue("systemMetadata.lastObserved is out of range")
    run = system.run_id
    if not run or run == NO_RUN:
        return None
    if len(run) > limits.RUN_ID_CHARS or "\x00" in run:
        raise InvalidValue(f"systemMetadata.runId must be text of at most {limits.RUN_ID_CHARS} characters")
    return run


def _label(number: int, proposal: Proposal) -> str:
    aspect = f", {clip(proposal.aspect)}" if proposal.aspect else ""
    return f"record {number} ({clip(proposal.urn)}{aspect})"
