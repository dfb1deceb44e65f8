"""Labelled recordings as a head's input at each step, with that step's label."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from sensegate.core.detectors import configure
from sensegate.core.detectors.fall_blows import ONE_FALL_S
from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation.events import episodes
from sensegate_export.labelled.steps import labels_at
from sensegate_export.tuning.head import Head

_BEFORE_S = 1.0  # a fall's score may rise this long before its label


class HeadSteps(NamedTuple):
    features: Tensor  # [steps, width]
    labels: Array  # [steps]; NaN if unknown
    peaks: NDArray[np.bool_]  # [steps]: where a binary model scores each episode highest

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "HeadSteps":
        return HeadSteps(self.features[rows], self.labels[rows], self.peaks[rows])


def join(parts: Sequence[HeadSteps]) -> HeadSteps:
    return HeadSteps(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def probabilities(logits: Tensor) -> Array:
    """[steps, outputs] to [steps, classes]. A lone output is the second of two classes."""
    if logits.shape[1] == 1:
        return np.hstack((expit(-logits), expit(logits)), dtype=np.float64)
    return np.asarray(softmax(logits, axis=1), np.float64)


def labelled_steps(head: Head, recordings: Sequence[Recording]) -> Iterator[HeadSteps]:
    """For each recording, the steps that have a label."""
    manifest = head.bundle.manifest
    kind, _, settings = configure(manifest, {})
    for recording, (t, features) in zip(recordings, head.features(recordings), strict=True):
        labels, peaks = labels_at(recording, t, manifest), np.zeros(len(t), bool)
        if manifest.task == "binary" and len(t):
            scores = probabilities(head.logits(features))[:, -1]
            for start, end in episodes(t, labels == 1):
                if kind == "fall":
                    end += max(getattr(settings, "look_back_s", 0.0), ONE_FALL_S)
                    rows = np.flatnonzero((t >= start - _BEFORE_S) & (t <= end))
                    # A fall is one alarm, whenever it comes: only the steps that raise it count.
                    labels[rows] = np.where(scores[rows] >= scores[rows].max() / 2, 1, np.nan)
                else:
                    rows = np.flatnonzero((t >= start) & (t <= end))
                peaks[rows[scores[rows].argmax()]] = True
        yield HeadSteps(features, labels, peaks).take(~np.isnan(labels))
