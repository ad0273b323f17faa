"""The log by itself, and the current values against a replay of it."""

from collections import defaultdict

from lakemark.model.findings import Report
from lakemark.model.records import BLANK
from lakemark.model.retention import STUB
from lakemark.model.tag_changes import TAG_PROPAGATION
from lakemark.store import deltas, log, purges
from lakemark.store.checks.stretch import Stretch, decoded
from lakemark.store.database import Connection, Damaged


def check_log(db: Connection, report: Report) -> None:
    horizons, last, last_time, count = purges.horizons(db), 0, 0, 0
    sql = (
        "SELECT c.revision, c.time, c.value, c.node, c.aspect, (SELECT parent FROM nodes n WHERE n.id = c.node)"
        " FROM changes c ORDER BY c.revision"
    )
    for revision, time, value, node, aspect, parent in db.stream(sql):
        if revision != last + 1:
            lost = f"revision {last + 1} is" if revision == last + 2 else f"revisions {last + 1} to {revision - 1} are"
            report.add("log", f"{lost} missing")
        if time < last_time:
            report.add("log", f"revision {revision} is dated before revision {last}")
        if aspect == STUB:
            if value != BLANK:
                report.add("log", f"revision {revision} names no aspect, but has not expired")
        elif value == BLANK:
            is_covered = any(revision < horizons.get(scope, 0) for scope in (purges.EVERYTHING, node, parent))
            if not (is_covered or any(revision < horizons.get(scope, 0) for scope in _past_parents(db, node))):
                report.add("log", f"the value of revision {revision} is blank, and no purge covers it")
        elif value is not None and decoded(_whole(db, revision) if deltas.is_delta(value) else value) is None:
            report.add("log", f"the value of revision {revision} is not a JSON object")
        last, last_time, count = revision, time, count + 1
    report.revision = last
    report.count("changes", count)


def _whole(db: Connection, revision: int) -> bytes | None:
    try:
        return log.by_revisions(db, [revision])[revision].value
    except (Damaged, ValueError, TypeError, LookupError):
        return None


def _past_parents(db: Connection, node: int) -> list[int]:
    """A column that was renamed or merged has left the table whose purge covered it."""
    return db.column("SELECT DISTINCT parent FROM past_nodes WHERE id = ?", node)


def check_pointers(stretch: Stretch) -> None:
    db, ids = stretch.db, list(stretch.nodes)
    current, points = _replay(stretch)
    rows = db.many("node, aspect, revision, created", "aspects WHERE node IN ?list", ids)
    stored = {(node, aspect): (revision, created) for node, aspect, revision, created in rows}
    for key in sorted(stored.keys() | current.keys()):
        if (has := stored.get(key)) != (should := current.get(key)):
            said = f"the current value is {_spelt(has)}, but by the log it is {_spelt(should)}"
            stretch.report.add("values", f"{stretch.nodes[key[0]].urn}, {key[1]}: {said}")
    kept = {tuple(row) for row in db.many("node, aspect, revision", "points WHERE node IN ?list", ids)}
    for node, aspect, revision in sorted(kept ^ points):
        fault = "is missing" if (node, aspect, revision) in points else "is kept, but not by the log"
        stretch.report.add("values", f"{stretch.nodes[node].urn}, {aspect}: the point of revision {revision} {fault}")


def _spelt(pointer: tuple[int, int] | None) -> str:
    return "absent" if pointer is None else f"revision {pointer[0]} (first written in {pointer[1]})"


def _replay(stretch: Stretch) -> tuple[dict[tuple[int, str], tuple[int, int]], set[tuple[int, str, int]]]:
    """(revision, created) by node and aspect, and the (node, aspect, revision) of each point."""
    # For each node and aspect, the revisions that nothing has replaced, with (version, created, length).
    unreplaced: dict[tuple[int, str], dict[int, tuple[int, int, int]]] = defaultdict(dict)
    rows = stretch.db.stream(
        "SELECT node, aspect, revision, version, previous, length(value) FROM changes"
        f" WHERE node >= {min(stretch.nodes)} AND node <= {max(stretch.nodes)} ORDER BY node, aspect, revision"
    )
    # The stubs of one node, which come before its other changes.
    stubs_of, stubs = 0, set[int]()
    for node, aspect, revision, version, previous, length in rows:
        if node != stubs_of:
            stubs_of, stubs = node, set()
        if aspect == STUB:
            stubs.add(revision)
        if node not in stretch.nodes or aspect in (STUB, TAG_PROPAGATION):
            continue
        held = unreplaced[node, aspect]
        old = held.pop(previous, None)
        if previous in stubs:
            is_wrong = bool(version and held)
        elif previous is not None and old is None:
            is_wrong = True
        else:
            is_wrong = bool(version and (held or version != (old[0] + 1 if old else 1)))
        if is_wrong:
            what = f"{stretch.nodes[node].urn}, {aspect}"
            stretch.report.add("log", f"revision {revision} does not follow on from the change before it to {what}")
            if version:
                held.clear()
        if length is not None:
            held[revision] = (version, old[1] if old else revision, length)
    current, points = {}, set()
    for (node, aspect), held in unreplaced.items():
        for revision, (version, created, length) in held.items():
            if not length:
                stretch.report.add("values", f"{stretch.nodes[node].urn}, {aspect}: the current value is blank")
            if version:
                current[node, aspect] = (revision, created)
            else:
                points.add((node, aspect, revision))
    return current, points
