"""A run's distance, time and splits, added up from a runner's events."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from sensegate.core.events import Event

BETWEEN_RUNS_S = 1800.0


class RunSplit(NamedTuple):
    at_m: float  # from the start of the run
    duration_s: float
    pace_s_per_km: float
    estimated: bool


class RunTotals(NamedTuple):
    distance_m: float
    moving_s: float
    splits: list[RunSplit]

    @property
    def pace_s_per_km(self) -> float:
        return 1000 * self.moving_s / self.distance_m


def last_run(events: Sequence[Event]) -> Sequence[Event]:
    """The events since the last long break between two paces. All of them if there is none."""
    paces = [event.t for event in events if event.event_type == "pace"]
    starts = [after for before, after in pairwise(paces) if after - before > BETWEEN_RUNS_S]
    return [event for event in events if event.t >= starts[-1]] if starts else events


def add_up(events: Sequence[Event], every_s: float) -> RunTotals | None:
    """Splits are exact. What no split covers is added up from the paces, `every_s` apart."""
    steps = [each for each in events if each.event_type in ("pace", "split", "stopped")]
    distance_m = moving_s = speed = 0.0
    split_at_m = split_at_s = 0.0  # where the current split began
    splits = []
    for before, event in pairwise([*steps[:1], *steps]):
        # A longer wait for the next pace means that the runner stood, or samples were lost.
        elapsed_s = min(event.t - before.t, max(every_s, 1.0)) if speed else 0.0
        distance_m, moving_s = distance_m + speed * elapsed_s, moving_s + elapsed_s
        if event.event_type != "split":
            speed = event.details.get("speed", 0.0)
            continue
        details = event.details
        length_m = details["distance_m"] / details["split"]
        # After a long stop the detector counts from 1 again, and drops the split that was begun.
        if details["split"] > 1 or distance_m - split_at_m < 1.05 * length_m:
            distance_m, moving_s = split_at_m + length_m, split_at_s + details["duration_s"]
        split_at_m, split_at_s = distance_m, moving_s
        estimated = details["source"] == "estimated"
        splits.append(
            RunSplit(distance_m, details["duration_s"], details["pace_s_per_km"], estimated)
        )
    return RunTotals(distance_m, moving_s, splits) if distance_m else None
