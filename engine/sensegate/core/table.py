"""Every stream's model state, a row each, and the batched run over it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple, Protocol

import numpy as np

from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.hops import Batch, Result, run_hops

MAX_BATCH = 128  # streams a model call; more gain nothing, and leave the processor's cache


class Job(NamedTuple):
    row: int
    x: Tensor  # [hops × hop, features]
    commit: bool  # otherwise the row is left as it was


Answer = tuple[Tensor, Tensor | None]  # y [hops × hop, outputs], attention [hops, window]


class Workers(Protocol):
    """Runs one batch on each of several cores at once."""

    count: int

    def run(self, bundle: Bundle, batches: dict[int, Batch]) -> dict[int, Result]: ...


class _Alone:
    count = 1

    def run(self, bundle: Bundle, batches: dict[int, Batch]) -> dict[int, Result]:
        return {worker: run_hops(bundle, batch) for worker, batch in batches.items()}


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

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Answer]]:
        """Each job's row and answer, a batch at a time. A row always goes to the same worker."""
        count, hop = self.workers.count, self._bundle.manifest.hop
        jobs = sorted(jobs, key=lambda job: -len(job.x))
        shares = [[job for job in jobs if job.row % count == worker] for worker in range(count)]
        for wave in zip_longest(*map(_in_batches, shares)):
            groups = {worker: group for worker, group in enumerate(wave) if group}
            batches = {worker: self._gather(group) for worker, group in groups.items()}
            for worker, (y, attention, state) in self.workers.run(self._bundle, batches).items():
                self._scatter(groups[worker], state)
                self.on_batch(len(y))
                for lane, (row, x, _) in enumerate(groups[worker]):
                    weights = None if attention is None else attention[lane, : len(x) // hop]
                    yield row, (y[lane, : len(x)], weights)

    def _gather(self, jobs: list[Job]) -> Batch:
        x = np.empty((len(jobs), *jobs[0].x.shape), np.float32)
        for lane, job in zip(x, jobs, strict=True):
            lane[: len(job.x)] = job.x
        hop, rows = self._bundle.manifest.hop, [job.row for job in jobs]
        state = [tensor.take(rows, axis=0) for tensor in self._tensors]
        return Batch(x, [len(job.x) // hop for job in jobs], state)

    def _scatter(self, jobs: list[Job], state: list[Tensor]) -> None:
        lanes = [lane for lane, job in enumerate(jobs) if job.commit]
        rows = [jobs[lane].row for lane in lanes]
        for tensor, values in zip(self._tensors, state, strict=True):
            tensor[rows] = values if len(lanes) == len(jobs) else values[lanes]


def _in_batches(jobs: list[Job]) -> list[list[Job]]:
    """Of even size, since a small last batch would cost nearly a whole call."""
    count = -(-len(jobs) // MAX_BATCH)
    return [jobs[n * len(jobs) // count : (n + 1) * len(jobs) // count] for n in range(count)]
