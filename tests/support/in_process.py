"""The whole server in the test's process, without a socket."""

import asyncio
from contextlib import contextmanager
from unittest.mock import patch

import httpx

from lakemark.api.door import Door
from lakemark.model import limits
from lakemark.server.processes import build_gateway
from lakemark.server.services import open_services
from lakemark.server.settings import Settings
from tests.support.api import Api

_build, _built = Door.build, {}


def _build_once(door):
    """Building routes is most of the cost of opening a site, and all that they depend on is the limit of a body."""
    key = door.name, limits.BODY_BYTES
    if key not in _built or _built[key][0] is not door:
        _built[key] = door, _build(door)
    return _built[key][1]


class Site(Api):
    def __init__(self, settings, services, runner):
        self.settings = settings
        self.services = services
        self.run = runner.run
        with patch.object(Door, "build", _build_once):
            transport = httpx.ASGITransport(build_gateway(services))
        self.http = httpx.AsyncClient(transport=transport, base_url="http://localhost")

    def request(self, method, path, **options):
        return self.run(self.http.request(method, path, **options))

    def job(self, name):
        return next(job for job in self.services.jobs if job.name == name)

    def sql(self, statement, *params):
        return self.services.store.snapshot(lambda db: db.rows(statement, *params))


@contextmanager
def open_site(data, **options):
    settings = Settings(data, **options)
    with open_services(settings) as services, asyncio.Runner() as runner:
        yield Site(settings, services, runner)
