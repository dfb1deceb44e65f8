"""What a wearable's link does to its messages: loss, delay, backlogs, and lies about time.

A link takes the messages, the moment at which it should misbehave, and a source of chance.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sensegate.core.engine import Engine
from sensegate.core.events import Event
from sensegate.core.samples import Array, Samples

LATENCY_S = 0.03
BURST_GAP_S = 0.005  # between two messages of a backlog


class Message(NamedTuple):
    t: float  # the true time of its first sample
    arrives: float
    stamp: float | None
    rate_hz: float  # as declared
    xyz: Array  # [samples, 3]

    def samples(self) -> Samples:
        channels = dict(zip("xyz", self.xyz.T, strict=True))
        return Samples(channels, t=self.stamp, rate_hz=self.rate_hz)


Link = Callable[[list[Message], float, Generator], list[Message]]


def as_messages(xyz: Array, start: float, rate_hz: float, span_s: float = 1.0) -> list[Message]:
    """Evenly sampled acceleration, as a sound device sends it over a clean link."""
    size = round(span_s * rate_hz)
    parts = [(start + row / rate_hz, xyz[row : row + size]) for row in range(0, len(xyz), size)]
    return [Message(t, t + len(x) / rate_hz + LATENCY_S, t, rate_hz, x) for t, x in parts]


def chain(*links: Link) -> Link:
    def link(messages: list[Message], moment: float, random: Generator) -> list[Message]:
        for each in links:
            messages = each(messages, moment, random)
        return messages

    return link


def lose(share: float) -> Link:
    return lambda messages, _, random: [each for each in messages if random.random() >= share]


def lose_for(seconds: float) -> Link:
    """Everything from the moment on, as when the wearer walks out of range."""
    return lambda messages, moment, _: [m for m in messages if not 0 <= m.t - moment < seconds]


def delay(share: float, seconds: float) -> Link:
    return lambda messages, _, random: [
        each._replace(arrives=each.arrives + seconds * (random.random() < share))
        for each in messages
    ]


def repeat(share: float, within_s: float) -> Link:
    return lambda messages, _, random: [
        *messages,
        *(
            each._replace(arrives=each.arrives + random.uniform(0, within_s))
            for each in messages
            if random.random() < share
        ),
    ]


def stall(seconds: float, *, backlog_after_s: float = 0.0, restamp: bool = False) -> Link:
    """Nothing gets through for a while around the moment. Then the backlog comes in a burst.

    With `backlog_after_s`, live messages come first. With `restamp`, the device stamps each
    message of the backlog when it sends it, as if it had just been sampled.
    """

    def link(messages: list[Message], moment: float, random: Generator) -> list[Message]:
        start = moment - seconds * random.uniform(0.3, 0.7)
        held = [start <= each.arrives < start + seconds for each in messages]
        live = [each for each, late in zip(messages, held, strict=True) if not late]
        backlog = [each for each, late in zip(messages, held, strict=True) if late]
        resumes = min((m.arrives for m in live if m.arrives >= start), default=start + seconds)
        first = min(start + seconds, resumes - len(backlog) * BURST_GAP_S) + backlog_after_s
        for index, each in enumerate(backlog):
            arrives, stamp = first + index * BURST_GAP_S, each.stamp
            if restamp and stamp is not None:
                stamp += arrives - each.arrives
            live.append(each._replace(arrives=arrives, stamp=stamp))
        return live

    return link


def step_clock(seconds: float) -> Link:
    """The device's clock jumps, one to three seconds before the moment."""

    def link(messages: list[Message], moment: float, random: Generator) -> list[Message]:
        since = moment - random.uniform(1, 3)
        return [
            each._replace(stamp=each.stamp + seconds) if each.stamp and each.t >= since else each
            for each in messages
        ]

    return link


def misdeclare(factor: float) -> Link:
    """From some seconds before the moment, the declared rate is `factor` times the true one.

    That is a device whose sampling has changed unasked: it goes on declaring the same rate.
    """

    def link(messages: list[Message], moment: float, random: Generator) -> list[Message]:
        since = moment - random.uniform(5, 15)
        return [
            m._replace(xyz=_resized(m.xyz, 1 / factor)) if m.t >= since else m for m in messages
        ]

    return link


def doze(every_s: float, seconds: float) -> Link:
    """The device stops sampling for a moment, again and again, as its screen goes to sleep."""

    def link(messages: list[Message], _: float, random: Generator) -> list[Message]:
        phase_s, kept = random.uniform(0, every_s), []
        for each in messages:
            offsets = np.arange(len(each.xyz)) / each.rate_hz
            awake = (each.t + offsets + phase_s) % every_s >= seconds
            edges = np.flatnonzero(np.diff(awake, prepend=False, append=False))
            for start, end in edges.reshape(-1, 2).tolist():
                stamp = each.stamp and each.stamp + float(offsets[start])
                t = each.t + float(offsets[start])
                kept.append(each._replace(t=t, stamp=stamp, xyz=each.xyz[start:end]))
        return kept

    return link


def unstamp(messages: list[Message], _moment: float, _random: Generator) -> list[Message]:
    return [each._replace(stamp=None) for each in messages]


def deliver(
    engine: Engine, traffic: Mapping[str, list[Message]], until_s: float = 20.0
) -> list[Event]:
    """Push each device's messages as they arrive, and poll on until `until_s` after the last."""
    arrivals = [(each, device) for device, messages in traffic.items() for each in messages]
    arrivals.sort(key=lambda arrival: arrival[0].arrives)
    events, polled = [], -math.inf
    for message, device in arrivals:
        if message.arrives - polled >= 0.5:
            events += engine.poll(polled := message.arrives)
        engine.push(device, message.samples(), message.arrives)
    return events + engine.poll(arrivals[-1][0].arrives + until_s) if arrivals else []


def _resized(xyz: Array, factor: float) -> Array:
    rows = np.arange(round(len(xyz) * factor)) / factor
    return np.column_stack([np.interp(rows, np.arange(len(xyz)), axis) for axis in xyz.T])
