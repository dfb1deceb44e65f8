"""Events, charts and numbers in a person's words."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sensegate.core.channels import AXES, GRAVITY
from sensegate.core.events import Event
from sensegate.model.manifest import Manifest
from sensegate.picture.panels import Panel, minutes

STALE = "It was for the earlier alarm, and cleared nothing"
ANSWERS = {
    "unanswered": "Not answered",
    "acknowledge": "Acknowledged",
    "confirmed": "Confirmed as real",
    "false_alarm": "Marked as a false alarm",
    "ok": "Cancelled as OK",
}

_TITLES = {
    "unresponsive": "Not moving",
    "needs_help": "Help called",
    "sos": "SOS",
    "lapsed": "Alarm dropped unanswered",
    "silent": "Went silent",
    "fault": "Sensor fault",
    "unwatched": "Unwatched for hours",
}
_HELP_REASONS = {
    "down": "They did not answer, and stayed down",
    "silent": "The sensor went silent after the alarm",
    "unresponsive": "They stopped moving",
    "sos": "They asked for help",
    "confirmed": "It was confirmed as real",
    "unanswered": "Nobody answered in time",
}
_SPANS = (("d", 86400, 2), ("h", 3600, 1), ("min", 60, 1))  # a unit, and from how many it is used


def sentence(text: str) -> str:
    """With a capital first letter. Unlike `capitalize`, this leaves the rest as it is."""
    return text[:1].upper() + text[1:]


def full_sentence(text: str) -> str:
    return sentence(text if text.endswith((".", "?")) else f"{text}.")


def heading(name: str) -> str:
    return sentence(name.replace("_", " "))


def title(event: Event) -> str:
    if event.event_type == "answered":
        return answer(event.details.get("command") or "", event.details.get("by"))
    return _TITLES.get(event.event_type) or heading(event.event_type)


def noun(event: Event) -> str:
    """Its title, for the middle of a sentence."""
    text = title(event)
    return text if text.isupper() else text.lower()


def answer(command: str, by: str | None) -> str:
    return ANSWERS.get(command, "Answered") + (f" by {by}" if by else "")


def help_reason(reason: str | None) -> str:
    return _HELP_REASONS.get(reason or "", "Help was called")


def detail(event: Event) -> str:
    details, kind = event.details, event.event_type
    score, threshold, battery = map(details.get, ("score", "threshold", "battery"))
    parts = [
        details.get("test") and kind != "test" and "only a test",
        kind == "needs_help" and not details.get("test") and help_reason(details.get("reason")),
        details.get("stale") and STALE,
        details.get("late") and "reported late",
        measurement(details),
        (details.get("cause") or "").replace("not_worn", "not being worn"),
        score is not None and f"score {score:.2f}",
        threshold is not None and f"threshold {threshold:.2f}",
        battery is not None and f"{battery:.0f}% left",
        kind != "answered" and details.get("by") and f"by {details['by']}",
    ]
    return sentence(", ".join(part for part in parts if part))


def measurement(fields: Mapping[str, Any]) -> str:
    """The pace, activity or value in an event or a state."""
    if pace := fields.get("pace_s_per_km"):
        return f"{minutes(pace)} min/km, {fields.get('source')}"
    return fields.get("activity") or ("" if fields.get("value") is None else plain(fields["value"]))


def ago(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return "–"
    for unit, length_s, least in _SPANS:
        if seconds >= least * length_s:
            return f"{seconds // length_s:.0f} {unit} ago"
    return f"{int(seconds)} s ago" if seconds >= 3 else "just now"


def duration(seconds: float) -> str:
    """As on a stopwatch: 5:07, or 1:05:07."""
    hours, rest = divmod(round(seconds), 3600)
    return f"{hours}:{minutes(rest):0>5}" if hours else minutes(rest)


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


def chart_summary(panel: Panel) -> str:
    """A chart, for someone who can't see it."""
    if panel.scale == "lanes":
        return f"A timeline of: {', '.join(line.name for line in panel.lines)}"
    spell = minutes if panel.scale == "pace" else plain
    known = {line.name: line.values[np.isfinite(line.values)] for line in panel.lines}
    ranges = [
        f"{name} from {spell(values.min())} to {spell(values.max())}, last {spell(values[-1])}"
        for name, values in known.items()
        if len(values)
    ]
    return f"{panel.title} {panel.unit}: {'; '.join(ranges) or 'nothing yet'}"


def example_caption(panels: list[Panel]) -> str:
    """What the charts of the samples around an alarm show."""
    sentences = []
    for panel in panels:
        if tuple(line.name for line in panel.lines) == AXES:
            felt = np.nan_to_num(np.linalg.norm([line.values for line in panel.lines], axis=0))
            sentences.append(f"The hardest movement was {felt.max() / GRAVITY:.1f} g.")
    if any(np.isnan(line.values).any() for panel in panels for line in panel.lines):
        sentences.append("Where a line breaks, no samples arrived.")
    if attention := panels[0].attention:
        t = attention.t[attention.values.argmax()]
        when = f"{abs(t):.1f} s {'after' if t > 0 else 'before'}" if abs(t) >= 0.05 else "at"
        sentences.append(
            "The shading is the weight that the model gave each moment, and it is greatest "
            f"{when} the alarm. It shows where the model looked, and proves nothing."
        )
    return " ".join(["These are the samples after resampling.", *sentences])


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
