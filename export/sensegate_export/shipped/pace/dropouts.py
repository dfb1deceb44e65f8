"""Hide speed from real runs, and compare the engine's pace events with what was hidden."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from sensegate.core.playback import play
from sensegate.core.samples import Array, Samples
from sensegate.model.bundle import Bundle
from sensegate_export.shipped.pace.runs import FEATURES

DROPOUT_S = 120.0
MEASURED_S = 300.0  # before each dropout; also the span of the baseline's median
_PERIOD_S = DROPOUT_S + MEASURED_S
_PHASES = 3  # each run is played this often, with its dropouts in other places
# A relative error means nothing at a standstill.
_SLOWEST_SPEED, _SLOWEST_CADENCE = 0.8, 60.0


class Errors(NamedTuple):
    """Mean absolute errors of speed, as percentages of the hidden speed, at the same moments."""

    model: float
    baseline: float  # cadence × the median step length of the 5 minutes before the dropout


def dropout_errors(
    bundle: Bundle, runs: Sequence[Samples], channels: Collection[str] = FEATURES
) -> Errors:
    """With only `channels` sent beside speed."""
    return _errors(np.concatenate(_speeds(bundle, runs, channels), axis=1))


def error_by_run(bundle: Bundle, runs: Sequence[Samples], channels: Collection[str]) -> Array:
    """The model's error in each run that is long enough for a dropout."""
    return np.array([_errors(run).model for run in _speeds(bundle, runs, channels) if run.size])


def _errors(speeds: Array) -> Errors:
    truth, *estimates = speeds
    return Errors(*(100 * float(np.mean(np.abs(speed / truth - 1))) for speed in estimates))


def _speeds(bundle: Bundle, runs: Sequence[Samples], channels: Collection[str]) -> list[Array]:
    """Each run's true, estimated and baseline speed in its dropouts, [3, samples]."""
    trials = {
        f"{index}-{phase}": (run, _starts(run, phase))
        for index, run in enumerate(runs)
        for phase in range(_PHASES)
    }
    played = play(bundle, {name: _hide(*trial, channels) for name, trial in trials.items()})
    rows = [[np.empty((3, 0))] for _ in runs]
    for number, (name, (run, starts)) in enumerate(trials.items()):
        paces = [event for event in played[name].events if event.event_type == "pace"]
        t, said = np.array([(pace.t, pace.details["speed"]) for pace in paces]).reshape(-1, 2).T
        rows[number // _PHASES] += [_compare(run, start, t, said) for start in starts]
    return [np.concatenate(own, axis=1) for own in rows]


def _starts(run: Samples, phase: int) -> Array:
    t = run.stamps()
    first = t[0] + MEASURED_S + phase * _PERIOD_S / _PHASES
    return np.arange(first, t[-1] - DROPOUT_S, _PERIOD_S)


def _hide(run: Samples, starts: Array, channels: Collection[str]) -> Samples:
    t = run.stamps()
    hidden = ((t[:, None] >= starts) & (t[:, None] < starts + DROPOUT_S)).any(axis=1)
    sent = {name: run.column(name) for name in channels}
    return Samples({**sent, "speed": np.where(hidden, np.nan, run.column("speed"))}, t=t)


def _compare(run: Samples, start: float, event_t: Array, said: Array) -> Array:
    """The true, the model's and the baseline's speed in one dropout, [3, samples].

    Every sample in motion counts, against the latest event, so a missing event costs too.
    """
    t, speed, cadence = run.stamps(), run.column("speed"), run.column("cadence")
    moving = (speed > _SLOWEST_SPEED) & (cadence > _SLOWEST_CADENCE)
    before = moving & (t >= start - MEASURED_S) & (t < start)
    during = moving & (t >= start) & (t < start + DROPOUT_S)
    if not before.any():
        return np.empty((3, 0))
    shown = np.append(0.0, said)[event_t.searchsorted(t[during], side="right")]
    baseline = cadence[during] * np.median(speed[before] / cadence[before])
    return np.array([speed[during], shown, baseline])
