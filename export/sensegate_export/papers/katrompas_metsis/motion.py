"""Baseline features and augmentation for the two accelerometer studies."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.spatial.transform import Rotation

from sensegate.core.channels import AXES, CHANNELS
from sensegate.core.samples import Array
from sensegate.model.manifest import Feature

FEATURES = tuple(Feature(axis, CHANNELS[axis].unit) for axis in AXES)

_SPAN = 25  # steps; the length of a SmartFall label


def summarise_motion(x: Array) -> Array:
    """Around each step: the peak magnitude, then the mean and deviation of it and of each axis."""
    signals = np.column_stack((np.linalg.norm(x, axis=1), x))
    mean, square = (uniform_filter1d(power, _SPAN, axis=0) for power in (signals, signals**2))
    deviation = np.sqrt(np.maximum(square - mean**2, 0.0))
    return np.column_stack((maximum_filter1d(signals[:, 0], _SPAN), mean, deviation))


def worn_differently(x: Array, rng: np.random.Generator) -> Array:
    """The same movement, with the sensor turned a little and a slightly different force."""
    turn = Rotation.from_rotvec(rng.normal(0.0, 0.2, 3)).as_matrix()
    return np.asarray(x @ turn * rng.uniform(0.9, 1.1))
