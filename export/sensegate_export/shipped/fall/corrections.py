"""What five `false_alarm` commands do for people whom the model never saw."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.random import Generator

from sensegate.core.channels import AXES
from sensegate.core.engine import Engine
from sensegate.core.events import Command, Event
from sensegate.core.playback import chunks
from sensegate.core.samples import Samples
from sensegate.model.bundle import Bundle
from sensegate_export.shipped import Figure
from sensegate_export.shipped.fall.trials import Trial, cropped, play_trials

CORRECTIONS = 5

_JUMPY = 0.05  # a threshold at which the real recordings hold enough false alarms to learn from
_REPEATS = 60


class Wearer:
    """One device, played one recording after another.

    With `corrects`, its first five alarms are answered together, once the fifth has come.
    """

    def __init__(self, bundle: Bundle, *, corrects: bool = False, **detector: Any) -> None:
        self.engine = Engine(bundle, detector=detector, trust_clock=True, reorder_s=0.0)
        self.corrects = corrects
        self.alarms: list[tuple[str, Event]] = []  # each with its activity
        self.clock = 0.0

    def wear(self, samples: Samples, activity: str = "") -> bool:
        """Play it after a gap, and say whether it raised an alarm."""
        before = len(self.alarms)
        t = samples.stamps() - samples.stamps()[0] + self.clock + 10
        self.clock = float(t[-1])
        for message in chunks(Samples({axis: samples.column(axis) for axis in AXES}, t=t), 8.0):
            self.engine.push("wrist", message, 0.0)
            self._hear(self.engine.poll(0.0), activity)
        self._hear(self.engine.finish(), activity)
        return len(self.alarms) > before

    def repeated(self) -> int:
        """Alarms after the first five, in an activity that one of those came from."""
        known = {activity for activity, _ in self.alarms[:CORRECTIONS]}
        return sum(activity in known for activity, _ in self.alarms[CORRECTIONS:])

    def _hear(self, events: Sequence[Event], activity: str) -> None:
        # A muted alarm comes out with its call for help if the clip ends before the wearer is up.
        muted = {event.details["incident"] for event in events if event.event_type == "needs_help"}
        asked = [event for event in events if event.event_type == "fall" and event.id not in muted]
        self.alarms += [(activity, event) for event in asked]
        if self.corrects and len(self.alarms) >= CORRECTIONS:
            self.corrects = False
            for _, event in self.alarms[:CORRECTIONS]:
                self.engine.command("wrist", Command("false_alarm", event.id))


def correction_figures(
    bundle: Bundle, others: Sequence[Trial], falls: Sequence[Trial]
) -> list[Figure]:
    """`others` hold no fall, and each person's come together."""
    people = [list(group) for _, group in groupby(others, lambda one: one.recording.subject)]
    probes = [cropped(fall, 4, 9).samples for fall in falls]
    rng = np.random.default_rng(0)
    habits = [_habit(bundle, person, rng) for person in people]
    lives = [[(one.samples, one.recording.activity) for one in person] for person in people]
    return [
        *_figures("habit", bundle, habits, probes),
        *_figures("as recorded", bundle, lives, probes, threshold=_JUMPY),
    ]


def _figures(
    name: str,
    bundle: Bundle,
    lives: Sequence[Sequence[tuple[Samples, str]]],
    falls: Sequence[Samples],
    **detector: Any,
) -> list[Figure]:
    """Over the wearers who have five alarms to correct."""
    repeated, found = np.zeros(2), []
    for life in lives:
        taught, untaught = Wearer(bundle, corrects=True, **detector), Wearer(bundle, **detector)
        for samples, activity in life:
            untaught.wear(samples, activity)
        if len(untaught.alarms) < CORRECTIONS:
            continue
        for samples, activity in life:
            taught.wear(samples, activity)
        repeated += taught.repeated(), untaught.repeated()
        found.append(np.mean([taught.wear(fall) for fall in falls]))
    if not repeated[1]:
        return []
    stranger = Wearer(bundle, **detector)
    lost = 100 * (np.mean([stranger.wear(fall) for fall in falls]) - np.array(found))
    about = f"5 corrections, {name}"
    left, before = repeated.tolist()
    return [
        Figure(f"{about}: wearers", len(found)),
        Figure(f"{about}: repeated false alarms", left, "no corrections", before, before / 2, True),
        Figure(f"{about}: points of falls lost", lost.mean(), target=2, lower_is_better=True),
        Figure(f"{about}: the same, worst wearer", lost.max(), lower_is_better=True),
    ]


def _habit(bundle: Bundle, person: Sequence[Trial], rng: Generator) -> list[tuple[Samples, str]]:
    """The person's most fall-like real movement, again and again, never quite the same."""
    played = play_trials(bundle, person)
    trial, worst = max(zip(person, played, strict=True), key=lambda pair: pair[1].y.max())
    # The score peaks up to 6 s after the movement that it is about.
    moment = cropped(Trial(trial.recording, float(worst.t[worst.y.argmax()])), 11, 4).samples
    return [(repeat(moment, rng), "habit") for _ in range(_REPEATS)]


def repeat(samples: Samples, rng: Generator) -> Samples:
    """At another tempo and strength, and with the wrist turned by some 15 degrees."""
    xyz = samples.select(AXES)
    xyz = xyz.mean(axis=0) + (xyz - xyz.mean(axis=0)) * rng.uniform(0.9, 1.2)
    twist = np.cross(rng.normal(0, 0.08, 3), np.eye(3))
    xyz = xyz @ np.linalg.solve(np.eye(3) - twist, np.eye(3) + twist)
    t = (samples.stamps() - samples.stamps()[0]) * rng.uniform(0.87, 1.15)
    return Samples(dict(zip(AXES, (xyz + rng.normal(0, 0.2, xyz.shape)).T, strict=True)), t=t)
