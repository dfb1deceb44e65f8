"""The clock by which the history ages. A wrong system clock can't make it delete everything."""

import math

LONGEST_GAP = 1 / 30  # of the history's length: a day, by default
SETTLE_S = 600.0


class HistoryClock:
    """Unix time less `offset_s`.

    At a start, a long outage and a clock that is far ahead look the same. So an outage or a jump
    counts for only so much, and nothing is deleted until the clock has run steadily for a while.
    """

    def __init__(self, offset_s: float = 0.0) -> None:
        self.offset_s = offset_s
        self._steady_from = -math.inf

    def read(self, now: float) -> float:
        return now - self.offset_s

    def skip(self, before: float, now: float, history_s: float) -> None:
        """Nothing was seen between these two readings of the system clock."""
        gap_s, limit_s = now - before, history_s * LONGEST_GAP
        if math.isfinite(gap_s):
            self.offset_s += gap_s - min(max(gap_s, -limit_s), limit_s)
            if abs(gap_s) > SETTLE_S:
                self._steady_from = self.read(now) + SETTLE_S

    def is_steady(self, now: float) -> bool:
        return self.read(now) >= self._steady_from
