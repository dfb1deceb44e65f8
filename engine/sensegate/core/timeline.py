"""One device's messages, to samples that are dated, in order and never repeated."""

import math
from bisect import insort
from collections import Counter

import numpy as np
from msgspec import Struct, field

from sensegate.core.arrival import ArrivalClock
from sensegate.core.resampling import empty
from sensegate.core.samples import Array
from sensegate.core.seen_samples import SAME_S, SeenSamples
from sensegate.core.settings import StreamSettings

HOLE = 1.5  # periods between two samples, past which one is missing
MAX_AHEAD_S = 15 * 60.0  # under any time zone's offset
MAX_BEHIND_S = 90 * 86400.0  # older is a wrong date, not a backlog
LATE_S = 60.0  # this long before a stream's start is late, not another clock
MAX_BATCHING_S = 8.0  # the longest message whose successor is waited for
RESET_PROOF_S = 3.0
RESET_JITTER_S = 1.5
MAX_WAITING_RUNS = 2_000
MAX_WAITING_SAMPLES = 100_000

Dropped = Counter[str]  # samples, by reason


class Run(Struct, array_like=True):
    """Samples in order from one message."""

    t: Array  # [samples]
    values: Array  # [samples, columns]
    arrived: float

    @property
    def lag_s(self) -> float:
        return self.arrived - float(self.t[-1])


class Timeline(Struct):
    """A run that follows on is released at once; one after a hole waits for it to fill.

    A run that doesn't fit the device's clock is a stray. It is dropped when the stream carries
    on without it. If it is the strays that carry on, the clock has changed.
    """

    offset_s: float | None = None  # from the device's stamps to Unix time
    origin: float = math.inf  # the first time released under this clock
    head: float = -math.inf  # and the last
    head_values: Array = field(default_factory=empty)
    progressed: float = -math.inf  # when the newest released run arrived
    period_s: float = 0.0
    span_s: float = 0.0  # of the newest run
    landmarks: SeenSamples = field(default_factory=SeenSamples)
    waiting: list[Run] = []  # by time
    waiting_samples: int = 0
    strays: list[Run] = []  # by arrival, with the device's own stamps
    stray_samples: int = 0
    contradictions: int = 0  # strays that differ from what the stream had at their stamps
    arrival: ArrivalClock = field(default_factory=ArrivalClock)

    def push(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """Take a run with the device's stamps, and give the runs that are now in order."""
        if self.offset_s is None:
            self.offset_s = self._anchor(run, settings)
        first, last = run.t.item(0) + self.offset_s, run.t.item(-1) + self.offset_s
        behind = last <= self.head + SAME_S
        if behind and not (settings.slow and self._completing(run.t + self.offset_s, run.values)):
            return self._behind(run, self.offset_s, settings, dropped)
        if first > self.head + settings.gap_s and not self._believable(
            first, run.arrived, settings
        ):
            return self._stray(run, settings, dropped)
        if self.strays:
            self._drop_strays(dropped)
        if self.offset_s:
            run.t = run.t + self.offset_s
        if not self.waiting and SAME_S < first - self.head <= HOLE * self.period_s:
            self._advance(run)
            return [run]
        self._wait(run)
        return self.release(run.arrived, settings, dropped)

    def push_unstamped(
        self, values: Array, rate_hz: float | None, now: float, settings: StreamSettings
    ) -> Run:
        if settings.slow and len(values) == 1:
            t = self.arrival.report(self.head, self.period_s, now)
            run = Run(np.array([t]), values, now)
        else:
            run = Run(self.arrival.stamp(len(values), rate_hz, now), values, now)
        self._take_strays()
        self._advance(run)
        return run

    def release(self, now: float, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """The runs that follow on, or whose wait is over by `now`."""
        released = []
        while self.waiting:
            run = self.waiting[0]
            follows = run.t[0] - self.head <= HOLE * self.period_s
            # One from the past waits on, since the device may be filling in what lies before it.
            early_s = min(self.progressed, run.t[0]) - run.arrived
            overtaken = not follows and early_s > settings.reorder_s
            crowded = _crowded(self.waiting, self.waiting_samples)
            if not (follows or overtaken or crowded or now >= self._hole_due(settings)):
                break
            self.waiting_samples -= len(self.waiting.pop(0).t)
            if overtaken:  # it is from the future, and the stream went on without it
                dropped["stamp"] += len(run.t)
            elif self._trim(run, settings, dropped):
                self._advance(run)
                released.append(run)
        if self.strays and now >= self._strays_due(settings):
            released += self._change_clock(now, settings, dropped)
        return released

    def due(self, settings: StreamSettings) -> float:
        """When `release` has more to give without another message."""
        due = self._hole_due(settings) if self.waiting else math.inf
        return min(due, self._strays_due(settings)) if self.strays else due

    def excuse(self, now: float, clock_step_s: float, dropped: Dropped) -> None:
        """Nothing could arrive until `now`, so start every wait again."""
        if self.strays and self._may_repeat():
            self._drop_strays(dropped)
        for run in (*self.waiting, *self.strays):
            run.arrived = now
        self.progressed = min(self.progressed, now)
        if not clock_step_s:
            self.arrival.expect_backlog(now)
        elif self.offset_s:
            self.offset_s, self.landmarks = self.offset_s + clock_step_s, SeenSamples()

    @property
    def interval_s(self) -> float:
        """About how long the device's next message may take."""
        return max(min(self.span_s, MAX_BATCHING_S), self.period_s)

    def _believable(self, t: float, now: float, settings: StreamSettings) -> bool:
        # A stream that is played fast gets ahead step by step, and may then have gaps of its own.
        ahead_s = MAX_BEHIND_S if self.head > now + MAX_AHEAD_S else MAX_AHEAD_S
        return settings.trust_clock or now - MAX_BEHIND_S <= t <= now + ahead_s

    def _anchor(self, run: Run, settings: StreamSettings) -> float:
        return 0.0 if self._believable(run.t[0], run.arrived, settings) else round(run.lag_s, 3)

    def _wait(self, run: Run) -> None:
        insort(self.waiting, run, key=lambda each: each.t[0])
        self.waiting_samples += len(run.t)

    def _hole_due(self, settings: StreamSettings) -> float:
        run = self.waiting[0]
        leap = (
            run.t[0] - max(self.head, run.arrived) > settings.silence_s and not settings.trust_clock
        )
        return max(run.arrived, self.progressed) + self._patience_s(leap, self.waiting, settings)

    def _patience_s(self, doubtful: bool, runs: list[Run], settings: StreamSettings) -> float:
        """A lone doubtful stamp waits for the device's next message to bear it out."""
        return settings.reorder_s + (HOLE * self.interval_s if doubtful and len(runs) == 1 else 0.0)

    def _completing(self, t: Array, values: Array) -> list[int]:
        """The rows that add to the latest report: a slow sensor's channels may come apart."""
        adds = (np.isnan(self.head_values) & ~np.isnan(values)).any(axis=1)
        return np.flatnonzero(adds & (t >= self.head - SAME_S)).tolist()

    def _trim(self, run: Run, settings: StreamSettings, dropped: Dropped) -> bool:
        """Cut off what has been released before, and say whether anything is left."""
        if run.t[0] > self.head + SAME_S:
            return True
        seen = int(run.t.searchsorted(self.head + SAME_S, "right"))
        if settings.slow:
            seen = next(iter(self._completing(run.t[:seen], run.values[:seen])), seen)
        dropped["repeated_or_late"] += seen
        run.t, run.values = np.maximum(run.t[seen:], self.head), run.values[seen:]
        return bool(len(run.t))

    def _advance(self, run: Run) -> None:
        first, last = run.t.item(0), run.t.item(-1)
        spacing_s = (last - first) / (len(run.t) - 1) if len(run.t) > 1 else last - self.head
        if SAME_S < spacing_s < math.inf:
            period_s = self.period_s or spacing_s
            self.period_s = period_s + 0.1 * (min(spacing_s, 2 * period_s) - period_s)
        newest = run.values[-1]
        if len(run.t) > 1 and run.t.item(-2) == last:
            newest = np.fmax.reduce(run.values[run.t == last])
        if abs(last - self.head) <= SAME_S:
            newest = np.fmax(newest, self.head_values)
        self.origin, self.head, self.head_values = min(self.origin, first), last, newest
        self.progressed, self.span_s = max(self.progressed, run.arrived), last - first
        self.landmarks.add(last, newest)

    def _behind(
        self, run: Run, offset_s: float, settings: StreamSettings, dropped: Dropped
    ) -> list[Run]:
        """A run at stamps that are past: a repeat, a latecomer, or a clock that began again."""
        t = run.t + offset_s
        since = self.strays[-1].t[-1] + offset_s + 2 * SAME_S if self._extends(run) else t[0]
        agrees = self.landmarks.agree(t, run.values, since)
        stuck = abs(t[-1] - self.head) <= SAME_S and t[-1] - t[0] < RESET_PROOF_S
        if agrees or stuck:
            if self.strays and self._may_repeat():
                self._drop_strays(dropped)
            dropped["repeated_or_late"] += len(t)
            return []
        return self._stray(run, settings, dropped, contradicts=agrees is False)

    def _extends(self, run: Run) -> bool:
        return bool(self.strays and 0 < run.t[0] - self.strays[-1].t[-1] <= HOLE * self.period_s)

    def _may_repeat(self) -> bool:
        """Whether the strays are at stamps that the stream has had, with nothing against them."""
        t = self.strays[0].t[-1] + (self.offset_s or 0.0)
        return bool(not self.contradictions and self.origin - LATE_S <= t <= self.head + 1)

    def _stray(
        self, run: Run, settings: StreamSettings, dropped: Dropped, contradicts: bool = False
    ) -> list[Run]:
        if self.strays and not self._joins_strays(run, settings):
            self._drop_strays(dropped)
        self.strays.append(run)
        self.stray_samples += len(run.t)
        self.contradictions += contradicts
        return self.release(run.arrived, settings, dropped)

    def _joins_strays(self, run: Run, settings: StreamSettings) -> bool:
        if self._may_repeat():
            fits = self._extends(run) or _in_step(self.strays[0], run)
            return fits and not _crowded(self.strays, self.stray_samples)
        return bool(abs(run.t[0] - self.strays[-1].t[-1]) <= settings.silence_s)

    def _strays_due(self, settings: StreamSettings) -> float:
        first, last = self.strays[0], self.strays[-1]
        if self._may_repeat():
            # Repeats come in a burst. A clock that was set back keeps pace with the gateway's.
            paced = _in_step(first, last) and last.arrived - first.arrived >= RESET_PROOF_S
            return last.arrived if paced else math.inf
        if self.contradictions > 1 or _crowded(self.strays, self.stray_samples):
            return first.arrived
        return first.arrived + self._patience_s(True, self.strays, settings)

    def _take_strays(self) -> list[Run]:
        strays, self.strays, self.stray_samples, self.contradictions = self.strays, [], 0, 0
        return strays

    def _drop_strays(self, dropped: Dropped) -> None:
        dropped["repeated_or_late" if self._may_repeat() else "stamp"] += self.stray_samples
        self._take_strays()

    def _change_clock(self, now: float, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        strays = self._take_strays()
        released = self.release(math.inf, settings, dropped)
        earliest = min(strays, key=lambda run: run.t[0])
        self.offset_s = self._anchor(earliest, settings)
        if self.offset_s:  # in a backlog, arrival says little: it can't be before what came earlier
            self.offset_s = max(self.offset_s, self.head + self.period_s - earliest.t.item(0))
        if (
            earliest.t[0] + self.offset_s
            < self.head - settings.manifest.hop / settings.manifest.rate_hz
        ):
            self.head = -math.inf  # too far back to trim: the stream starts again
        self.origin, self.progressed, self.landmarks = math.inf, -math.inf, SeenSamples()
        for run in strays:
            self._wait(Run(run.t + self.offset_s, run.values, run.arrived))
        return released + self.release(now, settings, dropped)


def _in_step(first: Run, other: Run) -> bool:
    return abs(other.lag_s - first.lag_s) <= RESET_JITTER_S


def _crowded(runs: list[Run], samples: int) -> bool:
    return len(runs) > MAX_WAITING_RUNS or samples > MAX_WAITING_SAMPLES


def in_order(t: Array, values: Array, slow: bool, dropped: Dropped) -> tuple[Array, Array]:
    """One message's samples, sorted. A stamp comes again only if it brings another channel."""
    if len(t) == 1 or (t[1:] - t[:-1]).min() > SAME_S:
        return t, values
    order = t.argsort(kind="stable")
    t, values = t[order], values[order]
    keep = np.diff(t, prepend=-np.inf) > SAME_S
    first = np.flatnonzero(keep)[keep.cumsum() - 1]  # the row at which each one's stamp began
    if slow:
        present = ~np.isnan(values)
        before = present.cumsum(axis=0) - present
        keep |= (present & (before == before[first])).any(axis=1)
    dropped["repeated_or_late"] += int((~keep).sum())
    return t[first][keep], values[keep]
