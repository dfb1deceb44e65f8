"""Recordings as one PNG: the dashboard's panels, drawn by matplotlib."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from sensegate.core.detectors.base import DetectorSettings, Trace
from sensegate.core.events import Event, iso_time
from sensegate.core.playback import Played
from sensegate.model.manifest import Manifest
from sensegate.picture.panels import (
    Line,
    Panel,
    Rows,
    example_panels,
    minutes,
    score_panel,
    signal_panels,
    thinned,
)
from sensegate.picture.timeline import timeline_panels

MAX_RECORDINGS = 8
MAX_CLOSE_UPS = 3
MAX_NAMED_MARKS = 12

_COLOURS = ("#1d5fd1", "#0b7f6b", "#8a3fc2", "#b95f00", "#c22a7a", "#4c5666")
_DASHES = ((), (4, 1.5), (1, 1), (5, 1.5, 1, 1.5), (2, 3), (9, 1.5))
_RED, _AMBER, _GREY = "#b3171f", "#ffb020", "#586374"
_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60))
_Y2K = 946_684_800  # earlier stamps count from a boot or a start, and name no date
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # or a dollar sign in a device's name would start a formula
    "figure.constrained_layout.w_pad": 0.12,
    "figure.constrained_layout.h_pad": 0.06,
    "font.size": 9,
    "axes.grid": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "grid.color": "#ebeef3",
    "legend.frameon": False,
    "legend.loc": "lower right",
    "legend.borderaxespad": 0,
}


class _Axis(NamedTuple):
    zero: float
    unit_s: float


class Plot:
    """Give `keep` to `play` as its `on_trace`, and then `save` what was played."""

    def __init__(self, manifest: Manifest, settings: DetectorSettings) -> None:
        self._manifest, self._settings = manifest, settings
        self._steps: dict[str, list[Rows]] = defaultdict(list)

    def keep(self, device: str, trace: Trace) -> None:
        new = slice(trace.start, None)
        self._steps[device].append(Rows(trace.t[new].copy(), trace.x[new].copy()))

    def figure(self, played: Mapping[str, Played], model: str) -> Figure:
        panels = {device: self._panels(device, result) for device, result in played.items()}
        heights = [0.9 + 1.5 * len(panels[d]) + 2.7 * bool(played[d].examples) for d in played]
        figure = Figure((12, sum(heights)), dpi=110, layout="constrained")
        parts = figure.subfigures(len(played), squeeze=False, height_ratios=heights)[:, 0]
        for part, (device, result) in zip(parts, played.items(), strict=True):
            part.suptitle(f"{device} through {model}", x=0.01, ha="left", size=13, weight="bold")
            _draw_recording(part, panels[device], result)
        return figure

    def save(self, played: Mapping[str, Played], model: str, path: Path) -> None:
        with matplotlib.rc_context(_STYLE):
            self.figure(played, model).savefig(path, format="png")

    def _panels(self, device: str, played: Played) -> list[Panel]:
        panels = [score_panel(Rows(played.t, played.y), self._manifest, self._settings)]
        if not len(played.t):
            return panels
        steps = Rows(*map(np.concatenate, zip(*self._steps[device], strict=True)))
        events = sorted(played.events, key=lambda event: event.t)
        timeline = timeline_panels(events, float(played.t[-1]), self._settings)
        return [*timeline, *panels, *signal_panels(steps, self._manifest)]


def _draw_recording(part: SubFigure, panels: list[Panel], played: Played) -> None:
    times = [*played.t[:1].tolist(), *played.t[-1:].tolist(), *(each.t for each in played.events)]
    start, end = min(times, default=0.0), max(times, default=0.0)
    unit, unit_s = next((each for each in _UNITS if end - start >= 3 * each[1]), ("seconds", 1))
    axis = _Axis(start, unit_s)
    examples = sorted(played.examples, key=lambda each: -each.event.details.get("score", 0))
    examples = sorted(examples[:MAX_CLOSE_UPS], key=lambda each: each.event.t)
    ratios = [1.0] * len(panels) + [1.6] * bool(examples)
    grid = part.add_gridspec(len(ratios), max(len(examples), 1), height_ratios=ratios)
    marks = [event for event in played.events if _is_marked(event)]

    for row, panel in enumerate(panels):
        axes = part.add_subplot(grid[row, :])
        _draw_panel(axes, panel, axis)
        _mark(axes, marks, axis, named=row == 0)
        axes.set_xlim(0, max(end - start, 1) / unit_s)
        axes.tick_params(labelbottom=row == len(panels) - 1)
    axes.set_xlabel(f"{unit} from {iso_time(start) if start > _Y2K else 'the start'}")
    if not len(played.t):
        axes.set_xlabel("no samples reached the model: the events say why")

    for column, example in enumerate(examples):
        axes = part.add_subplot(grid[-1, column])
        _draw_panel(axes, example_panels(example)[0], _Axis(0.0, 1.0))
        alarm = example.event
        at = f"{alarm.event_type.replace('_', ' ')} at {(alarm.t - start) / unit_s:.1f} {unit}"
        score = f", score {alarm.details['score']:.2f}" if "score" in alarm.details else ""
        axes.set(xlabel=f"seconds from the {at}{score}", xmargin=0)
        if len(examples) > 1:  # the legend needs the title's room
            axes.set_title("")


def _is_marked(event: Event) -> bool:
    return event.alarm or "incident" in event.details or event.event_type == "fault"


def _draw_panel(axes: Axes, panel: Panel, axis: _Axis) -> None:
    axes.set_title(f"{panel.title} ({panel.unit})" if panel.unit else panel.title)
    lanes = panel.scale == "lanes"
    named: dict[str, Artist] = {}
    for index, line in enumerate(thinned(panel).lines):
        x, y = (line.t - axis.zero) / axis.unit_s, line.values
        [drawn] = axes.plot(x, y, color=_COLOURS[index % len(_COLOURS)], solid_capstyle="butt")
        if lanes:
            drawn.set_linewidth(min(45 / len(panel.lines), 16))
        else:
            drawn.set(linewidth=1.1, dashes=_DASHES[index % len(_DASHES)])
            named |= {line.name: drawn} if len(panel.lines) > 1 else {}
    for name, value in panel.thresholds.items():
        named[f"{name} {value:g}"] = axes.axhline(value, color=_RED, linewidth=1, linestyle="--")
    if panel.attention:
        named["attention"] = _shade(axes, panel.attention)
    if named:
        axes.legend([*named.values()], [*named], ncols=7, bbox_to_anchor=(1, 1))
    _scale(axes, panel)


def _scale(axes: Axes, panel: Panel) -> None:
    if panel.scale == "probability":
        axes.set_ylim(-0.04, 1.04)
    elif panel.scale == "lanes":
        axes.set_yticks(range(len(panel.lines)), [line.name for line in panel.lines])
        axes.set_ylim(len(panel.lines) - 0.5, -0.5)
    elif panel.scale == "pace":
        axes.set_yticks(panel.ticks, [*map(minutes, panel.ticks)])
        axes.set_ylim(panel.ticks[-1], panel.ticks[0])


def _shade(axes: Axes, attention: Line) -> Artist:
    height = attention.values / max(float(attention.values.max()), 1e-9)
    on_axes = axes.get_xaxis_transform()
    return axes.fill_between(
        attention.t, height, step="mid", color=_AMBER, alpha=0.4, lw=0, transform=on_axes
    )


def _mark(axes: Axes, events: list[Event], axis: _Axis, named: bool) -> None:
    for event in events:
        x = (event.t - axis.zero) / axis.unit_s
        colour = _RED if event.alarm else _GREY
        axes.axvline(x, color=colour, linewidth=0.9, alpha=0.7, zorder=1.8)
        if named and len(events) <= MAX_NAMED_MARKS:
            label = event.event_type.replace("_", " ")
            on_axes = axes.get_xaxis_transform()
            axes.text(x, 0.12, label, color=colour, rotation=90, ha="right", transform=on_axes)
