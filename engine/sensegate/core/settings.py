"""All that the streams of one pipeline share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensegate.core.channels import AXES, CHANNELS, DEVICE_CHANNELS, limits
from sensegate.core.detectors import configure
from sensegate.core.events import CARE_EVENTS, HEALTH_EVENTS
from sensegate.core.merging import has_several_sensors
from sensegate.core.samples import Array, rounded
from sensegate.model.manifest import Feature, Manifest

HEARTBEAT = "watched_s"  # the channel in which a device says how long it has watched by itself
TRAIL_S = 10.0
WARM_UP_S = 3.0
FREE_FALL_S = 1.0  # zeros that last longer are a dead sensor
LEAST_HUMIDITY = 1.01  # %; no room is that dry, so less is a fraction
MIN_TRAIL_STEPS = 256  # enough to warm another model up, even on a slow grid
MAX_TRAIL_STEPS = 40_000  # so that audio is not copied and stored by the megabyte


class StreamSettings:
    def __init__(
        self,
        manifest: Manifest,
        detector: Mapping[str, Any],
        *,
        silent_after_s: float | None,
        trust_clock: bool,
        reorder_s: float,
    ) -> None:
        self.manifest = manifest
        self.detector_kind, self.detector_type, self.detector = configure(manifest, detector)
        self.roles = self.detector.roles()
        self.has_alarms = bool(self.detector.alarm_events())
        self.trust_clock = trust_clock
        self.reorder_s = reorder_s
        self.gap_s, self.silence_s = manifest.gap_s, silent_after_s or manifest.silence_s
        self.silence_is_fixed = silent_after_s is not None  # else a device's habit may lengthen it
        self.longest_zeros_s = min(self.gap_s, FREE_FALL_S)
        self.report_lasts_s = min(manifest.hold_s or self.gap_s, self.silence_s)
        self.slow = manifest.resampling == "hold"
        self.several_sensors = has_several_sensors(manifest)
        # From a waveform's sample to the model's answer for it.
        steps = 0 if self.slow else manifest.lookahead + manifest.hop
        self.answer_delay_s = steps / manifest.rate_hz
        # The samples on each side of late ones that the model's answers for those can depend on.
        reach_s = manifest.window / manifest.rate_hz + self.answer_delay_s
        self.lead_in_s, self.lead_out_s = reach_s + WARM_UP_S, reach_s + 1

        features = manifest.features
        self.required = tuple(index for index, each in enumerate(features) if not each.optional)
        self.derives_cadence = (
            self.slow and "cadence" in manifest.channels and not set(AXES) & set(manifest.channels)
        )
        if self.derives_cadence:
            features += tuple(Feature(axis, CHANNELS[axis].unit) for axis in AXES)
        self.columns = tuple(feature.name for feature in features)
        self.used_channels = tuple(dict.fromkeys((*self.columns, *DEVICE_CHANNELS, HEARTBEAT)))
        self.low, self.high = rounded(np.array([limits(feature) for feature in features])).T
        for column, feature in enumerate(features):
            if feature.name == "humidity" and not feature.limits:
                self.low[column] = LEAST_HUMIDITY
        of_runner = self.slow and {"cadence", "speed"} <= set(self.columns)
        self.speed_column = self.columns.index("speed") if of_runner else None
        # A message with less energy has no value out of range, and is spared a closer look.
        reach = float(min(-self.low.max(), self.high.min()))
        self.safe_energy = reach * reach if reach > 0 else 0.0

        history = min(round(TRAIL_S * manifest.rate_hz), MAX_TRAIL_STEPS)
        history = max(history, manifest.window + manifest.lookahead, MIN_TRAIL_STEPS)
        self.trail_steps = history + manifest.lookahead
        self.first_answer = max(manifest.warm_up_steps - manifest.lookahead, 0)  # a stream's step

    def possible(self, values: Array) -> NDArray[np.bool_]:
        """Which values are there, and within their limits. `values` has the first columns."""
        width = values.shape[1]
        within: NDArray[np.bool_] = (values >= self.low[:width]) & (values <= self.high[:width])
        return within

    def event_types(self) -> tuple[str, ...]:
        """Each type of event that a stream can give."""
        care = CARE_EVENTS if self.has_alarms else ()
        return (*self.detector.event_types(), *care, *HEALTH_EVENTS, "battery_low")
