"""The half of a stream before the model: messages in, an ordered queue of work out."""

import math
from typing import Literal

import numpy as np
from msgspec import Struct, field

from sensegate.core.events import Finding
from sensegate.core.filtering import Raw
from sensegate.core.flatline import FREE_FALL_S, Flatline
from sensegate.core.health import Fault, Health, start_health
from sensegate.core.pedometer import Pedometer
from sensegate.core.resampling import Filter, Resampler, gaps, start_resampler
from sensegate.core.samples import Array, Samples, energy, rounded
from sensegate.core.settings import StreamSettings
from sensegate.core.timeline import Dropped, Run, Timeline, in_order
from sensegate.errors import RefusedError
from sensegate.model.bundle import Tensor

MAX_HOPS = 10_000  # of model work that one message may ask for
MAX_SILENCES = 1_000  # within one message
STALL_S = 3.0
GRACE_S = 30.0  # for devices to come back after an outage


class Steps(Struct, tag="steps"):
    """Whole hops for the model; or, if `last`, all that is left, to decide on a copy."""

    t: Array  # [steps]
    x: Tensor  # [steps, features]
    last: bool = False


class Restart(Struct, tag="restart"):
    """A long gap: what follows starts from a zero state."""


class Notice(Struct, tag="notice"):
    """A change of health, in its place among the steps."""

    finding: Finding


Work = Raw | Steps | Restart | Notice


class Intake(Struct):
    """Timers act as if they had fired exactly when due, so the rate of polling can't show."""

    heard: float  # silence counts from here
    health: Health
    arrived: float = math.nan  # when the newest usable sample did
    timeline: Timeline = field(default_factory=Timeline)
    pedometer: Pedometer = field(default_factory=Pedometer)
    flatline: Flatline = field(default_factory=Flatline)
    resampler: Resampler | None = None
    work: list[Work] = []
    last_t: float | None = None  # of the newest sample
    fed_t: float = -math.inf  # of the newest that the resampler has
    blind_s: float = 0.0  # of a gap in arrival times that was the gateway's doing
    undecided: bool = False
    silent: bool = False
    trouble: str | None = None  # why the messages since `heard` were of no use

    def push(
        self, samples: Samples, now: float, settings: StreamSettings, dropped: Dropped
    ) -> None:
        t, values = _screen(samples, settings, dropped)
        if not len(values):
            self.trouble = "its messages hold no values"
        elif t is None:
            _check_work(len(values) / (samples.rate_hz or math.inf), settings)
            self._take(
                self.timeline.push_unstamped(values, samples.rate_hz, now, settings), settings
            )
        else:
            self.trouble = "its stamps repeat or jump about"
            if not samples.steady:
                t, values = in_order(t, values, settings.slow, dropped)
            for run in _runs(t, values, now, settings):
                for released in self.timeline.push(run, settings, dropped):
                    self._take(released, settings)

    def due(self, settings: StreamSettings) -> float:
        """When `tick` next has something to do."""
        due = self.timeline.due(settings)
        if self.timeline.waiting or self.silent:
            return due
        return min(
            due, self.heard + (self._stall_s(settings) if self.undecided else settings.silence_s)
        )

    def tick(self, now: float, settings: StreamSettings, dropped: Dropped) -> None:
        while (due := self.due(settings)) <= now:
            if due == self.timeline.due(settings):
                for run in self.timeline.release(due, settings, dropped):
                    self._take(run, settings)
            elif self.undecided:
                self._decide(settings)
            else:
                self._fall_silent(settings)

    def finish(self, settings: StreamSettings, dropped: Dropped) -> None:
        """Wait for nothing more."""
        while (due := self.timeline.due(settings)) < math.inf:
            for run in self.timeline.release(due, settings, dropped):
                self._take(run, settings)
        self._decide(settings)

    def excuse(self, now: float, away_s: float, clock_step_s: float, dropped: Dropped) -> None:
        """The time away is no silence, but the quiet before it still counts."""
        if self.silent:
            self.heard += clock_step_s
        else:
            away_s = min(away_s, now - self.heard)
            self.heard = min(self.heard + away_s + GRACE_S, now)
            if self.timeline.offset_s is None:
                self.blind_s += max(away_s, 0.0)
            elif self.timeline.offset_s:
                self.blind_s += max(clock_step_s, 0.0)
        self.timeline.excuse(now, clock_step_s, dropped)

    def feed(self, t: Array, x: Array, settings: StreamSettings) -> None:
        """Resample finite or absent values, starting again after each long gap."""
        if cuts := gaps(t, settings.gap_s):
            for part in zip(np.split(t, cuts), np.split(x, cuts), strict=True):
                self._resample(*part, settings)
        else:
            self._resample(t, x, settings)

    def reset(self, settings: StreamSettings) -> None:
        """Forget the signal so far, and any fault found in it."""
        self._restart(settings)
        if self.health.fault and self.last_t is not None and not self.silent:
            self._notify("recovered", self.last_t)
        self.health = start_health(settings)

    def _take(self, run: Run, settings: StreamSettings) -> None:
        self.heard = self.arrived = max(self.heard, run.arrived)
        self.trouble = None
        first, last = run.t.item(0), run.t.item(-1)
        if self.last_t is not None and not self.silent and _breaks(self.last_t, first, math.inf):
            self.health = type(self.health)(self.health.fault)  # its times are of the old clock
            self.flatline = Flatline()
        elif self.last_t is not None and _breaks(
            self.last_t, first, settings.silence_s + self.blind_s
        ):
            self._decide(settings)
            self._fall_silent(settings)
        if self.silent:
            self.silent, self.health = False, start_health(settings)
            self._notify("recovered", first)
        if self.blind_s and self.last_t is not None:
            self.blind_s = max(self.blind_s - abs(last - self.last_t), 0.0)
        self.last_t = last

        t, values = run.t, run.values
        if settings.derives_cadence:
            t, values = self.pedometer.apply(t, values, settings.columns.index("cadence"))
        start, fault = 0, self.health.fault
        for end, verdict in self.health.judge(t, values, settings) if len(t) else ():
            self._use(t[: end - start], values[: end - start], fault, settings)
            moment = t.item(end - start - 1)
            t, values, start, fault = t[end - start :], values[end - start :], end, verdict
            if fault and fault.mutes:
                self.undecided &= fault.may_hide_fall  # else what is pending is nonsense too
                self._restart(settings)
                self.flatline = Flatline()
            self._notify("fault" if fault else "recovered", moment, fault)
        self._use(t, values, fault, settings)

    def _use(self, t: Array, values: Array, fault: Fault | None, settings: StreamSettings) -> None:
        if fault and fault.mutes:
            return
        if settings.slow:
            values = np.where(np.isinf(values), np.nan, values)
        elif not math.isfinite(energy(values)):
            whole = np.isfinite(values).all(axis=1)
            t, values = t[whole], values[whole]
        if settings.manifest.gravity and len(t):
            t, values = self.flatline.drop(t, values, min(settings.gap_s, FREE_FALL_S))
        if len(t):
            self.feed(t, values, settings)

    def _resample(self, t: Array, x: Array, settings: StreamSettings) -> None:
        manifest = settings.manifest
        if _breaks(self.fed_t, t.item(0), settings.gap_s):
            self._restart(settings)
        if self.resampler is None:
            self.resampler = start_resampler(manifest, t.item(0), settings.required)
        if isinstance(self.resampler, Filter):
            if (raw := self.resampler.take(t, x, manifest.rate_hz, manifest.hop)).count:
                self.work.append(raw)
        elif len((steps := Steps(*self.resampler.push(t, x, manifest, manifest.hop))).t):
            self.work.append(steps)
        self.fed_t, self.undecided = t.item(-1), True

    def _stall_s(self, settings: StreamSettings) -> float:
        # Deciding between two ordinary messages would take a pause for the end of the stream.
        usual_s = max(self.timeline.interval_s, 2 * self.timeline.period_s)
        return min(STALL_S + 1.5 * usual_s, settings.silence_s)

    def _decide(self, settings: StreamSettings) -> None:
        if self.undecided and self.resampler:
            self.work.append(Steps(*self.resampler.rest(settings.manifest), last=True))
        self.undecided = False

    def _restart(self, settings: StreamSettings) -> None:
        self._decide(settings)
        if self.resampler:
            self.work.append(Restart())
        self.resampler = None

    def _fall_silent(self, settings: StreamSettings) -> None:
        if not self.silent:
            cause = f"no usable sample for {settings.silence_s:g} s"
            fault = Fault("silence", f"{cause}: {self.trouble}" if self.trouble else cause)
            self._notify("silent", self.heard if self.last_t is None else self.last_t, fault)
        self.silent = True

    def _notify(
        self, kind: Literal["silent", "fault", "recovered"], t: float, fault: Fault | None = None
    ) -> None:
        details = {"reason": fault.reason, "cause": fault.cause} if fault else {}
        self.work.append(Notice(Finding(kind, t, details)))


def _breaks(before: float, after: float, limit_s: float) -> bool:
    return not 0 <= after - before <= limit_s + 1e-4


def _screen(
    samples: Samples, settings: StreamSettings, dropped: Dropped
) -> tuple[Array | None, Array]:
    """The pipeline's columns, with each impossible value made infinite and no empty row."""
    t, values = samples.t, rounded(samples.select(settings.columns))
    if energy(values) < settings.safe_energy:
        return t, values
    impossible = (values < settings.low) | (values > settings.high)
    if count := int(impossible.any(axis=1).sum()):
        dropped["impossible"] += count
    values = np.where(impossible, np.inf, values)
    said = ~np.isnan(values).all(axis=1)
    if t is None:  # each row still takes its time
        return None, values if said.any() else values[:0]
    return t[said], values[said]


def _runs(t: Array, values: Array, now: float, settings: StreamSettings) -> list[Run]:
    """Split at each silence, so that one wild stamp is a run of its own."""
    if (span_s := t.item(-1) - t.item(0)) <= settings.silence_s:
        _check_work(span_s, settings)
        return [Run(t, values, now)]
    cuts = gaps(t, settings.silence_s)
    if len(cuts) > MAX_SILENCES:
        raise RefusedError("work", f"its stamps jump over {MAX_SILENCES} times: are they seconds?")
    bounds = zip((0, *cuts), (*cuts, len(t)), strict=True)
    runs = [Run(t[start:end], values[start:end], now) for start, end in bounds]
    _check_work(sum(run.t[-1] - run.t[0] for run in runs), settings)
    return runs


def _check_work(span_s: float, settings: StreamSettings) -> None:
    limit_s = MAX_HOPS * settings.manifest.hop / settings.manifest.rate_hz
    if span_s > limit_s:
        raise RefusedError("work", f"one message spans {span_s:.0f} s; the limit is {limit_s:.0f}")
