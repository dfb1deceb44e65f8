"""The pace model's figures, each beside its baseline."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from sensegate.model.bundle import Bundle
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped import Figure
from sensegate_export.shipped.forgetting import state_figures
from sensegate_export.shipped.pace.counting import in_a_pocket, on_a_wrist
from sensegate_export.shipped.pace.dropouts import Errors, dropout_errors, error_by_run
from sensegate_export.shipped.pace.runs import RUNNERS, read_runs

# No setup has stride: cadence × stride is speed, which would leave nothing to estimate.
_SETUPS = {"all sensors": ("cadence", "heart_rate", "altitude"), "cadence only": ("cadence",)}
_GAIN_WANTED = 0.1
_STATE_WINDOWS_S = {"10 s": 10, "200 s": 200}


def score(data: Path, bundle: Bundle) -> list[Figure]:
    runs = read_runs(data, "test")
    seen = dropout_scores(bundle, runs, "unseen runs")
    figures = _dropout_figures(seen, "unseen runs", at_build=False)
    figures += _dropout_figures(bundle.manifest.scores, "unseen runner", at_build=True)
    for place, measure in (("pocket", in_a_pocket), ("wrist", on_a_wrist)):
        close, error = measure(data, bundle)
        figures += [
            Figure(f"Jogging cadence, {place}: share within 5% of a count", close),
            Figure(
                f"Jogging cadence, {place}: median error, steps/min", error, lower_is_better=True
            ),
        ]
    samples = [run.samples for own in runs.values() for run in own]
    by_run = partial(error_by_run, runs=samples, channels=_SETUPS["all sensors"])
    return figures + state_figures(
        bundle, by_run, "mean dropout error % of a run", _STATE_WINDOWS_S
    )


def dropout_scores(
    bundle: Bundle, runs: Mapping[str, Sequence[Recording]], trial: str
) -> dict[str, float]:
    """The model's and the baseline's errors, named as a bundle stores them."""
    scores: dict[str, float] = {}
    for runner, own in runs.items():
        for setup, channels in _SETUPS.items():
            errors = dropout_errors(bundle, [run.samples for run in own], channels)
            scores |= dict(zip(_keys(trial, runner, setup), errors, strict=True))
    return scores


def _keys(trial: str, runner: str, setup: str) -> list[str]:
    stem = f"error_percent {trial} {runner} {setup}".replace(" ", "_")
    return [stem, f"{stem}_baseline"]


def _dropout_figures(scores: Mapping[str, float], trial: str, *, at_build: bool) -> list[Figure]:
    figures = []
    for runner in RUNNERS:
        for setup in _SETUPS:
            keys = _keys(trial, runner, setup)
            if all(key in scores for key in keys):
                errors = Errors(*(scores[key] for key in keys))
                figure = Figure(
                    f"Dropout error %, {trial}, {runner}, {setup}",
                    errors.model,
                    "median step length",
                    errors.baseline,
                    target=errors.baseline * (1 - _GAIN_WANTED),
                    lower_is_better=True,
                    at_build=at_build,
                )
                figures.append(figure)
    return figures
