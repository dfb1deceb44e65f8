"""A few samples that a stream has had, to tell a repeat of them from a clock that began again."""

import math

import numpy as np
from msgspec import Struct, field

from sensegate.core.resampling import empty
from sensegate.core.samples import Array

SAME_S = 1e-4  # stamps this close are one sample's
APART_S = 0.9
FIRST = 16  # kept for good, since a reboot goes back to them
LATEST = 64


class SeenSamples(Struct):
    t: Array = field(default_factory=empty)
    values: Array = field(default_factory=empty)
    count: int = 0
    newest_t: float = -math.inf

    def add(self, t: float, row: Array) -> None:
        if t - self.newest_t < APART_S:
            return
        if not self.count:
            self.t = np.full(FIRST + LATEST, np.nan)
            self.values = np.zeros((FIRST + LATEST, len(row)), np.float32)
        slot = self.count if self.count < FIRST else FIRST + (self.count - FIRST) % LATEST
        self.t[slot], self.values[slot] = t, row
        self.count, self.newest_t = self.count + 1, t

    def agree(self, t: Array, values: Array, since: float) -> bool | None:
        """Whether samples that cover the time from `since` on match. None if nothing tells."""
        covered = (self.t >= since - SAME_S) & (self.t <= t[-1] + SAME_S)
        if not covered.any():
            return None
        rows = t.searchsorted(self.t[covered] - SAME_S)
        found, known = values[rows], self.values[covered]
        alike = (found == known) | np.isnan(found) | np.isnan(known)
        return bool(alike.all() and (t[rows] - self.t[covered] <= SAME_S).all())
