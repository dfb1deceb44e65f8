"""After a fall, second by second: does the wearer lie still, struggle, or get up?

Movement alone proves nothing, since someone on the floor may struggle. After a clear fall the
wearer must walk, or come back to their earlier posture and stay in it. After a doubtful one, which
is most often no fall at all, it is enough that they carry on moving about.
"""

import math
from operator import mul
from typing import Self

import numpy as np
from msgspec import Struct

from sensegate.core.channels import GRAVITY
from sensegate.core.detectors.base import Trace
from sensegate.core.events import Finding
from sensegate.core.samples import Array, column_sums, energy
from sensegate.model.bundle import Tensor

_SETTLE_S = 2.0
_STILL_G = 0.08  # above a sensor's noise and a breathing chest
_STIR_COSTS_S = 3  # so a twitch delays the escalation, and doesn't start its count again
_SPAN_S = 4  # in which a beat is sought
_SAME_POSTURE = math.cos(math.radians(30))
_OTHER_POSTURE = math.cos(math.radians(45))
_STEP_S = (0.27, 1.4)  # from a jogger's step to a slow walker's stride
_RHYTHM = 0.5
_EACH_AXIS = np.ones(3)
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
        if self.due_t is None or self.due_t < trace.t.item(0) + 0.5:
            self.due_t, self.moving_s = float(trace.t[0]) + 1, 0
        findings = []
        while not self.over and self.due_t - 0.4 / rate_hz <= trace.t.item(last):
            step = int(trace.t.searchsorted(self.due_t - 0.4 / rate_hz))
            t = trace.t.item(step)
            if not self.watched_s:
                self.upright = _posture_between(trace, self.fall_t - 4.0, self.fall_t - 1.6)
            if not self.landed:
                self.landed = _posture_between(trace, t - _SETTLE_S, t - _SETTLE_S / 2)
            xyz = trace.x[max(step + 1 - round(_SPAN_S * rate_hz), 0) : step + 1, :3]
            if event_type := self._judge(xyz, rate_hz, unresponsive_after_s, t >= doubtful_from_t):
                details = {"fall_t": round(self.fall_t, 3)}
                findings.append(Finding(event_type, t, details, muted=self.dismissed))
            self.due_t = t + 1
        return findings

    def _judge(
        self, xyz: Tensor, rate_hz: float, unresponsive_after_s: float, doubtful: bool
    ) -> str | None:
        """`xyz [steps, 3]` is the last few seconds, of which one is new. NaN is a hole."""
        self.watched_s += 1
        count, posture, spread_g = _measure(xyz[-round(rate_hz) :])
        if count < rate_hz / 3:  # neither still nor moving
            return None
        moving = spread_g >= _STILL_G
        self.moving_s = self.moving_s + 1 if moving else 0
        self._count_signs(xyz, posture, rate_hz)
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

    def _count_signs(self, xyz: Tensor, posture: list[float], rate_hz: float) -> None:
        as_before = bool(self.upright) and sum(map(mul, posture, self.upright)) > _SAME_POSTURE
        shifted = bool(self.landed) and sum(map(mul, posture, self.landed)) < _OTHER_POSTURE
        walks = self.moving_s >= _SPAN_S and _has_beat(xyz, rate_hz)
        self.walking_s = max(self.walking_s + (1 if walks and (as_before or shifted) else -1), 0)
        self.upright_s = self.upright_s + 1 if as_before and shifted else 0
        self.active_s += bool(self.moving_s and (as_before or shifted or walks))


def _measure(xyz: Tensor) -> tuple[int, list[float], float]:
    """Of the steps outside holes: their number, the direction of gravity, and the root mean
    square of their distances from the mean, in g."""
    known: Array = xyz.astype(np.float64)
    if math.isnan(squares := energy(known)):
        known = known[~np.isnan(known).any(axis=1)]
        squares = energy(known)
    if not (count := len(known)):
        return 0, [], 0.0
    x, y, z = column_sums(known)
    size = math.hypot(x, y, z) + 1e-9
    variance = max(squares / count - (size / count) ** 2, 0.0)
    return count, [x / size, y / size, z / size], math.sqrt(variance) / GRAVITY


def _posture_between(trace: Trace, start_t: float, stop_t: float) -> list[float]:
    """The direction of gravity, or nothing if no step lies there."""
    half_step_s = 0.5 / trace.manifest.rate_hz
    start, stop = trace.t.searchsorted(np.array([start_t, stop_t]) - half_step_s)
    return _measure(trace.x[start:stop, :3])[1]


def _has_beat(xyz: Tensor, rate_hz: float) -> bool:
    """Whether the acceleration's size repeats itself at the pace of steps."""
    size = np.sqrt(np.square(xyz, dtype=np.float64).dot(_EACH_AXIS))
    bounce = size - size.sum() / len(size)
    if math.isnan(bounce.item(0)):
        bounce = np.nan_to_num(size - np.nanmean(size))
    own, *likeness = np.correlate(bounce, bounce, "full")[len(bounce) - 1 :].tolist()
    turned = False  # a slow sway resembles itself too, but a beat first turns into its opposite
    for lag, like in enumerate(likeness, 1):
        if turned and like > _RHYTHM * own:
            # A tremor repeats itself at the pace of steps too, but sooner as well.
            is_strong = own > len(bounce) * (_STILL_G * GRAVITY) ** 2
            return bool(is_strong and _STEP_S[0] <= lag / rate_hz < _STEP_S[1])
        turned = turned or like < 0
    return False
