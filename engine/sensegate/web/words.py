"""States, events and numbers in a person's words."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sensegate.core.channels import GRAVITY
from sensegate.core.events import Event
from sensegate.model.manifest import Manifest
from sensegate.picture.panels import Panel, minutes
from sensegate.pipelines.live_traces import Model
from sensegate.web.device_list import Row
from sensegate.web.messages import State

_TITLES = {
    "unresponsive": "Not moving after a fall",
    "silent": "Went silent",
    "fault": "Sensor fault",
}
_SPANS = (("d", 86400, 2), ("h", 3600, 1), ("min", 60, 1))  # a unit, and from how many it is used


def sentence(text: str) -> str:
    """Unlike `capitalize`, this leaves the rest as it is."""
    return text[:1].upper() + text[1:]


def closed(text: str) -> str:
    return sentence(text if text.endswith((".", "?")) else f"{text}.")


def heading(name: str) -> str:
    return sentence(name.replace("_", " "))


def title(event: Event) -> str:
    return _TITLES.get(event.event_type) or heading(event.event_type)


def detail(event: Event) -> str:
    details = event.details
    score = details.get("score")
    parts = [_measure(details), details.get("cause"), score is not None and f"score {score:.2f}"]
    return sentence(", ".join(part for part in parts if part))


def decision(state: State, model: Model | None) -> str:
    if state.down is not None:
        return "Down after a fall" if state.down else "No fall"
    if state.occupied is not None or state.active is not None:
        settings = model.detector if model else {}
        on, off = settings.get("on_event", "occupied"), settings.get("off_event", "vacant")
        return heading(on if state.occupied or state.active else off)
    measured = {name: getattr(state, name) for name in state.__struct_fields__}
    resting = "Not running" if model and model.detector["kind"] == "pace" else "No decision yet"
    return sentence(_measure(measured)) or resting


def wearer(row: Row) -> str:
    """What is known of the person since their alarm."""
    if row.health != "ok" or row.device.state is None:
        return "The sensor can't tell how they are now."
    return "They have not got up." if row.device.state.down else "They seem to be moving again."


def ago(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return "–"
    for unit, length_s, least in _SPANS:
        if seconds >= least * length_s:
            return f"{seconds // length_s:.0f} {unit} ago"
    return f"{int(seconds)} s ago" if seconds >= 3 else "just now"


def rate(rate_hz: float | None) -> str:
    if not rate_hz:
        return "–"
    if rate_hz >= 0.95:
        return f"{rate_hz:.0f} Hz" if rate_hz >= 9.95 else f"{rate_hz:.2g} Hz"
    period_s = 1 / rate_hz
    return f"every {period_s:.2g} s" if period_s < 59.5 else f"every {period_s / 60:.0f} min"


def steps(count: int) -> str:
    return "1 step" if count == 1 else f"{count} steps"


def channels(manifest: Manifest) -> str:
    features = manifest.features
    return ", ".join(f"{each.name} ({each.unit})" if each.unit else each.name for each in features)


def summary(panel: Panel) -> str:
    """A chart, for someone who can't see it."""
    if panel.scale == "lanes":
        return f"A timeline of: {', '.join(line.name for line in panel.lines)}"
    spell = minutes if panel.scale == "pace" else plain
    known = {line.name: line.values[np.isfinite(line.values)].tolist() for line in panel.lines}
    ranges = [
        f"{name} from {spell(min(values))} to {spell(max(values))}, last {spell(values[-1])}"
        for name, values in known.items()
        if values
    ]
    return f"{panel.title} {panel.unit}: {'; '.join(ranges) or 'nothing yet'}"


def account(panel: Panel) -> str:
    """What an example's panel shows."""
    felt = np.linalg.norm([line.values for line in panel.lines], axis=0)
    blow = f"The hardest blow was {np.nanmax(felt) / GRAVITY:.1f} g, after resampling."
    if panel.attention is None:
        return f"{blow} This model gave no attention weights."
    t = panel.attention.t[panel.attention.values.argmax()]
    when = f"{abs(t):.1f} s {'after' if t > 0 else 'before'}" if abs(t) >= 0.05 else "at"
    return (
        f"{blow} The shading is the weight that the model gave each moment, and it is greatest "
        f"{when} the impact. It shows where the model looked, and is no proof of a fall."
    )


def plain(value: object) -> str:
    """A setting's or a detail's value."""
    match value:
        case None:
            return "–"
        case float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case dict():
            return ", ".join(f"{key} {plain(each)}" for key, each in value.items())
        case list() | tuple():
            return ", ".join(map(plain, value))
        case _:
            return str(value)


def _measure(fields: Mapping[str, Any]) -> str:
    if pace := fields.get("pace_s_per_km"):
        return f"{minutes(pace)} min/km, {fields.get('source')}"
    return fields.get("activity") or ("" if fields.get("value") is None else plain(fields["value"]))
