"""The share of falls that each kind of bad link loses, of those that a clean one finds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sensegate.core import links
from sensegate.core.channels import AXES
from sensegate.core.engine import Engine
from sensegate.model.bundle import Bundle
from sensegate_export.shipped import Figure
from sensegate_export.shipped.fall.trials import Trial

RATE_HZ = 50
START = 1_800_000_000.0
IMPACT_S, LENGTH_S = 20.0, 36.0  # so that a stall around the fall has a stream on both sides
TOLERANCE_S = 3.0  # a second more than on a clean link, as a hole may hide the impact itself
DRAWS = 3  # for a link that picks messages at random


class Row(NamedTuple):
    measure: str
    link: links.Link
    at_most: float | None
    draws: int = 1


ROWS = (
    Row("drops 5% of messages", links.lose(0.05), 0.06, DRAWS),
    Row("drops 20% of messages", links.lose(0.2), 0.17, DRAWS),
    Row("delivers one in ten 3.5 s late", links.delay(0.1, 3.5), 0.02),
    Row("stalls 15 s, backlog 4 s after live", links.stall(15, backlog_after_s=4), 0.02),
    Row("stalls 15 s, backlog stamped when sent", links.stall(15, restamp=True), 0.05),
    Row("clock steps back 2 s", links.step_clock(-2), 0.05),
    Row("clock steps an hour ahead", links.step_clock(3600), 0.05),
    Row("samples at half its declared rate", links.misdeclare(2), 0.05),
    Row("samples at twice its declared rate", links.misdeclare(0.5), 0.05),
    Row("stops for 1.2 s in every 5", links.doze(5, 1.2), None),
)


def link_figures(bundle: Bundle, falls: Sequence[Trial]) -> list[Figure]:
    streams = [_messages(trial) for trial in falls]
    found = [each for each, hit in zip(streams, _found(bundle, streams), strict=True) if hit]
    figures = []
    for seed, row in enumerate(ROWS if found else ()):
        random = np.random.default_rng(seed)
        sent = [row.link(each, START + IMPACT_S, random) for each in found * row.draws]
        lost = 1 - float(np.mean(_found(bundle, sent)))
        name = f"Falls lost: {row.measure}"
        figures.append(Figure(name, lost, target=row.at_most, lower_is_better=True))
    return figures


def _messages(trial: Trial) -> list[links.Message]:
    """A message a second. The trial's first and last second go back and forth to fill it out."""
    stamps = trial.samples.stamps()
    t = np.arange(LENGTH_S * RATE_HZ) / RATE_HZ - IMPACT_S + (trial.impact_t or 0.0)
    swing_s = (
        min(2.0, (trial.impact_t or 0.0) - stamps[0], stamps[-1] - (trial.impact_t or 0.0)) / 2
    )
    outside = np.maximum(stamps[0] - t, t - stamps[-1])
    back = swing_s - np.abs(outside % (2 * swing_s + 1e-3) - swing_s)
    t = np.where(t < stamps[0], stamps[0] + back, np.where(t > stamps[-1], stamps[-1] - back, t))
    xyz = np.column_stack([np.interp(t, stamps, axis) for axis in trial.samples.select(AXES).T])
    return links.as_messages(xyz, START, RATE_HZ)


def _found(bundle: Bundle, streams: list[list[links.Message]]) -> list[bool]:
    traffic = {str(index): messages for index, messages in enumerate(streams)}
    events = links.deliver(Engine(bundle, max_devices=len(streams) or 1), traffic)
    alarms = (each for each in events if each.event_type == "fall")
    hits = {each.device for each in alarms if abs(each.t - START - IMPACT_S) <= TOLERANCE_S}
    return [device in hits for device in traffic]
