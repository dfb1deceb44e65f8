"""Where two models' events for one device disagree. No I/O."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sensegate.core.detectors.presence import PresenceSettings
from sensegate.core.settings import StreamSettings

TOLERANCE_S = 3.0  # or five steps, on a slow grid
TOLERANCE = 0.1  # between two numbers, as a share of the larger

# For each kind of detector that reports a running decision, the event's field that holds it.
_READINGS = {"activity": "activity", "pace": "speed", "value": "value"}

Published = dict[str, Any]
Spans = Sequence[tuple[float, float]]
Reading = bool | str | float


class Side(NamedTuple):
    """One model's events, oldest first."""

    events: list[Published]
    settings: StreamSettings


class Disagreement(NamedTuple):
    """At a moment, one side has an event and the other None. Over a stretch, each has its last."""

    t: float
    seconds: float | None
    first: Published | None
    shadow: Published | None


class Comparison(NamedTuple):
    disagreements: list[Disagreement]
    shared: int | None  # events that both gave; None where states were compared


def compare(first: Side, shadow: Side, spans: Spans) -> Comparison:
    """Only within `spans`: what the shadow never scored, it can't have missed."""
    slowest_hz = min(side.settings.manifest.rate_hz for side in (first, shadow))
    tolerance_s = max(TOLERANCE_S, 5 / slowest_hz)
    kind = first.settings.detector_kind
    has_states = kind == shadow.settings.detector_kind and (kind == "presence" or kind in _READINGS)
    if has_states and not first.settings.has_alarms:
        stretches = _differing_states(first, shadow, spans)
        return Comparison([each for each in stretches if (each.seconds or 0) > tolerance_s], None)
    return _unmatched_events(_onsets(first), _onsets(shadow), spans, tolerance_s)


def _onsets(side: Side) -> list[Published]:
    """The events that start something, and not those that follow from them."""
    detector = side.settings.detector
    if isinstance(detector, PresenceSettings):
        types = [detector.on_event]
    else:
        types = [name for name, role in detector.roles().items() if role == "alarm"]
    return [each for each in side.events if each["event_type"] in (types or detector.event_types())]


def _unmatched_events(
    first: list[Published], shadow: list[Published], spans: Spans, tolerance_s: float
) -> Comparison:
    def scored(event: Published) -> bool:
        return any(start - 1e-3 <= event["t"] <= end + 1e-3 for start, end in spans)

    # Two models may name their one kind of alarm differently.
    one_kind = all(len({each["event_type"] for each in side}) <= 1 for side in (first, shadow))
    times, spare = [each["t"] for each in shadow], dict(enumerate(shadow))
    found, shared = [], 0
    for event in first:
        t, kind = event["t"], event["event_type"]
        near = range(bisect_left(times, t - tolerance_s), bisect_right(times, t + tolerance_s))
        alike = [n for n in near if n in spare and (one_kind or spare[n]["event_type"] == kind)]
        if alike:
            del spare[alike[0]]
            shared += scored(event)
        elif scored(event):
            found.append(Disagreement(t, None, event, None))
    found += [Disagreement(each["t"], None, None, each) for each in spare.values() if scored(each)]
    return Comparison(sorted(found, key=lambda each: each.t), shared)


def _differing_states(first: Side, shadow: Side, spans: Spans) -> Iterator[Disagreement]:
    changes = [list(_changes(side)) for side in (first, shadow)]
    times = [[event["t"] for event, _ in side] for side in changes]
    moments = sorted({*times[0], *times[1]})
    for start, end in spans:
        current: Disagreement | None = None
        inside = moments[bisect_right(moments, start) : bisect_left(moments, end)]
        for t, until in pairwise([start, *inside, end]):
            one, other = (bisect_right(side, t) - 1 for side in times)
            if min(one, other) >= 0 and not _agree(changes[0][one][1], changes[1][other][1]):
                current = current or Disagreement(t, 0, changes[0][one][0], changes[1][other][0])
                current = current._replace(seconds=round(until - current.t, 3))
            elif current:
                yield current
                current = None
        if current:
            yield current


def _changes(side: Side) -> Iterator[tuple[Published, Reading]]:
    detector, kind = side.settings.detector, side.settings.detector_kind
    for event in side.events:
        if isinstance(detector, PresenceSettings):
            if event["event_type"] in (detector.on_event, detector.off_event):
                yield event, event["event_type"] == detector.on_event
        elif event["event_type"] == kind:
            yield event, event[_READINGS[kind]]
        elif event["event_type"] == "stopped":
            yield event, 0.0


def _agree(one: Reading, other: Reading) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return math.isclose(one, other, rel_tol=TOLERANCE)
