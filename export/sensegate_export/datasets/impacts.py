"""Where in a staged trial the fall is. The publishers label only the whole trial."""

import numpy as np

from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.samples import Array, Samples

FALL = "fall"  # how the `activity` of every fall trial starts
FALL_WITH_RECOVERY = f"{FALL} with recovery"

_BLOW_S = 0.1  # averaging over this ranks a body's landing above a knock on the case
_MARK_S = 0.3


def impact_labels(
    samples: Samples, *, between_s: tuple[float, float] = (0, np.inf), least_g: float = 0.0
) -> Array:
    """1 around the trial's hardest blow and 0 elsewhere, [samples].

    All are unknown if that blow is under `least_g`: the recorder missed the fall.
    """
    t = samples.stamps()
    width = max(1, round(_BLOW_S / float(np.median(np.diff(t)))))
    magnitude_g = np.linalg.norm(samples.select(AXES), axis=1) / GRAVITY
    blow_g = np.convolve(magnitude_g, np.ones(width) / width, mode="same")
    blow_g[(t < between_s[0]) | (t > between_s[1])] = 0
    if blow_g.max() < least_g:
        return np.full(len(t), np.nan)
    return np.where(np.abs(t - t[blow_g.argmax()]) <= _MARK_S, 1.0, 0.0)


def impact_time(samples: Samples, labels: Array | None) -> float | None:
    """The middle of what `impact_labels` marked, if it marked anything."""
    if labels is None or not (labels == 1).any():
        return None
    return float(np.median(samples.stamps()[labels == 1]))
