"""After a fall, second by second: does the wearer lie still, or get up?"""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from sensegate.core.channels import GRAVITY
from sensegate.core.detectors.base import Trace
from sensegate.core.events import Finding
from sensegate.core.samples import Array, energy

_SETTLE_S = 2.0
_STILL_G = 0.08  # above a sensor's noise and a breathing chest
_STIR_COSTS_S = 3  # so a twitch delays the escalation, and doesn't start its count again
_MOVING_S = 4
_SAME_POSTURE = math.cos(math.radians(30))
_STEP_S = (0.3, 1.3)  # from a jogger's step to a slow walker's stride
_RHYTHM = 0.55
_WATCH_S = 900  # a wearer who has kept moving for this long is responsive


class Aftermath(Struct):
    fall_t: float
    due_t: float | None  # when the next second ends; None after a gap
    upright: list[float] = []  # the direction of gravity before the fall, if it was seen
    watched_s: int = 0
    still_s: int = 0
    moving_s: int = 0
    unresponsive: bool = False
    over: bool = False
    dismissed: bool = False  # still watched, since the answer or the lesson may be wrong

    @classmethod
    def of(cls, fall_t: float, dismissed: bool = False) -> Self:
        return cls(fall_t, fall_t + _SETTLE_S + 1, dismissed=dismissed)

    def follow(self, trace: Trace, last: int, unresponsive_after_s: float) -> list[Finding]:
        """Judge each second that ends by step `last`."""
        rate_hz = trace.manifest.rate_hz
        if self.due_t is None or self.due_t < trace.t[0] + 0.5:
            self.due_t, self.moving_s = float(trace.t[0]) + 1, 0
        findings = []
        while not self.over and self.due_t - 0.4 / rate_hz <= trace.t[last]:
            step = int(trace.t.searchsorted(self.due_t - 0.4 / rate_hz))
            if not self.watched_s:
                self.upright = _posture_before(trace, self.fall_t)
            g = _in_g(trace, step + 1 - round(_MOVING_S * rate_hz), step + 1)
            if event_type := self._judge(g, rate_hz, unresponsive_after_s):
                details = {"fall_t": round(self.fall_t, 3)}
                t = float(trace.t[step])
                findings.append(Finding(event_type, t, details, muted=self.dismissed))
            self.due_t = float(trace.t[step]) + 1
        return findings

    def _judge(self, g: Array, rate_hz: float, unresponsive_after_s: float) -> str | None:
        """`g [steps, 3]` is the last few seconds, of which one is new."""
        self.watched_s += 1
        if _spread(g[-round(rate_hz) :]) < _STILL_G:
            self.still_s, self.moving_s = self.still_s + 1, 0
            if self.unresponsive or self.still_s < unresponsive_after_s:
                return None
            self.unresponsive = True
            return "unresponsive"
        self.still_s, self.moving_s = max(self.still_s - _STIR_COSTS_S, 0), self.moving_s + 1
        if self.moving_s >= _MOVING_S and _on_foot(g, self.upright, rate_hz):
            self.over = True
            return "got_up"
        self.over = self.watched_s > _WATCH_S and not self.unresponsive
        return None


def _in_g(trace: Trace, start: int, stop: int) -> Array:
    return trace.x[max(start, 0) : max(stop, 0), :3].astype(np.float64) / GRAVITY


def _spread(g: Array) -> float:
    """The root mean square of the distances from the mean."""
    return math.sqrt(energy(g - g.sum(axis=0) / len(g)) / len(g))


def _posture_before(trace: Trace, fall_t: float) -> list[float]:
    half_step_s = 0.5 / trace.manifest.rate_hz
    start, stop = trace.t.searchsorted(fall_t - np.array([4.0, 1.6]) - half_step_s)
    g = _in_g(trace, start, stop)
    return _direction(g).tolist() if len(g) else []


def _direction(g: Array) -> Array:
    mean: Array = g.mean(axis=0)
    return mean / (float(np.linalg.norm(mean)) + 1e-9)


def _on_foot(g: Array, upright: list[float], rate_hz: float) -> bool:
    """Whether the arm moves about as it was held before the fall, or to the beat of steps."""
    if upright and _direction(g[len(g) // 2 :]) @ upright > _SAME_POSTURE:
        return True
    bounce = np.linalg.norm(g, axis=1)
    bounce -= bounce.mean()
    likeness = np.correlate(bounce, bounce, "full")[len(bounce) - 1 :]
    steps = likeness[round(_STEP_S[0] * rate_hz) : round(_STEP_S[1] * rate_hz)]
    return bool(bounce.std() > _STILL_G and steps.max() > _RHYTHM * likeness[0])
