"""A run's worst mistakes, and what the model attended to as it made them."""

from typing import NamedTuple

import numpy as np

from sensegate.core.detectors.base import Trace
from sensegate.core.playback import play
from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor
from sensegate_export.evaluation.run import Evaluation, ScoredRecording
from sensegate_export.evaluation.scoring import threshold


class Mistake(NamedTuple):
    """Consecutive wrong steps. For a classifier, they all have the same label."""

    answered: ScoredRecording
    step: int  # the one with the largest error
    steps: int
    error: float  # their sum

    @property
    def t(self) -> float:
        return float(self.answered.played.t[self.step])


def worst_mistakes(run: Evaluation, count: int = 6) -> list[Mistake]:
    """Worst first, and no two within a window of each other."""
    labels, y = run.known()
    usual = float(np.abs(y[:, 0] - labels).mean())
    found = []
    for each in run.answers:
        error = _errors(each, run, usual)
        kind = error > 0 if run.manifest.task == "regression" else (error > 0) * (each.labels + 1)
        cuts = np.flatnonzero(np.diff(np.nan_to_num(kind))) + 1
        for first, part in zip([0, *cuts.tolist()], np.split(error, cuts), strict=True):
            if total := float(part.sum()):
                found.append(Mistake(each, first + int(part.argmax()), len(part), total))
    worst: list[Mistake] = []
    for mistake in sorted(found, key=lambda mistake: -mistake.error):
        near = (
            abs(other.step - mistake.step) for other in worst if other.answered is mistake.answered
        )
        if min(near, default=np.inf) > run.manifest.window:
            worst.append(mistake)
        if len(worst) == count:
            break
    return worst


def attention_at(run: Evaluation, mistakes: list[Mistake]) -> list[tuple[Array, Tensor]]:
    """Attention's times and weights at each mistake, from a second pass to save memory."""
    attended = [(np.empty(0), np.empty(0, np.float32))] * len(mistakes)

    def keep(device: str, trace: Trace) -> None:
        t = trace.t[trace.first :][: len(trace.y)]
        for index, mistake in enumerate(mistakes):
            if mistake.answered.recording.name == device:
                for answer in np.flatnonzero(np.abs(t - mistake.t) < 1e-4).tolist():
                    times, weights = trace.attended(answer)
                    attended[index] = times.copy(), weights.copy()

    if run.manifest.attention:
        recordings = (mistake.answered.recording for mistake in mistakes)
        play(run.bundle, {each.name: each.samples for each in recordings}, on_trace=keep)
    return attended


def _errors(each: ScoredRecording, run: Evaluation, usual: float) -> Array:
    """[steps]; zero where the answer is right, has no label, or errs by no more than usual."""
    labels, y = np.nan_to_num(each.labels), each.played.y
    if run.manifest.task == "regression":
        error = np.abs(y[:, 0] - labels)
        wrong = error > 2 * usual
    elif run.manifest.task == "binary":
        error, wrong = np.abs(y[:, -1] - labels), (y[:, -1] >= threshold(run.manifest)) != labels
    else:
        error, wrong = 1 - y[np.arange(len(y)), labels.astype(int)], y.argmax(axis=1) != labels
    return np.where(wrong & ~np.isnan(each.labels), error, 0.0)
