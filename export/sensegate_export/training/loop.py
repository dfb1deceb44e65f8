"""Truncated backpropagation through time, with each lane's state carried from chunk to chunk.

Katrompas and Metsis's Algorithm 1 is `Schedule(lanes=1, shuffle=False)` on a single series.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sensegate.errors import SensegateError
from sensegate_export.networks import Network
from sensegate_export.training.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from sensegate_export.training.lanes import Chunk, Series, chunks, known_weights, padded
from sensegate_export.training.losses import LOSSES, Loss
from sensegate_export.training.schedule import Schedule

__all__ = ["Epoch", "Schedule", "Supply", "fit", "predict"]

Supply = Callable[[int, np.random.Generator], Sequence[Series]]  # from the epoch's number


class Epoch(NamedTuple):
    number: int  # from 1
    train_loss: float
    validation_loss: float  # NaN without validation
    best: bool  # so far


def fit(
    network: Network,
    train: Sequence[Series] | Supply,
    validation: Sequence[Series] | Callable[[Network], float] = (),
    *,
    loss: str | Loss,
    schedule: Schedule,
    checkpoint: Path | None = None,
    recipe: str = "",
    report: Callable[[Epoch], None] = lambda epoch: None,
) -> list[Epoch]:
    """Train, and leave `network` in eval mode with the best epoch's weights.

    `loss` is a task's name or a function. `validation` may be a function, for which lower is
    better; without any, the last epoch is kept. If `checkpoint` exists, training goes on from it
    exactly as if it had never stopped. `recipe` is text to store there.
    """
    measure = LOSSES[loss] if isinstance(loss, str) else loss
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay)
    history: list[Epoch] = []
    best = copy.deepcopy(network.state_dict())
    if checkpoint and checkpoint.exists():
        saved = read_checkpoint(checkpoint)
        network.load_state_dict(saved.latest)
        optimiser.load_state_dict(saved.optimiser)
        history, best = [Epoch(*row) for row in saved.history], saved.best

    while len(history) < schedule.epochs and not _out_of_patience(history, schedule.patience):
        series = _epoch_series(train, len(history), schedule)
        optimiser.param_groups[0]["lr"] = schedule.rate(len(history))
        train_loss = _train_epoch(network, series, measure, optimiser, schedule)
        score = _validate(network, validation, measure, schedule)
        improved = not any(epoch.validation_loss <= score for epoch in history)
        history.append(Epoch(len(history) + 1, train_loss, score, improved))
        if improved:
            best = copy.deepcopy(network.state_dict())
        if checkpoint:
            rows = [tuple(epoch) for epoch in history]
            progress = Checkpoint(recipe, rows, best, network.state_dict(), optimiser.state_dict())
            write_checkpoint(checkpoint, progress)
        report(history[-1])

    network.load_state_dict(best)
    network.eval()
    return history


@torch.no_grad()
def predict(network: Network, xs: Sequence[NDArray[Any]], lanes: int = 32) -> list[NDArray[Any]]:
    """The raw `y [steps, outputs]` of each `x` from a zero state; `y[i]` answers for `x[i]`.

    For mining and tuning. Figures to publish come from the exported bundle, through the engine.
    """
    network.eval()
    steps = network.window * -(-256 // network.window)
    order = sorted(range(len(xs)), key=lambda index: len(xs[index]))
    answers = {}
    for start in range(0, len(order), lanes):
        group = order[start : start + lanes]
        rows = [torch.from_numpy(padded(xs[index], network, steps)) for index in group]
        state, parts = network.zero_state(len(group)), []
        for x in torch.split(pad_sequence(rows, batch_first=True), steps, dim=1):
            y, _, *state = network(x, *state)
            parts.append(y)
        for index, y in zip(group, torch.cat(parts, dim=1), strict=True):
            answers[index] = y[network.lookahead :][: len(xs[index])].numpy()
    return [answers[index] for index in range(len(xs))]


def _out_of_patience(history: list[Epoch], patience: int | None) -> bool:
    if patience is None or not history:
        return False
    return not any(epoch.best for epoch in history[-patience:])


def _epoch_series(
    train: Sequence[Series] | Supply, epoch: int, schedule: Schedule
) -> Sequence[Series]:
    """One epoch's series. The seed comes from the epoch, so a checkpoint stores no generator."""
    rng = np.random.default_rng([schedule.seed, epoch])
    torch.manual_seed(int(rng.integers(2**63)))
    series = train(epoch, rng) if callable(train) else train
    return [series[index] for index in rng.permutation(len(series))] if schedule.shuffle else series


def _train_epoch(
    network: Network,
    series: Sequence[Series],
    loss: Loss,
    optimiser: torch.optim.Optimizer,
    schedule: Schedule,
) -> float:
    network.train()
    weight = _total_weight(series, "training")
    # Divide every chunk's loss by the same number, so that each label weighs the same.
    full = min(schedule.lanes, len(series)) * schedule.chunk
    divisor = weight * min(full / sum(len(one.x) for one in series), 1.0)
    total = 0.0
    batches = chunks(series, network, schedule.lanes, schedule.chunk)
    for summed in _summed_losses(network, batches, loss, schedule.lanes):
        total += summed.item()
        if not math.isfinite(total):
            raise SensegateError("the loss is no longer finite: lower the learning rate")
        optimiser.zero_grad()
        torch.autograd.backward(summed / divisor)
        if schedule.clip:
            torch.nn.utils.clip_grad_norm_(network.parameters(), schedule.clip)
        optimiser.step()
    return total / weight


@torch.no_grad()
def _validate(
    network: Network,
    validation: Sequence[Series] | Callable[[Network], float],
    loss: Loss,
    schedule: Schedule,
) -> float:
    network.eval()
    if callable(validation):
        return float(validation(network))
    if not validation:
        return math.nan
    batches = chunks(validation, network, schedule.lanes, schedule.chunk)
    total = sum(summed.item() for summed in _summed_losses(network, batches, loss, schedule.lanes))
    return total / _total_weight(validation, "validation")


def _summed_losses(
    network: Network, batches: Iterable[Chunk], loss: Loss, lanes: int
) -> Iterator[Tensor]:
    """The weighted loss of each chunk that has a label. Every chunk moves the state on."""
    tables = network.zero_state(lanes)
    for chunk in batches:
        for table in tables:
            table[chunk.lanes[chunk.fresh]] = 0.0
        y, _, *state = network(chunk.x, *(table[chunk.lanes] for table in tables))
        for table, rows in zip(tables, state, strict=True):
            table[chunk.lanes] = rows.detach()
        if chunk.weights.any():
            yield (loss(y, chunk.labels).view_as(chunk.weights) * chunk.weights).sum()


def _total_weight(series: Sequence[Series], part: str) -> float:
    weight = sum(float(known_weights(one).sum()) for one in series if len(one.x))
    if not weight:
        raise SensegateError(f"no step of the {part} data has a label")
    return weight
