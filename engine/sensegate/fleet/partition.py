"""One partition's engines, driven by its log alone.

Their `now` is the time of the latest entry, never this machine's. So whoever reads the log, and
however late, finds the same events with the same ids, and a backlog is no silence.
"""

import logging
from collections.abc import Iterable

from sensegate.core.engine import Engine
from sensegate.core.events import Command
from sensegate.core.packing import pack, unpack
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from sensegate.fleet.leases import Position
from sensegate.fleet.log import TICK_S, Entry
from sensegate.pipelines.config import Config
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.outbox import Outbox
from sensegate.pipelines.router import Router

OUTAGE_S = 3 * TICK_S
NATS_WILDCARDS = ("*", ">")

Snapshots = dict[str, dict[str, bytes]]  # by pipeline and device

log = logging.getLogger(__name__)


class Partition:
    """Events up to `published` were confirmed under an earlier owner, and are not sent again."""

    def __init__(
        self, config: Config, engines: dict[str, Engine], counters: Counters, published: Position
    ) -> None:
        self.engines, self.outbox = engines, Outbox(())
        self.position, self.published = Position(), published
        self.router = Router(config, self, counters)
        self._unused: Snapshots = {}  # a worker with another config may want them back

    def __len__(self) -> int:
        return sum(map(len, self.engines.values()))

    def apply(self, entries: Iterable[Entry]) -> None:
        for seq, time, message in entries:
            before = self.position
            position = Position(max(time, before.time), seq)
            if before <= self.published < position:
                self._poll()
            if before.seq and position.time - before.time > OUTAGE_S:
                self._excuse(position.time)
            self.position = position
            if message:
                self.router.route(message, position.time)
        self._poll()
        self.settle()

    def settle(self) -> None:
        """Move `published` on, if the broker has every event so far."""
        if not self.outbox.waiting:
            self.published = max(self.published, self.position)

    def take_changed(self) -> list[tuple[str, str]]:
        """The pipelines and devices that were touched since the last call."""
        keys = [(name, device) for name, each in self.engines.items() for device in each.changed]
        for engine in self.engines.values():
            engine.changed.clear()
        return keys

    def snapshot(self) -> bytes:
        """Every stream, as it is at `position`."""
        snapshots = {name: dict(unused) for name, unused in self._unused.items()}
        for name, engine in self.engines.items():
            streams = {device: engine.snapshot(device) for device in engine.devices()}
            snapshots.setdefault(name, {}).update(streams)
        return pack(snapshots)

    def restore(self, position: Position, data: bytes) -> None:
        self.position = position
        for name, streams in unpack(data, Snapshots).items():
            if name not in self.engines:
                self._unused[name] = streams
                continue
            for device, snapshot in streams.items():
                try:
                    self.engines[name].restore(device, snapshot)
                except RefusedError as error:
                    log.warning("%s/%s is left in the store: %s", name, device, error)
                    self._unused.setdefault(name, {})[device] = snapshot

    def push(self, pipeline: str, device: str, samples: Samples, now: float) -> None:
        if device in NATS_WILDCARDS:
            raise RefusedError("device", f"{device} is a wildcard to NATS, so it can't be an id")
        self.engines[pipeline].push(device, samples, now)

    def command(self, pipeline: str, device: str, command: Command, now: float) -> None:
        if pipeline not in self.engines:
            raise RefusedError("command", "there is no such pipeline")
        self._poll()
        self.engines[pipeline].command(device, command)

    def is_repeat(self, receipt: int, redelivered: bool) -> bool:
        """Never: the log keeps no packet ids, and each entry is read once."""
        return False

    def _excuse(self, now: float) -> None:
        """Without even a tick, the log itself may have been down, and nobody could be heard."""
        self._poll()
        self.router.excuse(now, now - self.position.time)
        for engine in self.engines.values():
            engine.excuse(now)

    def _poll(self) -> None:
        for engine in self.engines.values():
            for event in engine.poll(self.position.time):
                if self.position > self.published:
                    self.outbox.add(event)
        self.outbox.release()
