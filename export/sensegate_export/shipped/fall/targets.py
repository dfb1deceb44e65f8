"""What the network should say at each moment of a stream, and what a miss costs there.

The score means "someone fell in the last few seconds". Missing a fall costs little at first, since
it can still be reported later, and in full at the last chance. So the network learns to hold a
doubtful score down until it has seen what follows, and to commit when the samples stop.
"""

from typing import NamedTuple

import numpy as np

from sensegate.core.channels import GRAVITY
from sensegate.core.samples import Array
from sensegate_export.shipped.fall.streams import STEPS, Stream
from sensegate_export.shipped.fall.timing import EARLIEST, LATEST, LOOKAHEAD, MOMENT

_MARGIN = 15  # steps before EARLIEST and after LATEST at which either answer will do
_EARLY_COST, _FULL_COST_AGE = 0.1, 175
_SILENCE = (25, 55)  # absent steps: from a lost message to a stream that has ended
_UNSEEN_COST = 0.7  # of a fall whose impact lies in a hole
# A soft fall at the waist looks like an arm that is put down, so a high cost here raises false
# alarms on the wrist. The body has lower thresholds instead.
_BODY_COST = 0.7
_LAST_MOMENTS, _LAST_WEIGHT = 3, 5.0  # when a stream ends, these few answers decide everything
# On the wrist, ordinary life is full of mild blows, and of blows after which activity goes on.
# A fall of either kind therefore costs less to miss, and needs stronger evidence.
_SOFT_G, _SOFT_COST = (1.6, 3.0), 0.5
_ACTIVE_G, _ACTIVE_COST = 0.08, 0.4
_AFTERWARDS = (75, 200)  # steps after the impact in which activity counts
_DESCENT = 12  # steps; a fall whose descent came before the stream began is not judged


class Targets(NamedTuple):
    """Each is [moments]."""

    fallen: Array  # 0 or 1
    weight: Array
    age: Array  # moments since the impact that attention should rest on; 0 if there is none


def targets_of(stream: Stream) -> Targets:
    now = np.arange(MOMENT - 1, STEPS, MOMENT)
    absent = np.isnan(stream.x[:, 0])
    silent_for = now - np.maximum.accumulate(np.where(absent, 0, np.arange(STEPS)))[now]
    fallen, weight, ages = np.zeros(len(now)), np.ones(len(now)), np.zeros(len(now))
    for impact in stream.impacts:
        age = now - impact
        weight[(age >= EARLIEST - _MARGIN) & (age <= LATEST + _MARGIN) & (fallen == 0)] = 0
        if impact < _DESCENT:
            continue
        urgency = np.maximum(
            np.interp(age, (EARLIEST, _FULL_COST_AGE), (0, 1)),
            np.interp(silent_for, _SILENCE, (0, 1)),
        )
        cost = _EARLY_COST ** (1 - urgency) * (_UNSEEN_COST if absent[impact] else 1)
        cost *= _wrist_cost(stream.x, impact) if stream.wrist else _BODY_COST
        due = (age >= EARLIEST) & (age <= LATEST)
        fallen[due], weight[due] = 1, cost[due]
        in_view = (age >= EARLIEST) & (age <= LATEST + _MARGIN)
        ages[in_view] = age[in_view] // MOMENT
    if absent[-LOOKAHEAD:].all():
        weight[-_LAST_MOMENTS:] *= _LAST_WEIGHT
    return Targets(fallen, weight, ages)


def _wrist_cost(x: Array, impact: int) -> float:
    """The cost of missing a wrist's fall: 1 if it is hard and the wearer then keeps quiet."""
    size_g = np.nan_to_num(np.linalg.norm(x, axis=1) / GRAVITY, nan=1.0)
    blow_g = size_g[impact - MOMENT : impact + MOMENT].max()
    active = (np.abs(size_g[impact:][slice(*_AFTERWARDS)] - 1) > _ACTIVE_G).sum()
    by_activity = np.interp(active / np.ptp(_AFTERWARDS), (0.1, 0.5), (1, _ACTIVE_COST))
    return float(np.interp(blow_g, _SOFT_G, (_SOFT_COST, 1)) * by_activity)
