"""Every stream's model state, a row each, and the batched run over it."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.hops import Batch, Result
from sensegate.model.lanes import run_in_lanes

MAX_BATCH = 128  # streams a model call; more gain nothing, and leave the processor's cache


class Workers(Protocol):
    """Runs one batch on each of several cores at once."""

    count: int

    def run(self, bundle: Bundle, batches: dict[int, Batch]) -> dict[int, Result]: ...


class _Alone:
    count = 1

    def run(self, bundle: Bundle, batches: dict[int, Batch]) -> dict[int, Result]:
        return {worker: run_in_lanes(bundle, batch) for worker, batch in batches.items()}


class StateTable:
    """The system backs a row with memory only when a stream first uses it."""

    def __init__(self, bundle: Bundle, capacity: int) -> None:
        self.workers: Workers = _Alone()
        self.on_batch: Callable[[int], None] = lambda _size: None
        self.capacity, self._bundle = capacity, bundle
        self._tensors = bundle.zero_state(capacity)
        self._free = list(reversed(range(capacity)))

    def claim(self) -> int:
        """A free row. The table doubles if it has none."""
        if not self._free:
            more = self._bundle.zero_state(self.capacity)
            self._tensors = [np.concatenate(pair) for pair in zip(self._tensors, more, strict=True)]
            self._free = list(reversed(range(self.capacity, 2 * self.capacity)))
            self.capacity *= 2
        return self._free.pop()

    def release(self, row: int) -> None:
        self.clear(row)
        self._free.append(row)

    def clear(self, row: int) -> None:
        for tensor in self._tensors:
            tensor[row] = 0

    def read(self, row: int) -> list[Tensor]:
        return [tensor[row] for tensor in self._tensors]

    def write(self, row: int, state: Sequence[Tensor]) -> None:
        for tensor, values in zip(self._tensors, state, strict=True):
            tensor[row] = values

    def run(
        self, rows: list[int], x: Tensor, hops: list[int], *, commit: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Advance some rows, each by its count of `hops`, which must descend. Without `commit`,
        they are left as they were.

        `x [rows, steps, features]` to y [rows, steps, outputs] and attention [rows, hops, window].
        """
        places, batches = np.array(rows), {}
        size = -(-len(rows) // self.workers.count)
        for worker, start in enumerate(range(0, len(rows), size)):
            share = slice(start, start + size)
            state = [tensor.take(places[share], axis=0) for tensor in self._tensors]
            batches[worker] = Batch(x[share], hops[share], state)
        results = self.workers.run(self._bundle, batches)
        for worker, result in results.items():
            self.on_batch(len(result.y))
            for tensor, values in zip(self._tensors, result.state, strict=True) if commit else ():
                tensor[places[worker * size :][:size]] = values
        if len(results) == 1:
            return results[0].y, results[0].attention
        y = np.concatenate([result.y for result in results.values()])
        weights = [each.attention for each in results.values() if each.attention is not None]
        # A later share may have had fewer hops.
        padded = [np.pad(each, [(0, 0), (0, hops[0] - each.shape[1]), (0, 0)]) for each in weights]
        return y, np.concatenate(padded) if padded else None
