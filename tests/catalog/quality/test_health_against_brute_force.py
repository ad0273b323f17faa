"""Random writes, after each of which health is worked out again from a plain record of what was written."""

import random
from itertools import pairwise

import pytest

from lakemark.server.verification import verify
from tests.support.api import ok
from tests.support.build import dataset, described, job, removed, upstreams
from tests.support.quality import assertion, incident, job_run, moves, result, tested
from tests.support.secured import METALAKE, secured_site

TABLES, JOBS = [dataset(f"t{n}") for n in range(7)], [job(f"j{n}") for n in range(2)]
TWINS = {dataset(f"t{n}", "dbt"): TABLES[n] for n in range(2)}
HIDDEN = TABLES[3]
STATUSES = {"SUCCESS": "passing", "FAILURE": "failing", "ERROR": "failing"}


class Record:
    def __init__(self, rng):
        self.rng, self.removed = rng, set()
        self.upstreams, self.moves, self.tests = {}, {}, {}
        self.assertions, self.results, self.incidents, self.runs = {}, {}, {}, {}
        self.times = rng.sample(range(1, 10_000), 1000)

    def change(self):
        rng, time = self.rng, self.times.pop()
        table, subject, name = rng.choice(TABLES), rng.choice([*TABLES, *TWINS]), f"n{rng.randrange(4)}"
        some, check = rng.sample(TABLES, rng.randrange(3)), f"urn:li:assertion:{name}"
        match rng.randrange(11):
            case 0 | 1:
                self.upstreams[table] = some
                return [(table, "upstreamLineage", upstreams(*some))]
            case 2:
                self.moves[mover := rng.choice(JOBS)] = some, rng.sample(TABLES, rng.randrange(3))
                return [moves(mover, *self.moves[mover])]
            case 3 | 4:
                self.assertions[check] = subject
                return [assertion(name, subject)]
            case 5 | 6:
                self.results.setdefault(check, {})[time] = type_ = rng.choice([*STATUSES, "INIT"])
                return [result(name, subject, type_, time)]
            case 7 if rng.random() < 0.5:
                self.incidents[f"urn:li:incident:{name}"] = state = subject, rng.choice(["ACTIVE", "RESOLVED"])
                return [incident(name, *state)]
            case 7:
                self.tests[subject] = sides = [rng.sample("abc", rng.randrange(2)) for _ in range(2)]
                return [tested(subject, *sides)]
            case 8:
                mover, type_ = rng.choice(JOBS), rng.choice(["SUCCESS", "FAILURE", "SKIPPED", None])
                self.runs[f"urn:li:dataProcessInstance:r{time}"] = mover, time, type_
                return job_run(f"r{time}", mover, type_, time)
            case 9 if check in self.assertions:
                del self.assertions[check]
                self.results.pop(check, None)
                self.removed.discard(check)
                return [{"urn": check, "op": "delete"}]
        urn = rng.choice([table, *JOBS, *self.assertions, *self.runs, *sorted(self.removed) * 3])
        self.removed ^= {urn}
        return [removed(urn, urn in self.removed)]

    def edges(self, gone):
        stated = [(up, down) for down, some in self.upstreams.items() for up in some]
        for mover, (inputs, outputs) in self.moves.items():
            stated += [*((up, mover) for up in inputs), *((mover, down) for down in outputs)]
        return [edge for edge in stated if gone.isdisjoint(edge)]

    def checks(self, urn, gone):
        own, found = {urn, *(twin for twin, whole in TWINS.items() if whole == urn)}, {}
        for check, subject in self.assertions.items():
            if subject in own:
                found[check] = STATUSES.get(max(self.results.get(check, {0: None}).items())[1], "unknown")
        found |= {one: "failing" for one, (on, state) in self.incidents.items() if on in own and state == "ACTIVE"}
        for side, status in ((1, "passing"), (0, "failing")):
            found |= {f"urn:li:test:{n}": status for on in own & self.tests.keys() for n in self.tests[on][side]}
        for mover in {urn, *(up for up, down in self.edges(gone) if down == urn)}:
            runs = [(time, run, type_) for run, (of, time, type_) in self.runs.items() if of == mover]
            if ended := [run for run in runs if run[2] in STATUSES and run[1] not in gone]:
                found[max(ended)[1]] = STATUSES[max(ended)[2]]
        return {check: status for check, status in found.items() if check not in gone}

    def health(self, urn, gone):
        checks, above = self.checks(urn, gone), {urn}
        while more := {up for up, down in self.edges(gone) if down in above} - above:
            above |= more
        failing = {one: {c for c, status in self.checks(one, gone).items() if status == "failing"} for one in above}
        status = next((one for one in ("failing", "passing") if one in checks.values()), "unknown")
        return status, checks, {one for one in above if failing[one] - failing[urn]}


def compare(api, record, gone):
    states = {"failing": set(), "passing": set(), "upstream_failing": set()}
    for urn in {*TABLES, *JOBS} - gone:
        found, (status, checks, upstream) = ok(api.get("/v1/quality", urn=urn)), record.health(urn, gone)
        assert (found["status"], {one["urn"]: one["status"] for one in found["checks"]}) == (status, checks), urn
        assert set(found["upstream_failing"]) == upstream, urn
        for start, path in zip(found["upstream_failing"], found["upstream_paths"], strict=True):
            steps = [step["urn"] for step in path]
            assert (steps[0], steps[-1]) == (start, urn)
            assert set(pairwise(steps)) <= set(record.edges(gone))
        states.get(status, set()).add(urn)
        if upstream and status != "failing":
            states["upstream_failing"].add(urn)
    assert {state: set(api.found(f"health:{state}")) for state in states} == states


@pytest.mark.parametrize("seed", range(3))
def test_health_is_what_a_recomputation_gives(tmp_path, database, seed):
    record = Record(random.Random(seed))
    with secured_site(tmp_path, database=database) as admin:
        admin.write(*map(described, TABLES), *(moves(mover, [], []) for mover in JOBS))
        admin.write(*((twin, "twinOf", {"entity": whole, "role": "dbt"}) for twin, whole in TWINS.items()))
        bob = admin.user("bob", ("read", METALAKE), ("read", HIDDEN, "deny"))
        # An assertion or an incident that has ever named a hidden table stays hidden.
        closed = {HIDDEN}
        for _ in range(15):
            for _ in range(6):
                admin.write(*record.change())
                closed |= {check for check, subject in record.assertions.items() if subject == HIDDEN}
                closed |= {one for one, (subject, _) in record.incidents.items() if subject == HIDDEN}
            compare(admin, record, record.removed)
            compare(bob, record, record.removed | closed)
        assert verify(admin.site.settings).findings == []
