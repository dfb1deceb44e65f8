"""Teach the network to score falls, and to attend to their impacts."""

import math
import sys
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from sensegate_export.shipped.fall.network import MEASURES, FallNetwork
from sensegate_export.shipped.fall.streams import STEPS, Stream, Streams
from sensegate_export.shipped.fall.targets import Targets, targets_of
from sensegate_export.shipped.fall.timing import MOMENT

_LANES, _FRESH = 24, 9  # streams in an update, and how many of them are new
_KEPT = 4000  # streams to replay
_LEARNING_RATE, _WEIGHT_DECAY = 0.005, 0.1
_POINTING = 0.02  # the weight of attention's loss
_POINT_AFTER = (0, 3)  # moments after an impact on which attention may rest
_CARRIED = 0.5  # the share of lanes that keep the LSTM's state, as a stream that is hours old


class _Replay:
    """Recent streams, measured once. Making a stream costs more than learning from it."""

    def __init__(self, network: FallNetwork) -> None:
        self._network, self._count = network, 0
        self.measures = torch.zeros(_KEPT, STEPS // MOMENT, MEASURES)
        self.targets = torch.zeros(_KEPT, len(Targets._fields), STEPS // MOMENT)
        self.losses = torch.zeros(_KEPT)

    def batch(self, fresh: Sequence[Stream]) -> Tensor:
        """Keep these, and give their rows, then those of others. Hard ones return more often."""
        rows = (self._count + torch.arange(len(fresh))) % _KEPT
        self._count += len(fresh)
        x = torch.from_numpy(np.array([stream.x for stream in fresh], np.float32))
        self.measures[rows] = self._network.invariants(x, *self._network.zero_state(len(x))[:2])[0]
        self.targets[rows] = torch.from_numpy(np.array([*map(targets_of, fresh)], np.float32))
        odds = self.losses[: self._count].clamp(max=0.06) + 0.015
        return torch.cat((rows, torch.multinomial(odds, _LANES - len(fresh), replacement=True)))


def train(streams: Streams, updates: int) -> FallNetwork:
    """Gives a running average of the weights."""
    torch.manual_seed(0)
    rng, network = np.random.default_rng(0), FallNetwork()
    average = get_ema_multi_avg_fn(1 - min(20 / updates, 1))  # type: ignore[no-untyped-call]
    averaged = AveragedModel(network, multi_avg_fn=average)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    memory, losses = torch.zeros(2, 1, _LANES, network.judge.lstm.hidden_size), []
    replay = _Replay(network)
    for update in range(1, updates + 1):
        fresh = [streams.draw(rng) for _ in range(_FRESH)]
        rows = replay.batch(fresh)
        memory *= torch.rand(_LANES, 1) < _CARRIED
        loss, logits, memory = _loss(network, replay.measures[rows], replay.targets[rows], memory)
        replay.losses[rows] = loss.detach()
        cosine = (1 + math.cos(math.pi * update / updates)) / 2
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(update / 50, 0.05 + 0.95 * cosine)
        optimiser.zero_grad()
        torch.autograd.backward(loss.mean())
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.3)
        optimiser.step()
        averaged.update_parameters(network)
        streams.note_scores(fresh, logits[:_FRESH].numpy())
        losses.append(loss[:_FRESH].mean().item())
        if update % 500 == 0:
            print(f"update {update}: loss {np.mean(losses[-500:]):.4f}", file=sys.stderr)
    network.load_state_dict(averaged.module.state_dict())
    return network.eval()


def _loss(
    network: FallNetwork, measures: Tensor, targets: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each stream's loss, the logits [streams, moments], and the LSTM's next `memory`."""
    fallen, weight, age = targets.unbind(1)
    judge = network.judge
    *_, cache = judge.zero_state(len(measures))
    (mixed,) = judge.front(measures)
    hidden, (h, c) = judge.lstm(mixed, (memory[0], memory[1]))
    context, _, _ = judge.attention(hidden, cache)
    logits = judge.head(torch.cat((hidden, context), dim=-1)).squeeze(-1)
    scoring = functional.binary_cross_entropy_with_logits(logits, fallen, weight, reduction="none")
    loss = scoring + _POINTING * _pointing_loss(network, hidden, age)
    return loss.mean(dim=1), logits.detach(), torch.stack((h, c)).detach()


def _pointing_loss(network: FallNetwork, hidden: Tensor, age: Tensor) -> Tensor:
    """The detector reads an impact's time from attention, so that must rest on the impact."""
    attention = network.judge.attention
    stream, moment = age.nonzero().unbind(1)
    ages = torch.arange(attention.window).flip(0)
    seen = moment[:, None] - ages
    rows = stream[:, None] * hidden.shape[1] + seen.clamp(min=0)
    keys = functional.embedding(rows, attention.memory(hidden).flatten(0, 1))
    scores = (keys * attention.query(hidden[stream, moment])[:, None]).sum(-1) + attention.by_age
    scores = scores.masked_fill(seen < 0, -1e4)
    after = age[stream, moment][:, None] - ages
    on_impact = scores.masked_fill((after < _POINT_AFTER[0]) | (after > _POINT_AFTER[1]), -1e4)
    missed = scores.logsumexp(1) - on_impact.logsumexp(1)
    return torch.zeros_like(age).index_put((stream, moment), missed)
