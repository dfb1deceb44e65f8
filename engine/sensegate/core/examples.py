"""The steps around an alarm, kept so that a person can see it and a model can learn from it."""

from typing import Self

from msgspec import Struct

from sensegate.core.detectors.base import Trace
from sensegate.core.events import Event, Finding
from sensegate.core.packing import Floats
from sensegate.core.samples import Array
from sensegate.core.settings import TRAIL_S
from sensegate.model.bundle import Tensor


class Example(Struct):
    event: Event
    channels: tuple[str, ...]
    t: Array  # [steps]
    x: Tensor  # [steps, channels]
    attention_t: Floats
    attention: Floats
    confirmed: bool | None = None  # what an answer said of it

    @classmethod
    def around(cls, event: Event, finding: Finding, trace: Trace) -> Self:
        """The same steps however many came at once: from 5 s before it to its decision."""
        manifest = trace.manifest
        half_step_s = 0.5 / manifest.rate_hz
        moment = int(trace.t.searchsorted(event.t - half_step_s))
        before = max(round(TRAIL_S / 2 * manifest.rate_hz), manifest.window)
        # An alarm that was decided late has less before it: the trail reaches only so far back.
        decided = int(trace.t.searchsorted(finding.decided - half_step_s))
        reach = max(round(TRAIL_S * manifest.rate_hz), manifest.window + manifest.lookahead)
        last = max(moment, decided) + manifest.lookahead
        steps = slice(max(moment - before, decided - reach, 0), last + 1)
        t, x = trace.t[steps].copy(), trace.x[steps].copy()
        attention = Floats("d", finding.attention_t), Floats("d", finding.attention)
        return cls(event, manifest.channels, t, x, *attention)
