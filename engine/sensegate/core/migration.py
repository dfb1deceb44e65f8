"""Snapshots of earlier releases, brought up to today's format as plain dicts and lists."""

from collections.abc import Callable
from typing import Any

from sensegate.core.buffer import SampleBuffer
from sensegate.core.events import event_id
from sensegate.core.packing import inflate

Plain = dict[str, Any]


def upgrade(snapshot: Plain) -> Plain:
    while step := _STEPS.get(snapshot["format"]):
        step(snapshot)
        snapshot["format"] += 1
    return snapshot


def _from_1(snapshot: Plain) -> None:
    _intake_from_1(snapshot["intake"])
    outcome = snapshot["outcome"]
    outcome["trail"] = _buffer([outcome.pop("t")], [outcome.pop("x")])
    outcome["care"] = {"incidents": {"kept": _incidents_from_1(outcome)}}


def _intake_from_1(intake: Plain) -> None:
    """Format 1 kept no late samples and no coverage, so those start from nothing."""
    fed = ("work", "resampler", "flatline", "fed_t", "undecided")
    intake["feeder"] = {name: intake.pop(name) for name in fed}
    for owner in intake["feeder"], intake["pedometer"]["cadence"]:
        if (resampler := owner["resampler"]) and resampler["type"] == "filter":
            resampler["kept"] = _buffer([resampler.pop("t")], [resampler.pop("values")])
    intake["timeline"] = _timeline_from_1(intake["timeline"], intake["heard"])
    intake["excused_s"] = intake.pop("blind_s")
    if intake["last_t"] is not None:
        intake["sample_t"] = intake["last_t"]
    health = intake["health"]
    health["block"] = _buffer(health.pop("t", []), health.pop("values", []))
    health["alike"] = health.pop("good_blocks", 0)
    if fault := health["fault"]:
        fault["mutes"] = fault["reason"] in ("units", "gravity")
    intake["reported"] = fault


def _timeline_from_1(old: Plain, heard: float) -> Plain:
    offset_s, head = old["offset_s"], old["head"]
    queued = ("head", "progressed", "period_s", "waiting", "waiting_samples")
    # Its seen samples were under Unix time, which is the device's own only without an offset.
    seen = {} if offset_s else old["landmarks"] | {"dated": old["landmarks"]["t"]}
    return {
        "clock": {"offset_s": offset_s},
        "meter": {"measured_s": old["arrival"]["period_s"]},
        "seen": seen | {"newest": head - (offset_s or 0.0)},
        "strays": {
            "runs": old["strays"],
            "samples": old["stray_samples"],
            "contradictions": old["contradictions"],
        },
        "stream": {
            "queue": {name: old[name] for name in queued},
            "backfill": {"head": head},
            "habit": {"arrived": heard, "message_s": old["span_s"] + old["period_s"]},
            "origin": old["origin"],
        },
    }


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


def _buffer(times: list[Any], values: list[Any]) -> SampleBuffer:
    """From stored arrays."""
    buffer = SampleBuffer()
    for t, part in zip(times, values, strict=True):
        buffer.add(inflate(t), inflate(part))
    return buffer


def _id(event: Plain) -> str:
    return event_id(event["pipeline"], event["device"], event["event_type"], event["t"])


_STEPS: dict[int, Callable[[Plain], None]] = {1: _from_1}
