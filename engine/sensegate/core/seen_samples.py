"""Tells a repeat from new values under stamps that the stream has had."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from sensegate.core.resampling import empty
from sensegate.core.runs import SAME_S, Run
from sensegate.core.samples import Array

APART_S = 0.9
FIRST = 16  # a clock's first are kept for good, since a reboot goes back to them
LATEST = 64
PINNED = 64  # from around the latest alarms, so that a fall which is sent again is known
PIN_BEFORE_S, PIN_AFTER_S = 5.0, 2.0


class SeenSamples(Struct):
    """About one sample a second, under the device's own stamp."""

    t: Array = field(default_factory=empty)
    values: Array = field(default_factory=empty)
    dated: Array = field(default_factory=empty)  # the time that each was given
    count: int = 0
    added: float = -math.inf  # the stamp of the latest one
    newest: float = -math.inf  # of any sample

    def add(self, stamp: float, t: float, values: Array) -> None:
        """Take a run's last stamp, the time that was given to it, and the run's values."""
        if stamp > self.newest:
            self.newest = stamp
        if -APART_S < stamp - self.added < APART_S:
            return
        if not len(self.t):
            self.t, self.dated = np.full((2, FIRST + LATEST), np.nan)
            self.values = np.zeros((FIRST + LATEST, values.shape[1]), np.float32)
        slot = self.count if self.count < FIRST else FIRST + (self.count - FIRST) % LATEST
        self.t[slot], self.dated[slot], self.values[slot] = stamp, t, values[-1]
        self.count, self.added = self.count + 1, stamp

    def pin(self, t: float) -> None:
        """Keep the samples around a time when later ones take their slots."""
        slots, pins = np.split(np.arange(len(self.t)), [FIRST + LATEST])
        near = slots[
            (self.dated[slots] >= t - PIN_BEFORE_S) & (self.dated[slots] <= t + PIN_AFTER_S)
        ]
        rows = np.concatenate((slots, np.concatenate((pins, near))[-PINNED:]))
        self.t, self.dated, self.values = self.t[rows], self.dated[rows], self.values[rows]

    def offset_of(self, run: Run) -> float:
        """From a repeat's stamps to the times that it was given before."""
        nearest = int(np.nanargmin(np.abs(self.t - run.last)))
        return float(self.dated[nearest] - self.t[nearest])

    def agree(self, run: Run, period_s: float) -> bool | None:
        """Whether a run repeats what was seen at its stamps. None if nothing tells."""
        margin_s = max(period_s / 2, SAME_S)
        covered = (self.t >= run.first - margin_s) & (self.t <= run.last + margin_s)
        if not covered.any():
            return None
        # One match is enough: the others may be from before the clock was set back.
        return bool(_matches(run, self.t[covered], self.values[covered], margin_s).any())


def repeated_rows(run: Run, others: Iterable[Run], period_s: float) -> NDArray[np.bool_] | None:
    """Which of a run's samples the others have had. None if none of them covers its stamps."""
    repeated, margin_s, first, last = None, max(period_s / 2, SAME_S), run.first, run.last
    for other in others:
        stamps = other.stamps
        if stamps.item(-1) < first - margin_s or stamps.item(0) > last + margin_s:
            continue
        if repeated is None:
            repeated = np.zeros(len(run.t), np.bool_)
        shared = slice(*stamps.searchsorted([first - margin_s, last + margin_s]))
        known_t, known = stamps[shared], other.values[shared]
        if not len(known) or not _matches(run, known_t, known, margin_s).all():
            continue
        # A few equal values at the edge, as in silent audio, are as likely the stamp's jitter.
        if known_t[-1] - first >= run.slack_s or (known != known[0]).any():
            repeated |= (run.t >= known_t[0] - margin_s) & (run.t <= known_t[-1] + margin_s)
    return repeated


def _matches(run: Run, t: Array, values: Array, margin_s: float) -> NDArray[np.bool_]:
    """For each known sample, whether the run has the same values at its stamp."""
    rows = run.t.searchsorted(t - SAME_S).clip(max=len(run.t) - 1)
    rows -= (rows > 0) & (run.t[rows] - t > t - run.t[rows - 1])  # to the nearest
    found = run.values[rows]
    alike = ((found == values) | np.isnan(found) | np.isnan(values)).all(axis=1)
    matches: NDArray[np.bool_] = alike & (np.abs(run.t[rows] - t) <= margin_s)
    return matches
