"""Applying retention, and events of any day."""

from lakemark.model.records import iso_time, now_millis
from tests.support.api import ok
from tests.support.openlineage import event
from tests.support.server import wait_until

DAY = 86_400_000
TODAY = now_millis() // DAY * DAY
RUN = "urn:li:dataProcessInstance:"


def ago(days):
    return TODAY - days * DAY


def expire(site, *kinds, before=None):
    """Once, by default of everything older than 30 days. Gives the numbers of runs and points."""
    body = {"before": iso_time(before or ago(30)), "expire": kinds or ["all"], "keep_history": True}
    done = ok(site.post("/v1/purge", body))
    return done["runs"], done["points"]


def run_job(site, days_ahead=0):
    job = getattr(site, "site", site).job("retention")
    wait_until(lambda: job.leads)
    job.apply(now_millis() + days_ahead * DAY)


def dated(time, run, state="COMPLETE", **more):
    return event(0, run, state, **more) | {"eventTime": iso_time(time)}


def whole_run(time, run, inputs=("raw",), outputs=("mart",), end="COMPLETE", **more):
    """Only its start names its inputs."""
    return dated(time, run, "START", inputs=inputs, **more), dated(time + 1000, run, end, outputs=outputs, **more)


def runs_left(site):
    return {urn.removeprefix(RUN) for urn in site.found(kind="dataProcessInstance")}


def days_left(site, urn, aspect):
    """How old each point is."""
    sql = "SELECT p.time FROM points p JOIN nodes n ON n.id = p.node WHERE n.urn = ? AND p.aspect = ?"
    return sorted((TODAY - time) // DAY for (time,) in site.sql(sql, urn, aspect))
