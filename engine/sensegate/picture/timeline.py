"""A room's or a run's events as panels: which state held when, and at what pace."""

from collections.abc import Sequence

import numpy as np

from sensegate.core.detectors.base import DetectorSettings
from sensegate.core.detectors.presence import PresenceSettings
from sensegate.core.events import Event
from sensegate.picture.panels import Line, Panel

_UNHEARD = ("silent", "fault")


def timeline_panels(events: Sequence[Event], end: float, settings: DetectorSettings) -> list[Panel]:
    """One device's `events`, oldest first. Its latest state is taken to hold until `end`."""
    changes = _changes(events, settings)
    if all(state in (None, *_UNHEARD) for _, state in changes):
        return []
    spans: dict[str, list[float]] = {}
    for (start, state), (stop, _) in zip(changes, [*changes[1:], (end, None)], strict=True):
        if state is not None and (stop > start or state not in _UNHEARD):
            spans.setdefault(state, []).extend((start, stop, stop))
    lanes = [
        Line(state, np.array(spans[state]), np.resize([row, row, np.nan], len(spans[state])))
        for row, state in enumerate(sorted(spans, key=lambda name: (name in _UNHEARD, name)))
    ]
    return [Panel("State", lanes, scale="lanes"), *_pace(events)]


def _changes(events: Sequence[Event], settings: DetectorSettings) -> list[tuple[float, str | None]]:
    """While a device is unheard, its last decision is not drawn as if it still held."""
    changes: list[tuple[float, str | None]] = []
    decided = None
    for event in events:
        if event.event_type in _UNHEARD:
            state: str | None = event.event_type
        elif event.event_type == "recovered":
            state = decided
        elif (decision := _decision(event, settings)) is not None:
            state = decided = decision
        else:
            continue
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
    shown = [each for each in events if each.event_type in ("pace", "stopped", *_UNHEARD)]
    pace = np.array([each.details.get("pace_s_per_km") for each in shown], np.float64)
    if not np.isfinite(pace).any():
        return []
    line = Line("pace", np.array([each.t for each in shown]), pace)
    return [Panel("Pace", [line], "min/km", "pace")]
