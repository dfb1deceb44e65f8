"""A device whose page is open: its latest steps, scores and events, and their charts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sensegate.core.detectors.pace import PaceSettings
from sensegate.core.events import HEALTH_EVENTS, Event
from sensegate.picture.panels import Panel, Rows, score_panel, signal_panels
from sensegate.picture.run import RunTotals, add_up, last_run
from sensegate.picture.timeline import timeline_panels
from sensegate.pipelines.live_traces import LoadedModel, Series, Update

KEPT_STEPS = 750
KEPT_EVENTS = 25_000  # a run of over a day, at a pace every 4 s
MIN_SPAN_STEPS = 250  # so that a new device's few steps don't stretch over the whole chart
TIMELINE_S = 86400.0


class Chart(NamedTuple):
    panels: list[Panel]
    start: float
    end: float


class Following:
    def __init__(self, now: float) -> None:
        self.last_shown = now
        self.has_trail = self.has_history = False
        self._steps = self._scores = Rows(np.empty(0), np.empty((0, 0)))
        self._events: dict[str, Event] = {}

    @property
    def events(self) -> list[Event]:
        """Oldest first."""
        return list(self._events.values())

    def event(self, event_id: str) -> Event | None:
        return self._events.get(event_id)

    def add_events(self, events: Iterable[Event]) -> None:
        merged = self._events | {event.id: event for event in events}
        self._events = dict(sorted(merged.items(), key=lambda item: item[1].t)[-KEPT_EVENTS:])

    def update(self, update: Update) -> None:
        self._steps = _joined(self._steps, update.steps)
        self._scores = _joined(self._scores, update.scores)
        self.has_trail = True

    def live(self, model: LoadedModel) -> Chart | None:
        manifest, steps, scores = model.manifest, self._steps, self._scores
        if steps.values.shape[1] != len(manifest.features):
            return None
        if scores.values.shape[1] != len(manifest.outputs):
            scores = Rows(np.empty(0), np.empty(0))
        settings = model.settings()
        panels = [score_panel(scores, manifest, settings), *signal_panels(steps, manifest)]
        end = float(steps.t[-1])
        count = np.clip((end - steps.t[0]) * manifest.rate_hz, MIN_SPAN_STEPS, KEPT_STEPS)
        return Chart(panels, end - float(count) / manifest.rate_hz, end)

    def timeline(self, model: LoadedModel, unix_now: float) -> Chart | None:
        """A runner's whole last run, or any other device's last day."""
        if not (events := last_run(self.events)):
            return None
        settings, start = model.settings(), events[0].t
        end = float(self._steps.t.max(initial=events[-1].t))
        health = [each.event_type for each in events if each.event_type in HEALTH_EVENTS]
        if not isinstance(settings, PaceSettings):  # a runner's silence is the end of the run
            if health[-1:] in (["fault"], ["silent"]):
                end = max(end, unix_now)
            start = max(start, end - TIMELINE_S)
        panels = timeline_panels(events, end, settings)
        return Chart(panels, min(start, end - 60), end) if panels else None

    def run(self, model: LoadedModel) -> RunTotals | None:
        if not isinstance(settings := model.settings(), PaceSettings):
            return None
        return add_up(last_run(self.events), settings.every_s)


def _joined(old: Rows, series: Series) -> Rows:
    if not series.t:
        return old
    t, values = np.array(series.t), np.array(series.rows, np.float64)
    if values.ndim != 2 or len(values) != len(t):
        raise ValueError("a series needs a row for each time")
    if values.shape[1] == old.values.shape[1]:  # else the model has changed
        earlier = old.t < t[0]
        t, values = np.concatenate((old.t[earlier], t)), np.vstack((old.values[earlier], values))
    return Rows(t[-KEPT_STEPS:], values[-KEPT_STEPS:])
