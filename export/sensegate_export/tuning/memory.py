"""What a classifier's bundle remembers of the data that it was made from. Needs no PyTorch.

It is the head's input at some labelled steps, a byte a value, and holds no sample. Fine-tuning
rehearses it and is checked against it, so that a user needs none of the original recordings.
"""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import onnx
from msgspec import Struct
from numpy.typing import NDArray

from sensegate.errors import BundleError
from sensegate.model.bundle import Bundle, load_bundle
from sensegate_export.bundling import set_metadata, write_bundle
from sensegate_export.datasets.recording import Recording
from sensegate_export.tuning.head import Head
from sensegate_export.tuning.steps import HeadSteps, join, labelled_steps, probabilities

METADATA_KEY = "sensegate.memory"
MAX_EPISODES = 600
MAX_OTHERS = 300  # steps that are no episode's peak, shared evenly among the classes

_OF_A_CLASS = 4  # candidates from each recording


class Memory(NamedTuple):
    steps: HeadSteps
    scores: NDArray[np.float64]  # [steps]: the first model's probability of each step's label


class _Stored(Struct):
    low: list[float]  # of each column
    high: list[float]
    features: str  # base64 of [steps, columns] bytes, from `low` to `high`
    labels: list[int]
    peaks: list[int]  # rows
    scores: list[float]


def add_memory(path: Path, recordings: Sequence[Recording]) -> Bundle:
    """Store in a classifier's bundle a memory of these labelled recordings.

    Recordings that the model wasn't trained on serve best, since it finds them by real margins.
    """
    head, rng = Head(load_bundle(path)), np.random.default_rng(0)
    steps = _chosen(
        join([_candidates(head, s, rng) for s in labelled_steps(head, recordings)]), rng
    )
    low, high = steps.features.min(axis=0), steps.features.max(axis=0)
    codes = np.round(255 * (steps.features - low) / np.maximum(high - low, 1e-9)).astype(np.uint8)
    stored = _Stored(
        low=low.astype(str).astype(float).tolist(),
        high=high.astype(str).astype(float).tolist(),
        features=base64.b64encode(codes.tobytes()).decode(),
        labels=steps.labels.astype(int).tolist(),
        peaks=np.flatnonzero(steps.peaks).tolist(),
        scores=[0.0] * len(codes),
    )
    stored.scores = (
        label_scores(head.logits(_unpack(stored).steps.features), steps).round(6).tolist()
    )
    model = onnx.load_model_from_string(head.bundle.onnx)
    set_metadata(model, METADATA_KEY, msgspec.json.encode(stored).decode())
    return write_bundle(path, model.SerializeToString())


def read_memory(head: Head) -> Memory | None:
    """None if the bundle has none, or if its head is no longer the one that was remembered."""
    if (text := head.bundle.metadata.get(METADATA_KEY)) is None:
        return None
    try:
        memory = _unpack(msgspec.json.decode(text, type=_Stored))
    except (ValueError, IndexError) as error:
        raise BundleError(f"{head.bundle.id}: its memory is damaged: {error}") from error
    return memory if memory.steps.features.shape[1] == head.width else None


def label_scores(logits: NDArray[np.float32], steps: HeadSteps) -> NDArray[np.float64]:
    """The probability that each step's logits give to its label."""
    return np.take_along_axis(probabilities(logits), steps.labels.astype(int)[:, None], 1)[:, 0]


def _unpack(stored: _Stored) -> Memory:
    low, high, count = np.array(stored.low), np.array(stored.high), len(stored.labels)
    codes = np.frombuffer(base64.b64decode(stored.features), np.uint8).reshape(count, len(low))
    peaks = np.zeros(count, bool)
    peaks[stored.peaks] = True
    features = (low + codes * (high - low) / 255).astype(np.float32)
    steps = HeadSteps(features, np.array(stored.labels, np.float64), peaks)
    return Memory(steps, np.reshape(stored.scores, count))


def _candidates(head: Head, steps: HeadSteps, rng: np.random.Generator) -> HeadSteps:
    """A recording's peaks, and for each class its least certain step and a few others."""
    scores, rows = label_scores(head.logits(steps.features), steps), steps.peaks.copy()
    for label in np.unique(steps.labels):
        own = np.flatnonzero(steps.labels == label)
        rows[[own[scores[own].argmin()], *rng.choice(own, _OF_A_CLASS - 1)]] = True
    return steps.take(rows)


def _chosen(steps: HeadSteps, rng: np.random.Generator) -> HeadSteps:
    classes = np.unique(steps.labels)
    groups = [(steps.peaks, MAX_EPISODES)]
    groups += [(~steps.peaks & (steps.labels == c), MAX_OTHERS // len(classes)) for c in classes]
    rows = [rng.permutation(np.flatnonzero(group))[:limit] for group, limit in groups]
    return steps.take(np.concatenate(rows))
