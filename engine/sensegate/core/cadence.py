"""Steps a minute from raw acceleration, in a pocket or on a wrist, in any orientation.

The magnitude of acceleration swings once a step. A thigh or an arm also swings once a stride, which
puts lines at a half and at one and a half times the step frequency, and an impact adds one at twice
it. Any of those can be the tallest, so each candidate is scored with its whole comb.
"""

import math

import numpy as np
from msgspec import Struct, field

from sensegate.core.faults import gravity_fault
from sensegate.core.resampling import Filter, empty, gaps
from sensegate.core.samples import Array
from sensegate.model.manifest import Timing

_GRID = Timing(rate_hz=20.0, max_gap_s=1.0)
_WINDOW, _HOP = 100, 20
_SETTLING_S = 0.09995  # the resampler's reach, less its rate_limit for rounding

_SPACING = 2.0
_CANDIDATES = np.arange(70.0, 250.0, _SPACING)  # steps a minute
_TAPER = np.hanning(_WINDOW + 2)[1:-1]
_PHASES = np.outer(np.arange(_WINDOW) / _GRID.rate_hz, _CANDIDATES / 60)
# For each multiple of the step frequency, what turns a window into that line's RMS amplitudes.
_STEP, _DOUBLE, _HALF, _THREE_HALVES = (
    _TAPER[:, None] * np.exp(-2j * np.pi * multiple * _PHASES) * np.sqrt(2) / _TAPER.sum()
    for multiple in (1.0, 2.0, 0.5, 1.5)
)
_HARMONIC_WEIGHT = 0.3

_WEAKEST = 0.8  # m/s² RMS at the step frequency
_PURITY = 0.5  # the least share of the magnitude's RMS that lies there
_AMPLE = 3.0  # m/s² that need no such share: a loose pocket puts most of a run into harmonics
_STEADY = 0.06  # the most that a rhythm changes in a hop
_STEADY_HOPS = 3  # before a rhythm counts as steps; gestures rarely keep one so long


class Cadence(Struct):
    """One stream's estimator. Estimates don't depend on how its samples are cut."""

    resampler: Filter | None = None
    newest_t: float = 0.0
    steps: Array = field(default_factory=empty)  # the last window's, [steps, 3]
    rhythm: float = 0.0
    steady_hops: int = 0

    def push(self, t: Array, xyz: Array) -> tuple[Array, Array]:
        """Take ordered, finite samples in m/s², and give an estimate a second: times, cadences.

        Each has the stamp of the sample that completed it, and is 0 when not stepping. It is
        infinite if the samples are in another unit or lack gravity. The first comes 5 s into a
        stream, or after a gap.
        """
        if not len(t):
            return empty(), empty()
        cuts = gaps(t, _GRID.gap_s)
        estimates = []
        for part_t, part in zip(np.split(t, cuts), np.split(xyz, cuts), strict=True):
            estimates += self._push_unbroken(part_t, part)
        times, cadences = np.array(estimates).reshape(-1, 2).T
        return times, cadences

    def _push_unbroken(self, t: Array, xyz: Array) -> list[tuple[float, float]]:
        if self.resampler is None or gaps(np.array([self.newest_t, t[0]]), _GRID.gap_s):
            self.resampler, self.steps = Filter(float(t[0])), np.empty((0, 3))
            self.rhythm, self.steady_hops = 0.0, _STEADY_HOPS  # a stream may start in mid-run
        self.newest_t = float(t[-1])
        step_t, steps = self.resampler.push(t, xyz, _GRID, _HOP)
        estimates = []
        for end in range(_HOP, len(steps) + 1, _HOP):
            self.steps = np.concatenate((self.steps[_HOP - _WINDOW :], steps[end - _HOP : end]))
            if len(self.steps) == _WINDOW:
                row = min(int(t.searchsorted(step_t[end - 1] + _SETTLING_S)), len(t) - 1)
                cadence = self._follow(_rhythm(self.steps))
                estimates.append(
                    (float(t[row]), math.inf if gravity_fault(self.steps) else cadence)
                )
        return estimates

    def _follow(self, rhythm: float) -> float:
        """Start on a steady rhythm, then follow it through any change until it is lost."""
        steady = abs(rhythm - self.rhythm) <= _STEADY * rhythm
        if not rhythm:
            self.steady_hops = 0
        elif self.steady_hops < _STEADY_HOPS:
            self.steady_hops = self.steady_hops + 1 if steady else 0
        self.rhythm = rhythm
        return rhythm if self.steady_hops >= _STEADY_HOPS else 0.0


def _rhythm(window: Array) -> float:
    """The step frequency of `window [steps, 3]` in steps a minute, or 0 if it has none."""
    magnitude = np.linalg.norm(window, axis=1)
    magnitude -= magnitude.mean()
    swing = (window - window.mean(axis=0)).T
    step = np.abs(magnitude @ _STEP)
    harmonics = (
        np.abs(magnitude @ _DOUBLE)
        + np.linalg.norm(swing @ _HALF, axis=0)
        + np.linalg.norm(swing @ _THREE_HALVES, axis=0)
    )
    comb = step + _HARMONIC_WEIGHT * harmonics
    best = int(comb.argmax())
    rms = np.sqrt(np.average(magnitude**2, weights=_TAPER**2))
    if best in (0, len(comb) - 1) or step[best] < min(max(_WEAKEST, _PURITY * rms), _AMPLE):
        return 0.0
    below, peak, above = comb[best - 1 : best + 2]
    vertex = (above - below) / (2 * (2 * peak - below - above))
    return float(_CANDIDATES[best] + vertex * _SPACING)
