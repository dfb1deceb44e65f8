"""Notices a cadence that counts one leg's steps, as many watches do. It would halve the pace."""

import math

from msgspec import Struct

from sensegate.core.faults import Fault

STANDING_CADENCE = 40.0
BOTH_FEET_CADENCE = 125.0  # one leg never reaches this
# With no speed to go by: a runner's one leg is below it, and any but a very slow walk is above.
WALKING_CADENCE = 100.0
LONGEST_SLOW_STEP_M = 1.2  # nobody steps this slowly and this far
MOVING_SPEED = 0.5  # a lower speed beside steps is GPS on a treadmill
CONFIRM_S = 15.0 - 3e-4  # a little less, so that rounding doesn't decide at 1 Hz


class OneLegCheck(Struct):
    doubted: float | None = None  # the cadence at which the doubt began
    counts_both: bool = False
    contrary_since: float = math.inf  # since when the reports have contradicted `doubted`

    def note(self, t: float, cadence: float, speed: float) -> None:
        """Take a cadence that the device itself counted, with its recent speed or NaN."""
        if cadence < STANDING_CADENCE:
            self.contrary_since = math.inf
            return
        self.counts_both |= cadence >= BOTH_FEET_CADENCE
        if self.counts_both:
            suspect = False
        elif speed >= MOVING_SPEED:
            suspect = speed * 60 / cadence > LONGEST_SLOW_STEP_M
        else:
            suspect = cadence < WALKING_CADENCE
        if suspect == (self.doubted is not None):
            self.contrary_since = math.inf
            return
        self.contrary_since = min(self.contrary_since, t)
        if t - self.contrary_since >= CONFIRM_S:
            self.doubted, self.contrary_since = cadence if suspect else None, math.inf

    def fault(self) -> Fault | None:
        if self.doubted is None:
            return None
        cause = (
            f"cadence reads {self.doubted:.0f}, so it probably counts one leg. Send the steps of "
            "both feet, or give the channel `unit: rpm` in a mapping"
        )
        return Fault("units", cause, subject="one leg")
