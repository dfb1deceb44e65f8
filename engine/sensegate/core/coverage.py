"""The share of recent time that the model, or the device on its behalf, has watched."""

import math

from msgspec import Struct

from sensegate.core.faults import Fault

WINDOW_S = 300.0
FAULT_UNDER, RECOVERED_FROM = 0.895, 0.93
MIN_MISSED_S = 20.0  # so that a few lost messages of a young stream are no fault
SHOWN_WITHIN = 0.025  # of the true share, so that the retained state seldom changes
MAX_SPANS = 2_000


class Coverage(Struct):
    """It counts from the first time that was watched: a device that was set up wrongly and is
    mended starts with a clean record. Nothing else clears it.
    """

    spans: list[tuple[float, float]] = []  # watched, in order and apart
    since: float = math.inf
    share: float = 1.0
    shown: float = 1.0
    low: bool = False

    def add(self, start: float, end: float) -> None:
        spans = self.spans
        if not spans:
            self.since = max(start, end - WINDOW_S)
        if not spans or start > spans[-1][1]:
            spans.append((start, end))
            while len(spans) > MAX_SPANS or spans[0][1] < start - WINDOW_S:
                del spans[0]
        elif start >= spans[-1][0]:
            if end > spans[-1][1]:
                spans[-1] = spans[-1][0], end
        else:
            touched = [(a, b) for a, b in spans if a <= end and b >= start]
            merged = min([start, *(a for a, _ in touched)]), max([end, *(b for _, b in touched)])
            self.spans = sorted([(a, b) for a, b in spans if a > end or b < start] + [merged])

    def measure(self, t: float) -> None:
        """Bring `share` and `shown` up to time `t`."""
        start, spans = max(t - WINDOW_S, self.since), self.spans
        if spans and spans[-1][0] <= start and spans[-1][1] >= t:
            self.share = self.shown = 1.0
            return
        watched_s = sum(max(min(b, t) - max(a, start), 0.0) for a, b in spans)
        self.share = watched_s / (t - start) if t > start else float(bool(spans))
        rounded = round(self.share, 2)
        if abs(self.share - self.shown) > SHOWN_WITHIN or rounded in (0, 1):
            self.shown = rounded

    def judge(self, t: float) -> None:
        """Measure, and decide whether so much was missed that the device is at fault."""
        if self.shown == self.share == 1 and self.spans and self.spans[-1] == (self.since, t):
            return  # nothing has ever been missed
        self.measure(t)
        missed_s = (1 - self.share) * min(t - self.since, WINDOW_S) if self.spans else 0.0
        limit = RECOVERED_FROM if self.low else FAULT_UNDER
        low = self.share < limit and missed_s > MIN_MISSED_S * (0.5 if self.low else 1)
        if low != self.low or (self.shown < FAULT_UNDER) > (self.share < FAULT_UNDER):
            self.low, self.shown = low, round(self.share, 2)

    def shift(self, step_s: float) -> None:
        """The stream's clock has jumped, and no time has passed."""
        self.spans = [(start + step_s, end + step_s) for start, end in self.spans]
        self.since += step_s

    def fault(self, share: float) -> Fault | None:
        if not self.low:
            return None
        return Fault(
            "gaps",
            f"only {share:.0%} of the last five minutes was watched, and 90% is needed. "
            "If that doesn't rise, check the device's range and its power saving",
        )
