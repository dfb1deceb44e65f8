"""Samples that come too late for the live stream, and the ones around them that they need."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from sensegate.core.reordering import HOLE
from sensegate.core.runs import SAME_S, Run, join
from sensegate.core.settings import StreamSettings

MAX_HOLES = 256
MAX_SAVED_S = 90.0  # of samples from around holes
MAX_SAVED_SAMPLES = 50_000
MAX_SAVED_RUNS = 2_000
SAVED_FOR_S = 3600.0  # a backlog that is older is judged without its lead-in
GATHER_S = 0.5  # late messages come together, and are judged together
MAX_GATHERED_S = 30.0
SMALL_RUNS = 32  # that are joined into one, since a sample a message would cost ten times its size
SMALL_S = 0.2


class Recheck(Struct, array_like=True):
    """A span that has gained samples."""

    first: float
    last: float
    due: float
    final: bool = False  # it has waited for the samples after it once already


class Stretch(NamedTuple):
    """All that is known of a span, with its lead-in and what followed."""

    run: Run
    recheck: Recheck


class Backfill(Struct):
    head: float = -math.inf
    holes: list[tuple[float, float]] = []  # between two samples; the first is before the stream
    recent: list[Run] = []  # the lead-in that a new hole would need
    small: int = 0  # runs at its end that are yet to be joined
    saved: list[Run] = []  # late runs and those around holes, as they came
    save_until: float = -math.inf
    rechecks: list[Recheck] = []

    def note(self, run: Run, period_s: float, settings: StreamSettings) -> None:
        """Take a run of the live stream."""
        first, last = run.first, run.last
        if first - self.head > HOLE * period_s + run.slack_s:
            self.holes = [*self.holes[1 - MAX_HOLES :], (self.head, first)]
            if self.head > -math.inf:
                self.save_until = first + settings.lead_in_s
        if first < (
            oldest := last - settings.lead_in_s
        ):  # of a long message, only the ends can be needed
            self._retire(math.inf)
            self._save(run.part(slice(run.t.searchsorted(min(self.save_until, oldest)))))
            run = run.part(slice(run.t.searchsorted(oldest), None))
        self.extend(run, first, last, settings)

    def extend(self, run: Run, first: float, last: float, settings: StreamSettings) -> None:
        """Keep a live run as the lead-in of what follows."""
        recent, self.head = self.recent, last
        recent.append(run)
        self.small = self.small + 1 if last - first < SMALL_S else 0
        if SMALL_RUNS <= self.small <= len(recent):
            recent[-SMALL_RUNS:], self.small = [join(recent[-SMALL_RUNS:])], 0
        self._retire(last - settings.lead_in_s)

    def is_in_hole(self, t: float) -> bool:
        """Whether a time was skipped since the stream began."""
        return any(-math.inf < start < t < end for start, end in reversed(self.holes))

    def start_over(self) -> None:
        """The times to come need not follow those so far. Late samples are still judged."""
        self.small = 0
        self.saved += self.recent * bool(self.rechecks)
        self.head, self.holes, self.recent, self.save_until = -math.inf, [], [], -math.inf

    def fill(self, run: Run, period_s: float, now: float) -> int:
        """Take the samples that lie in holes, and give their number."""
        parts, holes = [], []
        for start, end in self.holes:
            if end < run.first or start > run.last:
                holes.append((start, end))
                continue
            part = run.part((run.t > start + period_s / 2) & (run.t < end - period_s / 2))
            left = [(start, part.first), (part.last, end)] if len(part.t) else [(start, end)]
            holes += [(a, b) for a, b in left if b - a > HOLE * period_s + SAME_S]
            parts += [part] * bool(len(part.t))
        self.holes = holes[-MAX_HOLES:]
        for part in parts:
            self.saved.append(part)
            self._schedule(part, now)
        return sum(len(part.t) for part in parts)

    def due(self) -> float:
        return min(each.due for each in self.rechecks) if self.rechecks else math.inf

    def take_due(self, now: float, settings: StreamSettings) -> list[Stretch]:
        """The spans to judge. One whose later samples are yet to come is judged again then."""
        due = [each for each in self.rechecks if each.due <= now]
        self.rechecks = [each for each in self.rechecks if each.due > now]
        stretches = []
        for recheck in due:
            start, end = recheck.first - settings.lead_in_s, recheck.last + settings.lead_out_s
            if (run := self._between(start, end)) is None:
                continue
            stretches.append(Stretch(run, recheck))
            if not recheck.final and run.last < end - 0.5:
                first = max(recheck.first, run.last - settings.lead_out_s)
                again = now + end - run.last + settings.reorder_s + 1
                self.rechecks.append(Recheck(first, recheck.last, again, final=True))
        self._evict()
        return stretches

    def _schedule(self, part: Run, now: float) -> None:
        for each in self.rechecks:
            if not each.final and each.first - 1 < part.last and part.first < each.last + 1:
                each.first, each.last = min(each.first, part.first), max(each.last, part.last)
                break
        else:
            self.rechecks.append(Recheck(part.first, part.last, now + GATHER_S))
        gathered = [each for each in self.rechecks if not each.final]
        if sum(each.last - each.first + 1 for each in gathered) > MAX_GATHERED_S:
            for each in gathered:
                each.due = now

    def _between(self, start: float, end: float) -> Run | None:
        near = [
            run for run in (*self.saved, *self.recent) if run.last >= start and run.first <= end
        ]
        if not near:
            return None
        run = join(near)
        t, rows = np.unique(run.t, return_index=True)
        rows = rows[(t >= start) & (t <= end)]
        return Run(run.t[rows], run.values[rows], run.arrived) if len(rows) else None

    def _retire(self, oldest: float) -> None:
        recent = self.recent
        while recent and recent[0].t.item(-1) < oldest:
            if recent[0].t.item(0) <= self.save_until:
                self._save(recent[0])
            del recent[0]
            self.small = min(self.small, len(recent)) if self.small else 0
        if self.saved and not self.rechecks and self.save_until < self.head - SAVED_FOR_S:
            self.saved = []

    def _save(self, run: Run) -> None:
        if len(run.t):
            self.saved.append(run)
            self._evict()

    def _evict(self) -> None:
        """Keep the newest within the limits, but nothing that has yet to be judged once."""
        if any(not each.final for each in self.rechecks):
            return
        seconds, samples = 0.0, 0
        for index in reversed(range(len(self.saved))):
            run = self.saved[index]
            seconds += max(run.t.item(-1) - run.t.item(0), MAX_SAVED_S / MAX_SAVED_RUNS)
            samples += len(run.t)
            if seconds > MAX_SAVED_S or samples > MAX_SAVED_SAMPLES:
                room = max(MAX_SAVED_SAMPLES - samples + len(run.t), 0)
                start = run.t.searchsorted(run.first + seconds - MAX_SAVED_S)
                rest = run.part(slice(max(int(start), len(run.t) - room), None))
                self.saved[: index + 1] = [rest] * bool(len(rest.t))
                return
