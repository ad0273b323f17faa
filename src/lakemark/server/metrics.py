"""Prometheus metrics, and the log of requests."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from lakemark.catalog.search.index_state import Lag
from lakemark.jobs.followers.indexer import Indexer
from lakemark.jobs.housekeeping import KeyWatcher
from lakemark.model.errors import Unavailable
from lakemark.server.services import Services
from lakemark.store import followers
from lakemark.store.database import Connection

log = logging.getLogger("lakemark.requests")
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0)


class Metrics(Collector):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        seconds = Histogram(
            "lakemark_request_seconds",
            "How long requests took.",
            ["door", "status"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._seconds = cache(seconds.labels)

    def observe(self, door: str, method: str, path: str, status: int, seconds: float) -> None:
        self._seconds(door, status).observe(seconds)
        if log.isEnabledFor(logging.DEBUG):
            log.debug(
                "request",
                extra={"method": method, "path": path, "status": status, "seconds": round(seconds, 4)},
            )

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        services = self._services
        failures = CounterMetricFamily("lakemark_job_failures", "Failed steps of background jobs.", labels=["job"])
        for job in services.jobs:
            failures.add_metric([job.name], job.failures)
        yield failures
        lacks_key = any(job.fault for job in services.jobs if isinstance(job, KeyWatcher))
        yield GaugeMetricFamily("lakemark_key_missing", "1 if this process cannot open every secret.", lacks_key)
        # With the database down, the other metrics matter all the more.
        with suppress(Unavailable):
            yield services.store.snapshot(self._leaders)
            lags = services.store.snapshot(self._lags)
            lag = lags[Indexer.name]
            yield GaugeMetricFamily("lakemark_revision", "The newest revision in the log.", lag.head)
            for name, meaning, measure in (
                ("lag_changes", "Changes that a follower has not handled.", "changes"),
                ("lag_seconds", "The age of the oldest change that a follower has not handled.", "seconds"),
            ):
                gauge = GaugeMetricFamily(f"lakemark_follower_{name}", meaning, labels=["follower"])
                for follower, own in lags.items():
                    gauge.add_metric([follower], getattr(own, measure))
                yield gauge

    def _leaders(self, db: Connection) -> Metric:
        gauge = GaugeMetricFamily(
            "lakemark_job_leader", "1 for the process that leads a job; 0 if none does.", labels=["job", "process"]
        )
        for job in self._services.jobs:
            if job.exclusive:
                leader = self._services.store.leadership.leader(db, job.name)
                gauge.add_metric([job.name, leader or ""], leader is not None)
        return gauge

    def _lags(self, db: Connection) -> dict[str, Lag]:
        behind = {name: Lag.at(db, revision) for name, revision in followers.positions(db).items()}
        return {Indexer.name: self._services.catalog.index.lag_in(db), **behind}
