"""An uneventful signal for any model's channels, in real time."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from sensegate.core.channels import AXES, CHANNELS
from sensegate.core.samples import Array, Samples
from sensegate.demo.devices import WRIST_HZ, wrist_story
from sensegate.model.manifest import Feature, Manifest

EARLIER_STEPS = 30  # sent at once, so that a model that takes a step a minute has some to show
_WALK_S = 10 / 3  # three swings of the arm, from the start of the wrist's story

# Each channel's usual value, and how far it wanders.
_USUAL = {
    "temperature": (21.4, 0.3),
    "humidity": (44, 2),
    "light": (310, 20),
    "co2": (640, 40),
    "cadence": (170, 3),
    "stride": (1.1, 0.03),
    "speed": (3.1, 0.15),
    "heart_rate": (150, 4),
    "altitude": (40, 2),
}


def ordinary_messages(manifest: Manifest, start: float) -> Iterator[tuple[float, Samples]]:
    """A message a second, each with the Unix time at which to send it."""
    random = np.random.default_rng(int(start))
    moves = bool(set(AXES) & set(manifest.channels))
    rate_hz = math.ceil(max(manifest.rate_hz, WRIST_HZ if moves else 1))

    def samples_at(elapsed_s: Array) -> Samples:
        walk = dict(zip(AXES, wrist_story(elapsed_s % _WALK_S, random).T, strict=True))
        channels = {
            each.name: walk[each.name] if each.name in walk else _wander(each, elapsed_s, manifest)
            for each in manifest.features
        }
        return Samples(channels, t=start + elapsed_s)

    if manifest.rate_hz <= 1:
        yield start, samples_at(np.arange(-EARLIER_STEPS, 0) / manifest.rate_hz)
    for second in count():
        yield start + second + 1, samples_at(second + np.arange(rate_hz) / rate_hz)


def _wander(feature: Feature, elapsed_s: Array, manifest: Manifest) -> Array:
    known = CHANNELS.get(feature.name)
    low, high = feature.limits or ((known.low, known.high) if known else (-1.0, 1.0))
    usual, swing = _USUAL.get(feature.name, ((low + high) / 2, (high - low) / 100))
    steps = elapsed_s * manifest.rate_hz
    values: Array = usual + swing * (np.sin(steps / 7) + np.sin(steps / 2.3) / 3)
    return values.round(4)
