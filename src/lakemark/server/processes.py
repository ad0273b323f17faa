"""Running until a signal says stop."""

import asyncio
import logging
import resource
import signal
import socket
import ssl
from pathlib import Path

import uvloop
from granian.constants import Interfaces, SSLProtocols
from granian.log import LogLevels
from granian.server.embed import Server

from lakemark import __version__
from lakemark.api.callers import is_loopback
from lakemark.api.datahub import OPENAPI, RESTLI
from lakemark.api.gateway import Gateway
from lakemark.api.gravitino import GRAVITINO
from lakemark.api.monitoring import monitoring_door
from lakemark.api.native import NATIVE
from lakemark.api.odf import ODF
from lakemark.api.openlineage import OPENLINEAGE
from lakemark.api.truedat import TRUEDAT
from lakemark.jobs.memory import limit_arenas, tune_collector
from lakemark.model import limits
from lakemark.model.errors import SetupError
from lakemark.server import demo
from lakemark.server.metrics import Metrics
from lakemark.server.services import Services, open_services
from lakemark.server.settings import Settings
from lakemark.web import WEB

log = logging.getLogger(__name__)
_DRAIN_SECONDS = 20
# Kept for the database, the index and the connections that the server makes itself.
_OTHER_FILES = 512
# Hands Granian's records to our own handler.
_GRANIAN_LOGGING = {"loggers": {"_granian": {"handlers": [], "propagate": True}}}


def serve(settings: Settings) -> None:
    address = _free_address(settings)
    _check_certificate(settings)
    limit_arenas()
    with open_services(settings) as services:
        uvloop.run(_serve(settings, address, services))
    log.info("stopped")


def work(settings: Settings) -> None:
    async def wait() -> None:
        stopping = _stop_signal()
        log.info("working", extra={"jobs": [job.name for job in services.jobs], "version": __version__})
        await stopping.wait()

    with open_services(settings, owns_index=False) as services:
        uvloop.run(wait())
    log.info("stopped")


def build_gateway(services: Services) -> Gateway:
    metrics = Metrics(services)
    return Gateway(
        services.catalog,
        [WEB, NATIVE, GRAVITINO, TRUEDAT, RESTLI, OPENAPI, ODF, OPENLINEAGE, monitoring_door(metrics.render)],
        metrics.observe,
        services.settings.behind_proxy,
    )


def http_server(app: object, address: str, port: int, cert: Path | None = None, key: Path | None = None) -> Server:
    """Embedded, so that requests, the writer and the index share one process."""
    return Server(
        app,
        address,
        port,
        interface=Interfaces.ASGINL,
        websockets=False,
        backlog=2048,
        backpressure=_allow_connections(),
        log_level=LogLevels.error,
        log_dictconfig=_GRANIAN_LOGGING,
        ssl_cert=cert,
        ssl_key=key,
        # Java 8, which SeaTunnel often runs on, may not speak 1.3.
        ssl_protocol_min=SSLProtocols.tls12,
    )


def _allow_connections() -> int:
    """Raise the limit of open files, which is often 1,024, and say how many connections it leaves room for."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = limits.CONNECTIONS + _OTHER_FILES
    if hard != resource.RLIM_INFINITY:
        files = min(files, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max(files - _OTHER_FILES, files // 2)


async def _serve(settings: Settings, address: str, services: Services) -> None:
    stopping = asyncio.create_task(_stop_signal().wait())
    if settings.demo:
        await demo.fill(services.catalog)
    gateway = build_gateway(services)
    server = http_server(gateway, address, settings.port, settings.tls_cert, settings.tls_key)
    tune_collector()
    serving = asyncio.create_task(server.serve())
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    scheme = "https" if settings.tls_cert else "http"
    facts = {"url": f"{scheme}://{host}:{settings.port}", "data": str(settings.data), "version": __version__}
    log.info("serving", extra=facts)
    await asyncio.wait([serving, stopping], return_when=asyncio.FIRST_COMPLETED)
    await gateway.drain(_DRAIN_SECONDS)
    server.stop()  # type: ignore[no-untyped-call]
    await serving
    if not stopping.done():
        raise SetupError("the HTTP server stopped by itself; the log above has the cause")


def _stop_signal() -> asyncio.Event:
    event = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, event.set)
    return event


def _check_certificate(settings: Settings) -> None:
    if (settings.tls_cert is None) != (settings.tls_key is None):
        raise SetupError("give both --tls-cert and --tls-key, or neither")
    if settings.tls_cert is not None:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        except OSError as error:
            raise SetupError(f"cannot use the certificate and its key: {error.strerror}") from None


def _free_address(settings: Settings) -> str:
    """Granian would share a port that another server holds, and each would get half of the requests."""
    if not (settings.auth or is_loopback(settings.host)):
        raise SetupError(f"without logins, Lakemark listens only on loopback; add --auth to listen on {settings.host}")
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        with socket.create_server((settings.host, settings.port), family=family) as probe:
            return str(probe.getsockname()[0])
    except OSError as error:
        raise SetupError(f"cannot listen on port {settings.port}: {error.strerror}") from None
