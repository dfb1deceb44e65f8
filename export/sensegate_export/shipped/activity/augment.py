"""Streams of changing activity, stitched from trials and varied in gait, pocket and phone."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from sensegate.core.channels import GRAVITY
from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Array
from sensegate_export.datasets.motionsense import CLASSES, RATE_HZ
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.activity.people import TIMING
from sensegate_export.training.lanes import Series

_STILL = ("sitting", "standing")
_CHANCES = {  # the classes that are easily told apart need less time
    "sitting": 0.12,
    "standing": 0.12,
    "walking": 0.26,
    "jogging": 0.1,
    "upstairs": 0.2,
    "downstairs": 0.2,
}


def stitch(trials: Sequence[Recording], steps: int, rng: np.random.Generator) -> Series:
    """Excerpts of one person's trials in random order, so that the state can learn no script."""
    parts: list[Array] = []
    labels: list[float] = []
    anyhow = rng.random() < 0.3
    pose = Rotation.from_quat(rng.normal(size=4)) if anyhow else _along_the_thigh(rng)
    has_moved = False
    while len(labels) < steps:
        activity = rng.choice(list(_CHANCES), p=list(_CHANCES.values()))
        if activity == "sitting" and rng.random() < 0.4:
            # Sitting is also made from standing trials, or fidgeting would be read as standing.
            xyz = _on_a_high_seat(_excerpt(trials, rng.choice(_STILL), rng), rng)
        else:
            xyz = _excerpt(trials, activity, rng)
        if activity in _STILL and rng.random() < 0.2:
            xyz = _jostle(xyz, rng)
        parts.append(_record(pose.apply(xyz), rng))
        has_moved |= activity not in _STILL
        # A phone at a random angle shows its orientation only once its wearer has moved.
        label = CLASSES.index(activity) if has_moved or not anyhow else np.nan
        labels += [label] * len(parts[-1])
    x = np.concatenate(parts)[:steps] * rng.normal(1, 0.015, 3) + rng.normal(0, 0.15, 3)
    x += rng.normal(0, rng.uniform(0, 0.08), x.shape)
    return Series(x, np.array(labels[:steps]))


def _along_the_thigh(rng: np.random.Generator) -> Rotation:
    """Leaning a little, and sometimes turned about the long axis. Signs need no varying."""
    turn = rng.uniform(0, np.pi) if rng.random() < 0.25 else rng.normal(0, 0.25)
    return Rotation.from_euler("xzy", [rng.normal(0, 0.07), rng.normal(0, 0.12), turn])


def _excerpt(trials: Sequence[Recording], activity: str, rng: np.random.Generator) -> Array:
    """Some seconds of an activity, more or less vigorous in each direction."""
    own = [trial for trial in trials if trial.activity == activity]
    lengths = np.array([len(trial.samples) for trial in own])
    trial = own[rng.choice(len(own), p=lengths / lengths.sum())]
    count = min(int(rng.uniform(4, 24) * RATE_HZ), len(trial.samples))
    start = rng.integers(len(trial.samples) - count + 1)
    xyz = trial.samples.values[start : start + count]
    mean = xyz.mean(axis=0)
    vigour = np.eye(3) * rng.lognormal(0, 0.14) + rng.normal(0, 0.09, (3, 3))
    return np.asarray(mean + (xyz - mean) @ vigour)


def _on_a_high_seat(xyz: Array, rng: np.random.Generator) -> Array:
    """On a higher seat, from which the thigh slopes down."""
    slope, sideways = np.radians(rng.uniform(30, 60)), rng.normal(0, 0.5)
    up = [np.sin(slope) * np.sin(sideways), np.cos(slope), np.sin(slope) * np.cos(sideways)]
    turn, _ = Rotation.align_vectors(np.multiply(up, [1, 1, rng.choice([-1, 1])]), xyz.mean(axis=0))
    return np.asarray(turn.apply(xyz))


def _jostle(xyz: Array, rng: np.random.Generator) -> Array:
    """Shaken without a rhythm, as in a vehicle."""
    noise = gaussian_filter1d(rng.normal(size=xyz.shape), rng.uniform(0.3, 4), axis=0)
    return np.asarray(xyz + noise / noise.std() * rng.uniform(0.1, 1.0, 3))


def _record(xyz: Array, rng: np.random.Generator) -> Array:
    """At another tempo, by a phone that may have a narrow range, or sample slowly and alias."""
    t = np.cumsum(np.full(len(xyz), rng.lognormal(0, 0.07) / RATE_HZ))
    if rng.random() < 0.15:
        xyz = xyz.clip(-2 * GRAVITY, 2 * GRAVITY)
    if rng.random() < 0.5:
        slow = np.arange(t[0], t[-1], 1 / rng.choice([20.0, 20.0, 25.0]))
        taken = slow + rng.normal(0, rng.uniform(0, 0.008), len(slow))
        t, xyz = slow, xyz[t.searchsorted(taken).clip(max=len(t) - 1)]
    [(_, steps)] = onto_grid(t, xyz, TIMING)
    return steps.astype(np.float64)
