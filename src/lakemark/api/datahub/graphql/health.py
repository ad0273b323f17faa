"""An entity's health. The messages name what fails, as an assistant is given nothing else to read."""

from collections.abc import Iterator, Mapping
from functools import partial

from lakemark.api.datahub.graphql.context import Context, Ref
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.quality.check_names import names_of_checks
from lakemark.catalog.quality.checks import Check
from lakemark.catalog.quality.health import Failure, Health, health_of
from lakemark.model.codec import Json
from lakemark.model.health import CheckKind, Status

# DataHub has the first three types.
_TYPES = {
    CheckKind.INCIDENT: "INCIDENTS",
    CheckKind.ASSERTION: "ASSERTIONS",
    CheckKind.TEST: "TESTS",
    CheckKind.RUN: "RUNS",
}
_NAMED = 5


async def health(context: Context, source: Ref) -> list[Json] | None:
    async def read(urns: list[str]) -> dict[str, list[Json]]:
        return await context.catalog.read(context.caller, partial(_read, urns=urns))

    return await context.batcher("health", read).get(source.urn) or None


def _read(snapshot: Snapshot, urns: list[str]) -> dict[str, list[Json]]:
    nodes = snapshot.by_urns(urns)
    found = health_of(snapshot, nodes.values())
    checks = [check for one in found.values() for check in one.checks]
    checks += [check for one in found.values() for above in one.upstream[:_NAMED] for check in above.checks]
    names = names_of_checks(snapshot, [check for check in checks if check.status is Status.FAILING])
    return {urn: list(_entries(found[node.id], names)) for urn, node in nodes.items()}


def _entries(found: Health, names: Mapping[int, str]) -> Iterator[Json]:
    for kind, type_ in _TYPES.items():
        if judged := [check for check in found.checks if check.kind is kind and check.status is not Status.UNKNOWN]:
            failing = [check for check in judged if check.status is Status.FAILING]
            message, causes = _message(kind, judged, failing, names), [check.node.urn for check in failing]
            yield {"type": type_, "status": "FAIL" if failing else "PASS", "message": message, "causes": causes}
    if found.upstream:
        named = _listed([_upstream(one, names) for one in found.upstream[:_NAMED]], len(found.upstream))
        causes = [one.node.urn for one in found.upstream]
        yield {"type": "UPSTREAM", "status": "WARN", "message": f"Failing upstream: {named}", "causes": causes}


def _message(kind: CheckKind, judged: list[Check], failing: list[Check], names: Mapping[int, str]) -> str:
    if kind is CheckKind.INCIDENT:
        return f"{len(failing)} active incident{'' if len(failing) == 1 else 's'}"
    if not failing:
        return f"All {kind}s are passing"
    return f"{len(failing)} of {len(judged)} {kind}s are failing: {_checks(failing, names)}"


def _upstream(failure: Failure, names: Mapping[int, str]) -> str:
    return f"{' > '.join(node.name for node in failure.path)} ({_checks(failure.checks, names)})"


def _checks(checks: list[Check], names: Mapping[int, str]) -> str:
    return _listed([names[check.node.id] for check in checks[:_NAMED]], len(checks))


def _listed(texts: list[str], total: int) -> str:
    return "; ".join(texts) + (f"; and {total - len(texts):,} more" if total > len(texts) else "")
