"""A waveform's samples to its steps, for many streams in one pass.

Input that is no faster than the grid is interpolated, so at the model's own rate it passes
unchanged. Faster input is averaged into cells a quarter of a step wide, and those pass a Lanczos
low-pass. No sum runs across streams, so one's huge values can't cost another any precision.
The steps in a hole are NaN for a model whose features are all optional, and else interpolated.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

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
_SLOW = 0.95  # samples at least this many steps apart have nothing to alias
_MAX_SAMPLES = 8192  # in one pass, to stay in the processor's cache

Flags = NDArray[np.bool_]


class Raw(Struct, tag="raw"):
    """Samples that settle `count` steps, from step `first` of a grid that starts at `origin`."""

    t: Array  # [samples]
    values: Array  # [samples, features]
    origin: float
    first: int
    count: int


def slack(rate_hz: float) -> float:
    """`SLACK`, or more at an audio rate, where a microsecond is a larger part of a step."""
    return max(SLACK, 1e-6 * rate_hz)


def filter_all(raws: Sequence[Raw], timing: Timing) -> list[tuple[Array, Tensor]]:
    """For each, its steps' times [count] and values [count, features]."""
    optional = isinstance(timing, Manifest) and all(each.optional for each in timing.features)
    alike = defaultdict(list)
    for index, raw in enumerate(raws):
        alike[raw.count, len(raw.t).bit_length()].append(index)
    steps: dict[int, tuple[Array, Tensor]] = {}
    for (_, bits), indices in alike.items():
        lanes = max(_MAX_SAMPLES >> bits, 1)
        for start in range(0, len(indices), lanes):
            part = indices[start : start + lanes]
            t, x = _filter([raws[index] for index in part], timing.rate_hz, optional)
            steps.update(zip(part, zip(t, x, strict=True), strict=True))
    return [steps[index] for index in range(len(raws))]


def _filter(raws: list[Raw], rate_hz: float, blank_holes: bool) -> tuple[Array, Tensor]:
    count = raws[0].count
    origin, first, sizes = np.array([(r.origin, r.first, len(r.t)) for r in raws]).T[:, :, None]
    t = origin + (first + np.arange(count)) / rate_hz
    if not count:
        return t, np.empty((len(raws), 0, raws[0].values.shape[1]), np.float32)

    # A lane for each stream. Shorter ones repeat their last sample, which changes nothing.
    last = sizes.astype(np.intp) - 1
    rows = (last + 1).cumsum(axis=0) - last - 1 + np.minimum(np.arange(last.max() + 2), last)
    position = (np.concatenate([raw.t for raw in raws])[rows] - origin) * rate_hz - first
    nearest = position.round()  # a sample that is on the grid but for rounding passes exactly
    np.copyto(position, nearest, where=np.abs(position - nearest) < slack(rate_hz))
    values = np.concatenate([raw.values for raw in raws]).T.take(rows, axis=1)
    # Lanes lie end to end on one axis, so that one call can interpolate them all.
    shift = np.arange(len(raws))[:, None] * np.ceil(np.ptp(position) + 4 * REACH + 2)
    position += shift
    grid = np.arange(count) + shift

    spacing = position[:, 1:] - position[:, :-1]
    sparse = spacing >= _SLOW
    if (sparse.sum(axis=1, keepdims=True) == last).all():
        x = _interpolate(position, values, grid)
    else:
        x = _low_pass(position, spacing, values, shift, count)
        if sparse.any():
            slow = _at_steps(sparse, position, grid + SLACK, last)
            x = np.where(slow, _interpolate(position, values, grid), x)
    if blank_holes and spacing.max() > HOLE_S * rate_hz:
        before = np.hstack((np.ones((len(raws), 1)), spacing[:, :-1]))
        hole = spacing > np.maximum(HOLE_S * rate_hz, 3 * before) + 10 * SLACK
        earlier, later = (position.ravel().searchsorted(grid + side * SLACK) for side in (-1, 1))
        between_samples = earlier == later
        x[:, _at_steps(hole, position, grid, last) & between_samples] = np.nan
    return t, _as_steps(x)


def _at_steps(flags: Flags, position: Array, grid: Array, last: NDArray[np.intp]) -> Flags:
    """From a flag for each pair of neighbouring samples, to that of the pair around each step."""
    after = position.ravel().searchsorted(grid) - np.arange(len(grid))[:, None] * position.shape[1]
    return np.take_along_axis(flags, after.clip(1, np.maximum(last, 1)) - 1, axis=1)


def _interpolate(position: Array, values: Array, grid: Array) -> Array:
    """[features, lanes, steps]"""
    within = grid.clip(position[:, :1], position[:, -1:])
    return np.array([np.interp(within, position.ravel(), each.ravel()) for each in values])


def _low_pass(position: Array, spacing: Array, values: Array, shift: Array, count: int) -> Array:
    """[features, lanes, steps]"""
    # Each sample stands for the time nearest to it; the outer two also for all beyond.
    middles = position[:, 1:] - spacing / 2
    edges = np.hstack((position[:, :1] - 2 * REACH, middles, position[:, -1:] + 2 * REACH))
    integral = np.zeros((len(values), *edges.shape))
    (values * (edges[:, 1:] - edges[:, :-1])).cumsum(axis=2, out=integral[:, :, 1:])
    cells = np.arange((count - 1) * _CELLS + len(_TAPS)) / _CELLS - REACH + shift
    running = np.array([np.interp(cells, edges.ravel(), each.ravel()) for each in integral])
    x: Array = sliding_window_view(running, len(_TAPS), axis=2)[:, :, ::_CELLS] @ _TAPS
    return x


def _as_steps(x: Array) -> Tensor:
    return np.ascontiguousarray(x.transpose(1, 2, 0), np.float32)
