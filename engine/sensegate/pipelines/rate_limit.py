"""How much work one device may ask for, so that a flood starves nobody else."""

import math

from sensegate.core.engine import Engine
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError

BURST_S = 60.0
SAMPLES_A_MESSAGE = 100  # a larger message counts as several, and so does a longer one
HOPS_A_MESSAGE = 5


class RateLimit:
    """A token bucket for each device, kept as the time up to which it has spent."""

    def __init__(self, messages_a_second: float, engine: Engine) -> None:
        manifest = engine.bundle.manifest
        self._rate = messages_a_second
        self._span_s = HOPS_A_MESSAGE * manifest.hop / manifest.rate_hz
        self._gap_s = manifest.gap_s
        self._spent_until: dict[str, float] = {}
        self._sweep_at = 1024
        self._backlog_s, self._backlog_until = 0.0, -math.inf

    def expect_backlog(self, now: float, away_s: float) -> None:
        """What was sent while the gateway was away comes all at once, and is no flood."""
        pending_s = self._backlog_s if now < self._backlog_until else 0.0
        self._backlog_s = pending_s + max(away_s, 0.0)
        self._backlog_until = now + self._backlog_s
        self._spent_until.clear()

    def spend(self, device: str, samples: Samples, now: float) -> None:
        if self._backlog_s and now > self._backlog_until:
            self._backlog_s = 0.0
            self._spent_until.clear()
        if (spent_until := self._spent_until.get(device, now)) < now:
            spent_until = now
        elif spent_until > now + BURST_S + self._backlog_s:
            raise RefusedError("flood", f"{device} sends over {self._rate:g} messages a second")
        self._spent_until[device] = spent_until + self._cost(samples) / self._rate
        if len(self._spent_until) > self._sweep_at:
            self._spent_until = {d: t for d, t in self._spent_until.items() if t > now}
            self._sweep_at = 2 * len(self._spent_until) + 1024

    def _cost(self, samples: Samples) -> float:
        count = len(samples.values)
        if count == 1:
            return 1.0
        t = samples.stamps()
        span_s = min(abs(t.item(-1) - t.item(0)), count * self._gap_s)
        return max(1.0, count / SAMPLES_A_MESSAGE, span_s / self._span_s)
