"""Annotations, between ODF's JSON and the catalog's record."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from lakemark.api.odf import classes
from lakemark.api.odf.references import Reference
from lakemark.catalog.governance.annotations import Annotation, AnnotationTarget
from lakemark.model import codec
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid, clip

# Each kind's own attributes. The first tells the kind of a custom class, and they are tried in this order.
_OWN = {
    classes.PROFILING: ("profiledObject",),
    classes.CLASSIFICATION: ("classifiedObject", "classifyingObjects"),
    classes.RELATIONSHIP: ("relatedObjects",),
}


class _Common(Struct, rename="camel"):
    java_class: Annotated[str, Meta(pattern=r"[^.$\s]\Z")]
    annotation_type: str | None = None
    analysis_run: str | None = None
    name: str | None = None
    description: str | None = None
    summary: str | None = None
    json_properties: str | Json | None = None
    origin_ref: str | None = None
    replica_refs: list[str] | None = None
    # The server makes the reference, whatever is sent.
    reference: Any = None


def read_annotation(body: Json) -> Annotation:
    codec.check_depth(body)
    common = codec.convert(body, _Common, "the annotation")
    name = classes.simple_name(common.java_class)
    is_custom = name not in classes.SUBCLASSES
    kind = _kind_of_custom(body) if is_custom else name
    if kind not in _OWN:
        raise Invalid(f'only annotations can be created: "javaClass" is {name}, not one of {", ".join(_OWN)}')
    extras = {key: value for key, value in body.items() if key not in (*_Common.__struct_encode_fields__, *_OWN[kind])}
    if extras and not is_custom:
        raise Invalid(f'a {kind} has no attribute "{clip(next(iter(extras)))}"; put it in "jsonProperties"')
    if isinstance(common.json_properties, dict) and not is_custom:
        raise Invalid(f'the "jsonProperties" of a {kind} must be a string that holds JSON')
    target, *others = (AnnotationTarget(one.id, one.repository_id, one.url) for one in _references(kind, body))
    return Annotation(
        kind=kind,
        annotation_type=common.annotation_type or re.split(r"[.$]", name)[-1],
        target=target,
        others=others,
        custom_class=name if is_custom else None,
        analysis_run=common.analysis_run,
        name=common.name,
        description=common.description,
        summary=common.summary,
        json_properties=_properties(common.json_properties, extras),
        origin_ref=common.origin_ref,
        replica_refs=common.replica_refs,
    )


def shown_annotation(annotation: Annotation, references: list[Reference]) -> Json:
    """`references` stands for the annotation's targets, in their order."""
    values = [references] if annotation.kind == classes.RELATIONSHIP else [references[0], references[1:]]
    return {
        "name": annotation.name,
        "javaClass": annotation.custom_class or classes.PACKAGE + annotation.kind,
        "description": annotation.description,
        "originRef": annotation.origin_ref,
        "replicaRefs": annotation.replica_refs,
        "annotationType": annotation.annotation_type,
        "analysisRun": annotation.analysis_run,
        "summary": annotation.summary,
        "jsonProperties": annotation.json_properties,
        **dict(zip(_OWN[annotation.kind], values, strict=False)),
    }


def _kind_of_custom(body: Json) -> str:
    for kind, own in _OWN.items():
        if body.get(own[0]) is not None:
            return kind
    raise Invalid('the annotation needs one of "profiledObject", "classifiedObject" and "relatedObjects"')


def _references(kind: str, body: Json) -> list[Reference]:
    """The annotated object first."""
    first = _OWN[kind][0]
    if body.get(first) in (None, []):
        raise Invalid(f'a {kind} needs "{first}", to say what it is about')
    if kind == classes.RELATIONSHIP:
        return codec.convert(body[first], list[Reference], f'"{first}"')
    found = [codec.convert(body[first], Reference, f'"{first}"')]
    for name in _OWN[kind][1:]:
        if body.get(name) is not None:
            found += codec.convert(body[name], list[Reference], f'"{name}"')
    return found


def _properties(given: str | Json | None, extras: Json) -> str | None:
    """A string is kept letter for letter, unless a custom class's attributes have to join it."""
    value = codec.parse(given, object, '"jsonProperties"') if isinstance(given, str) else given
    if not extras and not isinstance(given, dict):
        return given
    value = {} if value is None else value
    if not isinstance(value, dict):
        raise Invalid('"jsonProperties" must hold an object, for the attributes of the custom class to join it')
    codec.check_depth(value)
    for key, extra in extras.items():
        if value.get(key, extra) != extra:
            raise Invalid(f'"{clip(key)}" has one value as an attribute and another in "jsonProperties"')
    return codec.encode({**value, **extras}).decode()
