"""Movements of which the recordings hold too few, made from physics. All are in m/s², by step."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from sensegate.core.channels import GRAVITY
from sensegate.core.samples import Array
from sensegate_export.shipped.fall.timing import TIMING
from sensegate_export.shipped.fall.variation import crossing, random_axis, rotate

_RATE_HZ = TIMING.rate_hz
_FINE = 4  # points a step at which a swing is worked out


def knock(x: Array, at: int, rng: Generator) -> Array:
    """The sensor strikes something at step `at`, or a few times running, and the wearer goes on."""
    x, axis, peak = x.copy(), random_axis(rng), GRAVITY * np.exp(rng.uniform(0, 1.6))
    blows = 1 if rng.random() < 0.7 else rng.integers(2, 6)
    for start in at + np.arange(blows) * rng.integers(4, 14):
        ringing = rng.uniform(-0.5, 0.5) ** np.arange(4)[:, None] * (axis + random_axis(rng) / 3)
        x[start : start + 4] += (peak * rng.uniform(0.6, 1) * ringing)[: len(x[start:])]
    return x


def swing(x: Array, at: int, rng: Generator) -> Array:
    """The arm swings about the elbow or shoulder, and lands at step `at` on a table or a lap."""
    down = x[max(at - 12, 0) : at + 1].mean(axis=0)
    across = random_axis(rng) @ crossing(down)
    across /= np.linalg.norm(across)
    arm = random_axis(rng) @ crossing(across)
    arm *= rng.uniform(0.22, 0.5) / np.linalg.norm(arm)
    turn = rng.uniform(0.5, 1.9)
    since_s = (np.arange(len(x) * _FINE) / _FINE - at) / _RATE_HZ
    progress = (1 + since_s / (rng.uniform(0.25, 0.55) * np.sqrt(turn))).clip(0, 1) ** 2
    if rng.random() < 0.4:  # it was raised just before
        progress -= expit((since_s + rng.uniform(0.8, 2)) / rng.uniform(0.1, 0.2))
    angle = gaussian_filter1d(turn * progress, rng.uniform(1.5, 6), mode="nearest")
    speed = np.gradient(angle) * _FINE * _RATE_HZ
    spin_up = np.gradient(speed) * _FINE * _RATE_HZ
    speed, spin_up, angle = (each[::_FINE, None] for each in (speed, spin_up, angle))
    moved: Array = rotate(x, across, -angle) + spin_up * (arm @ crossing(across)) - speed**2 * arm
    return moved


def struggle(x: Array, start: int, rng: Generator, vigour_g: float) -> Array:
    """From step `start`, someone on the floor reaches, rolls and pushes in bouts, with rests."""
    steps = np.arange(len(x))
    effort = expit(3 * _smooth_noise(len(x), 25, rng)[:, 0] + rng.uniform(0, 3))
    effort = (effort * expit((steps - start - 10) / 3))[:, None]
    angles = _smooth_noise(len(x), rng.uniform(6, 16), rng) * effort * rng.uniform(0.15, 0.6)
    for angle in angles.T[:2]:
        x = rotate(x, random_axis(rng), angle[:, None])
    jolts: Array = _smooth_noise(len(x), rng.uniform(1, 3), rng) * effort * vigour_g * GRAVITY
    return x + jolts


def _smooth_noise(steps: int, width: float, rng: Generator) -> Array:
    """[steps, 3], with a standard deviation of about 1."""
    noise: Array = gaussian_filter1d(rng.normal(size=(steps, 3)), width, axis=0)
    return noise * float(np.sqrt(2 * np.sqrt(np.pi) * width))
