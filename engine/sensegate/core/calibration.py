"""A fall threshold for a budget of false alarms, from recordings in which nobody falls."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sensegate.core.detectors import configure
from sensegate.core.detectors.base import Trace
from sensegate.core.detectors.fall import FallSettings, Placement
from sensegate.core.detectors.fall_blows import ONE_FALL_S
from sensegate.core.playback import Played, Recording, play
from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.manifest import Manifest

# A bundle's `scores` hold the share of held-out falls found at each threshold under this prefix.
CURVE = "falls_found_at_"

_HIGHEST = 0.999
_TELLING_ALARMS = 3  # seeing none where this many were allowed is 95% evidence


class Outlook(Struct, frozen=True):
    """What one threshold does."""

    threshold: float
    false_alarms: int  # in the recordings
    per_day: float
    per_day_at_most: float  # with 95% confidence, if other days are like these
    falls_found: float | None  # of held-out staged falls; a bundle gives it for the wrist alone


class Calibration(Struct, frozen=True):
    hours: float
    hours_needed: float  # to show that the budget is kept
    budget_per_day: float
    chosen: Outlook
    default: Outlook


def calibrate(
    bundle: Bundle,
    recordings: Mapping[str, Recording],
    per_day: float,
    placement: Placement = "wrist",
    progress: Callable[[int], None] | None = None,
) -> Calibration:
    """The lowest threshold at which the recordings keep the budget.

    It is never under that of high sensitivity, nor under the default if they are too short to tell.
    The recordings are played twice, and `progress` is given each count of samples done.
    """
    _, _, settings = configure(bundle.manifest, {})
    if not isinstance(settings, FallSettings):
        raise SensegateError(f"{bundle.manifest.name} is not a fall model")
    settings = replace(settings, placement=placement)
    worn: dict[str, Any] = {"placement": placement}
    high = _HighScores(min(settings.levels.high, settings.alarm_above))
    replay = partial(play, bundle, recordings, progress=progress, events_only=True)
    played = replay(detector=worn, on_trace=high.keep)
    hours = _hours(played, bundle.manifest)
    hours_needed = _TELLING_ALARMS / per_day * 24
    floor = settings.levels.high if hours >= hours_needed else settings.alarm_above
    apart_s = max(ONE_FALL_S, settings.look_back_s)
    peaks = [peak for one in high.answers() for peak in peak_scores(one, floor, apart_s)]
    peaks.sort(reverse=True)
    allowed = math.floor(per_day * hours / 24)
    threshold = floor
    if len(peaks) > allowed:
        threshold = min(math.floor(peaks[allowed] * 1000 + 1.1) / 1000, _HIGHEST)
    again = replay(detector=worn | {"threshold": threshold})
    chosen, default = (
        _outlook(
            at, each, hours, falls_found(bundle.manifest, at) if placement == "wrist" else None
        )
        for at, each in ((threshold, again), (settings.alarm_above, played))
    )
    return Calibration(hours, hours_needed, per_day, chosen, default)


class _HighScores:
    """Keeps the few answers that could be an alarm, so that days of others take no memory."""

    def __init__(self, floor: float) -> None:
        self._floor = floor
        self._kept: dict[str, list[tuple[Array, Tensor]]] = defaultdict(list)

    def keep(self, device: str, trace: Trace) -> None:
        if len(rows := np.flatnonzero(trace.y[:, -1] > self._floor)):
            self._kept[device].append((trace.t[trace.first + rows], trace.y[rows]))

    def answers(self) -> list[Played]:
        parts = (zip(*kept, strict=True) for kept in self._kept.values())
        return [Played(np.concatenate(t), np.concatenate(y)) for t, y in parts]


def _hours(played: Mapping[str, Played], manifest: Manifest) -> float:
    """The time that the model saw. A faulty sensor's quiet says nothing about a threshold."""
    for name, one in played.items():
        for event in one.events:
            if event.event_type == "fault":
                raise SensegateError(f"{name} can't be used: {event.details['cause']}")
    seconds = sum(one.steps for one in played.values()) / manifest.rate_hz
    if seconds < 60:
        raise SensegateError(
            f"{seconds:.0f} s of samples is too little: record hours of daily life"
        )
    return seconds / 3600


def peak_scores(played: Played, floor: float, apart_s: float) -> list[float]:
    """The top score of each burst over `floor`, with bursts at least `apart_s` apart."""
    scores, peaks = played.y[:, -1], []
    over = np.flatnonzero(scores > floor)
    taken = np.zeros(len(scores), bool)
    for step in over[np.argsort(-scores[over])]:
        if not taken[step]:
            peaks.append(float(scores[step]))
            start, stop = played.t.searchsorted(played.t[step] + np.array([-1, 1]) * apart_s)
            taken[start:stop] = True
    return peaks


def _outlook(
    threshold: float, played: Mapping[str, Played], hours: float, found: float | None
) -> Outlook:
    count = sum(event.event_type == "fall" for one in played.values() for event in one.events)
    # The Poisson bound, by Wilson and Hilferty's approximation of chi-squared.
    at_most = (count + 1) * (1 - 1 / (9 * (count + 1)) + 1.645 / (3 * math.sqrt(count + 1))) ** 3
    days = hours / 24
    return Outlook(threshold, count, count / days, at_most / days, found)


def falls_found(manifest: Manifest, threshold: float) -> float | None:
    curve = sorted(
        (float(key.removeprefix(CURVE)), share)
        for key, share in manifest.scores.items()
        if key.startswith(CURVE)
    )
    return float(np.interp(threshold, *np.array(curve).T)) if curve else None
