"""The activity model's figures: the events of unseen people, beside a random forest."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from sensegate.core.channels import AXES
from sensegate.core.playback import Played, play
from sensegate.core.samples import Array, Samples
from sensegate.model.bundle import Bundle
from sensegate_export.datasets.motionsense import CLASSES, RATE_HZ, read_motionsense
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped import Figure
from sensegate_export.shipped.activity.people import TEST, TRAIN, VALIDATION
from sensegate_export.shipped.forgetting import state_figures

_WINDOW = 128  # samples, for the baseline
_STATE_WINDOWS_S = {"0.5 s": 0.5, "2 s": 2, "10 s": 10}


class JoinedTrials(NamedTuple):
    """One person's trials, joined without a gap."""

    t: Array
    xyz: Array
    labels: Array


def score(data: Path, bundle: Bundle) -> list[Figure]:
    streams = join(read_motionsense(data, TEST))

    def by_person(one: Bundle) -> Array:
        played = play_streams(one, streams)
        return np.array([macro_f1({name: stream}, played) for name, stream in streams.items()])

    state = state_figures(bundle, by_person, "mean macro F1 of a person", _STATE_WINDOWS_S)
    return unseen_people(data, bundle) + state


def unseen_people(data: Path, bundle: Bundle) -> list[Figure]:
    streams = join(read_motionsense(data, TEST))
    forest = _forest(join(read_motionsense(data, TRAIN + VALIDATION)))
    variants = {
        "": streams,
        ", turned in the pocket": vary(streams, turned),
        ", at 20 Hz": vary(streams, slowed),
        ", at any angle": vary(streams, at_any_angle),
    }
    figures = [
        Figure(
            f"Macro F1, unseen people{variant}",
            macro_f1(varied, play_streams(bundle, varied)),
            "random forest, 2.6 s",
            _forest_f1(forest, varied),
            target=0.92,
        )
        for variant, varied in variants.items()
    ]
    return figures + _event_figures(streams, play_streams(bundle, streams, chunk_s=0.5))


def join(trials: Sequence[Recording]) -> dict[str, JoinedTrials]:
    """Each person's trials in an order of their own, as the recorded order is a script."""
    streams = {}
    for subject in sorted({trial.subject for trial in trials}):
        own = [trial for trial in trials if trial.subject == subject]
        own = [own[index] for index in np.random.default_rng(int(subject)).permutation(len(own))]
        xyz = np.concatenate([trial.samples.values for trial in own])
        labels = np.concatenate([np.asarray(trial.labels) for trial in own])
        streams[subject] = JoinedTrials(np.arange(len(xyz)) / RATE_HZ, xyz, labels)
    return streams


def vary(
    streams: Mapping[str, JoinedTrials], change: Callable[[JoinedTrials, int], JoinedTrials]
) -> dict[str, JoinedTrials]:
    return {name: change(stream, index) for index, (name, stream) in enumerate(streams.items())}


def turned(stream: JoinedTrials, index: int) -> JoinedTrials:
    """Another turn about the phone's long axis, either end up, in either sign convention."""
    turn = Rotation.from_euler("yx", [70 * (index + 1), 180 * (index // 2)], degrees=True)
    return stream._replace(xyz=turn.apply(stream.xyz) * (-1) ** index)


def at_any_angle(stream: JoinedTrials, index: int) -> JoinedTrials:
    turn = Rotation.from_quat(np.random.default_rng(index).normal(size=4))
    return stream._replace(xyz=turn.apply(stream.xyz) * (-1) ** index)


def slowed(stream: JoinedTrials, index: int) -> JoinedTrials:
    """The nearest samples to a 20 Hz clock, with no filter, so that impacts alias."""
    t = np.arange(0, stream.t[-1], 1 / 20)
    rows = np.round(t * RATE_HZ).astype(int)
    return JoinedTrials(t, stream.xyz[rows], stream.labels[rows])


def play_streams(
    bundle: Bundle, streams: Mapping[str, JoinedTrials], chunk_s: float | None = None
) -> dict[str, Played]:
    devices = {
        name: Samples(dict(zip(AXES, stream.xyz.T, strict=True)), t=stream.t)
        for name, stream in streams.items()
    }
    return play(bundle, devices, chunk_s=chunk_s)


def macro_f1(
    streams: Mapping[str, JoinedTrials], played: Mapping[str, Played], *, on_arrival: bool = False
) -> float:
    """Each sample takes the class of the latest event, by its `t` or by when it was published."""
    said = []
    for name, stream in streams.items():
        t, decided_t, classes = _changes(played[name])
        latest = (decided_t if on_arrival else t).searchsorted(stream.t, side="right")
        said.append(np.append(-1, classes)[latest])
    return _f1(np.concatenate([stream.labels for stream in streams.values()]), np.concatenate(said))


def _f1(labels: Array, said: Array) -> float:
    return float(f1_score(labels, said, labels=range(len(CLASSES)), average="macro"))


def _changes(played: Played) -> Array:
    """The time, the time of publication and the class of each change, [3, changes]."""
    rows = [
        (event.t, decided_t, CLASSES.index(event.details["activity"]))
        for event, decided_t in zip(played.events, played.decided_t, strict=True)
        if event.event_type == "activity"
    ]
    return np.array(rows, np.float64).reshape(-1, 3).T


def _event_figures(
    streams: Mapping[str, JoinedTrials], played: Mapping[str, Played]
) -> list[Figure]:
    delays_s, events = [], 0
    for name, stream in streams.items():
        _, decided_t, classes = _changes(played[name])
        events += len(classes)
        for row in np.flatnonzero(np.diff(stream.labels, prepend=-1)):
            later = decided_t[(decided_t >= stream.t[row]) & (classes == stream.labels[row])]
            delays_s.append(later.min(initial=np.inf) - stream.t[row])
    return [
        Figure("Macro F1, counting each event's delay", macro_f1(streams, played, on_arrival=True)),
        Figure("Median delay of a change, s", float(np.median(delays_s)), lower_is_better=True),
        Figure("Events per true change", events / len(delays_s), lower_is_better=True),
    ]


def _windows(streams: Mapping[str, JoinedTrials]) -> tuple[Array, Array]:
    """The usual statistics of each axis and of the magnitude, and each window's label."""
    features, labels = [], []
    for stream in streams.values():
        grid = np.arange(stream.t[-1] * RATE_HZ // _WINDOW * _WINDOW) / RATE_HZ
        columns = [*stream.xyz.T, np.linalg.norm(stream.xyz, axis=1)]
        x = np.reshape([np.interp(grid, stream.t, column) for column in columns], (4, -1, _WINDOW))
        quantiles = np.percentile(x, [0, 25, 50, 75, 100], axis=2)
        statistics = [x.mean(axis=2), x.std(axis=2), np.abs(np.diff(x)).mean(axis=2), *quantiles]
        features.append(np.concatenate(statistics).T)
        labels.append(stream.labels[stream.t.searchsorted(grid[_WINDOW // 2 :: _WINDOW])])
    return np.concatenate(features), np.concatenate(labels)


def _forest(streams: Mapping[str, JoinedTrials]) -> RandomForestClassifier:
    return RandomForestClassifier(50, random_state=0).fit(*_windows(streams))


def _forest_f1(forest: RandomForestClassifier, streams: Mapping[str, JoinedTrials]) -> float:
    features, labels = _windows(streams)
    return _f1(labels, forest.predict(features))
