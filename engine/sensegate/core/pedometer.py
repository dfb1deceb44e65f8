"""Lets raw acceleration stand in for a device that doesn't count its own steps."""

import math

import numpy as np
from msgspec import Struct, field

from sensegate.core.cadence import Cadence
from sensegate.core.samples import Array

OWN_LASTS_S = 10.0  # a device's own cadence outranks ours for this long


class Pedometer(Struct):
    cadence: Cadence = field(default_factory=Cadence)
    last_t: float = -math.inf
    own_t: float = -math.inf

    def apply(self, t: Array, values: Array, column: int) -> tuple[Array, Array, Array]:
        """Replace the last three columns, x, y and z, by a cadence in `column` once a second.

        Gives the times, the values, and the device's own cadence in each row or NaN.
        """
        if t[0] < self.last_t:  # the device's clock has changed
            self.cadence, self.own_t = Cadence(), -math.inf
        values, xyz = values[:, :-3].copy(), values[:, -3:]
        own_t = np.maximum.accumulate(np.where(np.isnan(values[:, column]), self.own_t, t))
        own = values[:, column].copy()
        moving = np.isfinite(xyz).all(axis=1)
        if moving.any():
            at, cadence = self.cadence.push(t[moving], xyz[moving])
            rows = t.searchsorted(at)
            needed = at - own_t[rows] > OWN_LASTS_S + 1e-4
            values[rows[needed], column] = cadence[needed]
        self.last_t, self.own_t = t.item(-1), own_t.item(-1)
        said = ~np.isnan(values).all(axis=1)
        return t[said], values[said], own[said]
