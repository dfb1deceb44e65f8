"""An accelerometer that breaks in a fall may go on sending zeros. To the model, it has ended."""

import numpy as np
from msgspec import Struct, field

from sensegate.core.resampling import empty
from sensegate.core.samples import Array


class Flatline(Struct):
    """Holds zeros back until they prove to be a moment of free fall, or too long for one."""

    t: Array = field(default_factory=empty)

    def drop(self, t: Array, values: Array, longest_s: float) -> tuple[Array, Array]:
        if not len(self.t) and np.count_nonzero(values) > values.size - values.shape[1]:
            return t, values
        t = np.concatenate((self.t, t))
        values = np.concatenate((np.zeros((len(self.t), values.shape[1]), values.dtype), values))
        keep, self.t = np.count_nonzero(values, axis=1) > 0, empty()
        edges = np.flatnonzero(np.diff(keep, prepend=True, append=True))
        for start, end in edges.reshape(-1, 2).tolist():
            brief = t[end - 1] - t[start] < longest_s - 1e-4
            if end < len(t):
                keep[start:end] = brief
            else:
                self.t = t[start:] if brief else t[[start, -1]]
        return t[keep], values[keep]
