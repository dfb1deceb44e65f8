"""A run's scores: by sample, by event, and of a baseline that knows only the labels."""

from collections.abc import Sequence

import numpy as np

from sensegate.core.detectors import configure
from sensegate.core.detectors.fall import FallSettings
from sensegate.core.detectors.presence import PresenceSettings
from sensegate.core.events import Event, Finding
from sensegate.model.manifest import Manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation import metrics
from sensegate_export.evaluation.events import Matching, episodes, event_scores, match_events
from sensegate_export.evaluation.run import Evaluation, ScoredRecording
from sensegate_export.labelled.steps import labels_at


def scores(run: Evaluation) -> dict[str, float]:
    labels, y = run.known()
    task = run.manifest.task
    if task == "regression":
        baseline = float(np.abs(labels - np.median(labels)).mean())
        return metrics.regression_scores(labels, y[:, 0]) | {"baseline_mae": baseline}
    if task == "binary":
        by_sample = metrics.binary_scores(labels, y[:, -1], threshold(run.manifest))
    else:
        by_sample = metrics.multiclass_scores(labels, y)
    by_sample["baseline_accuracy"] = float(np.bincount(labels.astype(int)).max() / len(labels))
    matchings = [
        matching
        for each in run.answers
        for matching in match(each.recording, each.played.events, run, each.played.decided_t)
    ]
    hours = labelled_hours(run)
    still_on = sum(_still_on(each, run) for each in run.answers)
    return by_sample | {"hours": hours} | event_scores(matchings, hours) | {"still_on": still_on}


def threshold(manifest: Manifest) -> float:
    """The probability at which a binary model's detector takes a step to be positive."""
    settings = configure(manifest, {})[2]
    if isinstance(settings, PresenceSettings):
        return (settings.on_above + settings.off_below) / 2
    return settings.alarm_above if isinstance(settings, FallSettings) else 0.5


def labelled_hours(run: Evaluation) -> float:
    """The time that has both labels and answers, since only there can an alarm be false."""
    steps = sum(int((~np.isnan(each.labels)).sum()) for each in run.answers)
    return steps / run.manifest.rate_hz / 3600


def match(
    recording: Recording,
    events: Sequence[Event | Finding],
    run: Evaluation,
    decided_t: Sequence[float] | None = None,
) -> list[Matching]:
    """A recording's alarms against its episodes: of the positive class, or of each class."""
    assert recording.labels is not None
    manifest = run.manifest
    known = ~np.isnan(recording.labels)
    t, labels = recording.samples.stamps()[known], recording.labels[known]
    times = np.array([event.t for event in events])
    decided = times if decided_t is None else np.array(decided_t)
    announced = _announced(events, manifest)
    matchings = []
    for label in _labels(manifest):
        own = announced == label
        truth = episodes(t, labels == label, join_s=run.tolerance_s)
        found = match_events(truth, times[own], tolerance_s=run.tolerance_s, decided=decided[own])
        # An alarm at an unlabelled time counts as neither right nor wrong.
        judged = ~np.isnan(labels_at(recording, found.false_alarms, manifest))
        matchings.append(found._replace(false_alarms=found.false_alarms[judged]))
    return matchings


def _still_on(each: ScoredRecording, run: Evaluation) -> int:
    """Count the episodes that gave no event because the detector was still on from before."""
    kind, _, settings = configure(run.manifest, {})
    changes = [event for event in each.played.events if event.event_type in settings.event_types()]
    if kind not in ("presence", "activity"):
        return 0
    times = np.array([event.t for event in changes])
    states = np.concatenate(([-1], _announced(changes, run.manifest)))
    return sum(
        int((states[times.searchsorted(found.starts[np.isnan(found.delays_s)])] == label).sum())
        for label, found in zip(
            _labels(run.manifest), match(each.recording, changes, run), strict=True
        )
    )


def _labels(manifest: Manifest) -> Sequence[int]:
    return [1] if manifest.task == "binary" else range(len(manifest.outputs))


def _announced(events: Sequence[Event | Finding], manifest: Manifest) -> metrics.Values:
    """The label that each event announces, or -1."""
    if manifest.task == "binary":
        alarm = getattr(configure(manifest, {})[2], "on_event", "fall")
        return np.array([1 if event.event_type == alarm else -1 for event in events])
    classes = {name: index for index, name in enumerate(manifest.outputs)}
    return np.array([classes.get(event.details.get("activity", ""), -1) for event in events])
