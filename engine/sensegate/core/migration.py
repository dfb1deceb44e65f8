"""Snapshots of earlier releases, brought up to today's format as plain dicts and lists."""

from collections.abc import Callable
from typing import Any

from sensegate.core.events import event_id

Plain = dict[str, Any]


def upgrade(snapshot: Plain) -> Plain:
    while step := _STEPS.get(snapshot["format"]):
        step(snapshot)
        snapshot["format"] += 1
    return snapshot


def _from_1(snapshot: Plain) -> None:
    outcome = snapshot["outcome"]
    outcome["care"] = {"incidents": {"kept": _incidents_from_1(outcome)}}


def _incidents_from_1(outcome: Plain) -> list[Plain]:
    """Format 1 latched one alarm, `fall` or `unresponsive`, beside the latest falls' examples."""
    alarm, aftermath = outcome.pop("alarm"), outcome["detector"].get("aftermath")
    incidents = []
    for example in outcome.pop("examples"):
        fall = example["event"]
        fall["alarm"] = True
        down = aftermath is not None and abs(aftermath["fall_t"] - fall["t"]) < 0.01
        stage = "cancelled" if example["confirmed"] is False else "closed"
        incident = {"events": [fall], "stage": stage, "down": down, "example": example}
        incident["deadline"] = fall["t"] + 30
        if alarm and _id(alarm) == _id(fall):
            incident["stage"] = "asking" if down else "waiting"
        elif alarm and _id(alarm) in example["aliases"]:
            incident["events"].append(alarm | {"alarm": True})
            incident |= {"stage": "needs_help", "reason": "unresponsive", "raised": 1}
        incidents.append(incident)
    return incidents


def _id(event: Plain) -> str:
    return event_id(event["pipeline"], event["device"], event["event_type"], event["t"])


_STEPS: dict[int, Callable[[Plain], None]] = {1: _from_1}
