"""The first release stored checks and runs, and made nothing of them."""

import pytest

from tests.releases.releases import TODAY, Installation
from tests.support.api import ok
from tests.support.build import dataset, job
from tests.support.quality import checked, incident, job_run, moves, tested

TABLE, LOAD = dataset("orders"), job("load")


@pytest.mark.slow
def test_its_checks_give_health_once_it_is_opened(release, tmp_path, database):
    with Installation(release, tmp_path, database=database) as old:
        old.write(*checked("unique", TABLE, "FAILURE"), incident("late", TABLE), tested(TABLE, passing=["owned"]))
        old.write(moves(LOAD, [], [TABLE]), *job_run("1", LOAD, "FAILURE", 1), *job_run("2", LOAD, "SUCCESS", 2))
    with Installation(TODAY, tmp_path, database=database) as new:
        checks = {one["name"]: one["status"] for one in ok(new.get("/v1/quality", urn=TABLE))["checks"]}
    assert checks == {"unique": "failing", "late": "failing", "owned": "passing", "last run of load": "passing"}
