"""What the journal holds: all that was done to the engines, so that it can be done again."""

from typing import Self

import numpy as np
from msgspec import Struct

from sensegate.core.events import Command
from sensegate.core.samples import Samples, rounded


class Pushed(Struct, array_like=True, tag=0, gc=False):
    """Only the channels that the model uses, so that nothing else a device sends is stored."""

    pipeline: str
    device: str
    now: float
    channels: tuple[str, ...]
    values: bytes  # little-endian singles, a channel at a time
    t: bytes | float | None  # little-endian doubles; or the first, where the rate gives the rest
    rate_hz: float | None

    @classmethod
    def of(
        cls, pipeline: str, device: str, now: float, samples: Samples, wanted: tuple[str, ...]
    ) -> Self:
        channels = samples.channels
        if channels != wanted[: len(channels)]:
            channels = tuple(name for name in wanted if name in channels)
        values = rounded(samples.select(channels)).astype("<f4", copy=False).tobytes("F")
        t: bytes | float | None = None
        if samples.t is not None:
            t = samples.t.item(0) if samples.steady else samples.t.astype("<f8").tobytes()
        return cls(pipeline, device, now, channels, values, t, samples.rate_hz)

    def samples(self) -> Samples:
        columns = np.frombuffer(self.values, "<f4").reshape(len(self.channels), -1)
        t = np.frombuffer(self.t, "<f8") if isinstance(self.t, bytes) else self.t
        return Samples(dict(zip(self.channels, columns, strict=True)), t=t, rate_hz=self.rate_hz)


class Commanded(Struct, array_like=True, tag=1):
    pipeline: str
    device: str
    now: float
    command: Command


class Excused(Struct, array_like=True, tag=2):
    polled: float
    now: float
    clock_step_s: float
    busy_s: float = 0.0


Record = Pushed | Commanded | Excused


class Group(Struct, array_like=True):
    """One commit's records, and the time up to which the engines had then been polled."""

    records: list[Record]
    polled: float
    receipts: list[int]
