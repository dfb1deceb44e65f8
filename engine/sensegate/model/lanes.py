"""A few long streams, run as many lanes of one batch.

A model call for one stream is nearly all overhead. So a long stream is entered at several places
at once, each lane with a guess for its state. A lane runs on into the next one's stretch, and
replaces that lane's answers until their two states agree. From there on, the answers are those of
a run from the start, to within rounding. A model that never forgets is run from the start.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.hops import Batch, Result, run_hops

LANE_HOPS = 512  # from one lane's start to the next. The fall model forgets its guess in 300

_LEG_HOPS = 64  # between two comparisons of the states
_MAX_STATE_VALUES = 2**16  # a state is kept for each leg
_TOLERANCE = 1e-5  # the size of a batch alone changes a state by about 1e-6

State = list[Tensor]  # of one stream


class _Lane(NamedTuple):
    stream: int
    hop: int  # the next to run
    state: State


def run_in_lanes(bundle: Bundle, batch: Batch) -> Result:
    """As `run_hops`, and several times as fast for a few long streams."""
    if batch.hops[0] < 2 * LANE_HOPS or not _suits_lanes(bundle):
        return run_hops(bundle, batch)
    run = _Run(bundle, batch)
    lanes = [
        _Lane(stream, hop, [tensor[stream] for tensor in batch.state])
        for stream, hops in enumerate(batch.hops)
        for hop in range(0, max(hops - LANE_HOPS // 2, 1), LANE_HOPS)
    ]
    started = len(lanes)
    for _ in range(3 * LANE_HOPS // _LEG_HOPS):
        lanes = lanes and run.advance(lanes)
    if len(lanes) > started / 2:  # the model doesn't forget: only a stream's rearmost lane is right
        lanes = list({lane.stream: lane for lane in sorted(lanes, key=lambda it: -it.hop)}.values())
        run.passed.clear()
    while lanes:
        lanes = run.advance(lanes)
    return run.result()


def _suits_lanes(bundle: Bundle) -> bool:
    return not bundle.unbatched and sum(map(prod, bundle.state_shapes)) <= _MAX_STATE_VALUES


class _Run:
    def __init__(self, bundle: Bundle, batch: Batch) -> None:
        manifest, streams = bundle.manifest, len(batch.x)
        self.passed: dict[tuple[int, int], State] = {}  # by stream and hop: the latest lane's
        self._bundle, self._batch = bundle, batch
        self._y = np.empty((*batch.x.shape[:2], len(manifest.outputs)), np.float32)
        weights = manifest.window if manifest.attention else 0
        self._attention = np.empty((streams, batch.hops[0], weights), np.float32)
        self._final = bundle.zero_state(streams)

    def advance(self, lanes: list[_Lane]) -> list[_Lane]:
        """Run each lane for one leg. Gives those that must go on."""
        size, (x, totals, _) = self._bundle.manifest.hop, self._batch
        lanes = sorted(lanes, key=lambda lane: lane.hop - totals[lane.stream])
        counts = [min(totals[lane.stream] - lane.hop, _LEG_HOPS) for lane in lanes]
        legs = np.empty((len(lanes), counts[0] * size, x.shape[2]), np.float32)
        for leg, (stream, hop, _), count in zip(legs, lanes, counts, strict=True):
            leg[: count * size] = x[stream, hop * size : (hop + count) * size]
        states = [np.stack(rows) for rows in zip(*(lane.state for lane in lanes), strict=True)]
        y, attention, states = run_hops(self._bundle, Batch(legs, counts, states))

        going = []
        for row, ((stream, hop, _), count) in enumerate(zip(lanes, counts, strict=True)):
            end, state = hop + count, [tensor[row] for tensor in states]
            self._y[stream, hop * size : end * size] = y[row, : count * size]
            if attention is not None:
                self._attention[stream, hop:end] = attention[row, :count]
            if end == totals[stream]:
                for tensor, values in zip(self._final, state, strict=True):
                    tensor[stream] = values
            elif not _agree(state, self.passed.get((stream, end))):
                self.passed[stream, end] = state
                going.append(_Lane(stream, end, state))
        return going

    def result(self) -> Result:
        attention = self._attention if self._bundle.manifest.attention else None
        return Result(self._y, attention, self._final)


def _agree(state: State, other: State | None) -> bool:
    return other is not None and all(
        np.allclose(one, two, _TOLERANCE, _TOLERANCE) for one, two in zip(state, other, strict=True)
    )
