"""The one owner of the engines. It has no disk, network or clock.

A gateway adds a store to it, recovery replays a journal through it, and a fleet's partition feeds
it from a log. Nothing else pushes, polls, commands or excuses an engine.
"""

import math
from typing import NamedTuple

from sensegate.core.engine import Engine
from sensegate.core.events import Command, Event
from sensegate.core.examples import Example
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from sensegate.pipelines.outbox import Outbox

Key = tuple[str, str]  # pipeline, device


class Changes(NamedTuple):
    """What the engines have done since the last hand-over."""

    events: list[Event]
    examples: list[Example]  # new, or newly labelled
    streams: set[Key]  # those that changed or were forgotten


class Pipelines:
    """Events wait in `take_changes` until the caller has made them safe to put in the outbox."""

    def __init__(self, engines: dict[str, Engine]) -> None:
        self.engines, self.outbox = engines, Outbox()
        self.polled = -math.inf
        self._changes = Changes([], [], set())
        self._touched: set[Key] = set()
        self._commanded: set[Key] = set()

    def __len__(self) -> int:
        return sum(map(len, self.engines.values()))

    @property
    def urgent(self) -> bool:
        """Whether someone is waiting: for a new event, or for the result of a command."""
        return bool(self._changes.events or self._commanded)

    def streams(self) -> list[Key]:
        return [(name, each) for name, engine in self.engines.items() for each in engine.devices()]

    def next_due(self) -> float:
        """When `poll` next has something to do without a new message."""
        return min((engine.next_due() for engine in self.engines.values()), default=math.inf)

    def push(self, pipeline: str, device: str, samples: Samples, now: float) -> None:
        self.engines[pipeline].push(device, samples, now)

    def command(self, pipeline: str, device: str, command: Command, now: float) -> None:
        if pipeline not in self.engines:
            raise RefusedError("command", f"there is no pipeline named {pipeline[:64]!r}")
        self.poll(now)
        if example := self.engines[pipeline].command(device, command):
            self._changes.examples.append(example)
        self._commanded.add((pipeline, device))

    def excuse(self, now: float, clock_step_s: float = 0.0) -> None:
        """Say that no message could arrive since the last poll, or that the clock has jumped."""
        self.poll(self.polled)
        self.polled = now
        for engine in self.engines.values():
            engine.excuse(now, clock_step_s)

    def is_repeat(self, receipt: int, redelivered: bool) -> bool:
        """Whether a message was taken before a crash. Only a store can know of one."""
        return False

    def poll(self, now: float) -> list[Event]:
        self.polled, found = now, []
        for name, engine in self.engines.items():
            if events := engine.poll(now):
                found += events
                self._changes.examples.extend(filter(None, map(engine.example, events)))
            if devices := engine.take_changed():
                keys = {(name, device) for device in devices}
                self._changes.streams.update(keys)
                self._touched |= keys
        self._changes.events.extend(found)
        return found

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, Changes([], [], set())
        return changes

    def take_touched(self) -> set[Key]:
        """The streams whose published state may be out of date."""
        touched, self._touched = self._touched, set()
        return touched

    def take_commanded(self) -> set[Key]:
        """The streams that were given a command, whose state is wanted at once."""
        commanded, self._commanded = self._commanded, set()
        return commanded
