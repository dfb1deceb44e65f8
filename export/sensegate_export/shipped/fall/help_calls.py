"""Does a fall that stays down end in a call for help, and does ordinary life not?

No trial lasts long enough, so from 3 s after each real impact the aftermath is simulated.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from sensegate.core.channels import AXES
from sensegate.core.samples import Array, Samples
from sensegate.model.bundle import Bundle
from sensegate_export.datasets.impacts import FALL_WITH_RECOVERY
from sensegate_export.shipped.fall import synthetic
from sensegate_export.shipped.fall.timing import TIMING
from sensegate_export.shipped.fall.trials import Trial, cropped, play_trials
from sensegate_export.shipped.fall.variation import turn_onto

WITHIN_S = 45.0

_REAL_S = 3.0
_STEPS = round((WITHIN_S - _REAL_S) * TIMING.rate_hz)
_ARM_WORK = ("folding", "teeth", "soup", "chips", "pasta", "drinking", "sandwich")

# From lying still, [steps, 3] in m/s², to what the wearer does instead.
Aftermath = Callable[[Array, Generator], Array]


def lying_still(x: Array, rng: Generator) -> Array:
    return x


def struggling(x: Array, rng: Generator) -> Array:
    return synthetic.struggle(x, 0, rng, rng.uniform(0.05, 0.3))


def moving_an_arm(wisdm: Sequence[Trial]) -> Aftermath:
    """Real movements, such as folding clothes, about the posture in which the wearer landed."""
    work = [trial.samples for trial in wisdm if trial.recording.activity in _ARM_WORK]

    def aftermath(x: Array, rng: Generator) -> Array:
        samples = work[rng.integers(len(work))]
        t = rng.uniform(5, 100) + np.arange(len(x)) / TIMING.rate_hz
        arm = np.column_stack([np.interp(t, samples.stamps(), samples.column(a)) for a in AXES])
        return turn_onto(arm, arm.mean(axis=0), x.mean(axis=0))

    return aftermath


def staying_down(falls: Sequence[Trial], aftermath: Aftermath) -> list[Trial]:
    """The falls from which nobody rose, each carried on until 45 s after its impact."""
    rng, trials = np.random.default_rng(0), []
    for fall in falls:
        if fall.recording.activity == FALL_WITH_RECOVERY:
            continue
        real = cropped(fall, 6, _REAL_S).samples
        t, xyz = real.stamps(), real.select(AXES)
        still = xyz[t > t[-1] - 0.5].mean(axis=0) + rng.normal(0, 0.05, (_STEPS, 3))
        steps_t = t[-1] + np.arange(_STEPS) / TIMING.rate_hz
        period_s = float(np.median(np.diff(t)))
        later_t = np.arange(t[-1] + period_s, steps_t[-1], period_s)
        later = [np.interp(later_t, steps_t, axis) for axis in aftermath(still, rng).T]
        channels = dict(zip(AXES, np.hstack((xyz.T, later)), strict=True))
        trials.append(fall.having(Samples(channels, t=np.concatenate((t, later_t)))))
    return trials


def helped(bundle: Bundle, falls: Sequence[Trial], placement: str = "wrist") -> int:
    """How many get `needs_help` in time. A fall that is missed gets none."""
    count, playbacks = 0, play_trials(bundle, falls, chunk_s=4.0, placement=placement)
    for fall, played in zip(falls, playbacks, strict=True):
        decided = zip(played.events, played.decided_t, strict=True)
        latest_t = (fall.impact_t or 0.0) + WITHIN_S
        count += any(event.event_type == "needs_help" and t <= latest_t for event, t in decided)
    return count
