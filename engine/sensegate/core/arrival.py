"""Times for samples that came without any."""

import math

import numpy as np
from msgspec import Struct

from sensegate.core.samples import Array

MAX_RATE_HZ = 4000.0  # of a device that sends its samples one by one
JITTER_S = 0.5  # delays up to this are the network's, and move nothing
CHECK_S = 2.0
STALL_S = 8.0  # up to this, a pause is taken for the network's, and made up for slowly
MAX_STRETCH = 0.2
BURST_S = 10.0  # between two reports of a backlog
SKEW_S = 15 * 60.0


class ArrivalClock(Struct):
    """Spaces a waveform's samples evenly, and keeps them near their arrival.

    Arrival times alone won't do: a network delivers in bursts, which would read as a wrong rate.
    """

    last: float = -math.inf
    arrived: float = -math.inf
    period_s: float = 0.0  # measured, for a device that doesn't state its rate
    backlog: bool = False  # the gateway was away, so lateness need not be a gap
    steady: bool = False  # the lag has stopped changing
    paused_at: float = -math.inf
    checked_at: float = -math.inf
    checked_lag_s: float = 0.0
    count: int = 0  # samples since the check

    def expect_backlog(self, now: float) -> None:
        if self.arrived > -math.inf:
            self.backlog, self.arrived = True, now

    def report(self, previous: float, period_s: float, now: float) -> float:
        """The time of a slow sensor's report, given its stream's latest and its usual period."""
        self.backlog &= now - self.arrived < min(BURST_S, period_s)
        self.arrived = now
        t = min(previous + period_s, now) if self.backlog else now
        # Another sensor of the same room may have stamped a little ahead.
        return previous if 0 < previous - t <= SKEW_S else t

    def stamp(self, count: int, rate_hz: float | None, now: float) -> Array:
        period_s = 1 / rate_hz if rate_hz else self.period_s
        lag_s = now - (self.last + count * period_s)
        if now - self.arrived > 1 + 2 * count * period_s:
            self.paused_at, self.steady = now, False
        self._check(count, lag_s, now)
        if not period_s:
            t = np.array([max(now, self.last + 1 / MAX_RATE_HZ)])
        elif abs(lag_s) > STALL_S and (self.steady or (lag_s > 0 and not self.backlog)):
            t = now - np.arange(count - 1, -1, -1) * period_s
            self.backlog = self.steady = False
        else:
            t = self.last + np.arange(1, count + 1) * period_s * self._stretch(lag_s)
        self.last, self.arrived = float(t[-1]), now
        return t

    def _check(self, count: int, lag_s: float, now: float) -> None:
        """Every few seconds, measure the rate and see whether the lag has stopped changing."""
        self.count += count
        elapsed_s = now - self.checked_at
        if elapsed_s < CHECK_S:
            return
        self.steady = abs(lag_s - self.checked_lag_s) < 1.5 * MAX_STRETCH * elapsed_s
        self.steady &= now > self.paused_at
        unbroken = self.paused_at < self.checked_at and not self.backlog
        if elapsed_s < math.inf and (unbroken or not self.period_s):
            self.period_s = max(elapsed_s / self.count, 1 / MAX_RATE_HZ)
        self.backlog &= not self.steady
        self.checked_at, self.checked_lag_s, self.count = now, lag_s, 0

    def _stretch(self, lag_s: float) -> float:
        """A stated rate is nominal: bend it towards what arrives, but not in a burst."""
        bursting = self.backlog or self.paused_at >= self.checked_at
        if bursting or abs(lag_s) <= JITTER_S or (abs(lag_s) > CHECK_S and not self.steady):
            return 1.0
        share = min((abs(lag_s) - JITTER_S) / (CHECK_S - JITTER_S), 1.0)
        return 1 + math.copysign(MAX_STRETCH * share, lag_s)
