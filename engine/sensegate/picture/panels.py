"""Steps, scores and attention as panels that share a time axis. Nothing here draws."""

import math
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sensegate.core.channels import AXES, CHANNELS
from sensegate.core.detectors.base import DetectorSettings
from sensegate.core.detectors.presence import PresenceSettings
from sensegate.core.examples import Example
from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Manifest

MAX_POINTS = 4000  # of a line; more than a chart has pixels


class Line(Struct, frozen=True):
    name: str
    t: Array
    values: Array  # NaN breaks the line


class Panel(Struct, frozen=True):
    """A `probability` runs from 0 to 1, a `pace` is seconds, and `lanes` give each line a row."""

    title: str
    lines: list[Line]
    unit: str = ""
    scale: Literal["linear", "probability", "pace", "lanes"] = "linear"
    thresholds: dict[str, float] = {}
    attention: Line | None = None
    ticks: list[int] = []  # of a `pace`, whose axis runs from the first to the last


class Rows(NamedTuple):
    t: Array  # [rows]
    values: Array | Tensor  # [rows, columns]


def signal_panels(steps: Rows, manifest: Manifest) -> list[Panel]:
    units = {feature.name: feature.unit for feature in manifest.features}
    return _by_channel(_lines(steps, manifest.channels, manifest.gap_s), units)


def score_panel(scores: Rows, manifest: Manifest, settings: DetectorSettings) -> Panel:
    lines = _lines(scores, manifest.outputs, manifest.gap_s)
    if manifest.task == "regression":
        unit = _unit(manifest.outputs[0]) if len(lines) == 1 else ""
        return Panel("Model's answer", lines, unit)
    lines = lines[-1:] if manifest.task == "binary" else lines
    return Panel("Model's score", lines, scale="probability", thresholds=_thresholds(settings))


def example_panels(example: Example) -> list[Panel]:
    """The signals around an alarm under the model's attention, in seconds from the alarm."""
    steps = Rows(example.t - example.event.t, example.x)
    panels = _by_channel(_lines(steps, example.channels, np.inf), {})
    t, weights = np.array(example.attention_t) - example.event.t, np.array(example.attention)
    attention = Line("attention", t, weights) if len(t) else None
    return [replace(panel, attention=attention) for panel in panels]


def thinned(panel: Panel) -> Panel:
    """With no more points than can be seen."""
    if panel.scale == "lanes":
        return panel
    attention = panel.attention and _extremes(panel.attention)
    return replace(panel, lines=[*map(_extremes, panel.lines)], attention=attention)


def minutes(seconds: float) -> str:
    whole, rest = divmod(round(seconds), 60)
    return f"{whole}:{rest:02}"


def _thresholds(settings: DetectorSettings) -> dict[str, float]:
    if isinstance(settings, PresenceSettings):
        return {
            f"{settings.on_event} above": settings.on_above,
            f"{settings.off_event} below": settings.off_below,
        }
    alarm_above = getattr(settings, "alarm_above", None)
    return {} if alarm_above is None else {"alarm above": alarm_above}


def _lines(rows: Rows, names: tuple[str, ...], gap_s: float) -> list[Line]:
    """A line is broken at a gap, so that missing samples never look like calm ones."""
    breaks = np.flatnonzero(np.diff(rows.t) > gap_s) + 1
    t = np.insert(rows.t, breaks, rows.t[breaks])
    values = rows.values.astype(np.float64).reshape(len(rows.t), len(names))
    values = np.insert(values, breaks, np.nan, axis=0)
    return [Line(name, t, column) for name, column in zip(names, values.T, strict=True)]


def _by_channel(lines: list[Line], units: dict[str, str]) -> list[Panel]:
    """The three axes share a panel. A channel that the device doesn't send has none."""
    groups: dict[str, list[Line]] = {}
    for line in lines:
        if np.isfinite(line.values).any():
            groups.setdefault(_title(line.name), []).append(line)
    return [
        Panel(title, group, units.get(group[0].name) or _unit(group[0].name))
        for title, group in groups.items()
    ]


def _title(channel: str) -> str:
    if channel in AXES:
        return "Acceleration"
    return "CO₂" if channel == "co2" else channel.replace("_", " ").capitalize()


def _unit(channel: str) -> str:
    return CHANNELS[channel].unit if channel in CHANNELS else ""


def _extremes(line: Line) -> Line:
    """Each stretch's lowest, highest and first absent value, so that no peak or gap is lost."""
    if len(values := line.values) <= MAX_POINTS:
        return line
    width = math.ceil(3 * len(values) / MAX_POINTS)
    stretches = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    absent = np.isnan(stretches)
    lowest = np.where(absent, np.inf, stretches).argmin(axis=1)
    highest = np.where(absent, -np.inf, stretches).argmax(axis=1)
    kept = np.array([lowest, highest, absent.argmax(axis=1)]) + width * np.arange(len(stretches))
    kept = np.unique(np.minimum(kept, len(values) - 1))
    return Line(line.name, line.t[kept], values[kept])
