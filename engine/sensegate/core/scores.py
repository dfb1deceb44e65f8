"""A model's raw answers, before any detector has judged them."""

from typing import Any, NamedTuple, Self

import numpy as np

from sensegate.core.detectors.base import Trace
from sensegate.core.samples import Array
from sensegate.model.bundle import Bundle, Tensor


class Scores(NamedTuple):
    """Some of one device's answers. Each stands from its time until the next one's."""

    device: str
    t: Array  # [answers]
    y: Tensor  # [answers, outputs]
    outputs: tuple[str, ...]

    @classmethod
    def of(cls, device: str, trace: Trace, bundle: Bundle) -> Self:
        """A row for each step, or for each hop if the model answers once a hop."""
        manifest, rows = bundle.manifest, np.arange(len(trace.y))
        if bundle.one_answer_a_hop:
            in_hop = (rows + trace.first + manifest.lookahead - trace.start) % manifest.hop
            rows = rows[(in_hop == 0) | (rows == 0)]
        return cls(device, trace.t[trace.first + rows], trace.y[rows], manifest.outputs)

    def to_dict(self) -> dict[str, Any]:
        """The form that is published."""
        columns = self.y.T.astype(str).astype(np.float64).tolist()  # the digits that a float32 has
        scores = dict(zip(self.outputs, columns, strict=True))
        return {"t": self.t.round(6).tolist(), "scores": scores}
