"""Three real NATS nodes with the shipped config, and real workers, all on loopback."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import yaml

from sensegate.errors import SensegateError
from sensegate.fleet.cluster import reach
from sensegate.fleet.config import load_fleet
from sensegate.fleet.status import read_records
from sensegate.fleet.subjects import partition_of
from tests.broker import PATIENCE_S, Client, free_port, listening, until
from tests.command import SENSEGATE

DEPLOY = Path(__file__).parents[2] / "deploy/fleet"
PARTITIONS = 8  # as in the shipped config
PASSWORDS = {"sensegate": "for workers", "operator": "for carers", "w1": "for a watch"}

_PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
SERVERS = {
    "newer": shutil.which("nats-server-newer", path=_PATH),  # from .ci/install-newer-nats
    "installed": shutil.which("nats-server", path=_PATH),
}


@cache
def version_of(server):
    said = subprocess.run([server, "-v"], capture_output=True, text=True, check=True).stdout
    return tuple(map(int, re.findall(r"\d+", said)[:3]))


def device_in(partition, stem):
    names = (f"{stem}{number}" for number in count())
    return next(name for name in names if partition_of(name, PARTITIONS) == partition)


class Node:
    def __init__(self, folder, server):
        self.server = server
        self.port, self.mqtt_port, self.route_port = free_port(), free_port(), free_port()
        self.folder, self.name, self.process = folder, folder.name, None

    def configure(self, nodes):
        site = {
            "NAME": self.name,
            "CLIENT_ADDRESS": f"127.0.0.1:{self.port}",
            "MQTT_ADDRESS": f"127.0.0.1:{self.mqtt_port}",
            "ROUTE_ADDRESS": f"127.0.0.1:{self.route_port}",
            "STORE": str(self.folder),
            "WORKER_PASSWORD": PASSWORDS["sensegate"],
            "OPERATOR_PASSWORD": PASSWORDS["operator"],
            "W1_PASSWORD": PASSWORDS["w1"],
            "ROUTE_PASSWORD": "between",
            "ROUTES": [f"nats://route:between@127.0.0.1:{node.route_port}" for node in nodes],
        }
        if version_of(self.server) >= (2, 14):  # the longer subjects that will become the default
            site["feature_flags"] = {"js_ack_fc_v2": True}
        self.folder.mkdir()
        lines = (f"{name}: {json.dumps(value)}\n" for name, value in site.items())
        (self.folder / "site.conf").write_text("".join(lines))
        shutil.copy(DEPLOY / "nats.conf", self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [self.server, "-c", self.folder / "nats.conf"], stderr=log
            )
        until(lambda: listening(self.mqtt_port) or not self.alive, "NATS")
        assert self.alive, (self.folder / "log").read_text()

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Worker:
    def __init__(self, config, log, *options):
        self._log = log
        with log.open("w") as file:
            self.process = subprocess.Popen([*SENSEGATE, "fleet", config, *options], stderr=file)

    @property
    def log(self):
        return self._log.read_text()

    def owns(self, owner):
        return owner is not None and owner.split(":")[-2] == str(self.process.pid)

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE_S) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, folder, pipelines, server=SERVERS["installed"], **fleet):
        self.version = version_of(server)
        self.folder, self.started, self.clients = folder, [], []
        self.nodes = [Node(folder / name, server) for name in ("n1", "n2", "n3")]
        for node in self.nodes:
            node.configure(self.nodes)
        self.config = self.configure("fleet", pipelines, **fleet)

    def configure(self, name, pipelines, password=PASSWORDS["sensegate"], **fleet):
        nodes = [{"port": node.port, "mqtt_port": node.mqtt_port} for node in self.nodes]
        document = {
            "mqtt": {"username": "sensegate", "password": password},
            "fleet": {"nodes": nodes, "partitions": PARTITIONS, **fleet},
            "home_assistant": True,
            "pipelines": pipelines,
        }
        path = self.folder / f"{name}.yaml"
        path.write_text(yaml.safe_dump(document))
        return path

    @property
    def workers(self):
        return [worker for worker in self.started if worker.process.poll() is None]

    def add_worker(self, config=None, *options):
        log = self.folder / f"worker{len(self.started)}.log"
        self.started.append(Worker(config or self.config, log, *options))
        return self.started[-1]

    def run(self, workers):
        """Bring it to three nodes and this many workers, with even shares."""
        for node in self.nodes:
            if not node.alive:
                node.start()
        for worker in self.workers[workers:]:
            worker.stop()
        while len(self.workers) < workers:
            self.add_worker()
        self.settle(self.workers)

    def records(self):
        def read():
            time.sleep(0.2)
            with suppress(SensegateError):
                return read_records(load_fleet(self.config))

        return until(read, "the leases")

    def held(self, worker):
        return [n for n, record in enumerate(self.records()) if worker.owns(record.owner)]

    def settle(self, workers):
        """Until these workers share all partitions evenly, and have published up to now."""
        since = time.time()

        def settled():
            records = self.records()
            shares = [sum(worker.owns(each.owner) for each in records) for worker in workers]
            even = sum(shares) == PARTITIONS and max(shares) - min(shares) <= 1
            return even and all(each.published.time > since for each in records)

        until(settled, "even shares")

    def saved(self):
        """Until all that has been sent is in a checkpoint."""
        since = time.time()
        until(
            lambda: all(
                r.checkpoint and r.checkpoint.position.time > since for r in self.records()
            ),
            "checkpoints",
        )

    def call(self, job):
        """The result of `await job(client)`, with a connection to NATS."""

        async def connected():
            async with reach(load_fleet(self.config), patient=False) as client:
                return await job(client)

        return asyncio.run(connected())

    def leader(self, stream):
        info = self.call(lambda client: client.jetstream(timeout=PATIENCE_S).stream_info(stream))
        return next(node for node in self.nodes if node.name == info.cluster.leader)

    def client(self, *topics, user="sensegate", node=None, **options):
        node = node or next(node for node in self.nodes if node.alive)
        login = user, PASSWORDS[user]
        self.clients.append(Client(node.mqtt_port, *topics, login=login, **options))
        return self.clients[-1]

    def retained(self, topic):
        """What a new subscriber is given."""
        client = self.client(topic, user="operator")
        return until(lambda: client.payloads(topic), topic)[-1]

    def close_clients(self):
        while self.clients:
            self.clients.pop().close()

    def close(self):
        self.close_clients()
        for each in (*self.started, *self.nodes):
            each.kill()
