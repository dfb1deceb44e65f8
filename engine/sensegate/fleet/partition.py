"""One partition's engines, driven by its log alone.

Their `now` is the time of the latest entry, never this machine's. So whoever reads the log, and
however late, finds the same events with the same ids, and a backlog is no silence.
"""

import logging
from collections.abc import Iterable

from sensegate.core.engine import Engine
from sensegate.core.packing import pack, unpack
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from sensegate.fleet.leases import Position
from sensegate.fleet.log import TICK_S, Entry
from sensegate.pipelines.config import Config
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.owner import Pipelines
from sensegate.pipelines.router import Router

PAUSE_S, OUTAGE_S = 1.5 * TICK_S, 3 * TICK_S
NATS_WILDCARDS = ("*", ">")

Snapshots = dict[str, dict[str, bytes]]  # by pipeline and device

log = logging.getLogger(__name__)


class Partition(Pipelines):
    """Events up to `published` were confirmed under an earlier owner, and are not sent again."""

    def __init__(
        self, config: Config, engines: dict[str, Engine], counters: Counters, published: Position
    ) -> None:
        super().__init__(engines)
        self.position, self.published = Position(), published
        self._router = Router(config, self, counters)
        self._unused: Snapshots = {}  # those that can't be read here; another worker may be able to

    def apply(self, entries: Iterable[Entry]) -> None:
        for seq, time, message in entries:
            before = self.position
            position = Position(max(time, before.time), seq)
            if before <= self.published < position:
                self._release_events()
            if before.seq and (quiet_s := position.time - before.time) > PAUSE_S:
                # Without even a tick, the log itself may have been down, and nobody could be heard.
                self.poll(before.time)
                self._router.excuse(position.time, quiet_s)
                self.excuse(position.time, busy_s=0.0 if quiet_s > OUTAGE_S else quiet_s - TICK_S)
            self.position = position
            if message:
                self._router.route(message, position.time)
        self._release_events()
        self.settle()

    def settle(self) -> None:
        """Move `published` on, if the broker has every event so far."""
        self.outbox.take_confirmed()  # `published` stands for them all
        if not self.outbox:
            self.published = max(self.published, self.position)

    def snapshot(self) -> bytes:
        """Every stream, as it is at `position`."""
        snapshots = {name: dict(unused) for name, unused in self._unused.items()}
        for name, engine in self.all_engines.items():
            streams = {device: engine.snapshot(device) for device in engine.devices()}
            snapshots.setdefault(name, {}).update(streams)
        return pack(snapshots)

    def restore(self, position: Position, data: bytes) -> None:
        self.position = position
        for name, streams in unpack(data, Snapshots).items():
            for device, snapshot in streams.items():
                try:
                    self.restore_stream(name, device, snapshot)
                except RefusedError as error:
                    log.warning("%s/%s is left in the store: %s", name, device, error)
                    self._unused.setdefault(name, {})[device] = snapshot

    def push(self, pipeline: str, device: str, samples: Samples, now: float) -> None:
        if device in NATS_WILDCARDS:
            raise RefusedError("device", f"{device} is a wildcard to NATS, so it can't be an id")
        super().push(pipeline, device, samples, now)

    def _release_events(self) -> None:
        self.poll(self.position.time)
        events = self.take_changes().events
        if self.position > self.published:
            self.outbox.add(events)
