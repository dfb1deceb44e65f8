"""A waveform's samples to its steps, for many streams in one pass.

Input that is no faster than the grid is interpolated, so at the model's own rate it passes
unchanged. Faster input is averaged into cells a quarter of a step wide, and those pass a Lanczos
low-pass. No sum runs across streams, so one's huge values can't cost another any precision.
The steps in a hole are NaN for a model whose features are all optional, and else interpolated.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sensegate.core.buffer import SampleBuffer, side_by_side
from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Manifest, Timing

REACH = 2  # steps on each side that a step depends on
SLACK = 1e-3  # steps; absorbs the rounding of Unix stamps
HOLE_S = 0.25  # a longer pause between samples is a hole, if it is also 3 times the one before

_CELLS = 4
_OFFSETS = (np.arange(2 * REACH * _CELLS) + 0.5) / _CELLS - REACH
_LOW_PASS = np.sinc(_OFFSETS) * np.sinc(_OFFSETS / REACH)
# Differenced, so that it applies to the running integral and no cell need be made.
_TAPS = -np.diff(_LOW_PASS / _LOW_PASS.sum() * _CELLS, prepend=0.0, append=0.0)
# The same taps, as a row for each step that they span and a column for each of its cells.
_PHASES = np.append(_TAPS, np.zeros(_CELLS - 1)).reshape(-1, _CELLS)
_SLOW = 0.95  # samples at least this many steps apart have nothing to alias
_MAX_SAMPLES = 5000  # in one pass, to stay in the processor's cache

Flags = NDArray[np.bool_]


class Raw(Struct, tag="raw", gc=False):
    """Samples that settle `count` steps, from step `first` of a grid that starts at `origin`."""

    samples: SampleBuffer
    origin: float
    first: int
    count: int


def take_raw(samples: SampleBuffer, origin: float, first: int, count: int, rate_hz: float) -> Raw:
    """What those steps depend on. `samples` keeps only what the later steps do."""
    end = first + count
    needed = samples.count_before(origin + (end - 1 + REACH) / rate_hz) + 2
    raw = Raw(samples.oldest(needed), origin, first, count)
    samples.drop(samples.count_before(origin + (end - REACH) / rate_hz) - 2)
    return raw


def slack(rate_hz: float) -> float:
    """`SLACK`, or more at an audio rate, where a microsecond is a larger part of a step."""
    return max(SLACK, 1e-6 * rate_hz)


def filter_all(raws: Sequence[Raw], timing: Timing) -> tuple[Array, Tensor]:
    """The steps' times [raws, steps] and values [raws, steps, features]. The raws come longest
    first, and what lies past a shorter one's count means nothing."""
    optional = isinstance(timing, Manifest) and all(each.optional for each in timing.features)
    starts = np.array([[raw.origin for raw in raws], [raw.first for raw in raws]])
    origin, first = starts[:, :, None]
    t = origin + (first + np.arange(raws[0].count)) / timing.rate_hz
    x = np.zeros((*t.shape, raws[0].samples.columns), np.float32)
    buffers = [raw.samples for raw in raws]
    sizes = [len(each) for each in buffers]
    for lanes in _passes(sizes):
        # A lane for each stream. Shorter ones repeat their last sample, which changes nothing.
        times, values = side_by_side(buffers[lanes], max(sizes[lanes]) + 1)
        position = (times - origin[lanes]) * timing.rate_hz - first[lanes]
        last, count = np.array(sizes[lanes])[:, None] - 1, raws[lanes.start].count
        steps = _filter(position, values.transpose(2, 0, 1), last, count, timing.rate_hz, optional)
        x[lanes, :count] = steps.transpose(1, 2, 0)
    return t, x


def filter_whole(t: Array, values: Array, timing: Timing) -> Tensor:
    """One unbroken clip's steps, [steps, features], on a grid from its first sample."""
    raw = Raw(SampleBuffer(), t.item(0), 0, int((t[-1] - t[0]) * timing.rate_hz) + 1)
    raw.samples.add(t, values)
    steps: Tensor = filter_all([raw], timing)[1][0]
    return steps


def _passes(sizes: list[int]) -> list[slice]:
    """Neighbouring lanes, few enough to stay within `_MAX_SAMPLES` when all are equally long."""
    passes, start = [], 0
    while start < len(sizes):
        longest = max(sizes[start : start + _MAX_SAMPLES // sizes[start] + 1])
        passes.append(slice(start, start + max(_MAX_SAMPLES // longest, 1)))
        start = passes[-1].stop
    return passes


def _filter(
    position: Array,
    values: Tensor,
    last: NDArray[np.intp],
    count: int,
    rate_hz: float,
    blank_holes: bool,
) -> Array:
    """`values [features, lanes, samples]` at `position [lanes, samples]`, counted in steps, to
    [features, lanes, count]. `last [lanes, 1]` is the index of each lane's last own sample."""
    nearest = position.round()  # a sample that is on the grid but for rounding passes exactly
    np.copyto(position, nearest, where=np.abs(position - nearest) < slack(rate_hz))
    # Lanes lie end to end on one axis, so that one call can interpolate them all.
    span = max(position[:, -1].max(), count) - min(position[:, 0].min(), 0)
    shift = np.arange(len(position), dtype=np.float64)[:, None] * (int(span) + 4 * REACH + 4)
    position += shift
    grid = np.arange(count) + shift

    spacing = position[:, 1:] - position[:, :-1]
    sparse = spacing >= _SLOW
    if (sparse_count := np.count_nonzero(sparse)) == last.sum():
        x = _interpolate(position, values, grid)
    else:
        x = _low_pass(position, spacing, values, shift, count)
        if sparse_count:
            slow = _at_steps(sparse, position, grid + SLACK, last)
            x = np.where(slow, _interpolate(position, values, grid), x)
    if blank_holes and spacing.max() > HOLE_S * rate_hz:
        before = np.hstack((np.ones((len(position), 1)), spacing[:, :-1]))
        hole = spacing > np.maximum(HOLE_S * rate_hz, 3 * before) + 10 * SLACK
        earlier, later = (position.ravel().searchsorted(grid + side * SLACK) for side in (-1, 1))
        between_samples = earlier == later
        x[:, _at_steps(hole, position, grid, last) & between_samples] = np.nan
    return x


def _at_steps(flags: Flags, position: Array, grid: Array, last: NDArray[np.intp]) -> Flags:
    """From a flag for each pair of neighbouring samples, to that of the pair around each step."""
    after = position.ravel().searchsorted(grid) - np.arange(len(grid))[:, None] * position.shape[1]
    return np.take_along_axis(flags, after.clip(1, np.maximum(last, 1)) - 1, axis=1)


def _interpolate(position: Array, values: Tensor, grid: Array) -> Array:
    """[features, lanes, steps]"""
    within = grid.clip(position[:, :1], position[:, -1:])
    return np.array([np.interp(within, position.ravel(), each.ravel()) for each in values])


def _low_pass(position: Array, spacing: Array, values: Tensor, shift: Array, count: int) -> Array:
    """[features, lanes, steps]"""
    # Each sample stands for the time nearest to it; the outer two also for all beyond.
    middles = position[:, 1:] - spacing / 2
    outer = position[:, :1] - 2 * REACH, position[:, -1:] + 2 * REACH
    edges = np.concatenate((outer[0], middles, outer[1]), axis=1)
    integral = np.zeros((len(values), *edges.shape))
    np.multiply(values, edges[:, 1:] - edges[:, :-1], out=integral[:, :, 1:])
    integral.cumsum(axis=2, out=integral)
    cells = np.arange((count + 2 * REACH) * _CELLS) / _CELLS - REACH + shift
    running = np.array([np.interp(cells, edges.ravel(), each.ravel()) for each in integral])
    # What the cells of each step add to each of the steps around it.
    shares = _PHASES @ running.reshape(-1, _CELLS).T
    x = shares[0].copy()
    for ahead in range(1, len(shares)):
        x[:-ahead] += shares[ahead, ahead:]
    steps: Array = x.reshape(*values.shape[:2], -1)[:, :, :count]
    return steps
