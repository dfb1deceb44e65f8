"""Holding one partition: restore it, read its log, save now and then, and hand it over."""

import asyncio
import logging
import random
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from sensegate.fleet import checkpoints
from sensegate.fleet.cluster import UNAVAILABLE, Cluster, explain
from sensegate.fleet.config import FleetConfig
from sensegate.fleet.leases import FencedError, Lease
from sensegate.fleet.log import Log
from sensegate.fleet.outlet import Outlet
from sensegate.fleet.partition import Partition
from sensegate.pipelines.counters import Counters

GOODBYE_S = 10.0
LOAD_ATTEMPTS = 5  # a new leader may not show its latest values at once

log = logging.getLogger(__name__)


class PartitionOwner:
    def __init__(
        self,
        config: FleetConfig,
        cluster: Cluster,
        lease: Lease,
        partition: Partition,
        counters: Counters,
    ) -> None:
        self.outlet = Outlet(config, partition, lease)
        self._counters = counters
        self.leaving = asyncio.Event()
        self._fleet, self._cluster = config.fleet, cluster
        self._lease, self.partition, self._number = lease, partition, lease.partition
        self._tasks = asyncio.TaskGroup()
        self._jobs: list[asyncio.Task[None]] = []
        self._publishing: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Until `leaving` is set or another worker has the partition."""
        try:
            async with self._tasks:
                self._start(self._renew())
                work = self._tasks.create_task(self._work())
                await self.leaving.wait()
                work.cancel()
                await self._hand_over()
        except* FencedError:
            log.warning("partition %d: another worker has taken it", self._number)

    def _start(self, job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._jobs.append(self._tasks.create_task(job))
        return self._jobs[-1]

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(self._fleet.beat_s)
            with suppress(*UNAVAILABLE):
                await self._commit()

    async def _commit(self, **changes: Any) -> None:
        partition = self.partition
        await self._lease.write(published=partition.published, devices=len(partition), **changes)

    async def _work(self) -> None:
        await self._restore()
        partition = self.partition
        entries = Log(self._cluster, self._number, partition.position.seq)
        async with asyncio.TaskGroup() as chores:
            chores.create_task(entries.tick())
            chores.create_task(self._keep_saving())
            try:
                while True:
                    batch, began = await entries.read(), time.monotonic()
                    partition.apply(batch)
                    # Not sooner, or states from the checkpoint would replace newer ones.
                    if not self._publishing and (entries.caught_up or partition.outbox):
                        self._publishing = self._start(self.outlet.run())
                        log.info("partition %d: running, %d devices", self._number, len(partition))
                    if self._publishing:
                        await self.outlet.flush()
                    if any(entry.message for entry in batch):
                        self._counters.latency.observe(time.monotonic() - began)
            finally:
                await entries.close()

    async def _restore(self) -> None:
        checkpoint, attempts = self._lease.record.checkpoint, 0
        while checkpoint and attempts < LOAD_ATTEMPTS:
            with suppress(*UNAVAILABLE):
                if data := await checkpoints.load(self._cluster.states, checkpoint):
                    self.partition.restore(checkpoint.position, data)
                    return
                attempts += 1
            await asyncio.sleep(self._fleet.beat_s)
        if checkpoint:
            log.error("partition %d: its state is damaged, so its log is read anew", self._number)

    async def _keep_saving(self) -> None:
        while True:
            # Unevenly, so that a worker's partitions don't all save at once.
            await asyncio.sleep(self._fleet.save_every_s * random.uniform(0.8, 1.2))
            try:
                await self._save()
            except UNAVAILABLE as error:
                log.warning("partition %d: not saved (%s)", self._number, explain(error))

    async def _save(self) -> None:
        partition, cluster = self.partition, self._cluster
        position, data = partition.position, partition.snapshot()
        checkpoint, first = await checkpoints.store(cluster.states, self._number, position, data)
        while partition.published < position:  # else a crash would skip an event's cause
            await asyncio.sleep(0.02)
        await self._commit(checkpoint=checkpoint)
        await checkpoints.prune(cluster.streams, self._number, before=first)

    async def _hand_over(self) -> None:
        """All of it only saves time: the next owner could as well wait, and read the log."""
        with suppress(*UNAVAILABLE):
            async with asyncio.timeout(GOODBYE_S):
                if self._publishing:
                    self.outlet.announce("stopped")
                    await self.outlet.finish()
                    await self._save()
        for job in self._jobs:
            job.cancel()
        await asyncio.wait(self._jobs)
        with suppress(*UNAVAILABLE):
            await self._commit(owner=None)
            log.info("partition %d: handed over", self._number)
