"""Training streams for MotionSense, whose phones lie in the pocket either way up.

Few training trials have the phone upside down. Without this variety, a network grows ever surer of
the usual way, and its loss on people who wear it otherwise rises from the second epoch on.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Array
from sensegate.model.manifest import Timing
from sensegate_export.datasets.motionsense import RATE_HZ
from sensegate_export.datasets.recording import Recording
from sensegate_export.training.lanes import Series
from sensegate_export.training.loop import Supply

STREAMS = 160  # an epoch
STEPS = 800  # a stream: whole windows of 40 and of 200
_EXCERPT_S = (8, 30)
_CHANCES = {  # what is easily told apart needs less time
    "sitting": 0.06,
    "standing": 0.08,
    "walking": 0.34,
    "jogging": 0.1,
    "upstairs": 0.21,
    "downstairs": 0.21,
}


def varied_pockets(trials: Sequence[Recording], outputs: Sequence[str], timing: Timing) -> Supply:
    """Each epoch joins new excerpts in a new order, so that the state can learn no script."""
    by_activity = {name: [t for t in trials if t.activity == name] for name in _CHANCES}

    def stream(rng: np.random.Generator) -> Series:
        x: list[Array] = []
        labels: list[list[bool]] = []
        while len(labels) < STEPS:
            activity = rng.choice(list(_CHANCES), p=list(_CHANCES.values()))
            x.append(_excerpt(by_activity[activity], timing, rng))
            labels += [[activity == name for name in outputs]] * len(x[-1])
        return Series(np.concatenate(x)[:STEPS], np.array(labels[:STEPS], float))

    return lambda epoch, rng: [stream(rng) for _ in range(STREAMS)]


def _excerpt(trials: Sequence[Recording], timing: Timing, rng: np.random.Generator) -> Array:
    """Some seconds of a trial, at another tempo and vigour, with the phone turned."""
    lengths = np.array([len(trial.samples) for trial in trials])
    values = trials[rng.choice(len(trials), p=lengths / lengths.sum())].samples.values
    count = min(int(rng.uniform(*_EXCERPT_S) * RATE_HZ), len(values))
    start = rng.integers(len(values) - count + 1)
    xyz = values[start : start + count]
    mean = xyz.mean(axis=0)
    vigour = np.eye(3) * rng.lognormal(0, 0.14) + rng.normal(0, 0.08, (3, 3))
    t = np.arange(count) * rng.lognormal(0, 0.07) / RATE_HZ
    [(_, steps)] = onto_grid(t, _pose(rng).apply(mean + (xyz - mean) @ vigour), timing)
    return steps.astype(np.float64)


def _pose(rng: np.random.Generator) -> Rotation:
    """Leaning a little; sometimes upside down, and sometimes with its screen the other way."""
    upside_down, turned = np.pi * (rng.random(2) < 0.25)
    lean = rng.normal(0, (0.1, 0.25, 0.2))
    return Rotation.from_euler("xyz", lean + np.array([0, turned, upside_down]))
