"""A room's or a run's events as panels: which state held when, and at what pace."""

import math
from collections.abc import Sequence

import numpy as np

from sensegate.core.detectors.base import DetectorSettings
from sensegate.core.detectors.presence import PresenceSettings
from sensegate.core.events import Event
from sensegate.core.samples import Array
from sensegate.picture.panels import Line, Panel

_UNHEALTHY = ("silent", "fault")
_PACE_STEPS_S = (5, 10, 15, 30, 60, 120, 300, 600)


def timeline_panels(events: Sequence[Event], end: float, settings: DetectorSettings) -> list[Panel]:
    """One device's `events`, oldest first. Its latest state is taken to hold until `end`."""
    changes = _changes(events, settings)
    if all(state in (None, *_UNHEALTHY) for _, state in changes) and not (
        changes and isinstance(settings, PresenceSettings)
    ):
        return []
    spans: dict[str, list[float]] = {}
    for (start, state), (stop, _) in zip(changes, [*changes[1:], (end, None)], strict=True):
        if state is not None and (stop > start or state not in _UNHEALTHY):
            spans.setdefault(state, []).extend((start, stop, stop))
    lanes = [
        Line(state, np.array(spans[state]), np.resize([row, row, np.nan], len(spans[state])))
        for row, state in enumerate(sorted(spans, key=lambda name: (name in _UNHEALTHY, name)))
    ]
    return [Panel("State", lanes, scale="lanes"), *_pace(events)] if lanes else []


def _changes(events: Sequence[Event], settings: DetectorSettings) -> list[tuple[float, str | None]]:
    """When each state began. While a device is silent or at fault, that hides its decisions."""
    changes: list[tuple[float, str | None]] = []
    decided = trouble = None
    for event in events:
        if event.event_type in _UNHEALTHY:
            trouble = event
        elif event.event_type == "recovered":
            trouble = None
        elif (decision := _decision(event, settings)) is None:
            continue
        else:
            decided = decision
            # A device that the gateway had forgotten comes back with no `recovered`.
            if trouble and trouble.event_type == "silent" and event.t > trouble.t:
                trouble = None
        state = trouble.event_type if trouble else decided
        if not changes or changes[-1][1] != state:
            changes.append((event.t, state))
    return changes


def _decision(event: Event, settings: DetectorSettings) -> str | None:
    if isinstance(settings, PresenceSettings):
        return event.event_type if event.event_type in settings.event_types() else None
    if event.event_type == "stopped":
        return "stopped"
    field = {"activity": "activity", "pace": "source"}.get(event.event_type)
    return event.details.get(field) if field else None


def _pace(events: Sequence[Event]) -> list[Panel]:
    shown = [each for each in events if each.event_type in ("pace", "stopped", *_UNHEALTHY)]
    pace = np.array([each.details.get("pace_s_per_km") for each in shown], np.float64)
    if not np.isfinite(pace).any():
        return []
    line = Line("pace", np.array([each.t for each in shown]), pace)
    return [Panel("Pace", [line], "min/km", "pace", ticks=_pace_ticks(pace))]


def _pace_ticks(pace: Array) -> list[int]:
    """Three to seven round paces that span the running. A walk or a stop goes off the chart."""
    fast, median, slow = np.nanpercentile(pace, (1, 50, 97)).tolist()
    fast, slow = fast - 5, min(slow, 1.35 * median) + 5
    step_s = next((each for each in _PACE_STEPS_S if 5 * each >= slow - fast), _PACE_STEPS_S[-1])
    return [step_s * n for n in range(math.floor(fast / step_s), math.ceil(slow / step_s) + 1)]
