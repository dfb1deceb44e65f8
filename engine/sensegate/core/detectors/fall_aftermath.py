"""After a fall, second by second: does the wearer lie still, struggle, or get up?

Movement alone proves nothing, since someone on the floor may struggle. After a clear fall the
wearer must walk, or come back to their earlier posture and stay in it. After a doubtful one, which
is most often no fall at all, it is enough that they carry on moving about.
"""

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
_SPAN_S = 4  # in which a beat is sought
_SAME_POSTURE = math.cos(math.radians(30))
_OTHER_POSTURE = math.cos(math.radians(45))
_STEP_S = (0.27, 1.4)  # from a jogger's step to a slow walker's stride
_RHYTHM = 0.5
_WATCH_S = 900  # a wearer who has kept moving for this long is responsive

# How many seconds of each sign show that the wearer is up.
_WALKING_S, _UPRIGHT_S, _ACTIVE_S = 2, 4, 3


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
    landed: list[float] = []  # the direction of gravity once the fall had settled
    walking_s: int = 0
    upright_s: int = 0
    active_s: int = 0

    @classmethod
    def of(cls, fall_t: float, dismissed: bool = False) -> Self:
        return cls(fall_t, fall_t + _SETTLE_S + 1, dismissed=dismissed)

    def follow(
        self, trace: Trace, last: int, unresponsive_after_s: float, doubtful_from_t: float
    ) -> list[Finding]:
        """Judge each second that ends by step `last`.

        `doubtful_from_t` is when the fall is known to be a doubtful one; never, for a clear fall.
        """
        rate_hz = trace.manifest.rate_hz
        if self.due_t is None or self.due_t < trace.t[0] + 0.5:
            self.due_t, self.moving_s = float(trace.t[0]) + 1, 0
        findings = []
        while not self.over and self.due_t - 0.4 / rate_hz <= trace.t[last]:
            step = int(trace.t.searchsorted(self.due_t - 0.4 / rate_hz))
            t = float(trace.t[step])
            if not self.watched_s:
                self.upright = _posture_between(trace, self.fall_t - 4.0, self.fall_t - 1.6)
            if not self.landed:
                self.landed = _posture_between(trace, t - _SETTLE_S, t - _SETTLE_S / 2)
            g = _in_g(trace, step + 1 - round(_SPAN_S * rate_hz), step + 1)
            if event_type := self._judge(g, rate_hz, unresponsive_after_s, t >= doubtful_from_t):
                details = {"fall_t": round(self.fall_t, 3)}
                findings.append(Finding(event_type, t, details, muted=self.dismissed))
            self.due_t = t + 1
        return findings

    def _judge(
        self, g: Array, rate_hz: float, unresponsive_after_s: float, doubtful: bool
    ) -> str | None:
        """`g [steps, 3]` is the last few seconds, of which one is new. NaN is a hole."""
        self.watched_s += 1
        second = _known(g[-round(rate_hz) :])
        if len(second) < rate_hz / 3:  # neither still nor moving
            return None
        moving = _spread(second) >= _STILL_G
        self.moving_s = self.moving_s + 1 if moving else 0
        self._count_signs(g, _direction(second), rate_hz)
        if not moving:
            self.still_s += 1
            if self.unresponsive or self.still_s < unresponsive_after_s:
                return None
            self.unresponsive = True
            return "unresponsive"
        self.still_s = max(self.still_s - _STIR_COSTS_S, 0)
        carries_on = doubtful and self.active_s >= _ACTIVE_S
        if self.walking_s >= _WALKING_S or self.upright_s >= _UPRIGHT_S or carries_on:
            self.over = True
            return "got_up"
        self.over = self.watched_s > _WATCH_S and not self.unresponsive
        return None

    def _count_signs(self, g: Array, posture: Array, rate_hz: float) -> None:
        as_before = bool(self.upright) and posture @ self.upright > _SAME_POSTURE
        shifted = bool(self.landed) and posture @ self.landed < _OTHER_POSTURE
        walks = self.moving_s >= _SPAN_S and _has_beat(g, rate_hz)
        self.walking_s = max(self.walking_s + (1 if walks and (as_before or shifted) else -1), 0)
        self.upright_s = self.upright_s + 1 if as_before and shifted else 0
        self.active_s += bool(self.moving_s and (as_before or shifted or walks))


def _in_g(trace: Trace, start: int, stop: int) -> Array:
    return trace.x[max(start, 0) : max(stop, 0), :3].astype(np.float64) / GRAVITY


def _known(g: Array) -> Array:
    rows: Array = g[~np.isnan(g).any(axis=1)]
    return rows


def _spread(g: Array) -> float:
    """The root mean square of the distances from the mean."""
    return math.sqrt(energy(g - g.sum(axis=0) / len(g)) / len(g))


def _posture_between(trace: Trace, start_t: float, stop_t: float) -> list[float]:
    """The direction of gravity, or nothing if no step lies there."""
    half_step_s = 0.5 / trace.manifest.rate_hz
    g = _known(_in_g(trace, *trace.t.searchsorted(np.array([start_t, stop_t]) - half_step_s)))
    return _direction(g).tolist() if len(g) else []


def _direction(g: Array) -> Array:
    mean: Array = g.mean(axis=0)
    return mean / (float(np.linalg.norm(mean)) + 1e-9)


def _has_beat(g: Array, rate_hz: float) -> bool:
    """Whether the acceleration's size repeats itself at the pace of steps."""
    size = np.linalg.norm(g, axis=1)
    bounce = np.nan_to_num(size - np.nanmean(size))
    likeness = np.correlate(bounce, bounce, "full")[len(bounce) - 1 :]
    # A slow sway resembles itself too, but a beat first turns into its opposite.
    likeness[1:] *= np.minimum.accumulate(likeness[1:]) < 0
    lags_s = np.flatnonzero(likeness[1:] > _RHYTHM * likeness[0]) / rate_hz + 1 / rate_hz
    # A tremor repeats itself at the pace of steps too, but sooner as well.
    return bool(bounce.std() > _STILL_G and len(lags_s) and _STEP_S[0] <= lags_s[0] <= _STEP_S[1])
