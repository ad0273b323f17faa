"""Which runs expire, and deleting them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from lakemark.catalog.core.editor import Editor, operation
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.history.retention.series import Cutoff
from lakemark.catalog.ingestion.openlineage.clocks import is_stamp_of
from lakemark.catalog.ingestion.openlineage.edges import COLUMNS
from lakemark.model import codec, urns, writes
from lakemark.model.health import Status
from lakemark.model.records import Aspect, Node, State, now_millis
from lakemark.model.retention import CLOCK, HOUR, RUN_KEY
from lakemark.model.sources import EARLIER, PEOPLE
from lakemark.store import aspects, check_results, expiries, nodes, run_facts, statements, stubs
from lakemark.store.database import Connection
from lakemark.store.expiries import AT_ONCE, NEVER, Entry

_PROPERTIES, _OWNERSHIP = "dataProcessInstanceProperties", "ownership"
# What tools say of a run. Anything else was attached to it, or makes it more than a run, as a model's training is.
_REPORTED = frozenset(
    {RUN_KEY, _PROPERTIES, CLOCK, COLUMNS, _OWNERSHIP, "container", "dataPlatformInstance", "status", "subTypes"}
    | {f"dataProcessInstance{part}" for part in ("Input", "Output", "Relationships")}
)
# How many later runs are tried for one that has the same lineage.
_STEPS_TRIED = 50
_Held = dict[str, Aspect]


@operation
def expire(edit: Editor, ids: list[int], cutoff: Cutoff) -> int:
    """Delete those of some runs that are old and that nothing needs, and note when to look at the others again."""
    db, now = unfiltered(edit), now_millis()
    activity, known = run_facts.activity(db, ids), nodes.by_ids(db, ids)
    # Of one that has expired, only the deletion is left.
    runs = {
        id_: run
        for id_, run in known.items()
        if run.exists or (run.state != State.ALIAS and id_ in activity and activity[id_].changes > 1)
    }
    held, events = aspects.of_nodes(db, runs), run_facts.last_events(db, runs)
    ended = {row.run for row in check_results.stored_runs(db, runs) if row.status != Status.UNKNOWN}
    later: dict[int, Entry] = {}
    for id_ in runs:
        last = activity[id_]
        is_arriving = cutoff.is_patient and id_ not in ended and last.time > now - HOUR
        if (time := _time_of(held[id_], events.get(id_), last.time)) >= cutoff.time:
            later[id_] = Entry(id_, RUN_KEY, time)
        elif last.revision > cutoff.followed or is_arriving:
            later[id_] = Entry(id_, RUN_KEY, AT_ONCE)
    old = {id_: run for id_, run in runs.items() if id_ not in later}
    later |= {id_: Entry(id_, RUN_KEY, NEVER, kept_for) for id_, kept_for in _kept(db, old, held).items()}
    # A grant or a mention ends with no change to the run, so the next pass looks again.
    later |= {id_: Entry(id_, RUN_KEY, AT_ONCE) for id_ in run_facts.referred_to(db, old.keys() - later.keys())}
    expiries.put(db, list(later.values()))
    expiries.forget(db, RUN_KEY, [id_ for id_ in ids if id_ not in later])
    if not (doomed := [id_ for id_ in old if id_ not in later]):
        return 0
    live, with_lineage = [id_ for id_ in doomed if runs[id_].exists], run_facts.ever_in_lineage(db, doomed)
    if live:
        stubs.strip_runs(db, live, with_lineage)
        edit.apply([writes.delete(runs[id_].urn) for id_ in live])
    stubs.expire_runs(db, doomed, with_lineage)
    return len(live)


def _value(held: _Held, name: str) -> codec.Json:
    return held[name].change.decoded() if name in held else {}


def _time_of(held: _Held, last_event: int | None, written: int) -> int:
    """That of its last event; without any, of its creation; without that, of its last change."""
    times = [] if last_event is None else [last_event]
    # OpenLineage's progress reports become no points.
    if stamp := _value(held, CLOCK).get("stamps", {}).get("event"):
        try:
            times.append(round(datetime.fromisoformat(stamp.partition(" ")[0]).timestamp() * 1000))
        except (ValueError, OverflowError):
            times.append(written)
    created: int = _value(held, _PROPERTIES).get("created", {}).get("time", 0)
    return max(times, default=created if created > 0 else written)


def _kept(db: Connection, old: dict[int, Node], held: dict[int, _Held]) -> dict[int, int | None]:
    """The old runs that stay until they change, or until there is another run of the job or table given."""
    if not old:
        return {}
    kept: dict[int, int | None] = dict.fromkeys(_edited(db, old, held))
    jobs = run_facts.jobs(db, old)
    kept |= {id_: jobs[id_] for id_ in _newest(db, jobs) | _named_by_jobs(db, old, jobs) if id_ not in kept}
    return kept | _only_lineage(db, old.keys() - kept.keys())


def _newest(db: Connection, jobs: dict[int, int]) -> set[int]:
    """Each job's newest run, its newest that ended, which is its health, and its newest success, for freshness."""
    every, ended = set(jobs.values()), (Status.PASSING, Status.FAILING)
    found = {
        row.run
        for statuses in ((*ended, Status.UNKNOWN), ended, (Status.PASSING,))
        for row in check_results.newest_runs(db, every, *statuses)
    }
    unlisted = jobs.keys() - {row.run for row in check_results.stored_runs(db, jobs)}
    last = {job: run_facts.last_created(db, job) for job in {jobs[id_] for id_ in unlisted}}
    return (found & jobs.keys()) | {id_ for id_ in unlisted if last[jobs[id_]] == id_}


def _named_by_jobs(db: Connection, old: dict[int, Node], jobs: dict[int, int]) -> set[int]:
    """Where a job's lineage is from before sources were recorded, its next event tells its own part by these."""
    clocks = {
        job: stamps
        for job, held in aspects.of_nodes(db, set(jobs.values()), [CLOCK]).items()
        if "outputs" in (stamps := _value(held, CLOCK).get("stamps", {}))
    }
    unrecorded = {
        job
        for (job, name), found in (statements.with_single_ones(db, clocks) if clocks else {}).items()
        if name == "dataJobInputOutput" and any(one.source == EARLIER for one in found)
    }
    return {
        id_
        for id_, job in jobs.items()
        if job in unrecorded
        for part in ("inputs", "outputs")
        if is_stamp_of(clocks[job].get(part, ""), urns.unescape(urns.split(old[id_].urn)[1]))
    }


def _only_lineage(db: Connection, ids: Collection[int]) -> dict[int, int]:
    """A run that is a step in the lineage stays, unless a later one joins the same tables."""
    own = run_facts.lineage(db, ids)
    # An output, if it has one: fewer runs write a table than read it.
    shared = {id_: max(ends) for id_, ends in own.items()}
    for tried in (1, _STEPS_TRIED):
        steps = {id_: run_facts.later_steps(db, id_, end, tried) for id_, end in shared.items()}
        theirs = run_facts.lineage(db, {step for some in steps.values() for step in some}) if steps else {}
        shared = {id_: end for id_, end in shared.items() if not any(own[id_] <= theirs[one] for one in steps[id_])}
    return {id_: end[1] for id_, end in shared.items()}


def _edited(db: Connection, old: dict[int, Node], held: dict[int, _Held]) -> set[int]:
    """Those on which a person may have entered something. A tool that is no ingestion writes as people do."""
    reporters, found = defaultdict(set), set()
    for id_, actor in run_facts.reporters(db, old):
        reporters[id_].add(actor)
    for (id_, name), said in statements.with_single_ones(db, old).items():
        if name in (RUN_KEY, "status"):
            continue
        is_by_people = any(one.source in (PEOPLE, EARLIER) for one in said)
        if name not in _REPORTED or (
            is_by_people
            and not (statements.is_single(said) and _is_reported(old[id_], name, held[id_], reporters[id_]))
        ):
            found.add(id_)
    return found


def _is_reported(run: Node, name: str, held: _Held, reporters: set[str]) -> bool:
    value = _value(held, name)
    if held[name].change.actor not in reporters:
        return False
    if name == _OWNERSHIP:
        # With logins, a run's sender is its owner.
        return all(entry["owner"] in reporters for entry in value["owners"])
    if name == _PROPERTIES and CLOCK in held:
        is_plain = value.keys() <= {"name", "created", "customProperties"}
        id_ = urns.unescape(urns.split(run.urn)[1])
        return is_plain and value["name"] == id_ and value.get("customProperties", {}).keys() <= {"state"}
    return True
