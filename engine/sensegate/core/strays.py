"""Runs whose stamps are already past: late ones, old repeats, or a clock that was set back."""

import math

from msgspec import Struct

from sensegate.core.device_clock import JITTER_S, PROOF_S
from sensegate.core.reordering import is_crowded
from sensegate.core.runs import Run

MIN_NEW_S = 0.2  # less that differs from what was seen may be only a jittery stamp


class Strays(Struct):
    """They are held under their own stamps, until what comes next shows which they are.

    If the live stream carries on, they were late or repeats. If they carry on in its place, or
    hold new values for times that were seen, the clock has changed.
    """

    runs: list[Run] = []  # by arrival
    samples: int = 0
    contradictions: int = 0  # runs that differ from what the stream had at their stamps
    paced_since: float = math.inf  # since when they have come as fast as they were sampled
    lag_s: float = 0.0  # from stamp to arrival, at that time

    def is_continued_by(self, run: Run, longest_gap_s: float) -> bool:
        near = abs(run.first - self.runs[-1].last) <= longest_gap_s
        return near and not is_crowded(len(self.runs), self.samples)

    def add(self, run: Run, contradicts: bool) -> None:
        lag_s = run.arrived - run.last
        if not self.runs or abs(lag_s - self.lag_s) > JITTER_S:
            self.paced_since, self.lag_s = run.arrived, lag_s
        self.runs.append(run)
        self.samples += len(run.t)
        self.contradictions += contradicts

    def show_new_clock(self, slow: bool) -> bool:
        span_s = self.runs[-1].last - self.runs[0].first
        differ = self.contradictions > 1 if slow else self.contradictions and span_s >= MIN_NEW_S
        return bool(differ or self.runs[-1].arrived - self.paced_since >= PROOF_S)

    def take(self) -> list[Run]:
        runs, self.runs, self.samples, self.contradictions = self.runs, [], 0, 0
        return runs

    def lose_pace(self) -> None:
        """That they keep pace has to be shown again."""
        self.lag_s = math.inf

    def delay(self, now: float) -> None:
        """Nothing was read for a while."""
        for run in self.runs:
            run.arrived = now
        self.lose_pace()
