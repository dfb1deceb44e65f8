"""The time between a waveform's samples, as measured. A declared rate is only the first guess."""

import math

import numpy as np
from msgspec import Struct, field

from sensegate.core.resampling import empty
from sensegate.core.runs import Run
from sensegate.core.samples import MAX_RATE_HZ, Array

PAUSE_S = 2.0  # a message this overdue follows a pause or a loss, which says nothing of the rate
FASTEST = 4.5  # times the declared rate; more is a backlog
MAX_JITTER_S = 0.25
MAX_SPANS = 30
# Loss can pass for a slower rate, so that takes more spans to believe.
SPANS_FOR_FASTER, SPANS_FOR_SLOWER = 2, 4
LONG_MESSAGE_S = 1.5


class Ruler(Struct, frozen=True):
    """How well stamps or arrivals measure time."""

    span_s: float  # the shortest stretch that is worth measuring
    agreement: float  # the share by which two spans of one rate may differ
    drift: float  # the share by which a declared rate may be off and still be used
    jitter_s: float


STAMPS = Ruler(span_s=0.9, agreement=0.1, drift=0.01, jitter_s=0.1)
ARRIVALS = Ruler(span_s=1.9, agreement=0.25, drift=0.03, jitter_s=0.6)


class RateMeter(Struct):
    """Counts samples over spans of a second or two, and believes a row of spans that agree."""

    declared_s: float = 0.0
    measured_s: float = 0.0  # zero while the declared period holds
    tested: bool = False  # the period in use has been borne out
    jitter_s: float = 0.05  # of the stamps
    mark: float = math.nan  # the latest message's stamp or arrival
    count: int = 0  # its samples
    edge: Array = field(default_factory=empty)  # and their values; of a long message, only the last
    lag_s: float = 0.0  # from its stamp to its arrival
    breaks: int = 0  # messages in a row whose values did not carry on from the one before
    open_s: float = 0.0
    open_count: int = 0
    spans: list[tuple[float, int]] = []  # seconds and samples

    def by_stamp(self, run: Run, filling: bool) -> float:
        """The period of a message with one stamp and a rate. `filling`: a backlog is coming in."""
        stamp, values, declared_s, lag_s = run.first, run.values, run.period_s, self.lag_s
        if declared_s != self.declared_s:
            self._declare(declared_s)
        elapsed_s, count, edge = stamp - self.mark, self.count, self.edge
        self._note(run, stamp)
        self.edge = values[-1:].copy()
        if elapsed_s < -STAMPS.jitter_s:  # out of order, so the next stamp need not follow it
            self.interrupt()
            return self.measured_s or declared_s
        error_s = abs(elapsed_s - count * (self.measured_s or declared_s))
        if error_s < MAX_JITTER_S:
            self.jitter_s += 0.2 * (error_s - self.jitter_s)
        as_declared = abs(elapsed_s - count * declared_s) <= STAMPS.drift * elapsed_s
        if as_declared and not (self.tested and 0 < self.measured_s < declared_s):
            self.measured_s, self.tested, self.breaks = 0.0, True, 0
            self._forget_spans()
            # Many more samples that come no later than usual can't span more time than usual.
            on_time = abs(self.lag_s - lag_s) < elapsed_s / 4 and lag_s > elapsed_s / 2
            if on_time and 1.5 * count < len(values) < FASTEST * count:
                self.measured_s, self.tested = elapsed_s / len(values), False
        elif elapsed_s > 1.2 * count * declared_s and self._broken(edge, values, elapsed_s):
            self.breaks += 1
            self._forget_spans()
            if self.breaks > 1 and self.measured_s > declared_s:
                self.measured_s = 0.0
        elif not filling:
            self.breaks = 0
            self._add(elapsed_s, count, STAMPS)
        return self.measured_s or declared_s

    def confirm(self, run: Run, stamp: float) -> bool:
        """Take a message that follows on, if that changes nothing that was measured."""
        unchanged = run.period_s == self.declared_s and len(run.t) == self.count
        if not (unchanged and self.tested) or self.measured_s:
            return False
        if self.spans:
            self._forget_spans()
        error_s = abs(stamp - self.mark - self.count * self.declared_s)
        self.jitter_s += 0.2 * ((error_s if error_s < MAX_JITTER_S else 0.0) - self.jitter_s)
        self._note(run, stamp)
        return True

    def by_arrival(self, now: float, count: int, declared_s: float, filling: bool) -> float:
        """The period of a message without a usable stamp. Zero if nothing tells yet."""
        if declared_s != self.declared_s:
            self._declare(declared_s)
        elapsed_s, self.mark = now - self.mark, now
        if not filling:
            self._add(elapsed_s, count, ARRIVALS)
        return self.measured_s or declared_s

    def interrupt(self) -> None:
        """The time to the next message will say nothing of the rate."""
        self.mark = math.nan
        self._forget_spans()

    def _note(self, run: Run, stamp: float) -> None:
        self.mark, self.count, self.edge = stamp, len(run.t), run.values
        self.lag_s = run.arrived - stamp

    def _declare(self, declared_s: float) -> None:
        if abs(declared_s - self.declared_s) > STAMPS.agreement * declared_s:
            self.measured_s, self.tested = 0.0, False
            self.interrupt()
        self.declared_s = declared_s

    def _forget_spans(self) -> None:
        if self.open_count or self.spans:
            self.open_s, self.open_count, self.spans = 0.0, 0, []

    def _add(self, elapsed_s: float, count: int, ruler: Ruler) -> None:
        expected_s = count * self.declared_s
        if not 0 <= elapsed_s <= expected_s + max(PAUSE_S, 3 * expected_s):
            self.open_s, self.open_count = 0.0, 0
            return
        self.open_s, self.open_count = self.open_s + elapsed_s, self.open_count + count
        if self.open_s < ruler.span_s:
            return
        period_s = self.open_s / self.open_count
        if self.spans and abs(period_s / self._mean()[0] - 1) > ruler.agreement:
            self.spans = []
        self.spans = [*self.spans[1 - MAX_SPANS :], (self.open_s, self.open_count)]
        self.open_s, self.open_count = 0.0, 0
        self._judge(ruler)

    def _judge(self, ruler: Ruler) -> None:
        (period_s, total_s), in_use_s = self._mean(), self.measured_s or self.declared_s
        needed = SPANS_FOR_FASTER
        if period_s > in_use_s:
            needed = SPANS_FOR_SLOWER if self.tested else SPANS_FOR_SLOWER - 1
        needed = needed if in_use_s else 1
        if len(self.spans) >= needed and period_s > max(self.declared_s / FASTEST, 1 / MAX_RATE_HZ):
            tolerance = ruler.drift + ruler.jitter_s / total_s
            as_declared = abs(period_s - self.declared_s) <= tolerance * self.declared_s
            self.measured_s, self.tested = 0.0 if as_declared else period_s, bool(in_use_s)

    def _mean(self) -> tuple[float, float]:
        """The period over the agreeing spans, and their length."""
        total_s, count = map(sum, zip(*self.spans, strict=True))
        return total_s / count, total_s

    def _broken(self, edge: Array, values: Array, elapsed_s: float) -> bool:
        """Whether samples were lost before this message: by time alone, that is a slower rate."""
        if edge.shape[1:] != values.shape[1:] or len(values) < 2:
            return False
        with np.errstate(all="ignore"):
            step = np.square(values[1:] - values[:-1]).sum(axis=1).mean()
            is_noise = step >= values.var(axis=0).sum()
            jumps = np.square(values[0] - edge[-1]).sum() > 9 * step
        # Noise shows no break, and a long wait is too much to take as watched on trust.
        return bool(jumps or (is_noise and elapsed_s > LONG_MESSAGE_S and not self.measured_s))
