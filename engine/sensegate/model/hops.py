"""Several hops in a row for a batch of streams, passing the state from each call to the next."""

from typing import NamedTuple

import numpy as np

from sensegate.model.bundle import Bundle, Tensor


class Batch(NamedTuple):
    x: Tensor  # [streams, steps, features]
    hops: list[int]  # how many each stream has, in descending order
    state: list[Tensor]


class Result(NamedTuple):
    y: Tensor  # [streams, steps, outputs]
    attention: Tensor | None  # [streams, hops, window]
    state: list[Tensor]  # after each stream's last hop


def run_hops(bundle: Bundle, batch: Batch) -> Result:
    """One model call a hop. A stream drops off the end of the batch when it has no more."""
    manifest, (x, hops, state) = bundle.manifest, batch
    y = np.empty((*x.shape[:2], len(manifest.outputs)), np.float32)
    attention = np.empty(
        (len(x), hops[0], manifest.window if manifest.attention else 0), np.float32
    )
    final = state
    for index in range(hops[0]):
        active = sum(count > index for count in hops)
        steps = slice(index * manifest.hop, (index + 1) * manifest.hop)
        hop = bundle.run(x[:active, steps], [tensor[:active] for tensor in state])
        y[:active, steps], state = hop.y, hop.state
        if hop.attention is not None:
            attention[:active, index] = hop.attention
        if active == len(x):
            final = state
        elif hops[active - 1] == index + 1:
            for tensor, rows in zip(final, state, strict=True):
                tensor[:active] = rows
    return Result(y, attention if manifest.attention else None, final)
