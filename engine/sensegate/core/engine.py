"""One model, and the streams of all the devices that use it."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from sensegate.core.channels import DEVICE_CHANNELS
from sensegate.core.detectors.base import Trace
from sensegate.core.events import Command, Event, Sender
from sensegate.core.examples import Example
from sensegate.core.health import start_health
from sensegate.core.intake import UNDECIDED_S, Intake
from sensegate.core.outcome import Outcome
from sensegate.core.rounds import Rounds
from sensegate.core.samples import Samples
from sensegate.core.scores import Scores
from sensegate.core.settings import HEARTBEAT, StreamSettings
from sensegate.core.stream import Recent, Stream, freeze, thaw
from sensegate.core.stream_index import StreamIndex
from sensegate.core.table import StateTable
from sensegate.core.wear import WearReport
from sensegate.errors import RefusedError
from sensegate.model.bundle import Bundle

# A longer one may be a wrong clock, so it doesn't count towards forgetting a silent device.
LONGEST_OUTAGE_S = 86400.0


class Engine:
    """Push samples as they arrive, and poll for events. Use it from one thread.

    `now` is Unix time. The engine has no clock, so the same calls always give the same events.

    - `detector` overrides the bundle's detector settings.
    - `silent_after_s` overrides how long a device may be quiet.
    - A device that has been silent for `evict_after_s` is forgotten, unless it holds an alarm
      or has learned from its wearer. At `max_devices`, a silent one makes room.
    - `reorder_s` is how long a missing message is waited for.
    - `trust_clock` takes every stamp as Unix time, however far it is from `now`.
    - `keep_scores` keeps the model's raw answers for `take_scores`.
    """

    def __init__(
        self,
        bundle: Bundle,
        *,
        pipeline: str | None = None,
        detector: Mapping[str, Any] | None = None,
        silent_after_s: float | None = None,
        evict_after_s: float = 7 * 86400.0,
        max_devices: int = 10_000,
        reorder_s: float = 2.0,
        trust_clock: bool = False,
        keep_scores: bool = False,
    ) -> None:
        self.bundle = bundle
        self.pipeline = pipeline or bundle.manifest.name
        self.settings = StreamSettings(
            bundle.manifest,
            detector or {},
            silent_after_s=silent_after_s,
            trust_clock=trust_clock,
            reorder_s=reorder_s,
        )
        self.dropped: Counter[str] = Counter()  # samples, by reason
        self.on_trace: Callable[[str, Trace], None] | None = None  # given each device's scores
        self._columns = frozenset(self.settings.columns)
        self._wear_channels = frozenset(DEVICE_CHANNELS) - self._columns
        self._max_devices = max_devices
        self.table = StateTable(bundle, max_devices)
        self._rounds = Rounds(bundle, self.settings, self.table)
        self._index = StreamIndex(self.settings, evict_after_s)
        self._streams = self._index.streams
        self._events: list[Event] = []
        self._keep_scores = keep_scores
        self._scores: list[Scores] = []
        self._polled = -math.inf

    def __len__(self) -> int:
        return len(self._streams)

    def __contains__(self, device: str) -> bool:
        return device in self._streams

    def devices(self) -> list[str]:
        return list(self._streams)

    def push(self, device: str, samples: Samples, now: float) -> None:
        """Take one message. Raises `RefusedError`, and keeps none of it, if it can't be used."""
        for_model = not self._columns.isdisjoint(samples.channels)
        of_wear = not self._wear_channels.isdisjoint(samples.channels)
        beats = HEARTBEAT in samples.channels
        if not (for_model or of_wear or beats):
            wanted = ", ".join(self.bundle.manifest.channels)
            raise RefusedError("channels", f"it has none of the model's channels: {wanted}")
        stream = self._streams.get(device) or self._admit(device, now)
        if stream.intake.feeder.work and not stream.intake.can_queue(samples, now):
            self._decide_alarms(stream)
        if self._index.due[stream.row] <= now:
            self._fire_timers(stream, now)
        try:
            if for_model:
                stream.intake.push(samples, now, self.settings, self.dropped)
            if beats:
                stream.intake.push_heartbeats(samples, now, self.settings)
        except RefusedError as error:
            stream.intake.trouble = str(error)
            raise
        finally:
            self._index.touch(stream)
        if of_wear:
            self._report(stream, WearReport.of(samples), now)

    def wants(self, device: str, samples: Samples) -> bool:
        """Whether the samples are for the model, a heartbeat, or a known device's battery."""
        if not self._columns.isdisjoint(samples.channels) or HEARTBEAT in samples.channels:
            return True
        return device in self and not self._wear_channels.isdisjoint(samples.channels)

    def poll(self, now: float) -> list[Event]:
        """Run all that is ready, as one batch, and give the events since the last call.

        Call it about every second even when nothing arrives, or by `next_due`.
        """
        self._polled = now
        self._tick(now)
        return self._collect()

    def next_due(self) -> float:
        """When `poll` next has something to do without a new message."""
        return -math.inf if self._index.ready or self._events else float(self._index.due.min())

    @property
    def pressing(self) -> bool:
        """Whether an event is waiting, or an alarm is likely enough in the samples that are."""
        return bool(self._events) or (self.settings.has_alarms and self._index.may_alarm())

    def finish(self, device: str | None = None) -> list[Event]:
        """Decide the pending samples of a device, or of all. A stream may still go on."""
        for stream in list(self._streams.values()) if device is None else [self._stream(device)]:
            stream.intake.finish(self.settings, self.dropped)
            self._index.touch(stream)
        return self._collect()

    def command(self, device: str, command: Command, now: float | None = None) -> Example | None:
        """Take a wearer's or a carer's command. Its events come with the next poll.

        `now` defaults to the latest time given. Gives the example, if one was newly labelled.
        """
        stream = self._streams.get(device)
        if now is None:
            now = max(self._polled, stream.intake.heard if stream else 0.0)
        if not stream and self.settings.has_alarms and command.command in ("sos", "test"):
            stream = self._admit(device, now)  # a call for help needs no working sensor
        stream = stream or self._stream(device)
        self._drain()
        self._fire_timers(stream, now)
        events: list[Event] = []
        example = None
        if command.command == "reset":
            stream.outcome.detector.forget()
            stream.intake.reset(self.settings)
        else:
            events, example = stream.outcome.command(command, now, stream.context(self.settings))
        self._emit(stream, events)
        return example

    def take_changed(self) -> set[str]:
        """The devices that have changed, or were forgotten, since the last call."""
        return self._index.take_changed()

    def take_restated(self) -> set[str]:
        """Those of them whose `status` may be another than at the last call."""
        return self._index.take_restated()

    def take_scores(self) -> list[Scores]:
        """The model's raw answers since the last call, if the engine has `keep_scores`."""
        scores, self._scores = self._scores, []
        return scores

    def status(self, device: str) -> dict[str, Any]:
        """A device's health, its latched alarm and what its detector last decided."""
        return self._stream(device).status(self.settings) | {"model": self.bundle.id}

    def coverage(self) -> list[float]:
        """Each device's share of the last five minutes that was watched."""
        return [stream.intake.shown_coverage for stream in list(self._streams.values())]

    def recent(self, device: str) -> Recent:
        """What a person who watches a device wants to see."""
        stream = self._stream(device)
        intake, outcome = stream.intake, stream.outcome
        period_s = intake.timeline.stream.queue.period_s
        rate_hz = 1 / period_s if period_s else None
        t, x = outcome.trail.arrays(len(self.bundle.manifest.features))
        return Recent(intake.arrived, rate_hz, t, x, outcome.examples())

    def example(self, event: Event) -> Example | None:
        """The steps around an alarm that `poll` has just given."""
        stream = self._streams.get(event.device) if event.alarm else None
        examples = stream.outcome.examples() if stream else []
        return next((each for each in examples if each.event.id == event.id), None)

    def excuse(self, now: float, clock_step_s: float = 0.0, *, busy_s: float = 0.0) -> None:
        """Say that nothing was read since the last poll, or that `now` has jumped: it's no silence.

        After an outage, devices also get some time to come back. With `busy_s` there was none:
        the caller was only too busy to keep up for that long, and the timers just stood still.
        """
        away_s = busy_s or now - self._polled
        for stream in self._streams.values():
            stream.intake.excuse(now, away_s, clock_step_s, connected=busy_s > 0)
            if stream.intake.silent and away_s > LONGEST_OUTAGE_S and not clock_step_s:
                stream.intake.heard = min(stream.intake.heard + away_s, now)
            stream.outcome.care.shift(clock_step_s)
            self._index.touch(stream)
        self._polled = now

    def snapshot(self, device: str) -> bytes:
        """All that the engine knows of a device, for `restore`."""
        stream = self._stream(device)
        self._drain()
        return freeze(stream, self.table.read(stream.row), self.bundle.id, self.settings)

    def restore(self, device: str, snapshot: bytes, *, incidents: bool = True) -> None:
        """Go on with a stream, even past `max_devices`, which only keeps new devices out.

        If the model has changed, its state is rebuilt from the trail. Without `incidents`, those
        are left behind, for a copy whose alarms still stand elsewhere.
        """
        stored = thaw(snapshot, self.bundle.id, self.settings)
        stream = self._streams.get(device) or self._add(device, stored.intake.heard)
        if not incidents:
            stored.outcome.care.incidents.kept = []
        stream.intake, stream.outcome = stored.intake, stored.outcome
        if stored.state:
            self.table.write(stream.row, stored.state)
        else:
            self.table.clear(stream.row)
        self._index.touch(stream, restated=True)

    def _stream(self, device: str) -> Stream:
        if device not in self._streams:
            raise RefusedError("device", "no such device has sent samples")
        return self._streams[device]

    def _admit(self, device: str, now: float) -> Stream:
        if len(self) >= self._max_devices:
            self._make_room(now)
        return self._add(device, now)

    def _add(self, device: str, now: float) -> Stream:
        sender = Sender(self.pipeline, device, self.bundle.id)
        intake = Intake(now, start_health(self.settings))
        stream = Stream(sender, self.table.claim(), intake, Outcome(self.settings.detector_type()))
        self._index.add(stream)
        return stream

    def _make_room(self, now: float) -> None:
        self._tick(now)
        while len(self) >= (limit := self._max_devices):
            if len(self) - len(self._index.idle) >= limit:
                raise RefusedError("devices", f"the limit of {limit} devices is reached")
            self._evict(next(iter(self._index.idle.values())))

    def _tick(self, now: float) -> None:
        for stream in self._index.due_by(now):
            self._fire_timers(stream, now)
            if self._index.due[stream.row] <= now:
                self._evict(stream)

    def _fire_timers(self, stream: Stream, now: float) -> None:
        """In order of time, so that the rate of polling can't show in the events."""
        intake, care = stream.intake, stream.outcome.care
        while True:
            until = min(now, stream.care_due(self.settings))
            intake.tick(until, self.settings, self.dropped)
            if intake.feeder.work and (
                stream.care_due(self.settings) <= now or now - intake.heard > UNDECIDED_S
            ):
                self._decide_alarms(stream)
            if (due := stream.care_due(self.settings)) <= until:
                self._emit(stream, care.fire(stream.context(self.settings)))
            elif until == now and due > now:
                break
        self._index.touch(stream)

    def _decide_alarms(self, stream: Stream) -> None:
        """Run a stream's waiting steps now, since an alarm in them would start a timer."""
        if self.settings.has_alarms:
            self._index.touch(stream)
            self._drain()

    def _report(self, stream: Stream, report: WearReport, now: float) -> None:
        if stream.outcome.care.wear.differs(report):
            self._drain()  # what came before it is judged as it was worn then
        self._emit(stream, stream.outcome.report(report, now, stream.context(self.settings)))

    def _evict(self, stream: Stream) -> None:
        if stream.intake.feeder.work:
            self._drain()  # its last steps may yet raise an alarm
        if stream.device in self._index.idle:
            self._index.remove(stream)
            self.table.release(stream.row)

    def _collect(self) -> list[Event]:
        self._drain()
        events, self._events = self._events, []
        return events

    def _drain(self) -> None:
        if self._index.ready:
            on_trace = self._trace if self.on_trace or self._keep_scores else None
            for stream, events in self._rounds.run(list(self._index.ready.values()), on_trace):
                self._emit(stream, events)
            self._index.note_all_run()

    def _trace(self, device: str, trace: Trace) -> None:
        if self.on_trace:
            self.on_trace(device, trace)
        if self._keep_scores and len(trace.y):
            self._scores.append(Scores.of(device, trace, self.bundle))

    def _emit(self, stream: Stream, events: list[Event]) -> None:
        self._events += events
        for event in events:
            if event.alarm and event.details.get("incident") == event.id:
                stream.intake.timeline.remember_alarm(event.t)
        stream.outcome.align_detector()
        self._index.touch(stream, restated=True)
