"""The one owner of the engines. It has no disk, network or clock.

A gateway adds a store to it, recovery replays a journal through it, and a fleet's partition feeds
it from a log. Nothing else pushes, polls, commands or excuses an engine.
"""

import math
from itertools import repeat
from typing import NamedTuple

from sensegate.core.engine import Engine
from sensegate.core.events import Command, Event
from sensegate.core.examples import Example
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from sensegate.pipelines.outbox import Outbox
from sensegate.pipelines.retired import is_of_incident, stand_in

Key = tuple[str, str]  # pipeline, device
Layout = tuple[str, str | None]  # the topics' prefix, and Home Assistant's


class Changes(NamedTuple):
    """What the engines have done since the last hand-over."""

    events: list[Event]
    examples: list[Example]  # new, or newly labelled
    streams: set[Key]  # those that changed or were forgotten


class Pipelines:
    """Events wait in `take_changes` until the caller has made them safe to put in the outbox."""

    def __init__(self, engines: dict[str, Engine]) -> None:
        self.engines, self.outbox = engines, Outbox()
        self.retired: dict[str, Engine] = {}  # pipelines that the config no longer has
        self.layouts: list[Layout] = []  # under which the broker may hold our retained messages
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

    @property
    def pressing(self) -> bool:
        """Whether a poll is wanted now. Otherwise the waiting samples may gather others."""
        return self.urgent or any(engine.pressing for engine in self.all_engines.values())

    @property
    def all_engines(self) -> dict[str, Engine]:
        return self.retired | self.engines if self.retired else self.engines

    def streams(self) -> list[Key]:
        engines = self.all_engines
        return [(name, each) for name, engine in engines.items() for each in engine.devices()]

    def next_due(self) -> float:
        """When `poll` next has something to do without a new message."""
        return min((engine.next_due() for engine in self.all_engines.values()), default=math.inf)

    def restore_stream(self, pipeline: str, device: str, snapshot: bytes) -> None:
        """Take up a stored stream. If the config lacks its pipeline, that is retired."""
        if pipeline not in self.all_engines:
            self.retired[pipeline] = stand_in(pipeline, snapshot)
        self.all_engines[pipeline].restore(device, snapshot)

    def replace(self, engines: dict[str, Engine]) -> None:
        """Carry every stream over to new engines, which may have other models."""
        old = self.all_engines
        for name in engines.keys() & old.keys():
            for device in old[name].devices():
                engines[name].restore(device, old[name].snapshot(device))
        self.retired = {name: each for name, each in old.items() if name not in engines and each}
        self.engines = engines

    def note_layouts(self, layouts: list[Layout]) -> None:
        self.layouts = layouts

    def push(self, pipeline: str, device: str, samples: Samples, now: float) -> None:
        engine = self.engines.get(pipeline)
        if engine is None:  # only a journal has samples for a retired pipeline
            engine = self.retired[pipeline]
        elif self.retired and device not in engine:
            self._inherit(engine, device)
        engine.push(device, samples, now)

    def command(self, pipeline: str, device: str, command: Command, now: float) -> None:
        if pipeline not in self.engines and device not in self.retired.get(pipeline, ()):
            raise RefusedError("command", f"there is no pipeline named {pipeline[:64]!r}")
        self.poll(now)
        if example := self.all_engines[pipeline].command(device, command):
            self._changes.examples.append(example)
        self._commanded.add((pipeline, device))

    def excuse(self, now: float, clock_step_s: float = 0.0, *, busy_s: float = 0.0) -> None:
        """Say that messages could not be read for a while, or that the clock has jumped."""
        self.poll(self.polled)
        self.polled = now
        for engine in self.all_engines.values():
            engine.excuse(now, clock_step_s, busy_s=busy_s)

    def is_repeat(self, receipt: int, redelivered: bool) -> bool:
        """Whether a message was taken before a crash. Only a store can know of one."""
        return False

    def poll(self, now: float) -> list[Event]:
        self.polled, found = now, []
        for name, engine in self.all_engines.items():
            if events := engine.poll(now):
                if name in self.retired:  # that its devices fall silent is no news
                    events = list(filter(is_of_incident, events))
                found += events
                self._changes.examples.extend(filter(None, map(engine.example, events)))
            self._changes.streams.update(zip(repeat(name), engine.take_changed()))
            self._touched.update(zip(repeat(name), engine.take_restated()))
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

    def _inherit(self, engine: Engine, device: str) -> bool:
        """A device of a renamed pipeline brings its lessons. Its alarms stay where they are."""
        for old in self.retired.values():
            if device in old and old.settings.detector_kind == engine.settings.detector_kind:
                engine.restore(device, old.snapshot(device), incidents=False)
                return True
        return False
