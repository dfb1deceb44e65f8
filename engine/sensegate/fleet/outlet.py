"""A partition's own MQTT connection, for its events and retained states.

Every owner of a partition connects under the same client id, so the broker cuts the last one
off, and nothing that it had been about to send can land on top of newer state.
"""

import asyncio
import logging
import math
import time
from contextlib import suppress
from itertools import count

from sensegate.fleet.config import FleetConfig
from sensegate.fleet.leases import Lease
from sensegate.fleet.partition import Partition
from sensegate.mqtt.connection import Connection, DisconnectedError
from sensegate.mqtt.packets import READ_BYTES
from sensegate.pipelines.publisher import Publisher

HERALD = 0  # the partition whose owner speaks for the fleet, and leaves the will
STATUS_EVERY_S = 5.0  # even unchanged, since an old owner's will may come late
# After 4 s without a leader, NATS acknowledges a retained message that it could not keep.
UNANSWERED_S = 3.5
RETRY_S = 0.3
TURN_S = 0.25

log = logging.getLogger(__name__)


class Outlet:
    def __init__(self, config: FleetConfig, partition: Partition, lease: Lease) -> None:
        self.idle = False  # whether the broker has confirmed all that there is to say
        self._config, self._partition, self._lease = config, partition, lease
        self._topic = config.topics.status if lease.partition == HERALD else None
        self._status: str | None = None
        self._status_due, self._finishing = -math.inf, False
        self._wake, self._confirmed = asyncio.Event(), asyncio.Event()

    def announce(self, status: str) -> None:
        if self._topic and status != self._status:
            self._status, self._status_due, self.idle = status, -math.inf, False
            self._wake.set()

    async def flush(self) -> None:
        """Until the broker has the events so far."""
        if self._partition.outbox or self._partition.urgent:
            self._confirmed.clear()
            self._wake.set()
            await self._confirmed.wait()

    async def finish(self) -> None:
        """Until it has the states too."""
        self._finishing, self.idle = True, False
        self._wake.set()
        while not self.idle:
            await asyncio.sleep(0.02)

    async def run(self) -> None:
        """Connect to each node in turn, for as long as it answers and the lease is fresh."""
        brokers, number = self._config.brokers(), self._lease.partition
        will = (self._topic, "offline") if self._topic else None
        logged: set[str] = set()
        for attempt in count(number):
            while not self._lease.fresh:
                await asyncio.sleep(0.05)
            broker = brokers[attempt % len(brokers)]
            try:
                link = await asyncio.to_thread(
                    Connection, broker, f"sensegate-{number}", False, will
                )
                await self._serve(link, logged)
            except DisconnectedError as error:
                if str(error) not in logged:
                    logged.add(str(error))
                    log.warning("partition %d: %s; trying again", number, error)
            await asyncio.sleep(RETRY_S)

    async def _serve(self, link: Connection, logged: set[str]) -> None:
        loop, descriptor = asyncio.get_running_loop(), link.wire.fileno()
        publisher = Publisher(link, self._config, self._partition)
        self._status_due, answered = -math.inf, time.monotonic()

        def on_readable() -> None:
            nonlocal answered
            answered = time.monotonic()
            self._wake.set()

        loop.add_reader(descriptor, on_readable)
        try:
            while self._lease.fresh:
                if self.idle or not link.accepted:
                    answered = time.monotonic()
                elif time.monotonic() - answered > UNANSWERED_S:
                    raise DisconnectedError("the broker is slow to confirm")
                self._wake.clear()
                link.read(READ_BYTES)
                if link.accepted:
                    self._turn(publisher)
                link.maintain()
                if self.idle:
                    logged.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(TURN_S):
                        await self._wake.wait()
            raise DisconnectedError("its lease has run out")
        finally:
            loop.remove_reader(descriptor)
            self.idle = False
            link.close(orderly=self._status == "stopped" and publisher.idle)

    def _turn(self, publisher: Publisher) -> None:
        partition, now = self._partition, time.monotonic()
        if self._finishing:
            publisher.check_states()
        if self._topic and self._status and now >= self._status_due:
            self._status_due = now + STATUS_EVERY_S
            publisher.retain(self._topic, self._status)
        publisher.pump()
        self.idle = publisher.idle
        if publisher.checking:
            self._wake.set()
        partition.settle()
        if not partition.outbox:
            self._confirmed.set()
