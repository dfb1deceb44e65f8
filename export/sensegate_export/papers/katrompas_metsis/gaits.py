"""What lets a network trained on 13 people's gaits follow a stranger's.

On the phone's own axes, it learns how each of them carries the phone and climbs, and grows ever
more wrong about anyone who does it otherwise.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from torch import Tensor

from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Array
from sensegate.model.manifest import Timing
from sensegate_export.datasets.recording import Recording
from sensegate_export.networks import FrontEnd
from sensegate_export.shipped.activity.network import GAIT_SIGNALS, GAIT_STATE, gait_of
from sensegate_export.training.lanes import Series
from sensegate_export.training.loop import Supply

STREAMS = 120  # an epoch
STEPS = 800  # a stream: whole windows of 40 and of 200
_EXCERPT_S = (8, 30)
_STRETCHES = (0.86, 0.93, 1.0, 1.08, 1.16)  # of time
_CHANCES = {  # the activities that are easily told apart need less time
    "sitting": 0.06,
    "standing": 0.08,
    "walking": 0.34,
    "jogging": 0.1,
    "upstairs": 0.21,
    "downstairs": 0.21,
}


class WearersFrame(FrontEnd):
    """Acceleration along and across the vertical, however the phone lies. It has no weights."""

    width = GAIT_SIGNALS
    state_shapes = GAIT_STATE

    def forward(self, x: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        gait = gait_of(x, *state)
        return gait.signals.transpose(1, 2), *gait.state


def varied_gaits(trials: Sequence[Recording], outputs: Sequence[str], timing: Timing) -> Supply:
    """Each epoch joins new excerpts in a new order, so that the state can learn no script."""
    activities = np.array([trial.activity for trial in trials])
    lengths = np.array([len(trial.samples) for trial in trials])
    chances = np.array(
        [
            _CHANCES[activity] * length / lengths[activities == activity].sum()
            for activity, length in zip(activities, lengths, strict=True)
        ]
    )
    chances /= chances.sum()

    @cache  # resampling each excerpt would take as long as training on it
    def stretched(index: int, stretch: float) -> Array:
        samples = trials[index].samples
        [(_, steps)] = onto_grid(samples.stamps() * stretch, samples.values, timing)
        return steps.astype(np.float64)

    def stream(rng: np.random.Generator) -> Series:
        x: list[Array] = []
        labels: list[list[bool]] = []
        while len(labels) < STEPS:
            index = rng.choice(len(trials), p=chances)
            x.append(_excerpt(stretched(index, rng.choice(_STRETCHES)), timing, rng))
            labels += [[activities[index] == name for name in outputs]] * len(x[-1])
        return Series(np.concatenate(x)[:STEPS], np.array(labels[:STEPS], float))

    return lambda epoch, rng: [stream(rng) for _ in range(STREAMS)]


def _excerpt(steps: Array, timing: Timing, rng: np.random.Generator) -> Array:
    """Some seconds of a trial, more or less vigorous in each direction."""
    count = min(int(rng.uniform(*_EXCERPT_S) * timing.rate_hz), len(steps))
    start = rng.integers(len(steps) - count + 1)
    xyz = steps[start : start + count]
    mean = xyz.mean(axis=0)
    vigour = np.eye(3) * rng.lognormal(0, 0.14) + rng.normal(0, 0.08, (3, 3))
    return np.asarray(mean + (xyz - mean) @ vigour)
