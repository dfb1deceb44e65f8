"""Falls found against false alarms at every threshold, from one playing of the recordings."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from sensegate.core.calibration import peak_scores
from sensegate.core.playback import Played
from sensegate.core.samples import Array
from sensegate_export.shipped import Figure
from sensegate_export.shipped.fall.timing import LOOK_BACK_S
from sensegate_export.shipped.fall.trials import TOLERANCE_S, Trial

_FLOOR = 0.02  # lower scores are never a threshold


class Curve(NamedTuple):
    falls: Array  # each fall's top score
    others: Array  # the top score of each burst in the recordings with no fall, highest first
    hours: float  # of those recordings

    @classmethod
    def of(cls, trials: Sequence[Trial], playbacks: Sequence[Played]) -> Self:
        falls, others, hours = [], [], 0.0
        for trial, played in zip(trials, playbacks, strict=True):
            if trial.impact_t is None:
                others += peak_scores(played, _FLOOR, LOOK_BACK_S)
                hours += float(np.ptp(trial.samples.stamps())) / 3600
            else:
                since_s = played.t - trial.impact_t
                near = (since_s > -TOLERANCE_S) & (since_s < LOOK_BACK_S)
                falls.append(played.y[near, -1].max(initial=0))
        return cls(np.array(falls), np.sort(others)[::-1], hours)

    def found(self, threshold: float) -> int:
        return int((self.falls > threshold).sum())

    def false_alarms(self, threshold: float) -> int:
        return int((self.others > threshold).sum())


def share(name: str, count: int, total: int, target: float | None = None) -> Figure:
    """With Wilson's 95% interval, which takes the falls to be independent."""
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return Figure(f"{name} ({total})", count / total, target=target, interval=(low, high))


def rate(name: str, count: int, hours: float, target: float | None = None) -> Figure:
    """A count an hour, with its exact Poisson 95% interval."""
    low, high = np.nan_to_num(stats.gamma.ppf([0.025, 0.975], [count, count + 1])) / hours
    name = f"{name} ({hours:.1f} h)"
    return Figure(name, count / hours, target=target, lower_is_better=True, interval=(low, high))
