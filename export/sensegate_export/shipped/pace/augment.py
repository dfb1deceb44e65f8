"""Augmentation: varies the runner, the course and the device of the recorded runs."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Array
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.pace.runs import FEATURES, TIMING
from sensegate_export.training.lanes import Series

Mask = NDArray[np.bool_]

CADENCE, SPEED, STRIDE, HEART_RATE, ALTITUDE = range(len(FEATURES))
_RUNNING_CADENCE = 150.0


def each_second(run: Recording) -> Array:
    """A run's features with its pauses removed, [seconds, features]."""
    return run.samples.select(FEATURES).copy()


def augmented_run(run: Array, rng: np.random.Generator) -> Series:
    """The run as someone else's, with dropouts of speed. Labels are the speeds that were hidden."""
    x = run[rng.integers(len(run) // 3) * rng.integers(2) :].copy()
    running = x[:, CADENCE] > _RUNNING_CADENCE
    if rng.random() < 0.75:
        _change_course(x, rng)
        _change_effort(x, running, rng)
        _change_build(x, running, rng)
    truth = x[:, SPEED].copy()
    _change_device(x, rng)
    x[_dropouts(len(x), rng), SPEED] = np.nan

    t: Array = np.arange(len(x), dtype=np.float64)
    if rng.random() < 0.15:  # smart recording
        t = np.cumsum(rng.integers(1, rng.integers(3, 10), len(x)), dtype=np.float64) - 1
        t = np.insert(t[(t > 0) & (t < len(x))], 0, 0.0)
    [(_, steps)] = onto_grid(t, x[t.astype(int)], TIMING)
    truth = truth[: len(steps)]
    hidden = np.isnan(steps[:, SPEED]) & (steps[:, CADENCE] > 60) & (truth > 0.8)
    # Until speed is first measured, most error comes from the unknown leg length.
    weights = np.where(np.isfinite(steps[:, SPEED]).cumsum() > 0, 1.0, 0.3)
    return Series(steps, np.where(hidden, truth, np.nan), weights)


def _change_course(x: Array, rng: np.random.Generator) -> None:
    """Add random hills, which slow this runner by a random amount."""
    climb = _lagged(np.gradient(x[:, ALTITUDE]), 8).clip(-0.4, 0.4)
    x[:, SPEED] *= np.exp(rng.normal(0, 0.3) * climb)
    x[:, ALTITUDE] *= rng.lognormal(0, 0.25)


def _change_effort(x: Array, running: Mask, rng: np.random.Generator) -> None:
    """Surges and easy spells, which this runner shares between cadence and step length."""
    spells = np.cumsum(rng.random(len(x)) < 1 / rng.uniform(60, 400))
    levels = rng.normal(0, rng.choice([0.0, 0.05, 0.1, 0.16]), spells[-1] + 1)
    effort = _lagged(levels[spells].clip(-0.25, 0.4), 3) * running
    by_cadence = min(rng.lognormal(np.log(0.3), 0.55), 0.9)
    own = np.log(np.where(running, x[:, SPEED], np.nan).clip(1.5)) if running.any() else effort
    own = np.nan_to_num(own - np.nanmedian(own)).clip(-0.25, 0.25)
    x[:, CADENCE] *= np.exp((by_cadence * effort).clip(-0.08, 0.16) + rng.uniform(0, 0.15) * own)
    x[:, SPEED] *= np.exp(_lagged(effort, rng.uniform(1, 8)))
    x[:, HEART_RATE] += _lagged(effort, rng.uniform(20, 45)) * rng.uniform(50, 110)


def _change_build(x: Array, running: Mask, rng: np.random.Generator) -> None:
    tempo, length = rng.uniform(0.87, 1.03), rng.lognormal(0.08, 0.14)
    x[:, CADENCE] *= np.where(running, tempo, rng.uniform(0.88, 1.03))
    x[:, SPEED] *= np.where(running, tempo**1.5 * length, rng.lognormal(-0.05, 0.08))
    x[:, HEART_RATE] = x[:, HEART_RATE] * rng.uniform(0.8, 1.2) + rng.normal(0, 8)


def _change_device(x: Array, rng: np.random.Generator) -> None:
    """Coarser or noisier sensors, or none."""
    resolution = rng.choice([0.1, 1.0, 2.0])
    x[:, CADENCE] = np.round(x[:, CADENCE] / resolution) * resolution
    if rng.random() < 0.2:  # GPS, not a barometer
        x[:, ALTITUDE] += _lagged(rng.normal(0, rng.uniform(1, 12), len(x)), 30)
    if rng.random() < 0.25:
        x[:, SPEED] *= np.exp(_lagged(rng.normal(0, rng.uniform(0.03, 0.2), len(x)), 3))
    bare = rng.random() < 0.25
    for channel in (HEART_RATE, ALTITUDE):
        if bare or rng.random() < 0.15:
            x[:, channel] = np.nan
        elif rng.random() < 0.15:
            x[_dropouts(len(x), rng), channel] = np.nan


def _dropouts(seconds: int, rng: np.random.Generator) -> Mask:
    """Whether each second is in a dropout. Some runs start in one, and some never leave it."""
    spans = np.column_stack((rng.uniform(40, 360, 200), rng.lognormal(np.log(130), 0.5, 200)))
    if rng.random() < 0.15:
        spans[0] = 0, rng.uniform(60, 900)
    if rng.random() < 0.1:
        spans[rng.integers(1, 6), 1] = seconds
    span = np.cumsum(spans).searchsorted(np.arange(seconds), side="right")
    return (span % 2).astype(bool)


def _lagged(values: Array, span_s: float) -> Array:
    return np.asarray(lfilter([1 / span_s], [1, 1 / span_s - 1], values))
