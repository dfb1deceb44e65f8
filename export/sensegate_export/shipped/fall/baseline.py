"""The classic rule that a fall model must beat: a hard blow, and then stillness."""

import numpy as np

from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.detectors.fall_blows import ONE_FALL_S
from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Samples
from sensegate.model.manifest import Timing

NAME = "threshold plus stillness"

_TIMING = Timing(rate_hz=25)
_STILL_STEPS = (25, 62)  # from 1 s to 2.5 s after the blow


# Of a small grid, the defaults gave the best F1 on the training people.
def blow_then_still(samples: Samples, blow_g: float = 2.5, still_g: float = 0.2) -> list[float]:
    """The times of its alarms."""
    alarms: list[float] = []
    for t, x in onto_grid(samples.stamps(), samples.select(AXES), _TIMING):
        g = np.linalg.norm(x, axis=1) / GRAVITY
        for step in np.flatnonzero(g > blow_g):
            after = g[step + _STILL_STEPS[0] : step + _STILL_STEPS[1]]
            fresh = not alarms or t[step] > alarms[-1] + ONE_FALL_S
            if fresh and len(after) > 1 and after.std() < still_g:
                alarms.append(float(t[step]))
    return alarms
