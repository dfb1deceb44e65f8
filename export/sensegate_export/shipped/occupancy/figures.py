"""The figures: rooms left out, as the build stored them, and the UCI tests, measured now."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from sensegate.model.bundle import Bundle
from sensegate_export.datasets.recording import Recording
from sensegate_export.datasets.rooms import read_uci_occupancy
from sensegate_export.shipped import Figure
from sensegate_export.shipped.forgetting import state_figures
from sensegate_export.shipped.occupancy.rooms import ROOMS
from sensegate_export.shipped.occupancy.trials import (
    SETUPS,
    Outcome,
    Threshold,
    accuracy_by_day,
    best_threshold,
    mean,
    try_room,
)

_TARGETS = {"light": 0.88, "no_light": 0.75}
_FLAPPING_TARGETS = {"light": 0.95, "no_light": 2.0}
_UCI_TARGET = 0.97
_UCI_BASELINE = Threshold("light", 365)
_MOTION_BASELINE = Threshold("motion", 0.5, linger_s=600)
_STATE_WINDOWS_S = {"10 minutes": 600, "4 hours": 4 * 3600}

UNLEARNED = "unlearned"  # beside the setups: with light, and the room's own levels often cleared
UNLEARNED_AFTER_S = 4 * 3600


def score(data: Path, bundle: Bundle) -> list[Figure]:
    scores = bundle.manifest.scores
    stored = [key for key in SETUPS if f"{key}.balanced_accuracy" in scores]
    left_out = [figure for key in stored for figure in _left_out(scores, key)]
    uci = uci_figures(data, bundle).values()
    return [*left_out, *_own_levels(scores), *uci, *_state(data, bundle)]


def uci_figures(data: Path, bundle: Bundle) -> dict[str, Figure]:
    """By their keys in a manifest's scores."""
    parts, figures = read_uci_occupancy(data), {}
    for number in (1, 2):
        test = [parts[f"test{number}"]]
        ours = try_room(bundle, test, {"light": SETUPS["light"]})["light"]
        plain = _UCI_BASELINE.outcome(test)
        for field in ("accuracy", "balanced_accuracy"):
            figures[f"uci_test{number}.{field}"] = Figure(
                f"UCI test {number}: {field.replace('_', ' ')}",
                getattr(ours, field),
                f"lux > {_UCI_BASELINE.level}",
                getattr(plain, field),
                _UCI_TARGET,
            )
    return figures


def fold_scores(
    rooms: Mapping[str, Sequence[Recording]], folds: Mapping[str, Mapping[str, Outcome]]
) -> dict[str, float]:
    """Flat scores for a manifest, from each left-out room's outcomes by setup."""
    scores = {}
    for key, setup in SETUPS.items():
        ours = {room: outcomes[key] for room, outcomes in folds.items() if key in outcomes}
        if not ours:
            continue
        plain = {}
        for room in ours:
            others = (rooms[other] for other in rooms if other != room)
            has_motion = setup.needed == "motion"
            threshold = _MOTION_BASELINE if has_motion else best_threshold(others, setup)
            plain[room] = threshold.outcome(rooms[room], setup.every_s)
        for prefix, outcomes in ((key, ours), (f"baseline.{key}", plain)):
            overall = mean(outcomes.values())
            scores[f"{prefix}.balanced_accuracy"] = overall.balanced_accuracy
            scores[f"{prefix}.flapping"] = overall.flapping
            if key in _TARGETS:
                scores[f"{prefix}.worst_flapping"] = max(o.flapping for o in outcomes.values())
                scores |= {f"{prefix}.{r}": o.balanced_accuracy for r, o in outcomes.items()}
    for room, fold in folds.items():
        if UNLEARNED in fold:
            own = best_threshold([rooms[room]], SETUPS["light_only"]).outcome(rooms[room])
            scores[f"own_threshold.{room}"] = own.balanced_accuracy
            scores[f"{UNLEARNED}.{room}"] = fold[UNLEARNED].balanced_accuracy
    return scores


def _own_levels(scores: Mapping[str, float]) -> list[Figure]:
    return [
        Figure(
            f"With light, its levels forgotten every 4 hours: {room}",
            scores[f"{UNLEARNED}.{room}"],
            "the light threshold that its own labels favour",
            scores[f"own_threshold.{room}"],
            at_build=True,
        )
        for room in ROOMS
        if f"{UNLEARNED}.{room}" in scores
    ]


def _state(data: Path, bundle: Bundle) -> list[Figure]:
    tests = [part for name, part in read_uci_occupancy(data).items() if name != "train"]
    figures = []
    for setup in (SETUPS["light"], SETUPS["no_light"]):
        by_day = partial(accuracy_by_day, recordings=tests, setup=setup)
        name = f"mean accuracy of a UCI test day, {setup.title}"
        figures += state_figures(bundle, by_day, name, _STATE_WINDOWS_S)
    return figures


def _left_out(scores: Mapping[str, float], key: str) -> list[Figure]:
    title = SETUPS[key].title
    rows = {
        "balanced_accuracy": (f"Balanced accuracy {title}", _TARGETS.get(key)),
        **{room: (f"  {room}, left out", None) for room in ROOMS},
        "flapping": ("  flapping", _FLAPPING_TARGETS.get(key)),
        "worst_flapping": ("  flapping in the worst room", None),
    }
    return [
        Figure(
            measure,
            scores[f"{key}.{name}"],
            "motion in the last 10 minutes" if SETUPS[key].needed == "motion" else "a threshold",
            scores[f"baseline.{key}.{name}"],
            target,
            lower_is_better=name.endswith("flapping"),
            at_build=True,
        )
        for name, (measure, target) in rows.items()
        if f"{key}.{name}" in scores
    ]
