"""Teach the network to score falls, and to attend to their impacts."""

import math
import sys
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from sensegate_export.shipped.fall.life import Life
from sensegate_export.shipped.fall.muon import Muon
from sensegate_export.shipped.fall.network import MEASURES, FallNetwork
from sensegate_export.shipped.fall.streams import STEPS, Stream, Streams
from sensegate_export.shipped.fall.targets import Targets, targets_of
from sensegate_export.shipped.fall.timing import MOMENT

_LANES, _STITCHED = 24, 7  # streams in an update, and how many of them are newly stitched
_TRIED, _LIVED = 6, 2  # new streams of ordinary life, and how many of the worst are learned from
_KEPT = 4000  # streams to replay
_LEARNING_RATE, _WEIGHT_DECAY = 0.005, 0.1
_DECAY_UPDATES = 11000  # in which the learning rate would sink to its floor
_AVERAGED_UPDATES = 550  # the memory of the running average
_POINTING = 0.02  # the weight of attention's loss
_POINTED = 4  # attention is trained on one moment in this many, which is quicker
_POINT_AFTER = (0, 3)  # moments after an impact on which attention may rest
_PEAK = 0.03  # the weight of the highest score that a stream gives to no fall
_CARRIED = 0.5  # the share of lanes that keep the LSTM's state, as a stream that is hours old


class _Replay:
    """Recent streams, measured once. Making a stream costs more than learning from it."""

    def __init__(self) -> None:
        self._count = 0
        self.measures = torch.zeros(_KEPT, STEPS // MOMENT, MEASURES)
        self.targets = torch.zeros(_KEPT, len(Targets._fields), STEPS // MOMENT)
        self.losses = torch.zeros(_KEPT)

    def batch(self, fresh: Sequence[Stream], measures: Tensor) -> Tensor:
        """Keep these, and give their rows, then those of others. Hard ones return more often."""
        rows = (self._count + torch.arange(len(fresh))) % _KEPT
        self._count += len(fresh)
        self.measures[rows] = measures
        self.targets[rows] = torch.from_numpy(np.array([*map(targets_of, fresh)], np.float32))
        odds = self.losses[: self._count].clamp(max=0.06) + 0.015
        return torch.cat((rows, torch.multinomial(odds, _LANES - len(fresh), replacement=True)))


def train(streams: Streams, life: Life, updates: int) -> FallNetwork:
    """Gives a running average of the weights."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # tiny gradients would slow the CPU down
    rng, network = np.random.default_rng(0), FallNetwork()
    average = get_ema_multi_avg_fn(1 - 1 / _AVERAGED_UPDATES)  # type: ignore[no-untyped-call]
    averaged = AveragedModel(network, multi_avg_fn=average)
    matrices = {each for each in network.parameters() if each.dim() == 2 and len(each) > 1}
    muon = Muon(matrices, _WEIGHT_DECAY)
    rest = [each for each in network.parameters() if each not in matrices]
    adam = torch.optim.AdamW(rest, weight_decay=_WEIGHT_DECAY, fused=True)
    memory, losses = torch.zeros(2, 1, _LANES, network.judge.lstm.hidden_size), []
    replay = _Replay()
    for update in range(1, updates + 1):
        stitched = [streams.draw(rng) for _ in range(_STITCHED)]
        lived, measures = _most_fall_like(network, life, rng)
        rows = replay.batch(stitched + lived, torch.cat((_measure(network, stitched), measures)))
        memory *= torch.rand(_LANES, 1) < _CARRIED
        loss, logits, memory = _loss(network, replay.measures[rows], replay.targets[rows], memory)
        replay.losses[rows] = loss.detach()
        cosine = (1 + math.cos(math.pi * update / _DECAY_UPDATES)) / 2
        learning_rate = _LEARNING_RATE * min(update / 50, 0.05 + 0.95 * cosine)
        adam.param_groups[0]["lr"] = learning_rate
        network.zero_grad()
        torch.autograd.backward(loss.mean())
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.3)
        adam.step()
        muon.step(learning_rate)
        averaged.update_parameters(network)
        streams.note_scores(stitched, logits[:_STITCHED].numpy())
        losses.append(loss[:_STITCHED].mean().item())
        if update % 500 == 0:
            print(f"update {update}: loss {np.mean(losses[-500:]):.4f}", file=sys.stderr)
    torch.set_flush_denormal(False)
    network.load_state_dict(averaged.module.state_dict())
    return network.eval()


def _measure(network: FallNetwork, streams: Sequence[Stream]) -> Tensor:
    x = torch.from_numpy(np.array([stream.x for stream in streams], np.float32))
    measures: Tensor = network.invariants(x, *network.zero_state(len(x))[:2])[0]
    return measures


def _most_fall_like(
    network: FallNetwork, life: Life, rng: Generator
) -> tuple[list[Stream], Tensor]:
    """Of some streams of ordinary life, those that score highest, and their measures."""
    chosen = life.choose(_TRIED, rng)
    tried = [life.stream(index, rng) for index in chosen]
    with torch.no_grad():
        measures = _measure(network, tried)
        peaks = network.judge(measures, *network.judge.zero_state(_TRIED))[0].amax(dim=(1, 2))
    life.note_peaks(chosen, peaks.numpy())
    worst = peaks.topk(_LIVED).indices
    return [tried[index] for index in worst], measures[worst]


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
    # One moment over the threshold is a whole false alarm, however brief.
    peak = logits.masked_fill((fallen > 0) | (weight == 0), -30.0).amax(dim=1)
    loss = loss.mean(dim=1) + _PEAK * functional.softplus(peak)
    return loss, logits.detach(), torch.stack((h, c)).detach()


def _pointing_loss(network: FallNetwork, hidden: Tensor, age: Tensor) -> Tensor:
    """The detector reads an impact's time from attention, so that must rest on the impact."""
    attention = network.judge.attention
    stream, moment = ((age > 0) & (torch.rand_like(age) < 1 / _POINTED)).nonzero().unbind(1)
    ages = torch.arange(attention.window).flip(0)
    seen = moment[:, None] - ages
    rows = stream[:, None] * hidden.shape[1] + seen.clamp(min=0)
    keys = functional.embedding(rows, attention.memory(hidden).flatten(0, 1))
    scores = (keys * attention.query(hidden[stream, moment])[:, None]).sum(-1) + attention.by_age
    scores = scores.masked_fill(seen < 0, -1e4)
    after = age[stream, moment][:, None] - ages
    on_impact = scores.masked_fill((after < _POINT_AFTER[0]) | (after > _POINT_AFTER[1]), -1e4)
    missed = scores.logsumexp(1) - on_impact.logsumexp(1)
    return torch.zeros_like(age).index_put((stream, moment), missed * _POINTED)
