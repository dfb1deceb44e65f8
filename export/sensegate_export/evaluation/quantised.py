"""Whether an int8 bundle may stand in for the float32 one that it was made from."""

import time
from collections.abc import Mapping

import numpy as np

from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.hops import Batch, run_hops
from sensegate_export.evaluation.run import Evaluation

LIMIT = 0.005  # of F1, or as a share of a regression's error
MEASURES = {"binary": "f1", "multiclass": "macro_f1", "regression": "mae"}

_TOLERANCE = 1e-4  # the engine's promise about scores
_STREAMS, _STEPS = 7, 2000


def check_scores(task: str, before: Mapping[str, float], after: Mapping[str, float]) -> str:
    """Raise if the task's score moved too far either way. Otherwise describe the change."""
    name = MEASURES[task]
    if not before[name] > 0:
        raise SensegateError(
            f"not written: the float32 model has no {name} above 0 on these recordings, "
            "so they can't show a change; give some that hold what it should find"
        )
    limit = LIMIT * before[name] if task == "regression" else LIMIT
    moved = f"{name} moved from {before[name]:.4f} to {after[name]:.4f}"
    if not abs(after[name] - before[name]) < limit:
        raise SensegateError(f"not written: {moved}, which is {limit:.2g} or more")
    return moved


def check_independence(run: Evaluation) -> None:
    """Raise if answers vary with the batch: int8 can magnify a float32 rounding difference."""
    bundle, hop = run.bundle, run.manifest.hop
    steps, hops = np.concatenate([each.x for each in run.answers]), -(-_STEPS // hop)
    starts = np.arange(_STREAMS)[:, None] * len(steps) // _STREAMS

    def answers(x: Tensor) -> Tensor:
        return run_hops(bundle, Batch(x, [hops] * len(x), bundle.zero_state(len(x)))).y

    x = steps[(starts + np.arange(hops * hop)) % len(steps)]
    alone = np.concatenate([answers(each[None]) for each in x])
    error = np.abs(answers(x) - alone).max() / max(1.0, np.abs(alone).max())
    if not error <= _TOLERANCE:
        raise SensegateError(
            f"not written: in int8, a device's answers change by {error:.2g} with its batch"
        )


def hops_a_second(bundle: Bundle, batch: int) -> float:
    """Measured in CPU time, on one core of this machine."""
    x = np.ones((batch, bundle.manifest.hop, len(bundle.manifest.features)), np.float32)
    state = bundle.run(x, bundle.zero_state(batch)).state
    began, hops = time.process_time(), 0
    while (spent := time.process_time() - began) < 0.2:
        state, hops = bundle.run(x, state).state, hops + batch
    return hops / spent
