"""Apache Kafka itself: one KRaft node on loopback."""

import atexit
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from tests.support.server import free_port, wait_until

JARS = Path(sys.prefix) / "jars" / "kafka"
PARTITIONS = 4
PASSWORD = "kafka-s3same"
_JAVA = ("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true")
_SETTINGS = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{plain},SASL://127.0.0.1:{sasl},CONTROLLER://127.0.0.1:{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
listener.name.sasl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required user_lakemark="{password}";
listener.name.sasl.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
log.dirs={folder}/logs
log.cleaner.dedupe.buffer.size=2097152
auto.create.topics.enable=false
num.partitions={partitions}
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.min.heartbeat.interval.ms=200
group.consumer.heartbeat.interval.ms=200
broker.heartbeat.interval.ms=300
broker.session.timeout.ms=4000
"""


class Node:
    """Anybody may do anything on `hosts`. On `sasl_hosts`, the user `lakemark` may do what an ACL allows."""

    def __init__(self, folder):
        self._folder, self._settings = folder, folder / "server.properties"
        self._ports = {name: free_port() for name in ("plain", "sasl", "controller")}
        self.hosts, self.sasl_hosts = (f"127.0.0.1:{self._ports[name]}" for name in ("plain", "sasl"))
        fixed = {"security": "org.apache.kafka.common.security", "password": PASSWORD, "partitions": PARTITIONS}
        self._settings.write_text(_SETTINGS.format(folder=folder, **self._ports, **fixed))
        login = f"--add-scram=SCRAM-SHA-256=[name=lakemark,password={PASSWORD}]"
        self._run("kafka.tools.StorageTool", "format", "-t", "bGFrZW1hcmstdGVzdHMtMQ", "-c", self._settings, login)
        assert self._process.wait(120) == 0, self._output()

    def start(self):
        self._run("kafka.Kafka", self._settings)
        wait_until(self._is_listening, 120)

    def kill(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def frozen(self):
        """Connections stay open, and what is sent meanwhile is stored afterwards."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _run(self, *arguments):
        with (self._folder / "output").open("w") as output:
            self._process = subprocess.Popen([*_JAVA, "-cp", JARS / "*", *arguments], stdout=output, stderr=output)

    def _output(self):
        return (self._folder / "output").read_text()

    def _is_listening(self):
        assert self._process.poll() is None, self._output()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._ports["plain"])) == 0


@cache
def shared_node():
    """Started by the first test that asks, for all that follow in this process."""
    if not (JARS.is_dir() and shutil.which("java")):
        pytest.skip("needs Java and Apache Kafka; run scripts/install-jars kafka")
    folder = Path(tempfile.mkdtemp(prefix="lakemark-kafka-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    node = Node(folder)
    atexit.register(node.kill)
    node.start()
    return node
