"""A worker's life: join, keep to its share of the partitions, and leave."""

import asyncio
import logging
import os
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path

from nats.aio.client import Client
from nats.aio.msg import Msg

from sensegate.core.engine import Engine
from sensegate.errors import SensegateError
from sensegate.fleet.cluster import UNAVAILABLE, Cluster, explain, prepare, reach
from sensegate.fleet.config import FleetConfig, load_fleet
from sensegate.fleet.leases import STALE_S, FencedError, Found, Lease, is_online, survey
from sensegate.fleet.partition import Partition
from sensegate.fleet.partition_owner import PartitionOwner
from sensegate.fleet.shares import Shares
from sensegate.formats.model_file import load_model
from sensegate.logs import start_logging
from sensegate.pipelines.config import Metrics, build_engines
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.metrics import serve_metrics
from sensegate.pipelines.owner import Pipelines
from sensegate.process import Signals, notify_systemd

HELLO, GOODBYE = "sensegate-fleet.hello", "sensegate-fleet.goodbye"
LOAD_EVERY_S = 5.0

Engines = Callable[[], dict[str, Engine]]  # makes a partition's

log = logging.getLogger(__name__)


def run(path: Path, instance: int = 0) -> None:
    """Serve until SIGINT or SIGTERM. `instance` is added to the metrics' port."""
    signals, config = Signals(), load_fleet(path)
    start_logging(config.log_format)
    config.mqtt.check()
    engines = partial(build_engines, config, cache(load_model))
    for name, engine in engines().items():
        log.info("pipeline %s: %s", name, engine.bundle.id)
    worker = Worker(config, engines)
    try:
        with ExitStack() as stack:
            if config.metrics:
                address = Metrics(config.metrics.host, config.metrics.port + instance)
                stack.enter_context(serve_metrics(address, worker.counters, worker.partitions))
            asyncio.run(_supervise(worker, signals))
    except ExceptionGroup as group:
        first: BaseException = group
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        if isinstance(first, SensegateError):
            raise first from None
        raise
    log.info("stopped")


async def _supervise(worker: "Worker", signals: Signals) -> None:
    notify_systemd("READY=1")
    serving = asyncio.create_task(worker.serve())
    while not (signals.stop or serving.done()):
        if signals.reload:
            signals.reload = False
            log.warning("a worker doesn't reload; restart it, and the others will stand in")
        notify_systemd("WATCHDOG=1")
        worker.assess()
        await asyncio.wait([serving], timeout=0.2)
    notify_systemd("STOPPING=1")
    worker.stopping = True
    if not worker.joined:
        serving.cancel()
    with suppress(asyncio.CancelledError):
        await serving


class Worker:
    def __init__(self, config: FleetConfig, engines: Engines) -> None:
        self.joined = self.stopping = False
        self._name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"
        self._config, self._engines, self.counters = config, engines, Counters()
        self._shares = Shares(self._name, config.fleet.lease_s)
        self._owners: dict[int, PartitionOwner] = {}
        self._tasks = asyncio.TaskGroup()
        self._trouble: str | None = None
        self._assessed = time.monotonic(), time.process_time()

    def partitions(self) -> list[Pipelines]:
        """Safe to call from any thread."""
        return [owner.partition for owner in list(self._owners.values())]

    def assess(self) -> None:
        """Bring the health and the load up to date. Another worker's lag is not our problem."""
        counters, now, cpu_s = self.counters, time.monotonic(), time.process_time()
        problems = [] if self.joined else ["not joined yet"]
        if self._trouble:
            problems.append(f"JetStream is not ready: {self._trouble}")
        for number, owner in self._owners.items():
            if time.time() - owner.partition.published.time > STALE_S:
                problems.append(f"partition {number} is over {STALE_S:g} s behind")
        counters.troubles, counters.progressed = problems, now
        if (elapsed_s := now - self._assessed[0]) >= LOAD_EVERY_S:
            counters.load, self._assessed = (cpu_s - self._assessed[1]) / elapsed_s, (now, cpu_s)

    async def serve(self) -> None:
        async with reach(self._config, patient=True) as client:
            cluster = await self._join(client)
            async with self._tasks:
                while not self.stopping:
                    await self._beat(cluster)
                for owner in self._owners.values():
                    owner.leaving.set()
                with suppress(*UNAVAILABLE):
                    await client.publish(GOODBYE, self._name.encode())

    async def _join(self, client: Client) -> Cluster:
        while True:
            try:
                cluster = await prepare(client, self._config)
                await client.subscribe(HELLO, cb=self._on_greeting)
                await client.subscribe(GOODBYE, cb=self._on_greeting)
            except UNAVAILABLE as error:
                self._complain(error)
                await asyncio.sleep(0.5)
            else:
                log.info("joined as %s", self._name)
                self.joined = True
                return cluster

    async def _on_greeting(self, message: Msg) -> None:
        if message.subject == HELLO:
            self._shares.hear(message.data.decode(), time.monotonic())
        else:
            self._shares.part_with(message.data.decode())

    async def _beat(self, cluster: Cluster) -> None:
        fleet = self._config.fleet
        try:
            await cluster.client.publish(HELLO, self._name.encode())
            await asyncio.sleep(fleet.beat_s)
            found = await survey(cluster.leases, fleet.partitions)
        except UNAVAILABLE as error:
            self._complain(error)
            self._shares.excuse()
            await asyncio.sleep(fleet.beat_s)
            return
        self._trouble = None
        online = is_online([each.record for each in found], time.time())
        staying = {n: each for n, each in self._owners.items() if not each.leaving.is_set()}
        for owner in staying.values():
            owner.outlet.announce("online" if online else "offline")
        wanted, surplus = self._shares.plan(found, staying, time.monotonic())
        for number in surplus:
            staying[number].leaving.set()
        await asyncio.gather(*(self._claim(cluster, n, found[n]) for n in wanted))

    async def _claim(self, cluster: Cluster, number: int, found: Found) -> None:
        if self.stopping or number in self._owners:
            return
        lease = Lease(cluster.leases, number, found, self._name, self._config.fleet.lease_s)
        with suppress(FencedError, *UNAVAILABLE):
            await lease.write()
            log.info("partition %d: claimed from %s", number, found.record.owner or "nobody")
            published = lease.record.published
            partition = Partition(self._config, self._engines(), self.counters, published)
            self.counters.attach(partition)
            owner = PartitionOwner(self._config, cluster, lease, partition, self.counters)
            self._owners[number] = owner
            task = self._tasks.create_task(owner.run())
            task.add_done_callback(lambda _: self._owners.pop(number))

    def _complain(self, error: Exception) -> None:
        if (why := explain(error)) != self._trouble:
            self._trouble = why
            log.warning("JetStream is not ready (%s); trying again", why)
