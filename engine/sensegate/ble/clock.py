"""A sensor's own stamps, to Unix time.

A wearable's clock may be unset, in local time or counting from boot, and a gateway would take one
that is hours behind for a backlog. So its spacing is kept, and its offset is measured here.
"""

import math

# Radio delay only ever adds, so the offset follows an early arrival faster than a late one.
_SLEW_EARLIER, _SLEW_LATER = 0.005, 0.0003  # seconds a second; a crystal drifts by under 0.0001
_STEP_S = 2.0  # a larger error is a clock that was set, here or on the sensor
_CONFIRM_S = 10.0  # unless it passes within this time, as a queue behind a stalled link does


class SensorClock:
    def __init__(self) -> None:
        self._offset_s = 0.0
        self._stamp_s = math.inf  # the latest
        self._late_since: float | None = None

    def observe(self, stamp_s: float, arrived: float) -> None:
        """Take the stamp of something that the sensor sent as soon as it could."""
        elapsed_s, self._stamp_s = stamp_s - self._stamp_s, stamp_s
        late_s = arrived - self.unix(stamp_s)
        if late_s < _STEP_S:
            self._late_since = None
        elif self._late_since is None:
            self._late_since = arrived
        stayed_late = self._late_since is not None and arrived - self._late_since > _CONFIRM_S
        if elapsed_s < 0 or late_s < -_STEP_S or stayed_late:
            self._offset_s, self._late_since = arrived - stamp_s, None
        else:
            self._offset_s += min(max(late_s, -_SLEW_EARLIER * elapsed_s), _SLEW_LATER * elapsed_s)

    def unix(self, stamp_s: float) -> float:
        return stamp_s + self._offset_s


class SamplePeriod:
    """The time between samples, from the stamps of frames. A sensor's rate may be 10% off."""

    def __init__(self, rate_hz: float) -> None:
        self._nominal_s = self._period_s = 1 / rate_hz
        self._stamp_s = math.nan

    def measure(self, stamp_s: float, samples_since: int) -> float:
        """`samples_since` the last stamp, if no frame was lost. A lost one changes nothing."""
        period_s, self._stamp_s = (stamp_s - self._stamp_s) / samples_since, stamp_s
        if 0.85 < period_s / self._nominal_s < 1.15:
            self._period_s = period_s
        return self._period_s
