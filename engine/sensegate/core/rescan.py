"""Runs the model over a stretch that has gained late samples, beside the live stream."""

import copy
from typing import Any

from msgspec.structs import replace

from sensegate.core.care import Context
from sensegate.core.events import Event, Finding
from sensegate.core.outcome import Outcome
from sensegate.core.settings import StreamSettings
from sensegate.core.work import Rescan, padded
from sensegate.model.bundle import Bundle
from sensegate.model.hops import Batch, run_hops

CONTEXT_S = 4.0  # an event this long after a hole may have been missed for want of its lead-in


def judge_late(rescan: Rescan, live: Outcome[Any], bundle: Bundle, context: Context) -> list[Event]:
    """The events that the live stream missed. It takes over the watch that a new alarm starts."""
    settings, steps = context.settings, rescan.steps
    x = padded(steps.x, steps.x, settings.manifest) if steps.last else steps.x
    batch = Batch(x[None], [len(x) // settings.manifest.hop], bundle.zero_state(1))
    y, attention, _ = run_hops(bundle, batch)
    scratch = Outcome(copy.deepcopy(live.detector))  # with all that the wearer has taught it
    scratch.restart()
    trace = scratch.trace(steps, y[0], None if attention is None else attention[0], settings)
    try:
        findings = _missed(scratch.detect(trace, steps.last, settings), rescan, settings)
    except (ArithmeticError, LookupError, ValueError):
        return []  # the live stream reports a model that is broken
    events, is_newest = live.care.follow_late(findings, trace, context)
    if is_newest:
        live.detector.take_over(scratch.detector)
    return events


def _missed(findings: list[Finding], rescan: Rescan, settings: StreamSettings) -> list[Finding]:
    """Those that the late samples can have decided, marked as late."""
    kept = []
    for finding in findings:
        role = settings.roles.get(finding.event_type)
        if role == "alarm":
            seen_late = finding.decided + settings.answer_delay_s >= rescan.first
            if seen_late and finding.t <= rescan.last + CONTEXT_S:
                # Its wait for an answer counts from the live stream's time.
                details = finding.details | {"late": True}
                kept.append(replace(finding, details=details, decided_t=rescan.live_t))
        elif role:
            kept.append(finding)
        elif rescan.first <= finding.t <= rescan.last and not rescan.again:
            kept.append(replace(finding, details=finding.details | {"late": True}))
    return kept
