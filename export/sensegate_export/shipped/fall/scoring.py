"""The fall model's figures: through the engine, on people kept out of training and tuning."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensegate.core.playback import Played
from sensegate.model.bundle import Bundle
from sensegate_export.datasets.impacts import FALL_WITH_RECOVERY
from sensegate_export.datasets.sphere import read_sphere
from sensegate_export.datasets.umafall import read_umafall
from sensegate_export.shipped import Figure
from sensegate_export.shipped.fall import baseline, help_calls
from sensegate_export.shipped.fall.corrections import correction_figures
from sensegate_export.shipped.fall.curve import Curve, rate, share
from sensegate_export.shipped.fall.links import link_figures
from sensegate_export.shipped.fall.memory import carried_state, cleared_state
from sensegate_export.shipped.fall.people import Source, read_sources
from sensegate_export.shipped.fall.trials import (
    Tally,
    Trial,
    cropped,
    degraded,
    falls_of,
    is_ordinary,
    others_of,
    play_trials,
    tally_baseline,
    tally_model,
    tally_played,
    trials_of,
)

_BODY_TARGETS = {"neck": 0.9, "waist": 0.9, "chest": 0.8, "thigh": 0.8}
_CURVE_AT = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98)


class Group(NamedTuple):
    """Trials, and what the engine made of them at the default settings."""

    trials: Sequence[Trial]
    playbacks: Sequence[Played]

    @property
    def tally(self) -> Tally:
        return tally_played(*self)

    def count(self, event_type: str) -> int:
        return sum(e.event_type == event_type for one in self.playbacks for e in one.events)


def score(data: Path, bundle: Bundle) -> list[Figure]:
    def play(trials: Sequence[Trial]) -> Group:
        return Group(trials, play_trials(bundle, trials))

    test = {source: trials_of(each) for source, each in read_sources(data, "test").items()}
    wrist = {source.dataset: test[source] for source in test if source.placement == "wrist"}
    staged = wrist["fallalld"] + wrist["bits2"]
    umafall, sphere = (play(trials_of(read(data))) for read in (read_umafall, read_sphere))
    ordinary = play([*filter(is_ordinary, wrist["dsads"] + wrist["pebble"])])
    clipped, gestures = play(wrist["wisdm"] + wrist["exam"]), play(others_of(staged))
    falls = play(falls_of(staged + wrist["erciyes"]))
    fallalld = falls_of(wrist["fallalld"])
    return [
        *_umafall(umafall),
        _false_alarms("ordinary full-range wrists", ordinary, target=0.5),
        _false_alarms("SPHERE", sphere, target=1.5),
        _false_alarms("WISDM and exam, clipped at 2 g", clipped, target=0.25),
        _false_alarms("staged activities", gestures),
        _false_alarms("jumping and basketball", play(_sport(wrist["dsads"]))),
        _found("Wrist falls found", falls),
        _found("FallAllD falls found", play(fallalld), target=0.8),
        _found("BITS-2 falls found", play(falls_of(wrist["bits2"]))),
        _found("Erciyes falls found", play(wrist["erciyes"])),
        *_placements(bundle, test),
        *_calls_for_help(bundle, test),
        _false_calls("ordinary full-range wrists", ordinary, target=0.15),
        _false_calls("SPHERE", sphere),
        _false_calls("WISDM and exam", clipped),
        *_getting_up(falls),
        *_hardships(bundle, fallalld),
        *link_figures(bundle, falls.trials),
        *_delays(bundle, falls.trials),
        *_curve(bundle, falls, umafall, ordinary, sphere, gestures),
        *carried_state(bundle, wrist["exam"][0], fallalld),
        *cleared_state(bundle, [*falls.trials, *gestures.trials]),
        *correction_figures(bundle, [*gestures.trials, *clipped.trials], falls_of(staged)),
    ]


def _sport(dsads: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in dsads if not is_ordinary(trial)]


def _beside_baseline(figure: Figure, value: float) -> Figure:
    return replace(figure, baseline=baseline.NAME, baseline_value=value)


def _umafall(group: Group) -> list[Figure]:
    model, rule = group.tally, tally_baseline(group.trials)
    return [
        Figure("UMAFall event F1", model.f1, baseline.NAME, rule.f1, 0.95),
        _found("UMAFall falls found", group),
        Figure("UMAFall precision", model.precision, baseline.NAME, rule.precision),
    ]


def _found(name: str, group: Group, target: float | None = None) -> Figure:
    model = group.tally
    figure = share(name, len(model.delays_s), model.falls, target)
    return _beside_baseline(figure, tally_baseline(falls_of(group.trials)).recall)


def _false_alarms(name: str, group: Group, target: float | None = None) -> Figure:
    model = group.tally
    figure = rate(f"False alarms an hour, {name}", model.false_alarms, model.hours, target)
    return _beside_baseline(figure, tally_baseline(group.trials).per_hour)


def _false_calls(name: str, group: Group, target: float | None = None) -> Figure:
    name = f"False needs_help an hour, nobody answering, {name}"
    return rate(name, group.count("needs_help"), group.tally.hours, target)


def _placements(bundle: Bundle, test: dict[Source, list[Trial]]) -> list[Figure]:
    figures = []
    for placement, target in _BODY_TARGETS.items():
        trials = [trial for each in test if each.placement == placement for trial in test[each]]
        falls, others = (
            Group(each, play_trials(bundle, each, placement=placement))
            for each in (falls_of(trials), others_of(trials))
        )
        unset = Curve.of(*falls).found(bundle.manifest.detector["thresholds"]["normal"])
        figures += [
            _found(f"Falls found, {placement}", falls, target),
            share(f"Falls found, {placement}, with no placement set", unset, len(falls.trials)),
            _false_alarms(placement, others),
            _false_calls(placement, others),
        ]
    return figures


def _calls_for_help(bundle: Bundle, test: dict[Source, list[Trial]]) -> list[Figure]:
    wrist = falls_of([trial for each in test if each.placement == "wrist" for trial in test[each]])
    body = falls_of([trial for each in test if each.placement != "wrist" for trial in test[each]])
    cases = {
        "wrist, lying still": (wrist, help_calls.lying_still),
        "wrist, struggling": (wrist, help_calls.struggling),
        "wrist, moving an arm": (wrist, help_calls.moving_an_arm(test[Source("wisdm")])),
        "body, lying still": (body, help_calls.lying_still),
        "body, struggling": (body, help_calls.struggling),
    }
    figures = []
    for case, (falls, aftermath) in cases.items():
        down = help_calls.staying_down(falls, aftermath)
        name = f"needs_help within 45 s, simulated aftermath: {case}"
        helped = help_calls.helped(bundle, down, "wrist" if falls is wrist else "waist")
        figures.append(share(name, helped, len(down), 0.9))
    return figures


def _getting_up(falls: Group) -> list[Figure]:
    """Trials end about 10 s after the impact, so slow risers are missed."""
    kinds = [{event.event_type for event in one.events} for one in falls.playbacks]
    found, said = (np.array([kind in each for each in kinds]) for kind in ("fall", "got_up"))
    rose = np.array([fall.recording.activity == FALL_WITH_RECOVERY for fall in falls.trials])
    return [
        Figure("got_up by the trial's end, of fallers who rose", said[found & rose].mean()),
        Figure(
            "got_up, of those who stayed down", said[found & ~rose].mean(), "", None, None, True
        ),
    ]


def _hardships(bundle: Bundle, falls: Sequence[Trial]) -> list[Figure]:
    variants = {
        "at 20 Hz and 4 g": [degraded(fall, 20, 4) for fall in falls],
        "at 20 Hz and 2 g": [degraded(fall, 20, 2) for fall in falls],
        "stream starts 2 s before": [cropped(fall, 2, 10) for fall in falls],
        "stream ends 0.3 s after": [cropped(fall, 10, 0.3) for fall in falls],
    }
    return [
        _found(f"FallAllD falls found, {name}", Group(each, play_trials(bundle, each)))
        for name, each in variants.items()
    ]


def _delays(bundle: Bundle, falls: Sequence[Trial]) -> list[Figure]:
    # The delay depends on where in a hop the impact lands.
    phases = [cropped(fall, 5 + index % 4 / 10, 12) for index, fall in enumerate(falls)]
    delays_s = np.array(tally_model(bundle, phases, chunk_s=0.1).delays_s)
    return [
        Figure("Seconds from impact to event, median", float(np.median(delays_s))),
        Figure("Share of events within 4 s", float((delays_s <= 4).mean())),
        Figure("Seconds from impact to event, most", delays_s.max(), "", None, 10, True),
    ]


def _curve(
    bundle: Bundle, falls: Group, umafall: Group, ordinary: Group, sphere: Group, gestures: Group
) -> list[Figure]:
    levels = {at: f" ({level})" for level, at in bundle.manifest.detector["thresholds"].items()}
    finding = {"wrist": Curve.of(*falls), "UMAFall": Curve.of(*umafall)}
    quiet = {"ordinary": ordinary, "SPHERE": sphere, "staged": gestures}
    alarming = {name: Curve.of(*group) for name, group in quiet.items()}
    figures = []
    for at in sorted({*_CURVE_AT, *levels}):
        about = f"At {at}{levels.get(at, '')}"
        for name, curve in finding.items():
            figures.append(share(f"{about}: {name} falls found", curve.found(at), len(curve.falls)))
        for name, curve in alarming.items():
            measure = f"{about}: false alarms an hour, {name}"
            figures.append(rate(measure, curve.false_alarms(at), curve.hours))
    return figures
