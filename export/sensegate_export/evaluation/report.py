"""A run as a folder: `report.html`, which stands alone, its figures, and `scores.json`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import matplotlib.style
import msgspec
import numpy as np
from matplotlib.figure import Figure

from sensegate.core.events import iso_time
from sensegate_export.evaluation import figures
from sensegate_export.evaluation.metrics import binary_scores, format_score
from sensegate_export.evaluation.mistakes import Mistake, attention_at, worst_mistakes
from sensegate_export.evaluation.page import page, picture, table, tag
from sensegate_export.evaluation.run import Evaluation
from sensegate_export.evaluation.scoring import match, scores, threshold
from sensegate_export.evaluation.thresholds import THRESHOLDS, at_threshold, redetect
from sensegate_export.labelled.intervals import is_dated

_MAX_ROWS = 50

_BY_SAMPLE = {
    "accuracy": ("Accuracy", "Steps answered rightly"),
    "baseline_accuracy": ("Baseline accuracy", "Of always answering the commonest label"),
    "balanced_accuracy": ("Balanced accuracy", "The mean of each class's recall"),
    "macro_f1": ("Macro F1", "The mean of each class's F1"),
    "precision": ("Precision", "Positive answers that were right"),
    "recall": ("Recall", "Positive steps that were answered so"),
    "f1": ("F1", "The harmonic mean of precision and recall"),
    "roc_auc": ("ROC AUC", "0.5 is chance"),
    "pr_auc": ("PR AUC", "Average precision; chance is the share of positive steps"),
    "mae": ("Mean absolute error", "In the label's unit"),
    "baseline_mae": ("Baseline error", "Of always answering the median label"),
    "rmse": ("RMS error", "In the label's unit"),
    "bias": ("Bias", "The mean of answer minus label"),
    "r2": ("R²", "0 is no better than the mean label"),
}
_BY_EVENT = {
    "episodes": ("Episodes", "Runs of the positive label, or of any one class"),
    "found": ("Found", "Episodes for which the engine gave an event"),
    "still_on": ("Still on", "Not found, because the right state had lasted from before"),
    "event_recall": ("Recall", "Found, of all episodes"),
    "event_precision": ("Precision", "Found, of found and false alarms together"),
    "false_alarms": ("False alarms", "Events outside any episode of their kind"),
    "false_alarms_per_hour": ("False alarms an hour", ""),
    "hours": ("Hours", "Labelled, and answered by the model"),
    "repeats": ("Repeats", "Further events in an episode that was already found"),
    "delay_median_s": ("Median delay (s)", "From an episode's start to the sample that decided it"),
    "delay_p95_s": ("95th percentile of delay (s)", ""),
}


def write_report(run: Evaluation, data_name: str, out: Path) -> dict[str, float]:
    """Write the folder `out`, and give the scores."""
    out.mkdir(parents=True, exist_ok=True)
    measured = scores(run)
    with matplotlib.style.context(["default", figures.STYLE]):
        parts = [*_summary(run, measured), *_overview(run, out), *_mistakes(run, out), *_log(run)]
    title = f"{run.manifest.name} on {data_name}"
    (out / "report.html").write_text(page(title, parts), encoding="utf-8")
    (out / "scores.json").write_bytes(msgspec.json.encode(measured) + b"\n")
    return measured


def _summary(run: Evaluation, measured: Mapping[str, float]) -> Iterator[str]:
    manifest = run.manifest
    yield tag(
        "p",
        f"The {manifest.task} model {run.bundle.id}, run through the engine on "
        f"{len(run.answers):,} recording(s): {len(run.known()[0]):,} labelled steps of "
        f"{', '.join(manifest.channels)} at {manifest.rate_hz:g} Hz.",
    )
    if run.faults():
        yield tag(
            "p", "The engine raised faults, listed below. It may not have scored those parts."
        )
    for heading, words in (("By event", _BY_EVENT), ("By sample", _BY_SAMPLE)):
        rows = [
            (name, format_score(measured[key]), meaning)
            for key, (name, meaning) in words.items()
            if key in measured
        ]
        if rows:
            yield tag("h2", heading)
            yield table(("Score", "Value", "Meaning"), rows)
        if rows and words is _BY_EVENT:
            yield tag("p", f"An event counts within {run.tolerance_s:.4g} s of its episode.")


def _overview(run: Evaluation, out: Path) -> Iterator[str]:
    if run.manifest.task == "regression":
        yield tag("h2", "Errors")
        yield _saved(figures.agreement(run), out / "errors.png", "Answers against labels")
    elif run.manifest.task == "multiclass":
        yield tag("h2", "Confusion")
        caption = "How the steps of each label were answered"
        yield _saved(figures.confusion_matrix(run), out / "confusion.png", caption)
    else:
        chosen, (labels, y) = round(threshold(run.manifest), 4), run.known()
        rows = {}
        for value in sorted({*THRESHOLDS, chosen}):
            rows[value] = binary_scores(labels, y[:, -1], value)
            if settings := at_threshold(run.manifest, value):
                rows[value] |= redetect(run, {} if value == chosen else settings)
        yield tag("h2", "Threshold")
        caption = f"The dotted line is the bundle's threshold, {chosen:g}"
        yield _saved(figures.threshold_curve(rows, chosen), out / "threshold.png", caption)


def _mistakes(run: Evaluation, out: Path) -> Iterator[str]:
    mistakes = worst_mistakes(run)
    yield tag("h2", "Worst mistakes")
    if not mistakes:
        yield tag("p", "No step was wrong.")
    for rank, (mistake, attended) in enumerate(
        zip(mistakes, attention_at(run, mistakes), strict=True), 1
    ):
        figure = figures.mistake_plot(run, mistake, attended)
        yield _saved(figure, out / f"mistake-{rank}.png", _caption(run, mistake))


def _caption(run: Evaluation, mistake: Mistake) -> str:
    manifest, each = run.manifest, mistake.answered
    label, y = each.labels[mistake.step], each.played.y[mistake.step]
    if manifest.task == "regression":
        what = f"{y[0]:.4g} for {label:.4g}"
    elif manifest.task == "multiclass":
        what = f"{manifest.outputs[int(label)]} taken for {manifest.outputs[y.argmax()]}"
    else:
        what = f"{'positive' if label else 'negative'} scored {y[-1]:.2f}"
    wrong_s = format_score(mistake.steps / manifest.rate_hz)
    return f"{each.recording.name} at {_when(mistake.t)}: {what}; wrong for {wrong_s} s"


def _log(run: Evaluation) -> Iterator[str]:
    rows = [(name, t, f"fault: {cause}") for name, t, cause in run.faults()]
    if run.manifest.task != "regression":
        names = run.manifest.outputs if run.manifest.task == "multiclass" else ["alarm"]
        missed, false = [], []
        for each in run.answers:
            matchings = match(each.recording, each.played.events, run)
            for name, found in zip(names, matchings, strict=True):
                starts = found.starts[np.isnan(found.delays_s)]
                missed += [(each.recording.name, t, f"missed {name}") for t in starts]
                false += [(each.recording.name, t, f"false {name}") for t in found.false_alarms]
        rows += missed + false
    if rows:
        yield tag("h2", "Faults, misses and false alarms")
        shown = [(name, _when(t), what) for name, t, what in rows[:_MAX_ROWS]]
        yield table(("Recording", "Time", "What"), shown)
    if len(rows) > _MAX_ROWS:
        yield tag("p", f"And {len(rows) - _MAX_ROWS:,} more.")


def _when(t: float) -> str:
    return iso_time(t) if is_dated(t) else f"{t:.2f} s"


def _saved(figure: Figure, path: Path, caption: str) -> str:
    figure.savefig(path)
    return picture(path.read_bytes(), caption)
