"""One recorded movement, as another wearer and another sensor might have given it."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.filtering import filter_whole
from sensegate.core.samples import Array
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.fall.timing import TIMING

_RATES_HZ = (20, 20, 20, 25, 32, 50, 100, 240)
# Two of the sets without falls clip at 2 g. Falls must too, or clipping would mean "no fall".
_RANGES_G = (2, 4, 4, 4, 8, 8, 8, 16)


class Clip(NamedTuple):
    """A recording at a steady rate."""

    g: Array  # [samples, 3]
    rate_hz: float

    @classmethod
    def of(cls, recording: Recording) -> "Clip":
        rate_hz = 1 / float(np.median(np.diff(recording.samples.stamps())))
        return cls(recording.samples.select(AXES) / GRAVITY, rate_hz)

    @property
    def seconds(self) -> float:
        return len(self.g) / self.rate_hz


def vary(
    clip: Clip, at_s: float, before_s: float, after_s: float, vigour: float, rng: Generator
) -> tuple[Array, int]:
    """The model's steps around `at_s`, [steps, 3] in m/s², and the step that `at_s` became."""
    first = max(round((at_s - before_s) * clip.rate_hz), 0)
    g = clip.g[first : round((at_s + after_s) * clip.rate_hz)]
    posture = uniform_filter1d(g, round(clip.rate_hz), axis=0)
    g = posture + (g - posture) * vigour
    rate_hz = clip.rate_hz * np.exp(rng.uniform(-0.22, 0.22))
    t, g = _sense(g, rate_hz, rng)
    x = filter_whole(t, g, TIMING).astype(np.float64)
    at = round(((at_s * clip.rate_hz - first) / rate_hz - t[0]) * TIMING.rate_hz)
    if rng.random() < 0.5:
        x = _turn_wrist(x, at, rng)
    return x * GRAVITY, at


def isolate(x: Array, at: int, rng: Generator) -> Array:
    """The movement around step `at` as a lone, moderate gesture between two rests.

    Such gestures cause most false alarms, and the recordings hold too few of them.
    """
    steps = np.arange(len(x))
    start, stop = at - rng.uniform(5, 35), at + rng.uniform(3, 25)
    posture = uniform_filter1d(x, 15, axis=0)
    envelope = expit((steps - start) / 2) * expit((stop - steps) / 2)
    movement = (x - posture) * np.maximum(envelope, rng.uniform(0, 0.15))[:, None]
    movement *= min(1.0, rng.uniform(1, 2) * GRAVITY / np.linalg.norm(movement, axis=1).max())
    posture = posture[steps.clip(round(start), max(round(stop), 0))]
    gesture: Array = GRAVITY * posture / np.linalg.norm(posture, axis=1, keepdims=True) + movement
    return gesture


def lose_steps(steps: int, rng: Generator) -> NDArray[np.bool_]:
    """Which steps of a stream a bad link, or a watch that naps, leaves absent."""
    t: Array = np.arange(steps) / TIMING.rate_hz + rng.uniform(0, 5)
    kind = rng.choice(["sound", "messages", "naps", "hole"], p=[0.62, 0.22, 0.08, 0.08])
    if kind == "messages":
        message = (t / rng.choice([0.5, 1.0, 1.0, 1.0, 2.0])).astype(np.intp)
        odds: Array = rng.random(int(message[-1]) + 1)[message]
        return odds < rng.uniform(0.03, 0.25)
    if kind == "naps":
        return t % rng.uniform(4, 6) < rng.uniform(0.25, 1.5)
    start_s = rng.uniform(0, t[-1]) if kind == "hole" else np.inf
    return (t > start_s) & (t < start_s + rng.uniform(1, TIMING.gap_s))


def rotate(x: Array, axis: Array, angle: Array | float) -> Array:
    """`x [steps, 3]` about a unit axis, by one angle or by `[steps, 1]` of them."""
    along = (x @ axis)[:, None] * axis
    across = x @ crossing(axis)
    turned: Array = along + (x - along) * np.cos(angle) + across * np.sin(angle)
    return turned


def crossing(v: Array) -> Array:
    """The matrix for which `u @ crossing(v)` is v × u. `np.cross` is slow on so little."""
    x, y, z = v.tolist()
    return np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])


def lead_into(x: Array, following: Array) -> Array:
    """`x` turned so that it ends in the posture in which `following` starts."""
    return turn_onto(x, x[-8:].sum(axis=0), following[:8].sum(axis=0))


def turn_onto(x: Array, posture: Array, wanted: Array) -> Array:
    """`x` under the shortest turn that takes the direction `posture` to `wanted`."""
    axis = wanted @ crossing(posture)
    sine = float(np.linalg.norm(axis))
    return rotate(x, axis / sine, float(np.arctan2(sine, posture @ wanted))) if sine else x


def random_axis(rng: Generator) -> Array:
    axis = rng.normal(size=3)
    return axis / float(np.linalg.norm(axis))


def _sense(g: Array, rate_hz: float, rng: Generator) -> tuple[Array, Array]:
    """Through a sensor of some rate, bandwidth, range and error, and a link that may stumble."""
    sensor_hz = min(_RATES_HZ[rng.integers(len(_RATES_HZ))], rate_hz)
    stride = rate_hz / sensor_hz
    if stride >= 2 and rng.random() < 0.5:
        g = uniform_filter1d(g, int(rng.integers(2, int(stride) + 1)), axis=0)
    position = np.arange(rng.uniform(0, stride), len(g), stride)
    t, rows = position / rate_hz, position.astype(np.intp)
    if rng.random() < 0.25:
        t = t + rng.uniform(-0.45, 0.45, len(t)) / sensor_hz
        stale = rng.random(len(t)) < rng.uniform(0, 0.4)
        rows = np.maximum.accumulate(np.where(stale, rows[0], rows))
    g = rotate(g[rows], random_axis(rng), rng.uniform(0, 0.6))
    range_g = _RANGES_G[rng.integers(len(_RANGES_G))]
    g = g.clip(-range_g, range_g) * rng.normal(1, 0.02, 3) + rng.normal(0, 0.03, 3)
    return t, g + rng.normal(0, rng.uniform(0, 0.02), g.shape)


def _turn_wrist(x: Array, at: int, rng: Generator) -> Array:
    """The same movement, ending in a somewhat different posture."""
    progress = expit((np.arange(len(x)) - at + rng.uniform(-5, 12)) / rng.uniform(2, 8))
    return rotate(x, random_axis(rng), rng.normal(0, 0.5) * progress[:, None])
