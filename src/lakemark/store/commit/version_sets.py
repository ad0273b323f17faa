"""What the versions of one set must agree on, and what each must have to itself."""

from collections import Counter, defaultdict

from lakemark.model import codec, urns
from lakemark.model.codec import Json
from lakemark.model.errors import InvalidValue, clip
from lakemark.model.records import Node
from lakemark.model.version_sets import GENERATED, VERSION, VERSION_OF, VERSION_SET, is_generated, scheme_of
from lakemark.store import aspects, graph
from lakemark.store.commit.workspace import Workspace


def check_versions(work: Workspace) -> None:
    changed = [
        (touched.node, value)
        for touched in work.touched.values()
        if work.sets(touched, VERSION)
        and (value := work.value(touched.node, VERSION))
        and _identity(value) != _identity(work.old_value(touched.node, VERSION))
    ]
    if changed:
        counts = _counts(work, {value[VERSION_SET] for _, value in changed})
        for node, value in changed:
            if problem := _problem(node, value, counts[value[VERSION_SET]]):
                raise InvalidValue(f"{node.urn}: {problem}")


def _identity(value: Json) -> dict[str, str | None]:
    label = value.get("version", {}).get("versionTag")
    return {"set": value.get(VERSION_SET), "scheme": scheme_of(value), "sortId": value.get("sortId"), "label": label}


def _counts(work: Workspace, sets: set[str]) -> dict[str, Counter[tuple[str, str | None]]]:
    """By set, how many of its versions have each scheme, sort id and label once the commit is stored."""
    ids = [node.id for node in work.stored(sets).values()]
    members = {source for _, source in graph.stated_in(work.db, [VERSION], VERSION_OF, ids)} - work.touched.keys()
    held = aspects.of_nodes(work.db, members, [VERSION])
    values = [codec.decode(own[VERSION].change.value or b"{}") for own in held.values() if own]
    counts: dict[str, Counter[tuple[str, str | None]]] = defaultdict(Counter)
    for value in filter(None, (*values, *(work.value(one.node, VERSION) for one in work.touched.values()))):
        counts[value[VERSION_SET]].update(_identity(value).items())
    return counts


def _problem(node: Node, value: Json, counts: Counter[tuple[str, str | None]]) -> str | None:
    own, (kind, key) = _identity(value), urns.split(value[VERSION_SET])
    if kind != VERSION_SET or (urns.tuple_parts(key) or [])[1:] != [node.kind]:
        return f"{clip(value[VERSION_SET])} is not a version set for a {node.kind}"
    if counts["scheme", own["scheme"]] != counts["set", own["set"]]:
        return "the other versions of its set have another versioningScheme"
    if own["scheme"] == GENERATED and not is_generated(value["sortId"]):
        return f"in the scheme {GENERATED} a sortId is eight capital letters"
    taken = (name for name in ("sortId", "label") if own[name] is not None and counts[name, own[name]] > 1)
    return next((f'another version of its set has the {name} "{clip(own[name] or "")}"' for name in taken), None)
