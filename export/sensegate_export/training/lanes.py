"""Recordings laid end to end in parallel lanes, and cut into chunks that continue each other."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sensegate_export.networks import Network


class Series(NamedTuple):
    """An unbroken stretch of steps. The network starts it from a zero state."""

    x: NDArray[Any]  # [steps, features]
    labels: NDArray[Any]  # [steps] or [steps, outputs], for the same steps; NaN if unknown
    weights: NDArray[Any] | None = None  # [steps]

    def part(self, start: int, end: int) -> "Series":
        return Series(*(column[start:end] for column in self if column is not None))

    def cut(self, longest: int) -> list["Series"]:
        """Near-equal pieces, so that a long recording can fill several lanes."""
        count = -(-len(self.x) // longest)
        columns = [np.array_split(column, count) for column in self if column is not None]
        return [Series(*piece) for piece in zip(*columns, strict=True)]


class Chunk(NamedTuple):
    """The next steps of each lane that still has work, with labels moved by the lookahead."""

    lanes: Tensor  # [busy]
    fresh: Tensor  # [busy]: whether the lane starts a series here
    x: Tensor  # [busy, steps, features]
    labels: Tensor  # [busy, steps, columns]; zero where unknown
    weights: Tensor  # [busy, steps, columns]; zero where unknown


def chunks(series: Sequence[Series], network: Network, lanes: int, steps: int) -> Iterator[Chunk]:
    """Chunks of `steps` from all lanes. A lane that finishes its series takes the next one."""
    waiting = (_rows(one, network, steps) for one in series if len(one.x))
    running: list[Iterator[tuple[Any, ...]]] = [iter(()) for _ in range(lanes)]
    while True:
        rows = []
        for lane in range(lanes):
            row = next(running[lane], None)
            if row is None:
                running[lane] = next(waiting, iter(()))
                row = next(running[lane], None)
            if row is not None:
                rows.append((lane, *row))
        if not rows:
            return
        yield Chunk(*(torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)))


def padded(x: NDArray[Any], network: Network, steps: int) -> NDArray[np.float32]:
    """Pad `x` as the engine pads a stream's end: past the lookahead, to a multiple of `steps`."""
    spare = network.lookahead + -(len(x) + network.lookahead) % steps
    longer: NDArray[np.float32] = np.pad(x.astype(np.float32), ((0, spare), (0, 0)), mode="edge")
    longer[len(x) :, list(network.optional)] = np.nan
    return longer


def known_weights(series: Series) -> NDArray[np.float32]:
    """Each label's weight, [steps, columns]; zero where it is unknown."""
    known = ~np.isnan(series.labels.reshape(len(series.x), -1))
    weights = known if series.weights is None else known * series.weights[:, None]
    return np.asarray(weights, np.float32)


def _rows(series: Series, network: Network, steps: int) -> Iterator[tuple[Any, ...]]:
    x = padded(series.x, network, steps)
    shift = ((network.lookahead, len(x) - len(series.x) - network.lookahead), (0, 0))
    labels = np.nan_to_num(series.labels.reshape(len(series.x), -1).astype(np.float32))
    labels, weights = np.pad(labels, shift), np.pad(known_weights(series), shift)
    for start in range(0, len(x), steps):
        part = slice(start, start + steps)
        yield start == 0, x[part], labels[part], weights[part]
