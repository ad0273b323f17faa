"""dbt's tests and freshness rules, with names that people can read, and their results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import Struct

from lakemark.formats.dbt_files import Resource, Result, Results, Target, millis
from lakemark.model.errors import clip

# As in DataHub's connector, a warning is no failure. `dbt compile` calls every test a success, and counts no failures.
_OUTCOMES = {"pass": "SUCCESS", "warn": "SUCCESS", "fail": "FAILURE", "error": "ERROR", "runtime error": "ERROR"}
_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")


class Outcome(Struct):
    time: int
    # DataHub's word for it, and dbt's.
    type: str
    status: str
    run: str
    failures: int | None
    message: str


class Check(Struct):
    id: str
    # The id of the table that it is about, which can be an ephemeral model.
    subject: str
    # Whether it reads several.
    has_others: bool
    name: str
    # Such as `not_null`.
    kind: str
    column: str | None = None
    sql: str | None = None
    outcome: Outcome | None = None


def checks_of(target: Target, resources: Mapping[str, Resource], notes: list[str]) -> Iterator[Check]:
    """What the user should know of the results is added to `notes`."""
    tested, measured = _outcomes(target.run_results), _outcomes(target.sources)
    _adopt_strays(tested, resources, millis(target.manifest.metadata.generated_at) or 0, notes)
    for id_, one in resources.items():
        if one.resource_type in ("test", "unit_test"):
            read = {up: resources[up] for up in (one.depends_on and one.depends_on.nodes) or () if up in resources}
            kind = one.test_metadata.name if one.test_metadata else one.resource_type
            column = (one.column_name or "").strip('"`') or None
            name, sql = clip((one.description or "").strip() or _name(one, column), 500), one.raw_code or one.raw_sql
            for subject in _subjects(one, read):
                logic = None if one.test_metadata else sql
                yield Check(id_, subject, len(read) > 1, name, kind, column, logic, tested.get(id_))
        elif one.resource_type == "source" and ((period := _period(one)) or id_ in measured):
            outcome = measured.get(id_)
            if outcome and outcome.status == "error":
                outcome.type = "FAILURE"
            name = f"loaded in the last {period}" if period else "is fresh"
            yield Check(f"{id_}_freshness", id_, False, name, "freshness", outcome=outcome)


def finished(results: Results, one: Result) -> int | None:
    times = [one.snapshotted_at, *(step.completed_at for step in reversed(one.timing or ()))]
    return millis(next(filter(None, times), results.metadata.generated_at))


def _outcomes(results: Results | None) -> dict[str, Outcome]:
    found = {}
    for one in results.results if results else ():
        assert results is not None
        type_ = "SUCCESS" if (one.status, one.failures) == ("success", 0) else _OUTCOMES.get(one.status)
        if type_ and (time := finished(results, one)):
            run, message = results.metadata.invocation_id or str(time), clip(str(one.message or ""), 1000)
            found[one.unique_id] = Outcome(time, type_, one.status, run, one.failures, message)
    return found


def _adopt_strays(
    outcomes: dict[str, Outcome], resources: Mapping[str, Resource], since: int, notes: list[str]
) -> None:
    """A generic test's id is made of its arguments, so one that was edited after the manifest was written has another.

    Its result is still the newest word on that test, if the table, column and kind leave no doubt which is meant.
    """
    waiting, strays = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for id_, one in resources.items():
        if one.test_metadata and id_ not in outcomes:
            waiting[id_.partition("__")[0]].append(id_)
    for id_ in outcomes:
        if id_ not in resources and id_.startswith("test."):
            strays[id_.partition("__")[0]].append(id_)
    for start, ids in strays.items():
        if len(ids) == len(waiting[start]) == 1 and outcomes[ids[0]].time > since:
            outcomes[waiting[start][0]] = outcomes[ids[0]]
            notes.append(f"{clip(ids[0], 300)} ran with other arguments than the manifest's, and its result was kept")
        else:
            notes += [f"the result of {clip(id_, 300)} was left out, as the manifest lacks that test" for id_ in ids]


def _subjects(test: Resource, read: Mapping[str, Resource]) -> list[str]:
    """A generic test is about the table in whose YAML it stands. A file of SQL is about all that it reads."""
    if test.attached_node and test.attached_node in read:
        return [test.attached_node]
    if test.test_metadata is None:
        return list(read)
    named = _QUOTED.findall(str((test.test_metadata.kwargs or {}).get("model", "")))
    return [id_ for id_, one in read.items() if one.name in named[-1:]][-1:] or list(read)[-1:]


def _name(test: Resource, column: str | None) -> str:
    if test.test_metadata is None:
        return test.name.replace("_", " ")
    arguments = test.test_metadata.kwargs or {}
    match test.test_metadata.name, arguments:
        case "not_null", _ if column:
            return f"{column} is not null"
        case "unique", _ if column:
            return f"{column} is unique"
        case "accepted_values", {"values": list(values)} if column:
            return f"{column} is one of {', '.join(map(str, values))}"
        case "relationships", {"to": str(to), "field": str(field)} if column:
            return f"{column} refers to {(_QUOTED.findall(to) or [to])[-1]}.{field}"
    given = ", ".join(f"{name}: {value}" for name, value in arguments.items() if name not in ("model", "column_name"))
    words = test.test_metadata.name.replace("_", " ") + (f" ({given})" if given else "")
    return f"{column}: {words}" if column else words


def _period(source: Resource) -> str | None:
    for rule in ("error_after", "warn_after"):
        match (source.freshness or {}).get(rule):
            case {"count": int(count), "period": str(unit)}:
                return unit if count == 1 else f"{count:,} {unit}s"
    return None
