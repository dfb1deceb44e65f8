"""Checks the cadence that is derived from acceleration against an independent step count."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import signal

from sensegate.core.playback import play
from sensegate.core.samples import Array, Samples
from sensegate.model.bundle import Bundle
from sensegate_export.datasets.motionsense import read_motionsense
from sensegate_export.datasets.wisdm import read_wisdm

_SPAN_S = 5.0
_FINE_HZ = 100.0
_EVERY_FOURTH = 4  # person


class Agreement(NamedTuple):
    close: float  # the share of seconds within 5% of the count; a missing estimate is not
    median_error: float  # steps a minute


def in_a_pocket(data: Path, bundle: Bundle) -> Agreement:
    """The count is of the thigh's swings, one a stride, in the tilt that the gyroscope tracks."""
    people = [str(code) for code in range(_EVERY_FOURTH, 25, _EVERY_FOURTH)]
    jogs = read_motionsense(data, people, activities=["jogging"])
    tilts = read_motionsense(data, people, activities=["jogging"], gravity_only=True)
    strides = [_peaks(tilt.samples.stamps(), tilt.samples.values, (0.4, 1.6)) for tilt in tilts]
    return _agreement(bundle, [jog.samples for jog in jogs], strides, steps_a_peak=2)


def on_a_wrist(data: Path, bundle: Bundle) -> Agreement:
    """The count is of peaks in the magnitude of acceleration: the same sensor, another method."""
    people = [str(code) for code in range(1600, 1651, _EVERY_FOURTH)]
    jogs = [trial.samples for trial in read_wisdm(data, people) if trial.activity == "jogging"]
    magnitudes = [np.linalg.norm(jog.values, axis=1, keepdims=True) for jog in jogs]
    steps = [_peaks(jog.stamps(), m, (1.0, 4.0)) for jog, m in zip(jogs, magnitudes, strict=True)]
    return _agreement(bundle, jogs, steps, steps_a_peak=1)


def _peaks(t: Array, values: Array, band_hz: tuple[float, float]) -> Array:
    """When `values [samples, columns]` peak along the direction in which they swing most."""
    fine_t = np.arange(t[0], t[-1], 1 / _FINE_HZ)
    band = signal.butter(2, band_hz, "band", fs=_FINE_HZ, output="sos")
    swings = signal.sosfiltfilt(band, [np.interp(fine_t, t, column) for column in values.T])
    swing = np.linalg.eigh(swings @ swings.T).eigenvectors[:, -1] @ swings
    return np.asarray(fine_t[signal.find_peaks(swing, prominence=swing.std())[0]])


def _agreement(
    bundle: Bundle, jogs: Sequence[Samples], peaks: Sequence[Array], steps_a_peak: int
) -> Agreement:
    # With steps of one metre, a pace event's speed is the cadence in steps a second.
    devices = {str(index): jog for index, jog in enumerate(jogs)}
    played = play(bundle, devices, detector={"step_length_m": 1.0, "every_s": 1.0})
    pairs = []
    for (device, jog), times in zip(devices.items(), peaks, strict=True):
        events = [event for event in played[device].events if event.event_type == "pace"]
        said = {round(event.t): event.details["speed"] * 60 for event in events}
        for second in range(round(jog.stamps()[0] + _SPAN_S), int(jog.stamps()[-1])):
            if counted := _steady_rate(times[(times >= second - _SPAN_S) & (times <= second)]):
                pairs.append((said.get(second, 0.0), counted * steps_a_peak))
    estimate, count = np.array(pairs).T
    error = np.abs(estimate - count)
    return Agreement(float(np.mean(error <= 0.05 * count)), float(np.median(error)))


def _steady_rate(times: Array) -> float | None:
    """Peaks a minute, or None where they are too uneven or too few to be a sound count."""
    periods = np.diff(times)
    if len(periods) < 3 or periods.max() > 1.4 * periods.min():
        return None
    return 60 / float(periods.mean()) if periods.sum() > _SPAN_S - 2.1 * periods.mean() else None
