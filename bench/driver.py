"""Servers to measure, and an HTTP client light enough to share a small machine with them."""

import asyncio
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
import uvloop

_BYTECODE = tempfile.TemporaryDirectory()


class Run(NamedTuple):
    seconds: float
    latencies: list
    last_body: bytes

    @property
    def rate(self):
        return len(self.latencies) / self.seconds

    @property
    def mean(self):
        return statistics.fmean(self.latencies)

    @property
    def p95(self):
        return statistics.quantiles(self.latencies, n=20)[18]


def request(path, body=None, token=None):
    head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Authorization: Bearer {token}\r\n" if token else ""
    head += "Content-Type: application/json\r\n" if body else ""
    return f"{head}Content-Length: {len(body or b'')}\r\n\r\n".encode() + (body or b"")


def send(port, requests, clients=1):
    """Send each request once, over kept-alive connections. Any status but 2xx is an error."""
    waiting, latencies, body = iter(requests), [], b""

    async def client():
        nonlocal body
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for one in waiting:
            started = time.perf_counter()
            writer.write(one)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
            latencies.append(time.perf_counter() - started)
            if head[9:10] != b"2":
                raise RuntimeError(f"{one[:200]} gave {head[9:12]}: {body[:500]}")
        writer.close()

    async def together():
        started = time.perf_counter()
        await asyncio.gather(*(client() for _ in range(clients)))
        return time.perf_counter() - started

    return Run(uvloop.run(together()), latencies, body)


class Process(NamedTuple):
    port: int
    pid: int
    start_seconds: float

    def megabytes(self, measure="VmRSS"):
        """Of the process and all that it has started. Mapped files count, as far as they are in memory."""
        return sum(_kilobytes(process.pid, measure) for process in self._family()) / 1024

    def processor_seconds(self):
        """So far, with all that it has started."""
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def is_ready(self):
        return _is_ready(self.port, "/health")

    def _family(self):
        own = psutil.Process(self.pid)
        return [own, *own.children(recursive=True)]

    def http(self, token=None):
        """For what is not timed, or takes seconds."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        hooks = {"response": [lambda reply: reply.raise_for_status()]}
        url = f"http://127.0.0.1:{self.port}"
        return httpx.Client(base_url=url, headers=headers, event_hooks=hooks, timeout=600, trust_env=False)


def _kilobytes(pid, measure):
    """A process that has just ended has none."""
    with suppress(FileNotFoundError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().partition(f"{measure}:")[2].split()[0])
    return 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(module, *arguments, ready="/health", **environment):
    port, started = free_port(), time.perf_counter()
    command = [sys.executable, "-m", module, *map(str, arguments), "--port", str(port)]
    # An installed package has its bytecode, so a start must not be made to compile it again.
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": _BYTECODE.name}
    with subprocess.Popen(command, env={**os.environ, **compiled, **environment}) as process:
        try:
            while not _is_ready(port, ready):
                if process.poll() is not None:
                    raise RuntimeError(f"{module} did not start")
                time.sleep(0.02)
            yield Process(port, process.pid, time.perf_counter() - started)
        finally:
            process.terminate()


def _is_ready(port, path):
    try:
        return bool(send(port, [request(path)]))
    except (OSError, RuntimeError):
        return False


def lakemark(data, *flags, **environment):
    return serving("lakemark", "serve", "--data", data, "--log-level", "warning", *flags, **environment)


def in_turns(sides, rounds, clients=1):
    """A run for each side, which is a port and its requests. The sides take turns, and none is always first."""
    parts = [[] for _ in sides]
    for turn in range(rounds):
        for at in range(len(sides))[:: -1 if turn % 2 else 1]:
            port, requests = sides[at]
            share = -(-len(requests) // rounds)
            parts[at].append(send(port, requests[turn * share : (turn + 1) * share], clients))
    return [
        Run(sum(run.seconds for run in own), [one for run in own for one in run.latencies], own[-1].last_body)
        for own in parts
    ]
