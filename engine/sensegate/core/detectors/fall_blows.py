"""Which blow a fall's score is about, by the model's attention and by the acceleration."""

import numpy as np

from sensegate.core.channels import GRAVITY
from sensegate.core.detectors.base import Trace
from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor

WAIT_S = 0.44  # for the score's peak, once it has passed the threshold
ONE_FALL_S = 3.0  # blows this soon after an impact belong to it

_BEFORE_S = 0.6  # how far before the moment that the model points to the impact may lie
_MOMENT_S, _MOMENTS = 0.2, 3


class Blows:
    """Those of one trace."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._shares: dict[tuple[int, float], float] = {}

    def attended(self, step: int, look_back_s: float) -> tuple[float, float]:
        """The moment that a step's score is about, and the share of attention around it."""
        t, (times, weights) = self.trace.t.item(step), self.trace.attended(step - self.trace.first)
        within = (times > t - look_back_s) & (times < t + ONE_FALL_S / 3)
        if not look_back_s or not within.any():
            return t, 0.0
        # Rounded, so that the size of a batch can't choose between equals.
        blow_t = float(times[within][weights[within].round(3).argmax()])
        return blow_t, float(weights[np.abs(times - blow_t) < _BEFORE_S + 0.01].sum())

    def most_share_from(self, step: int, earliest_t: float) -> float:
        """No blow from `earliest_t` on has a larger share. It is the same throughout a hop."""
        key = self.trace.hop_of(step - self.trace.first), earliest_t
        if key not in self._shares:
            times, weights = self.trace.attended(step - self.trace.first)
            later = weights[times.searchsorted(earliest_t - _BEFORE_S - 0.02) :]
            self._shares[key] = sum(later.tolist()) + 1e-5
        return self._shares[key]

    def hardest(self, blow_t: float, latest: int) -> tuple[int, float]:
        """The hardest step around `blow_t`, up to step `latest`, and its acceleration in g."""
        trace = self.trace
        around = blow_t + np.array([-_BEFORE_S, WAIT_S]) - 0.5 / trace.manifest.rate_hz
        first, last = (min(each, latest) for each in trace.t.searchsorted(around).tolist())
        sizes = size_g(trace.x[first : last + 1])
        most = float(sizes.max())
        # The first that is nearly the hardest, so that rounding can't choose between equals.
        return first + int((sizes >= 0.97 * most).argmax()), most


def size_g(x: Tensor) -> Array:
    """Each step's acceleration; zero in a hole."""
    size: Array = np.fmax(np.linalg.norm(x[:, :3], axis=1), 0)
    return size / GRAVITY


def moments(times: list[float], weights: list[float], rate_hz: float) -> dict[str, list[float]]:
    """The fifths of a second that attention weighed most: their middles, and their shares."""
    t = np.array(times)
    if not len(t):
        return {}
    starts = np.arange(0, len(t), round(_MOMENT_S * rate_hz))
    shares = np.add.reduceat(weights, starts)
    middles = t[(starts + np.append(starts[1:], len(t))) // 2]
    heaviest = np.argsort(-shares.round(3), kind="stable")[:_MOMENTS]
    return {
        "attention_t": middles[heaviest].round(3).tolist(),
        "attention_weight": shares[heaviest].round(5).tolist(),
    }
