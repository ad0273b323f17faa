"""Reading `/openapi/v3/entity/{type}/{urn}[/{aspect}]` and its v2 form, where clients may leave the URN unencoded."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from lakemark.api.call import Call
from lakemark.model.codec import Json
from lakemark.model.errors import InvalidValue, clip
from lakemark.model.registry import AspectType, EntityType

V3_ENTITIES = "/openapi/v3/entity/{kind:str}"
ENTITIES = [V3_ENTITIES, "/openapi/v2/entity/{kind:str}"]
ENTITY = [path + "/{rest:path}" for path in ENTITIES]
# In an unencoded URN, these are the URN's own escapes.
_OWN_ESCAPE = re.compile(r"%(?=2C|28|29)")


class EntityPath(NamedTuple):
    urn: str
    aspect: AspectType | None


def is_v2(call: Call) -> bool:
    return bool(call.scope["raw_path"].startswith(b"/openapi/v2/"))


def entity_reply(call: Call, urn: str, aspects: Json) -> Json:
    return {"urn": urn, "aspects": aspects} if is_v2(call) else {"urn": urn, **aspects}


def kind_in(call: Call) -> EntityType:
    return call.catalog.registry.entity(call.segment("kind"))


def check_kind(call: Call, kind: EntityType, urn: str) -> None:
    if call.catalog.entities.type_of(urn) is not kind:
        raise InvalidValue(f"{clip(urn)} is not a URN of type {kind.name}")


def address_in(call: Call) -> EntityPath:
    kind = kind_in(call)
    # Litestar's own parameter has lost the second slash of "s3://".
    rest = call.scope["raw_path"].decode(errors="replace").split("/", 5)[5]
    head, _, last = rest.rpartition("/")
    aspect = None
    ends_urn = unquote(head).endswith(")") and not unquote(last).endswith(")")
    if head and (ends_urn or "%3A" in head[:6].upper() or last.lower() in map(str.lower, kind.aspects)):
        rest, aspect = head, call.catalog.registry.aspect(kind, unquote(last)) if last else None
    urn = unquote(_OWN_ESCAPE.sub("%25", rest) if rest.startswith("urn:li:") else rest)
    try:
        check_kind(call, kind, urn)
    except InvalidValue:
        urn = unquote(rest)
        check_kind(call, kind, urn)
    return EntityPath(urn, aspect)
