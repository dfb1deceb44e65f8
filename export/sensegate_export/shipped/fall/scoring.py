"""The fall model's figures: through the engine, on people kept out of training and tuning."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sensegate.core.calibration import CURVE
from sensegate.core.channels import AXES
from sensegate.core.playback import Played, play
from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Samples
from sensegate.model.bundle import Bundle
from sensegate_export.datasets.impacts import FALL_WITH_RECOVERY
from sensegate_export.datasets.umafall import read_umafall
from sensegate_export.shipped import Figure
from sensegate_export.shipped.fall import baseline
from sensegate_export.shipped.fall.corrections import correction_figures
from sensegate_export.shipped.fall.people import PEOPLE, read_part
from sensegate_export.shipped.fall.trials import (
    Trial,
    cropped,
    degraded,
    falls_of,
    others_of,
    play_trials,
    tally_baseline,
    tally_model,
    trials_of,
)

_CURVE_AT = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999)


def score(data: Path, bundle: Bundle) -> list[Figure]:
    test = {name: trials_of(read_part(data, name, "test")) for name in PEOPLE}
    umafall = trials_of(read_umafall(data))
    life, staged = test["wisdm"] + test["exam"], test["fallalld"] + test["bits2"]
    falls = falls_of(test["fallalld"])
    return [
        *_headline(bundle, umafall, life),
        _found("FallAllD falls found", bundle, falls, target=0.8),
        _found("BITS-2 falls found", bundle, falls_of(test["bits2"])),
        _false_alarms("False alarms an hour, staged activities at 8 g", bundle, others_of(staged)),
        *_hardships(bundle, falls),
        *_sensitivities(bundle, umafall, life, falls),
        *carried_state(bundle, test["exam"][0], falls),
        *_getting_up(bundle, falls),
        *correction_figures(bundle, others_of(staged) + life, falls_of(staged)),
    ]


def sensitivity_curve(data: Path, bundle: Bundle) -> dict[str, float]:
    """The share of the test people's falls that each threshold finds, for `calibrate`."""
    recordings = read_part(data, "fallalld", "test") + read_part(data, "bits2", "test")
    falls = [cropped(fall, 6, 4) for fall in falls_of(trials_of(recordings))]
    return {f"{CURVE}{at}": tally_model(bundle, falls, threshold=at).recall for at in _CURVE_AT}


def _headline(bundle: Bundle, umafall: Sequence[Trial], life: Sequence[Trial]) -> list[Figure]:
    model, rule = tally_model(bundle, umafall), tally_baseline(umafall)
    return [
        Figure("UMAFall event F1", model.f1, baseline.NAME, rule.f1, 0.92),
        Figure("UMAFall falls found", model.recall, baseline.NAME, rule.recall),
        Figure("UMAFall precision", model.precision, baseline.NAME, rule.precision),
        _false_alarms("False alarms an hour, WISDM and exam", bundle, life, target=0.25),
    ]


def _found(
    name: str, bundle: Bundle, falls: Sequence[Trial], target: float | None = None
) -> Figure:
    model, rule = tally_model(bundle, falls), tally_baseline(falls)
    return Figure(name, model.recall, baseline.NAME, rule.recall, target)


def _false_alarms(
    name: str, bundle: Bundle, trials: Sequence[Trial], target: float | None = None
) -> Figure:
    model, rule = tally_model(bundle, trials), tally_baseline(trials)
    return Figure(name, model.per_hour, baseline.NAME, rule.per_hour, target, True)


def _hardships(bundle: Bundle, falls: Sequence[Trial]) -> list[Figure]:
    variants = {
        "at 20 Hz and 4 g": [degraded(fall, 20, 4) for fall in falls],
        "at 20 Hz and 2 g": [degraded(fall, 20, 2) for fall in falls],
        "stream starts 2 s before": [cropped(fall, 2, 10) for fall in falls],
        "stream ends 0.3 s after": [cropped(fall, 10, 0.3) for fall in falls],
    }
    # The delay depends on where in a hop the impact lands.
    phases = [cropped(fall, start_s, 5) for fall in falls for start_s in (5, 5.1, 5.2, 5.3)]
    delays_s = tally_model(bundle, phases, chunk_s=0.1).delays_s
    return [
        *(_found(f"FallAllD falls found, {name}", bundle, each) for name, each in variants.items()),
        Figure("Seconds from impact to event, median", float(np.median(delays_s))),
        Figure("Seconds from impact to event, most", max(delays_s), target=4, lower_is_better=True),
    ]


def _sensitivities(
    bundle: Bundle, umafall: Sequence[Trial], life: Sequence[Trial], falls: Sequence[Trial]
) -> list[Figure]:
    figures = []
    for level in ("low", "high"):
        uma, days, own = (
            tally_model(bundle, each, sensitivity=level) for each in (umafall, life, falls)
        )
        figures += [
            Figure(f"Sensitivity {level}: UMAFall event F1", uma.f1),
            Figure(f"Sensitivity {level}: UMAFall falls found", uma.recall),
            Figure(f"Sensitivity {level}: FallAllD falls found", own.recall),
            Figure(
                f"Sensitivity {level}: false alarms an hour", days.per_hour, lower_is_better=True
            ),
        ]
    return figures


def carried_state(bundle: Bundle, hours: Trial, falls: Sequence[Trial]) -> list[Figure]:
    """The falls, each from a fresh state, and all in one stream that began hours earlier."""
    manifest = bundle.manifest
    parts, impacts = [], []
    for trial in (hours, *falls):
        t, x = onto_grid(trial.samples.stamps(), trial.samples.select(AXES), manifest)[0]
        parts.append(x[: len(x) // manifest.hop * manifest.hop])
        impacts.append(int(t.searchsorted(trial.impact_t or 0.0)))
    streams = {str(index): x for index, x in enumerate(parts[1:])} | {"all": np.concatenate(parts)}
    played = play(
        bundle,
        {
            name: Samples(dict(zip(AXES, x.T, strict=True)), t=0.0, rate_hz=manifest.rate_hz)
            for name, x in streams.items()
        },
    )
    starts = np.cumsum([len(x) for x in parts])[:-1]
    carried = np.array([_peak(played["all"], step) for step in starts + impacts[1:]])
    fresh = np.array([_peak(played[str(index)], step) for index, step in enumerate(impacts[1:])])
    threshold = manifest.detector["thresholds"]["normal"]
    found, found_fresh = (float((scores > threshold).mean()) for scores in (carried, fresh))
    change = float(np.abs(carried - fresh).mean())
    return [
        Figure("After 3 h of state: FallAllD falls found", found, "fresh state", found_fresh),
        Figure("After 3 h of state: mean change of a fall's score", change, lower_is_better=True),
    ]


def _peak(played: Played, step: int) -> float:
    return float(played.y[step - 25 : step + 25].max())


def _getting_up(bundle: Bundle, falls: Sequence[Trial]) -> list[Figure]:
    """Trials end 10 s after the impact, so slow risers are missed."""
    kinds = [{event.event_type for event in one.events} for one in play_trials(bundle, falls)]
    found = np.array(["fall" in each for each in kinds])
    said = np.array(["got_up" in each for each in kinds])
    rose = np.array([fall.recording.activity == FALL_WITH_RECOVERY for fall in falls])
    return [
        Figure("got_up within 10 s, of fallers who rose", said[found & rose].mean()),
        Figure(
            "got_up, of those who stayed down", said[found & ~rose].mean(), lower_is_better=True
        ),
    ]
