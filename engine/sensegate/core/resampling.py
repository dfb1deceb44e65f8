"""Ordered samples at any rate, to steps on a model's grid.

The grid starts at a stretch's first sample. Each step is a function of the samples around it
alone, so the cutting of a stream into messages can't show in the result.
"""

import math

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from sensegate.core.buffer import SampleBuffer
from sensegate.core.filtering import REACH, SLACK, Raw, filter_all, slack, take_raw
from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Timing


def empty() -> Array:
    return np.empty(0)


class Filter(Struct, tag="filter"):
    """For waveforms. It keeps the samples that steps still to come depend on."""

    origin: float
    made: int = 0  # steps so far
    kept: SampleBuffer = field(default_factory=SampleBuffer)

    def take(self, t: Array, values: Array, rate_hz: float, hop: int) -> Raw | None:
        """Take samples, and give those that settle whole hops, to filter beside other streams'."""
        self.kept.add(t, values)
        settled = math.floor((t.item(-1) - self.origin) * rate_hz - REACH + slack(rate_hz)) + 1
        first, count = self.made, (settled - self.made) // hop * hop
        if count <= 0:
            return None
        self.made += count
        return take_raw(self.kept, self.origin, first, count, rate_hz)

    def push(self, t: Array, values: Array, timing: Timing, hop: int) -> tuple[Array, Tensor]:
        """Take samples, and give the whole hops that they settle: [steps], [steps, features]."""
        return self._steps(self.take(t, values, timing.rate_hz, hop), timing)

    def rest(self, timing: Timing) -> tuple[Array, Tensor]:
        """The steps still open, as if no more samples came."""
        last = (self.kept.time(-1) - self.origin) * timing.rate_hz
        count = math.floor(last + slack(timing.rate_hz)) + 1 - self.made
        return self._steps(Raw(self.kept, self.origin, self.made, count), timing)

    def _steps(self, raw: Raw | None, timing: Timing) -> tuple[Array, Tensor]:
        if raw is None or raw.count <= 0:
            return empty(), np.empty((0, self.kept.columns), np.float32)
        t, x = filter_all([raw], timing)
        return t[0], x[0]


class Hold(Struct, tag="hold"):
    """For slow sensors, whose channels may report apart. A value lasts for `hold_s`.

    The first report near a step settles it at once and lends it its time, so an answer never
    waits for the next report.
    """

    origin: float
    required: tuple[int, ...] = ()  # a step that lacks one of these features is left out
    pulses: tuple[int, ...] = ()  # features whose step is their highest value since the last one
    made: int = 0
    latest: Array = field(default_factory=empty)  # [features]
    latest_t: Array = field(default_factory=empty)
    open_t: Array = field(default_factory=empty)  # steps short of a whole hop
    open_x: Array = field(default_factory=empty)
    peaks: Array = field(default_factory=empty)  # [pulses], since the last step

    def push(self, t: Array, values: Array, timing: Timing, hop: int) -> tuple[Array, Tensor]:
        if not self.made:
            self.latest = self.latest_t = np.full(values.shape[1], np.nan)
            self.open_x = np.empty((0, values.shape[1]))
            self.peaks = np.full(len(self.pulses), np.nan)
        nearest = np.floor((t - self.origin) * timing.rate_hz + 0.5 + SLACK)
        grid = np.arange(self.made, nearest[-1] + 1)
        report = nearest.searchsorted(grid)
        reported = nearest[report] == grid
        step_t = np.where(reported, t[report], self.origin + grid / timing.rate_hz)

        known, known_t = self._carry_forward(t, values)
        rows = report + reported
        age_limit_s = (timing.hold_s or timing.gap_s) + SLACK / timing.rate_hz
        x = np.where(step_t[:, None] - known_t[rows] <= age_limit_s, known[rows], np.nan)
        if self.pulses:
            x[:, self.pulses] = np.fmax(x[:, self.pulses], self._peaks(values, rows))
        usable = ~np.isnan(x[:, self.required]).any(axis=1)
        step_t = np.concatenate((self.open_t, step_t[usable]))
        x = np.concatenate((self.open_x, x[usable]))

        self.made += len(grid)
        self.latest, self.latest_t = known[-1].copy(), known_t[-1].copy()
        whole = len(x) // hop * hop
        self.open_t, self.open_x = step_t[whole:].copy(), x[whole:].copy()
        return step_t[:whole], x[:whole].astype(np.float32)

    def rest(self, timing: Timing) -> tuple[Array, Tensor]:
        return self.open_t, self.open_x.astype(np.float32)

    @property
    def has_heard_pulses(self) -> bool:
        return bool(self.pulses and self.made) and not np.isnan(self.latest[[*self.pulses]]).all()

    def coast(self, until: float, timing: Timing, hop: int) -> tuple[Array, Tensor]:
        """Repeat the held values, for the steps that no report from `until` on could settle."""
        last = math.floor((until - self.origin) * timing.rate_hz - 0.5)
        t = np.array([self.origin + max(last, self.made - 1) / timing.rate_hz])
        return self.push(t, np.full((1, len(self.latest)), np.nan), timing, hop)

    def _peaks(self, values: Array, rows: NDArray[np.intp]) -> Array:
        """[steps, pulses]. `rows` says how many of the reports each step has seen."""
        peaks = np.vstack((self.peaks, np.full((len(rows), len(self.pulses)), np.nan)))
        np.fmax.at(peaks, rows.searchsorted(np.arange(len(values)) + 1), values[:, self.pulses])
        self.peaks = peaks[-1]
        return peaks[:-1]

    def _carry_forward(self, t: Array, values: Array) -> tuple[Array, Array]:
        """Each channel's last value and its time, before the reports and after each of them."""
        known = np.vstack((self.latest, values))
        known_t = np.vstack((self.latest_t, np.broadcast_to(t[:, None], values.shape)))
        source = np.where(np.isnan(known), 0, np.arange(len(known))[:, None])
        source = np.maximum.accumulate(source)
        return np.take_along_axis(known, source, 0), np.take_along_axis(known_t, source, 0)


Resampler = Filter | Hold


def start_resampler(
    timing: Timing, origin: float, required: tuple[int, ...] = (), pulses: tuple[int, ...] = ()
) -> Resampler:
    return Hold(origin, required, pulses) if timing.resampling == "hold" else Filter(origin)


def gaps(t: Array, gap_s: float) -> list[int]:
    """The index of each sample that follows a longer gap than `gap_s`."""
    if t.item(-1) - t.item(0) <= gap_s:
        return []
    # The margin keeps a gap of exactly `gap_s` from depending on how its stamps were rounded.
    return [int(index) + 1 for index in np.flatnonzero(t[1:] - t[:-1] > gap_s + 1e-4)]


def onto_grid(t: Array, values: Array, timing: Timing) -> list[tuple[Array, Tensor]]:
    """A whole recording as a model would see it: the steps of each stretch between long gaps."""
    if timing.resampling == "filter":
        whole = np.isfinite(values).all(axis=1)
        t, values = t[whole], values[whole]
    if not len(t):
        return []
    cuts = gaps(t, timing.gap_s)
    stretches = []
    for part_t, part in zip(np.split(t, cuts), np.split(values, cuts), strict=True):
        resampler = start_resampler(timing, float(part_t[0]))
        step_t, x = resampler.push(part_t, part, timing, hop=1)
        rest_t, rest = resampler.rest(timing)
        stretches.append((np.concatenate((step_t, rest_t)), np.concatenate((x, rest))))
    return stretches
