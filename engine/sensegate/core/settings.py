"""All that the streams of one pipeline share."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from sensegate.core.channels import AXES, CHANNELS, DEVICE_CHANNELS, limits
from sensegate.core.detectors import configure
from sensegate.core.events import CARE_EVENTS, HEALTH_EVENTS
from sensegate.core.samples import rounded
from sensegate.model.manifest import Feature, Manifest

TRAIL_S = 10.0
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
        if silent_after_s is not None:
            manifest = msgspec.structs.replace(manifest, silent_after_s=silent_after_s)
        self.manifest = manifest
        self.detector_kind, self.detector_type, self.detector = configure(manifest, detector)
        self.roles = self.detector.roles()
        self.has_alarms = bool(self.detector.alarm_events())
        self.trust_clock = trust_clock
        self.reorder_s = reorder_s
        self.gap_s, self.silence_s = manifest.gap_s, manifest.silence_s
        self.slow = manifest.resampling == "hold"
        # From a waveform's sample to the model's answer for it.
        steps = 0 if self.slow else manifest.lookahead + manifest.hop
        self.answer_delay_s = steps / manifest.rate_hz

        features = manifest.features
        self.required = tuple(index for index, each in enumerate(features) if not each.optional)
        self.derives_cadence = (
            self.slow and "cadence" in manifest.channels and not set(AXES) & set(manifest.channels)
        )
        if self.derives_cadence:
            features += tuple(Feature(axis, CHANNELS[axis].unit) for axis in AXES)
        self.columns = tuple(feature.name for feature in features)
        self.used_channels = tuple(dict.fromkeys(self.columns + DEVICE_CHANNELS))
        self.low, self.high = rounded(np.array([limits(feature) for feature in features])).T
        # A message with less energy has no value out of range, and is spared a closer look.
        reach = float(min(-self.low.max(), self.high.min()))
        self.safe_energy = reach * reach if reach > 0 else 0.0

        history = min(round(TRAIL_S * manifest.rate_hz), MAX_TRAIL_STEPS)
        history = max(history, manifest.window + manifest.lookahead, MIN_TRAIL_STEPS)
        self.trail_steps = history + manifest.lookahead
        self.first_answer = max(manifest.warm_up_steps - manifest.lookahead, 0)  # a stream's step

    def event_types(self) -> tuple[str, ...]:
        """Each type of event that a stream can give."""
        care = CARE_EVENTS if self.has_alarms else ()
        return (*self.detector.event_types(), *care, *HEALTH_EVENTS, "battery_low")
