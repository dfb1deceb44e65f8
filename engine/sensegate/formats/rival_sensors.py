"""One sensor for each channel of a room. Two that took turns would look like sudden changes.

Motion sensors add up instead: a room has motion while any of them says so.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from sensegate.formats.limits import MAX_DEVICES
from sensegate.formats.meanings import channel_named
from sensegate.formats.sources import DeviceSamples
from sensegate.formats.vocabulary import ROOM_CHANNELS

GIVEN_UP_S = 2 * 3600.0  # a Zigbee sensor may report only once an hour
MAX_REMEMBERED = 100_000

Refuse = Callable[[RefusedError], None]


class Rank(NamedTuple):
    """The lowest is used."""

    source: int  # its place in the config
    name: tuple[int, ...]  # a thermometer comes before a CO2 sensor's own
    sender: str


def rank_sender(source: int, sender: str) -> Rank:
    meanings = filter(None, map(channel_named, reversed(sender.split("/")[-2:])))
    return Rank(source, next((meaning.rank for meaning in meanings), ()), sender)


class SensorChoice:
    """Remembers the best sender that has been heard for each device and channel."""

    def __init__(self, channels: Collection[str] = (*ROOM_CHANNELS, "motion")) -> None:
        self._channels = frozenset(ROOM_CHANNELS).intersection(channels)
        self._reads_motion = "motion" in channels
        self._triggered: dict[str, dict[str, float]] = {}  # by device and sender: when last said
        self._chosen: dict[tuple[str, str], tuple[Rank, float]] = {}
        self._reported: set[tuple[str, Rank]] = set()

    def keep(self, part: DeviceSamples, source: int, now: float, refuse: Refuse) -> Samples | None:
        """The samples less any channel that a better sender gives, which is reported once."""
        samples = part.samples
        if self._reads_motion and "motion" in samples.channels:
            samples = self._with_other_motion(part, now)
        if self._channels.isdisjoint(samples.channels):
            return samples
        kept = list(samples.channels)
        for channel in self._channels.intersection(samples.channels):
            key, rank = (part.device, channel), rank_sender(source, part.sensor(channel))
            chosen, heard = self._chosen.get(key, (rank, now))
            if rank > chosen and rank.sender != chosen.sender and now - heard < GIVEN_UP_S:
                kept.remove(channel)
                self._report(key, rank, chosen, refuse)
            elif not np.isnan(samples.column(channel)).all():
                self._remember(key, rank, now)
        if len(kept) == len(samples.channels):
            return samples
        channels = {name: samples.column(name) for name in kept}
        return Samples(channels, t=samples.t, rate_hz=samples.rate_hz) if kept else None

    def _with_other_motion(self, part: DeviceSamples, now: float) -> Samples:
        samples, motion = part.samples, part.samples.column("motion")
        said = motion[~np.isnan(motion)]
        if not len(said):
            return samples
        sensor, triggered = part.sensor("motion"), self._triggered.pop(part.device, {})
        others = {
            sender: at
            for sender, at in list(triggered.items())[-MAX_DEVICES:]
            if sender != sensor and now - at < GIVEN_UP_S
        }
        triggered = others | ({sensor: now} if said[-1] > 0 else {})
        if triggered and len(self._triggered) < MAX_REMEMBERED:
            self._triggered[part.device] = triggered
        if not others:
            return samples
        channels = {name: samples.column(name) for name in samples.channels}
        channels["motion"] = np.maximum(motion, 1.0)
        return Samples(channels, t=samples.t, rate_hz=samples.rate_hz)

    def _remember(self, key: tuple[str, str], rank: Rank, now: float) -> None:
        self._chosen.pop(key, None)  # so that the first in the dict is the longest unheard
        self._chosen[key] = rank, now
        if len(self._chosen) > MAX_REMEMBERED:
            del self._chosen[next(iter(self._chosen))]

    def _report(self, key: tuple[str, str], rank: Rank, chosen: Rank, refuse: Refuse) -> None:
        device, channel = key
        if (channel, rank) in self._reported or len(self._reported) >= MAX_REMEMBERED:
            return
        self._reported.add((channel, rank))
        refuse(
            RefusedError(
                "rival",
                f"{device} takes its {channel} from {chosen.sender[:100]!r}, so that of "
                f"{rank.sender[:100]!r} is ignored; to use it, list its topic first in `sources`",
            )
        )
