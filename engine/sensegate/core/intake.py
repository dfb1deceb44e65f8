"""The half of a stream before the model: messages in, an ordered queue of work out."""

import math

import numpy as np
from msgspec import Struct, field

from sensegate.core.coverage import Coverage
from sensegate.core.events import Finding
from sensegate.core.faults import IN_KMH, Fault
from sensegate.core.flatline import Flatline
from sensegate.core.health import (
    BLOCK_SAMPLES,
    Health,
    ReportHealth,
    WaveformHealth,
    mark_watched,
    start_health,
)
from sensegate.core.merging import Merger
from sensegate.core.pedometer import Pedometer
from sensegate.core.runs import Dropped, Run, check_work
from sensegate.core.samples import SINGLE, Array, Samples, energy, rounded
from sensegate.core.settings import HEARTBEAT, StreamSettings
from sensegate.core.timeline import Timeline
from sensegate.core.work import Feeder, Notice, breaks

UNDECIDED_S = 3.0  # the longest that samples wait for a poll while newer ones are pushed
MAX_UNDECIDED_WORK = 32
GRACE_S = 30.0  # for devices to come back after an outage
FADE_S = 30.0  # between two measures of a silent device's coverage
COAST_S = 180.0  # between two decisions on the held values of a quiet room with a motion sensor
REPEATING_S = 10.0  # with nothing new; until then, a repeat is only the network's
MAX_HEARTBEATS = 1_000  # that are read of one message


class Intake(Struct):
    """Timers act as if they had fired exactly when due, so the rate of polling can't show."""

    heard: float  # silence counts from here
    health: Health
    arrived: float = math.nan  # when the newest usable sample or heartbeat did
    timeline: Timeline = field(default_factory=Timeline)
    merger: Merger = field(default_factory=Merger)
    pedometer: Pedometer = field(default_factory=Pedometer)
    feeder: Feeder = field(default_factory=Feeder)
    coverage: Coverage = field(default_factory=Coverage)
    last_t: float | None = None  # of the newest sample or heartbeat
    sample_t: float = -math.inf  # of the newest sample
    excused_s: float = 0.0  # of a gap in arrival times that was the gateway's doing
    silent: bool = False
    faded_s: float = 0.0  # how far into its silence `coverage` has been measured
    coasted_s: float = 0.0  # how far into its quiet the held values have been decided
    reported: Fault | None = None
    trouble: str | None = None  # why the messages since `heard` were of no use

    @property
    def idle(self) -> bool:
        """Whether it is silent, with nothing left to judge."""
        stream = self.timeline.stream
        return self.silent and not (stream.queue.waiting or stream.backfill.rechecks)

    @property
    def shown_coverage(self) -> float:
        """A device that has not yet sent a few samples has not been watched at all."""
        health, coverage = self.health, self.coverage
        begun = coverage.spans or (
            isinstance(health, WaveformHealth) and len(health.block) >= BLOCK_SAMPLES
        )
        return coverage.shown if begun else 0.0

    def can_queue(self, samples: Samples, now: float) -> bool:
        """Whether a message may join the waiting work, though that may hold an alarm.

        An alarm starts timers, and marks its samples so that a repeat of them is known.
        """
        is_old = samples.t is not None and samples.t.item(0) <= self.timeline.seen.newest
        is_overdue = now - self.heard > UNDECIDED_S or len(self.feeder.work) > MAX_UNDECIDED_WORK
        return not (is_old or is_overdue)

    def push(
        self, samples: Samples, now: float, settings: StreamSettings, dropped: Dropped
    ) -> None:
        if not settings.several_sensors:
            self._push(samples, now, settings, dropped)
            return
        parts = self.merger.push(samples, now, settings.manifest)
        self.trouble = self.merger.trouble() or self.trouble
        for rows in parts:
            self._push(rows, now, settings, dropped)

    def _push(
        self, samples: Samples, now: float, settings: StreamSettings, dropped: Dropped
    ) -> None:
        t, values = samples.t, samples.select(settings.columns)
        if possible := energy(values) < settings.safe_energy:
            values = values.astype(SINGLE, "C")
        else:
            t, values, possible = _screen(t, rounded(values), settings, dropped)
        period_s = 1 / samples.rate_hz if samples.rate_hz else 0.0
        if not len(values):
            self.trouble = "its messages hold no values, so check its sensor"
            return
        if t is None:
            check_work(len(values) * period_s, settings)
            period_s *= len(values) > 1 or not settings.slow
            run = Run(
                np.arange(len(values), dtype=np.float64) * period_s,
                values,
                now,
                period_s,
                0.0,
                None,
                possible,
            )
            released = self.timeline.push_unstamped(run, settings, dropped)
        else:
            if now - self.heard > REPEATING_S:
                self.trouble = "its messages only repeat old samples, so restart it"
            even = samples.steady and len(t) == len(samples) > 1 and not settings.slow
            message = Run(t, values, now, period_s * even, 0.0, None, possible)
            released = self.timeline.push(message, settings, dropped)
        for run in released:
            self._take(run, settings)

    def push_heartbeats(self, samples: Samples, now: float, settings: StreamSettings) -> None:
        """Count the time that the device says it has watched by itself."""
        timeline, spans = self.timeline, samples.column(HEARTBEAT).astype(np.float32)
        for row in np.flatnonzero((spans > 0) & np.isfinite(spans))[-MAX_HEARTBEATS:].tolist():
            stamp = None if samples.t is None else samples.t.item(row)
            t, watched_s = timeline.date_heartbeat(stamp, now, settings), spans.item(row)
            self.health.pause(self.coverage)
            returns = False
            if t > timeline.stream.heartbeat_t:
                timeline.stream.habit.note_heartbeat(t - timeline.stream.heartbeat_t, watched_s)
                timeline.stream.heartbeat_t = t
                returns = self._hear(t - watched_s, now, settings)
                self.last_t = t if self.last_t is None else max(t, self.last_t)
            self.coverage.add(t - watched_s, t)
            repeat_in_silence = self.silent and not returns  # must not bring the coverage back
            if self.last_t is not None and not repeat_in_silence:
                for run in timeline.stream.queue.waiting:  # a burst that is about to be judged
                    self.coverage.add(run.first, run.last)
                self._judge_coverage(self.last_t, returns, settings)

    def due(self, settings: StreamSettings) -> float:
        """When `tick` next has something to do."""
        timeline, stream = self.timeline, self.timeline.stream
        if stream.queue.waiting:
            due = math.inf
        elif self.silent:
            due = self._fade_due()
        else:
            due = (
                stream.habit.stall_due(stream.queue.period_s) if self.feeder.undecided else math.inf
            )
            if due > self.heard + settings.silence_s:
                due = min(due, self.heard + stream.habit.silence_s(self.last_t or 0.0, settings))
            if settings.slow and self.feeder.coasts and self.coasted_s < settings.gap_s:
                due = min(due, self.heard + self.coasted_s + COAST_S)
        if stream.queue.waiting or timeline.strays.runs or stream.backfill.rechecks:
            return min(due, timeline.due(settings), stream.backfill.due())
        return due

    def tick(self, now: float, settings: StreamSettings, dropped: Dropped) -> None:
        while (due := self.due(settings)) <= now:
            if self._catch_up(due, settings, dropped):
                continue
            if self.feeder.undecided:
                self.feeder.decide(settings)
            elif not self.silent:
                limit_s = self.timeline.stream.habit.silence_s(self.last_t or 0.0, settings)
                if due < self.heard + limit_s:
                    self.coasted_s += COAST_S
                    self.feeder.coast(self.coasted_s, settings)
                else:
                    self._fall_silent(due - self.heard, settings)
            if self.silent:
                self.faded_s = due - self.heard
                self.coverage.measure((self.last_t or 0.0) + self.faded_s)

    def finish(self, settings: StreamSettings, dropped: Dropped) -> None:
        """Wait for nothing more."""
        backfill = self.timeline.stream.backfill
        while (due := min(self.timeline.due(settings), backfill.due())) < math.inf:
            self._catch_up(due, settings, dropped)
        self.feeder.decide(settings)

    def excuse(self, now: float, away_s: float, clock_step_s: float, connected: bool) -> None:
        """The time away is no silence, but the quiet before it still counts."""
        away_s = min(away_s, now - self.heard)
        grace_s = 0.0 if connected or clock_step_s else GRACE_S
        self.timeline.excuse(now, away_s + grace_s)
        self.heard = min(self.heard + (clock_step_s if self.silent else away_s + grace_s), now)
        if clock_step_s and self.timeline.follow_gateway_clock(clock_step_s):
            self._shift(clock_step_s)
        elif self.timeline.clock.offset_s is None and not self.silent:
            self.excused_s += max(away_s, 0.0)

    def reset(self, settings: StreamSettings) -> None:
        """Forget the signal so far, and any fault found in it."""
        self.feeder.restart(settings)
        self.health = start_health(settings)
        if not self.silent:
            self.coverage = Coverage()
            self._report(self.last_t or self.heard)

    def _catch_up(self, due: float, settings: StreamSettings, dropped: Dropped) -> bool:
        """Act on the samples whose wait ends at `due`, and say whether there were any."""
        backfill = self.timeline.stream.backfill
        if due == self.timeline.due(settings):
            for run in self.timeline.release(due, settings, dropped):
                self._take(run, settings)
        elif due == backfill.due():
            muted = self.health.fault and self.health.fault.mutes
            for stretch in backfill.take_due(due, settings):
                if not muted:
                    self.feeder.rescan(stretch, settings)
                if not self.health.fault:
                    t, recheck = stretch.run.t, stretch.recheck
                    near = t[(t > recheck.first - 0.5) & (t < recheck.last + 0.5)]
                    mark_watched(near, -math.inf, self.coverage)
            if isinstance(self.health, WaveformHealth) and not self.silent:
                judged_t = max(self.health.closed_t, self.timeline.stream.heartbeat_t)
                self.coverage.measure(judged_t)
        else:
            return False
        return True

    def _take(self, run: Run, settings: StreamSettings) -> None:
        first, last = run.t.item(0), run.t.item(-1)
        if first < self.sample_t:  # the stream has started again, earlier
            self._shift(first - self.sample_t)
        returns = self._hear(first, run.arrived, settings)
        if self.excused_s and self.last_t is not None:
            self.excused_s = max(self.excused_s - abs(last - self.last_t), 0.0)
        heartbeat_t = self.timeline.stream.heartbeat_t
        self.sample_t, self.last_t = last, last if last > heartbeat_t else heartbeat_t
        if returns:
            self._judge_coverage(first, returns, settings)

        t, values = run.t, run.values
        if settings.derives_cadence and isinstance(self.health, ReportHealth):
            values = values.copy()
            values[~settings.possible(values)[:, -3:].all(axis=1), -3:] = np.nan
            t, values, own = self.pedometer.apply(t, values, settings.columns.index("cadence"))
            changes = self.health.judge(t, values, self.coverage, settings, own_cadence=own)
        else:
            changes = self.health.judge(t, values, self.coverage, settings)
        start, fault = 0, self.health.fault
        for end in changes if len(t) else ():
            self._use(t[start:end], values[start:end], False, fault, settings)
            start, fault = end, self.health.fault
            if fault and fault.mutes:
                self.feeder.undecided &= fault.may_hide_fall  # else what is pending is nonsense too
                self.feeder.restart(settings)
                self.feeder.flatline = Flatline()
            self._report(t.item(end - 1))
        if start:
            t, values = t[start:], values[start:]
        self._use(t, values, run.possible and not settings.derives_cadence, fault, settings)

    def _use(
        self, t: Array, values: Array, possible: bool, fault: Fault | None, settings: StreamSettings
    ) -> None:
        if fault and fault.mutes:
            return
        if fault and IN_KMH in fault.subject:
            values = values.copy()
            values[:, settings.speed_column] = np.nan  # the model estimates it from the rest
        self.feeder.use(t, values, possible, settings)

    def _hear(self, first: float, arrived: float, settings: StreamSettings) -> bool:
        """Something is known from `first` on. Says whether that ends a silence."""
        self.trouble, self.coasted_s = None, 0.0
        if self.last_t is not None and first - self.last_t > settings.silence_s:
            habit = self.timeline.stream.habit
            limit_s = habit.longest_gap_s(self.last_t, settings)
            if breaks(self.last_t, first, limit_s + self.excused_s):
                self.feeder.decide(settings)
                self._fall_silent(limit_s, settings)
            if isinstance(self.health, ReportHealth):
                habit.note_sleep(self.last_t, first)
                self.health.skip((first - self.last_t) * self.silent)
        self.heard = self.arrived = arrived if arrived > self.heard else self.heard
        return self.silent

    def _shift(self, step_s: float) -> None:
        """The stream's times have jumped, and no time has passed."""
        self.health.pause(self.coverage)
        self.health = type(self.health)(self.health.fault)
        self.feeder.flatline = Flatline()
        self.coverage.shift(step_s)
        self.sample_t += step_s
        self.last_t = None if self.last_t is None else self.last_t + step_s

    def _fade_due(self) -> float:
        return self.heard + self.faded_s + FADE_S if self.coverage.shown else math.inf

    def _fall_silent(self, quiet_s: float, settings: StreamSettings) -> None:
        if self.silent:
            return
        self.feeder.coast(quiet_s, settings)
        self.silent, self.faded_s = True, 0.0
        self.health.pause(self.coverage)
        advice = self.trouble or "check that it is on, charged and in range"
        cause = f"no usable sample for {round(quiet_s, 1):g} s: {advice}"
        t = self.heard if self.last_t is None else self.last_t
        self._notify("silent", t, Fault("silence", cause))

    def _judge_coverage(self, t: float, returns: bool, settings: StreamSettings) -> None:
        """After a heartbeat or a silence. A fault from before holds until samples disprove it."""
        if not settings.slow:
            self.coverage.judge(t)
        self._report(t, returns)

    def _report(self, t: float, returns: bool = False) -> None:
        """Give an event if the device's health is not what was last reported."""
        fault = self.health.fault or self.coverage.fault(self.coverage.share)
        same = fault.is_like(self.reported) if fault else self.reported is None
        if returns or not (same or self.silent):
            self.reported, self.silent = fault, False
            self._notify("fault" if fault else "recovered", t, fault)

    def _notify(self, event_type: str, t: float, fault: Fault | None) -> None:
        details = {"reason": fault.reason, "cause": fault.cause} if fault else {}
        self.feeder.work.append(Notice(Finding(event_type, t, details)))


def _screen(
    t: Array | None, values: Array, settings: StreamSettings, dropped: Dropped
) -> tuple[Array | None, Array, bool]:
    """Leave out the empty rows, and say whether the model may have the rest as they are.

    Impossible values are counted, and left in for health to name.
    """
    impossible, absent = (values < settings.low) | (values > settings.high), np.isnan(values)
    if wrong := np.count_nonzero(impossible):
        dropped["impossible"] += int(impossible.any(axis=1).sum())
    missing = np.count_nonzero(absent)
    usable = not wrong and (settings.slow or not missing)
    if missing < values.shape[1]:
        return t, values, usable
    said = ~absent.all(axis=1)
    if t is None:  # each row still takes its time
        return None, values if said.any() else values[:0], usable
    return t[said], values[said], usable
