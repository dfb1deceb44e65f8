"""Replays a binary model's answers under other detector settings, to choose the best."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sensegate.core.detectors import configure
from sensegate.core.detectors.base import Trace
from sensegate.core.events import Finding
from sensegate.core.resampling import gaps
from sensegate.model.manifest import Manifest
from sensegate_export.evaluation.events import event_scores
from sensegate_export.evaluation.metrics import Values
from sensegate_export.evaluation.run import Evaluation, ScoredRecording
from sensegate_export.evaluation.scoring import labelled_hours, match

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)

_DWELL_STEPS = (0, 2, 5, 12, 30)
_THRESHOLD_KEYS = {"on_above", "off_below", "threshold", "thresholds", "sensitivity"}
_WORTHWHILE = 0.005  # of F1; a smaller gain on validation data may be chance, and is ignored


def at_threshold(manifest: Manifest, threshold: float) -> dict[str, float]:
    """Detector settings with this threshold. Empty if the detector has no threshold."""
    margin = 0.2 * min(threshold, 1 - threshold)
    band = {"on_above": round(threshold + margin, 4), "off_below": round(threshold - margin, 4)}
    return {"presence": band, "fall": {"threshold": threshold}}.get(configure(manifest, {})[0], {})


def redetect(run: Evaluation, settings: Mapping[str, Any]) -> dict[str, float]:
    """Event scores under other settings. The model need not run again, but delays are unknown."""
    matchings = [
        matching
        for each in run.answers
        for matching in match(each.recording, list(_findings(each, run.manifest, settings)), run)
    ]
    found = event_scores(matchings, labelled_hours(run))
    return {name: value for name, value in found.items() if not name.startswith("delay")}


def tune(run: Evaluation) -> dict[str, Any]:
    """The bundle's detector settings, plus the best threshold and dwell where they give none."""
    manifest = run.manifest
    settings = dict(manifest.detector)
    labels, y = run.known()
    if manifest.task != "binary" or not 0 < labels.sum() < len(labels):
        return settings
    if _THRESHOLD_KEYS.isdisjoint(settings):
        settings |= _best_threshold(manifest, labels, y[:, -1])
    if configure(manifest, {})[0] == "presence":

        def dwelling(dwell_s: float) -> dict[str, Any]:
            return {"on_dwell_s": dwell_s, "off_dwell_s": dwell_s} | settings

        dwells_s = [round(min(steps / manifest.rate_hz, 86_400), 3) for steps in _DWELL_STEPS]
        return dwelling(_first_good({s: _event_f1(redetect(run, dwelling(s))) for s in dwells_s}))
    return settings


def _best_threshold(manifest: Manifest, labels: Values, y: Values) -> dict[str, Any]:
    f1 = {}
    for threshold in sorted(THRESHOLDS, key=lambda each: abs(each - 0.5)):
        # Hysteresis has two edges, and both must suit the data.
        edges = at_threshold(manifest, threshold).values() or [threshold]
        f1[threshold] = min(_sample_f1(labels, y >= edge) for edge in edges)
    best = _first_good(f1)
    if configure(manifest, {})[0] == "fall":  # a bare `threshold` would disable `sensitivity`
        return {"thresholds": {"low": (1 + best) / 2, "normal": best, "high": best / 2}}
    return at_threshold(manifest, best)


def _first_good(f1: Mapping[float, float]) -> float:
    return next(choice for choice, value in f1.items() if value >= max(f1.values()) - _WORTHWHILE)


def _sample_f1(labels: Values, chosen: Values) -> float:
    return float(2 * labels[chosen].sum() / (labels.sum() + chosen.sum()))


def _event_f1(found: Mapping[str, float]) -> float:
    alarms = found["found"] + found["false_alarms"] + found["repeats"]
    return 2 * found["found"] / (alarms + found["episodes"])


def _findings(
    each: ScoredRecording, manifest: Manifest, options: Mapping[str, Any]
) -> Iterator[Finding]:
    _, detector_type, settings = configure(manifest, options)
    detector = detector_type()
    if not len(each.played.t):
        return
    cuts = gaps(each.played.t, manifest.gap_s)
    columns = (np.split(column, cuts) for column in (each.played.t, each.x, each.played.y))
    for t, x, y in zip(*columns, strict=True):
        trace = Trace(manifest, t, x, y, first=0, attention=None, start=0)
        yield from detector.update(trace, settings)
        yield from detector.conclude(trace._replace(y=y[:0], first=len(t)), settings)
        detector.restart()
