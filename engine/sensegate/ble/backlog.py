"""One device's samples that the broker has not yet been given, within a fixed size."""

from collections import deque

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.samples import Samples

MAX_SAMPLES = 200_000  # an hour at 52 Hz, in about 7 MB
_MESSAGE_COST = 20  # a message's own memory, counted in samples
_JOIN_UP_TO = 500  # samples, so that a long backlog stays within a gateway's limit on messages


class Backlog:
    """When it is full the oldest go, since what is happening now matters more."""

    def __init__(self) -> None:
        self._messages: deque[Samples] = deque()
        self._size = 0
        self.dropped = 0  # samples

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, samples: Samples) -> None:
        last = self._messages[-1] if self._messages else None
        if last and last.channels == samples.channels == AXES and len(last) < _JOIN_UP_TO:
            self._size -= len(self._messages.pop()) + _MESSAGE_COST
            xyz = np.concatenate((last.values, samples.values))
            t = np.concatenate((last.stamps(), samples.stamps()))
            samples = Samples(dict(zip(AXES, xyz.T, strict=True)), t=t)
        self._messages.append(samples)
        self._size += len(samples) + _MESSAGE_COST
        while self._size > MAX_SAMPLES:
            self.dropped += len(self.take())

    def take(self) -> Samples:
        samples = self._messages.popleft()
        self._size -= len(samples) + _MESSAGE_COST
        return samples
