"""Dated runs in, the live stream out: in order, with a short wait for each hole to fill."""

import math
from bisect import bisect, insort

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from sensegate.core.resampling import empty
from sensegate.core.runs import SAME_S, Dropped, Run
from sensegate.core.samples import Array
from sensegate.core.settings import StreamSettings

HOLE = 1.5  # periods between two samples, past which one is missing
MAX_WAIT_S = 10.0  # while a hole is being filled; the rest of it is judged late
MAX_WAITING_RUNS = 2_000
MAX_WAITING_SAMPLES = 100_000
MAX_PULLED_RUNS = 256
NEARLY_CLOSED_S = 0.5  # of a hole; what is left is the jitter of the arrivals
MAX_STRETCH = 0.2  # of a message, to work off drift
DRIFTED = 0.8  # of a run's slack; a smaller error is jitter, and moves nothing


class ReorderQueue(Struct):
    """A run that follows on is released at once. One after a hole waits `reorder_s` for it."""

    head: float = -math.inf  # the newest time released
    progressed: float = -math.inf  # when the first hole last shrank
    period_s: float = 0.0
    waiting: list[Run] = []  # by time
    waiting_samples: int = 0
    pulled: bool = False  # the waiting runs are moving back into their hole
    channel_t: Array = field(default_factory=empty)  # each slow channel's newest report
    grid_t: float = 0.0  # samples that are laid end to end count from here, so no rounding adds up
    grid_count: int = 0

    @property
    def tip(self) -> float:
        """The newest time, released or waiting."""
        return self.waiting[-1].last if self.waiting else self.head

    def add(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """Take a run, and give those that are now in order."""
        if not self.waiting and self._follows(run):
            return [run] if self._advance(run, settings, dropped) else []
        insort(self.waiting, run, key=_first)
        self.waiting_samples += len(run.t)
        return self.release(run.arrived, settings, dropped)

    def release(self, now: float, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """The runs that follow on, or whose wait is over by `now`."""
        released = []
        while self.waiting:
            run, follows = self.waiting[0], self._follows(self.waiting[0])
            # It is from the future, and the stream has gone on without it.
            overtaken = min(self.progressed, run.first) - run.arrived > settings.reorder_s
            wild = overtaken and not (follows or self.pulled)
            crowded = is_crowded(len(self.waiting), self.waiting_samples)
            if not (follows or wild or crowded or now >= self.due(settings)):
                break
            self.waiting_samples -= len(self.waiting.pop(0).t)
            self.pulled = False
            if wild:
                dropped["stamp"] += len(run.t)
            elif self._advance(run, settings, dropped):
                released.append(run)
        return released

    def due(self, settings: StreamSettings) -> float:
        """When `release` has more to give without another message."""
        if not self.waiting:
            return math.inf
        arrived = self.waiting[0].arrived
        since = self.progressed if settings.slow else min(self.progressed, arrived + MAX_WAIT_S)
        return max(arrived, since) + settings.reorder_s

    def is_free(self, first: float, last: float) -> bool:
        """Whether no sample, released or waiting, lies in this span."""
        before = bisect(self.waiting, last, key=_first)
        return first > max(self.waiting[before - 1].last if before else self.head, self.head)

    def adds_reports(self, t: Array, values: Array) -> NDArray[np.bool_]:
        """Which rows have news of a slow channel. One room's sensors may be out of step."""
        present = ~np.isnan(values)
        known = self.channel_t if len(self.channel_t) else self.head
        return np.asarray((present & (t[:, None] > known + SAME_S)).any(axis=1))

    def pull_back(self, excess_s: float, period_s: float, now: float) -> float:
        """Move the newest runs into the hole before them. Gives the excess that is left.

        A backlog that is dated by its arrival all claims the same moment, and so spreads backwards.
        """
        if not self.waiting or excess_s <= 0:
            return excess_s
        ends = [self.head, *(run.last for run in self.waiting)]
        rooms = [run.first - period_s - end for run, end in zip(self.waiting, ends, strict=False)]
        start = max((index for index, room in enumerate(rooms) if room > period_s), default=0)
        room_s = max(rooms[start], 0.0)
        # So long a backlog must begin where the stream stopped, and should not wait for its end.
        long = len(self.waiting) >= MAX_PULLED_RUNS and room_s < math.inf
        pull_s = room_s if long or room_s - excess_s < NEARLY_CLOSED_S else excess_s
        for run in self.waiting[start:]:
            run.shift(-pull_s)
        self.pulled, self.progressed = True, max(self.progressed, now)
        return excess_s - pull_s

    def lay(self, run: Run, after: float, stretch_s: float = 0.0) -> None:
        """Space an even run's samples from the one at `after`, over `stretch_s` more than usual."""
        count, period_s = len(run.t), run.period_s
        if stretch_s:
            limit_s = MAX_STRETCH * count * period_s
            stretch_s = min(max(stretch_s, -limit_s), limit_s)
        if abs(stretch_s) > 10 * period_s:  # whole periods, so that audio is back on its grid after
            stretch_s = round(stretch_s / period_s) * period_s
        if stretch_s or abs(self.grid_t + self.grid_count * period_s - after) > SAME_S:
            self.grid_t, self.grid_count = after, 0
        numbers = np.arange(self.grid_count + 1.0, self.grid_count + count + 0.5)
        run.retime(self.grid_t + numbers * (period_s + stretch_s / count))
        self.grid_count += count

    def move_head(self, run: Run, first: float, last: float) -> None:
        if run.period_s:
            self.period_s = run.period_s
        else:
            spacing_s = (last - first) / (len(run.t) - 1) if len(run.t) > 1 else last - self.head
            if SAME_S < spacing_s < math.inf:
                period_s = self.period_s or spacing_s
                self.period_s = period_s + 0.1 * (min(spacing_s, 2 * period_s) - period_s)
        self.head = last
        if run.arrived > self.progressed:  # quicker than `max`
            self.progressed = run.arrived

    def delay(self, away_s: float, now: float) -> None:
        """Nothing was read for a while, which counts towards no wait."""
        for run in self.waiting:
            run.arrived = min(run.arrived + away_s, now)
        self.progressed = min(self.progressed + away_s, now)

    def _follows(self, run: Run) -> bool:
        gap_s = run.t.item(0) - self.head
        return gap_s <= HOLE * self.period_s or gap_s <= run.period_s + run.slack_s

    def _advance(self, run: Run, settings: StreamSettings, dropped: Dropped) -> bool:
        """Join a run to the live stream, and say whether any of it was new."""
        error_s = run.t.item(0) - self.head - run.period_s
        if 0 < run.slack_s >= abs(error_s) > (0.0 if run.period_s < 1e-3 else SAME_S):
            self.lay(run, self.head, error_s if abs(error_s) > DRIFTED * run.slack_s else 0.0)
        elif run.t.item(0) <= self.head + SAME_S and not self._trim(run, settings, dropped):
            return False
        elif settings.slow:
            self._note_reports(run.t, run.values)
            if run.first < self.head + SAME_S:
                run.retime(np.maximum(run.t, self.head))
        self.move_head(run, run.first, run.last)
        return True

    def _trim(self, run: Run, settings: StreamSettings, dropped: Dropped) -> bool:
        new = run.t > self.head + SAME_S
        if settings.slow:
            new |= self.adds_reports(run.t, run.values)
        dropped["repeated_or_late"] += len(new) - int(new.sum())
        part = run.part(new)
        if settings.slow and len(self.channel_t):  # an older value must not replace a newer one
            part.values[part.t[:, None] <= self.channel_t + SAME_S] = np.nan
        run.t, run.values, run.sent_t = part.t, part.values, part.sent_t
        return bool(len(run.t))

    def _note_reports(self, t: Array, values: Array) -> None:
        present_t = np.where(np.isnan(values), -np.inf, t[:, None])
        newest = present_t[0] if len(t) == 1 else present_t.max(axis=0)
        self.channel_t = np.maximum(newest, self.channel_t) if len(self.channel_t) else newest


def is_crowded(runs: int, samples: int) -> bool:
    return runs > MAX_WAITING_RUNS or samples > MAX_WAITING_SAMPLES


def _first(run: Run) -> float:
    return run.t.item(0)
