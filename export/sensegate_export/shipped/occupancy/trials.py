"""A bundle's decisions in one room, with some of its sensors, beside a plain threshold."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from sensegate.core.events import Event
from sensegate.core.playback import play
from sensegate.core.samples import Array, Samples
from sensegate.model.bundle import Bundle
from sensegate.model.manifest import Manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.occupancy.rooms import CHANNELS


class Setup(NamedTuple):
    """What a room reports. A room takes part if it has the channel that is `needed`."""

    title: str
    channels: tuple[str, ...]
    needed: str
    every_s: float = 0.0


_NO_MOTION = ("temperature", "humidity", "light", "co2")
SETUPS = {
    "light": Setup("with light", _NO_MOTION, "light"),
    "no_light": Setup("without light", ("temperature", "humidity", "co2"), "co2"),
    "slow": Setup("every 10 minutes", _NO_MOTION, "light", every_s=600),
    "no_co2": Setup("without CO2", ("temperature", "humidity", "light"), "light"),
    "light_only": Setup("on light alone", ("light",), "light"),
    "co2_only": Setup("on CO2 alone", ("co2",), "co2"),
    "climate": Setup("on °C and % alone", ("temperature", "humidity"), "humidity"),
    "motion": Setup("with motion", CHANNELS, "motion"),
    "motion_co2": Setup("on motion and CO2", ("motion", "co2"), "motion"),
    "motion_only": Setup("on motion alone", ("motion",), "motion"),
}


class Outcome(NamedTuple):
    accuracy: float
    balanced_accuracy: float
    flapping: float  # changes of decision for each change of the truth


class Threshold(NamedTuple):
    """The baseline: occupied while one channel is over a fixed level, and `linger_s` after."""

    channel: str
    level: float
    linger_s: float = 0.0

    def outcome(self, recordings: Sequence[Recording], every_s: float = 0.0) -> Outcome:
        outcomes = []
        for recording in recordings:
            samples = _reports(recording, (self.channel,), every_s)
            t, above = samples.stamps(), samples.column(self.channel) > self.level
            on = t - np.maximum.accumulate(np.where(above, t, -np.inf)) <= self.linger_s
            outcomes.append(judge(recording, t, on.astype(np.float64)))
        return mean(outcomes)


def best_threshold(rooms: Iterable[Sequence[Recording]], setup: Setup) -> Threshold:
    """The channel and level with the highest mean balanced accuracy in `rooms`."""
    rooms = [room for room in rooms if setup.needed in room[0].samples.channels]
    candidates = []
    for channel in setup.channels:
        values = np.concatenate([room[0].samples.column(channel) for room in rooms])
        levels = np.unique(np.nanquantile(values, np.linspace(0.3, 0.98, 35)))
        candidates += [Threshold(channel, level) for level in levels]
    return max(candidates, key=lambda c: mean(c.outcome(room) for room in rooms).balanced_accuracy)


def try_room(
    bundle: Bundle, recordings: Sequence[Recording], setups: Mapping[str, Setup]
) -> dict[str, Outcome]:
    """By setup, the mean outcome of one room's recordings, each played from a cold start."""
    setups = {key: s for key, s in setups.items() if s.needed in recordings[0].samples.channels}
    decided = _decide(bundle, recordings, setups)
    return {
        key: mean(judge(one, *decided[f"{key}-{one.name}"]) for one in recordings) for key in setups
    }


def accuracy_by_day(bundle: Bundle, recordings: Sequence[Recording], setup: Setup) -> Array:
    """The share of samples decided rightly in each 24 hours of each recording, or its last part."""
    decided, days = _decide(bundle, recordings, {"room": setup}), []
    for one in recordings:
        t = one.samples.stamps()
        right = _standing(t, *decided[f"room-{one.name}"]) == one.labels
        day = ((t - t[0]) // 86400).astype(int)
        days.append(np.bincount(day, right) / np.bincount(day))
    return np.concatenate(days)


def _decide(
    bundle: Bundle, recordings: Sequence[Recording], setups: Mapping[str, Setup]
) -> dict[str, tuple[Array, Array]]:
    devices = {
        f"{key}-{one.name}": _reports(one, setup.channels, setup.every_s)
        for key, setup in setups.items()
        for one in recordings
    }
    return {
        device: decisions(bundle.manifest, played.events, devices[device].stamps())
        for device, played in play(bundle, devices).items()
    }


def mean(outcomes: Iterable[Outcome]) -> Outcome:
    return Outcome(*np.mean(list(outcomes), axis=0).tolist())


def decisions(manifest: Manifest, events: Sequence[Event], report_t: Array) -> tuple[Array, Array]:
    """Each with the time of the report that settled it, which can be later than its date."""
    settings = manifest.detector
    dwell_s = {"occupied": settings["on_dwell_s"], "vacant": settings["off_dwell_s"]}
    events = [event for event in events if event.event_type in dwell_s]
    events = list(dropwhile(lambda event: event.event_type == "vacant", events))  # assumed at first
    t = np.array([event.t + dwell_s[event.event_type] for event in events])
    known_t = np.append(report_t, np.inf)[report_t.searchsorted(t - 1e-3)]
    return known_t, np.array([float(event.event_type == "occupied") for event in events])


def judge(recording: Recording, decided_t: Array, occupied: Array) -> Outcome:
    """Each labelled sample against the decision that stood at its time."""
    assert recording.labels is not None
    known = ~np.isnan(recording.labels)
    truth, t = recording.labels[known], recording.samples.stamps()[known]
    said = _standing(t, decided_t, occupied)
    right = said == truth
    return Outcome(
        right.mean(),
        (right[truth == 1].mean() + right[truth == 0].mean()) / 2,
        np.count_nonzero(np.diff(said)) / np.count_nonzero(np.diff(truth)),
    )


def _standing(t: Array, decided_t: Array, occupied: Array) -> Array:
    return np.concatenate(([0.0], occupied))[decided_t.searchsorted(t + 1e-3)]


def _reports(recording: Recording, channels: Sequence[str], every_s: float) -> Samples:
    t = recording.samples.stamps()
    samples = Samples({name: recording.samples.column(name) for name in channels}, t=t)
    if every_s:
        samples = samples[np.diff((t - t[0]) // every_s, prepend=-1) > 0]
    return samples[np.flatnonzero(np.isfinite(samples.values).any(axis=1))]
