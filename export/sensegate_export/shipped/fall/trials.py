"""Recordings through the engine, and their alarms against their falls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.playback import Played, play
from sensegate.core.samples import Samples
from sensegate.model.bundle import Bundle
from sensegate_export.datasets.impacts import FALL, impact_time
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation.events import match_events
from sensegate_export.shipped.fall.baseline import blow_then_still

TOLERANCE_S = 2.0  # between the time that an alarm names and the trial's hardest blow


class Trial(NamedTuple):
    recording: Recording
    impact_t: float | None

    @property
    def samples(self) -> Samples:
        return self.recording.samples

    def having(self, samples: Samples) -> "Trial":
        return Trial(replace(self.recording, samples=samples, labels=None), self.impact_t)


class Tally(NamedTuple):
    falls: int
    delays_s: list[float]  # of each fall that was found
    false_alarms: int  # a second alarm for one fall is one too
    hours: float

    @property
    def recall(self) -> float:
        return len(self.delays_s) / self.falls

    @property
    def precision(self) -> float:
        return len(self.delays_s) / max(len(self.delays_s) + self.false_alarms, 1)

    @property
    def f1(self) -> float:
        return 2 * len(self.delays_s) / (self.falls + len(self.delays_s) + self.false_alarms)

    @property
    def per_hour(self) -> float:
        return self.false_alarms / self.hours


def trials_of(recordings: Sequence[Recording]) -> list[Trial]:
    """Those whose truth is known."""
    known = (one for one in recordings if one.labels is not None and np.isfinite(one.labels).all())
    return [
        Trial(one, impact_time(one.samples, one.labels) if one.activity.startswith(FALL) else None)
        for one in known
    ]


def falls_of(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.impact_t is not None]


def others_of(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.impact_t is None]


def is_ordinary(trial: Trial) -> bool:
    """False for the two sports of DSADS that are made of leaps and blows."""
    return trial.recording.activity not in ("jumping", "basketball")


def degraded(trial: Trial, rate_hz: float, range_g: float) -> Trial:
    """As a cheap sensor would give it: sampled with no filter, and clipped."""
    t = trial.samples.stamps()
    grid = np.arange(t[0], t[-1], 1 / rate_hz)
    values = trial.samples.select(AXES)[t.searchsorted(grid)]
    clipped = values.clip(-range_g * GRAVITY, range_g * GRAVITY)
    return trial.having(Samples(dict(zip(AXES, clipped.T, strict=True)), t=grid))


def cropped(trial: Trial, before_s: float, after_s: float) -> Trial:
    """A fall's trial, started late or ended early."""
    since_s = trial.samples.stamps() - (trial.impact_t or 0.0)
    return trial.having(trial.samples[(since_s >= -before_s) & (since_s <= after_s)])


def play_trials(
    bundle: Bundle, trials: Sequence[Trial], chunk_s: float | None = None, **detector: Any
) -> list[Played]:
    devices = {str(index): trial.samples for index, trial in enumerate(trials)}
    return list(play(bundle, devices, detector=detector, chunk_s=chunk_s).values())


def tally_model(
    bundle: Bundle, trials: Sequence[Trial], chunk_s: float | None = None, **detector: Any
) -> Tally:
    return tally_played(trials, play_trials(bundle, trials, chunk_s, **detector))


def tally_played(trials: Sequence[Trial], playbacks: Sequence[Played]) -> Tally:
    alarms = [
        [
            (event.t, decided_t)
            for event, decided_t in zip(played.events, played.decided_t, strict=True)
            if event.event_type == "fall"
        ]
        for played in playbacks
    ]
    return _tally(trials, alarms)


def tally_baseline(trials: Sequence[Trial], **options: float) -> Tally:
    alarms = [[(t, t) for t in blow_then_still(trial.samples, **options)] for trial in trials]
    return _tally(trials, alarms)


def _tally(trials: Sequence[Trial], alarms: Sequence[list[tuple[float, float]]]) -> Tally:
    """`alarms` has, for each trial, the time that each names and the time it was decided."""
    delays_s: list[float] = []
    for trial, raised in zip(trials, alarms, strict=True):
        if trial.impact_t is not None and raised:
            named, decided = zip(*raised, strict=True)
            truth = [trial.impact_t] * 2
            delay_s = match_events(truth, named, tolerance_s=TOLERANCE_S, decided=decided).delays_s
            delays_s += delay_s[np.isfinite(delay_s)].tolist()
    hours = sum(float(np.ptp(trial.samples.stamps())) for trial in trials) / 3600
    return Tally(len(falls_of(trials)), delays_s, sum(map(len, alarms)) - len(delays_s), hours)
