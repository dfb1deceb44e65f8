"""A labelled recording as a model meets it: on the engine's grid."""

from collections import Counter

import numpy as np

from sensegate.core.channels import limits
from sensegate.core.merging import has_several_sensors, merge_recording
from sensegate.core.resampling import onto_grid
from sensegate.core.runs import in_order
from sensegate.core.samples import Array, Samples
from sensegate.errors import SensegateError
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.spelling import listed


def labels_at(recording: Recording, t: Array, manifest: Manifest) -> Array:
    """The label of the sample nearest to each time. Of those within a step, a known one."""
    assert recording.labels is not None
    stamps, labels = recording.samples.stamps(), recording.labels
    found = labels[_nearest(stamps, t)]
    if (known := ~np.isnan(labels)).any():
        rows = _nearest(stamps[known], t)
        close = np.abs(stamps[known][rows] - t) <= 0.5 / manifest.rate_hz
        found = np.where(close, labels[known][rows], found)
    return found


def check_channels(recordings: list[Recording], manifest: Manifest) -> None:
    required = {feature.name for feature in manifest.features if not feature.optional}
    for recording in recordings:
        if missing := required.difference(recording.samples.channels):
            raise SensegateError(
                f"{recording.name!r} has no numbers for {listed(missing)}, "
                f"only for {listed(recording.samples.channels)}"
            )


def stretches(recording: Recording, manifest: Manifest) -> list[tuple[Tensor, Array]]:
    """`x [steps, features]` and `labels [steps]` between each two resets of the state."""
    low, high = np.array([limits(feature) for feature in manifest.features]).T
    samples: Samples | None = recording.samples
    if has_several_sensors(manifest):
        samples = merge_recording(recording.samples, manifest.channels)
    if samples is None:
        raise SensegateError(f"{recording.name!r}: its sensors' times don't overlap")
    t, values = samples.stamps(), samples.select(manifest.channels)
    said = ~np.isnan(values).all(axis=1)
    if not said.any():
        return []
    values = np.where((values < low) | (values > high), np.nan, values)
    required = [not feature.optional for feature in manifest.features]
    t, values = in_order(t[said], values[said], manifest.resampling == "hold", Counter())
    steps = []
    for step_t, x in onto_grid(t, values, manifest):
        usable = ~np.isnan(x[:, required]).any(axis=1)
        if usable.any():
            steps.append((step_t[usable], x[usable]))
    if not steps:
        return []
    labels = labels_at(recording, np.concatenate([step_t for step_t, _ in steps]), manifest)
    ends = np.cumsum([len(x) for _, x in steps])
    return [(x, labels[end - len(x) : end]) for (_, x), end in zip(steps, ends, strict=True)]


def _nearest(stamps: Array, t: Array) -> np.typing.NDArray[np.intp]:
    return ((stamps[1:] + stamps[:-1]) / 2).searchsorted(t)
