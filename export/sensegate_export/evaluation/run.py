"""Plays labelled recordings through the engine, and pairs each answer with its label."""

import logging
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sensegate.core.detectors.base import Trace
from sensegate.core.playback import Played, play
from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.manifest import Manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.steps import check_channels, labels_at

log = logging.getLogger(__name__)


class ScoredRecording(NamedTuple):
    recording: Recording
    played: Played
    x: Tensor  # [steps, features]: what the model was given at `played.t`
    labels: Array  # [steps]


class Evaluation(NamedTuple):
    bundle: Bundle
    answers: list[ScoredRecording]
    tolerance_s: float  # how far outside an episode an alarm still answers it

    @property
    def manifest(self) -> Manifest:
        return self.bundle.manifest

    def known(self) -> tuple[Array, Tensor]:
        """The labels [steps] and answers [steps, outputs] of all the steps that have both."""
        labels = np.concatenate([each.labels for each in self.answers])
        y = np.concatenate([each.played.y for each in self.answers])
        return labels[~np.isnan(labels)], y[~np.isnan(labels)]

    def faults(self) -> list[tuple[str, float, str]]:
        """The recording, time and cause of each fault that the engine raised."""
        return [
            (each.recording.name, event.t, str(event.details.get("cause")))
            for each in self.answers
            for event in each.played.events
            if event.event_type == "fault"
        ]


def run_engine(
    bundle: Bundle,
    recordings: list[Recording],
    *,
    tolerance_s: float | None = None,
    progress: Callable[[int], None] | None = None,
) -> Evaluation:
    """Pushes one hop of samples at a time, so that the measured delays are those of live use."""
    manifest = bundle.manifest
    check_channels(recordings, manifest)
    inputs: dict[str, list[Tensor]] = defaultdict(list)

    def keep(device: str, trace: Trace) -> None:
        inputs[device].append(trace.x[trace.first :][: len(trace.y)].copy())

    played = play(
        bundle,
        {recording.name: recording.samples for recording in recordings},
        chunk_s=manifest.hop / manifest.rate_hz,
        progress=progress,
        on_trace=keep,
    )
    answers, nothing = [], np.empty((0, len(manifest.features)), np.float32)
    for recording in recordings:
        own, x = played[recording.name], np.concatenate([nothing, *inputs.pop(recording.name, [])])
        answers.append(ScoredRecording(recording, own, x, labels_at(recording, own.t, manifest)))
    if tolerance_s is None:
        tolerance_s = max(2.0, 5 / manifest.rate_hz)
    run = Evaluation(bundle, answers, tolerance_s)

    faults = [f"{name!r}: {cause}" for name, _, cause in run.faults()]
    if not len(run.known()[0]):
        raise SensegateError("; ".join(["the model answered for no labelled sample", *faults[:1]]))
    if faults:
        log.warning("the engine raised %d faults, first for %s", len(faults), faults[0])
    return run
