"""Training: first on simulated rooms alone, then on real ones among them."""

import copy
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from sensegate_export.networks.front import FrontEnd
from sensegate_export.networks.streaming import Streaming
from sensegate_export.shipped.occupancy import examples
from sensegate_export.shipped.occupancy.examples import Example
from sensegate_export.shipped.occupancy.front import Baselines
from sensegate_export.shipped.occupancy.rooms import Stretch
from sensegate_export.training.lanes import Series
from sensegate_export.training.loop import Epoch, Schedule, Supply, fit
from sensegate_export.training.losses import LOSSES

PRETRAINING = Schedule(
    epochs=60, patience=None, lanes=64, chunk=48, learning_rate=0.006, weight_decay=0.02
)
TUNING = Schedule(epochs=7, patience=None, lanes=64, chunk=48, learning_rate=0.002, seed=1)

_EXAMPLES = 80  # in an epoch of pretraining
_SIMULATED = 320  # rooms that are drawn together, which is cheaper
_EPOCHS_A_DRAW = 12  # of pretraining
_VARIATIONS = 40  # of each real room
_DRILL_ROUNDS = 32
_TUNED_REAL, _TUNED_SIMULATED, _TUNED_DRILLS = 130, 20, 200  # examples in an epoch of tuning
_WEIGHTS = {"uci-office": 3}  # its labels are the most exact, and it has bright, empty weekends
_TUNED_SHARE = 0.8  # of the way from the pretrained weights; all of it fits the few rooms too well
_CHANGE_COST = 1.0  # in steps of cross-entropy

Rooms = Mapping[str, Sequence[Stretch]]


class Pool(NamedTuple):
    """What tuning draws from. It is made once, for all the folds."""

    simulated: Sequence[Example]
    real: Mapping[str, Sequence[Example]]
    drills: Sequence[Example]

    def without(self, room: str) -> "Pool":
        return self._replace(real={name: each for name, each in self.real.items() if name != room})


class _Described(FrontEnd):
    """Stands in for the front end in training, whose examples have been through it."""

    width = Baselines().width

    def forward(self, z: Tensor) -> tuple[Tensor]:
        return (z,)


def pretrain(schedule: Schedule = PRETRAINING) -> Streaming:
    """A network that has seen no real room. It takes the front end's output."""

    @lru_cache(maxsize=1)
    def drawn(number: int) -> list[Example]:
        return examples.simulated(np.random.default_rng([schedule.seed, 1, number]), _SIMULATED)

    def supply(epoch: int, _rng: Generator) -> list[Series]:
        rooms = drawn(epoch // _EPOCHS_A_DRAW)
        start = epoch * _EXAMPLES % len(rooms)
        return [series for example in rooms[start : start + _EXAMPLES] for series in example]

    torch.manual_seed(schedule.seed)
    return _fit(_network(_Described()), supply, schedule)


def draw_pool(rooms: Rooms, schedule: Schedule = TUNING) -> Pool:
    rng = np.random.default_rng([schedule.seed, 2])
    real = {
        name: examples.real(rng, room, _VARIATIONS * _WEIGHTS.get(name, 1))
        for name, room in rooms.items()
    }
    climate_rng, drill_rng = (np.random.default_rng([schedule.seed, part]) for part in (4, 3))
    for name, room in rooms.items():
        real[name] += examples.real_climate(climate_rng, room, len(real[name]) // 2)
    drills = examples.drills(drill_rng, _DRILL_ROUNDS)
    return Pool(examples.simulated(rng, _SIMULATED), real, drills)


def tune_without_each(
    pretrained: Streaming, pool: Pool, schedule: Schedule = TUNING
) -> Iterator[tuple[str, Streaming]]:
    """Each real room, and a network that has learned from all the others."""
    for number, room in enumerate(pool.real):
        print(f"Training without {room}", file=sys.stderr)
        reseeded = msgspec.structs.replace(schedule, seed=schedule.seed + number)
        yield room, tune(pretrained, pool.without(room), reseeded)


def averaged(networks: Sequence[Streaming]) -> Streaming:
    """The mean of their weights. They are tuned from one start, so it works, and is steadier."""
    mean, weights = copy.deepcopy(networks[0]), [network.state_dict() for network in networks]
    mean.load_state_dict({k: torch.stack([one[k] for one in weights]).mean(0) for k in weights[0]})
    return mean


def tune(pretrained: Streaming, pool: Pool, schedule: Schedule = TUNING) -> Streaming:
    """A copy that has also learned from real rooms, and takes raw readings."""
    real = [example for room in pool.real.values() for example in room]
    shares = ((real, _TUNED_REAL), (pool.simulated, _TUNED_SIMULATED), (pool.drills, _TUNED_DRILLS))

    def supply(_epoch: int, rng: Generator) -> list[Series]:
        return [series for source, count in shares for series in _some(rng, source, count)]

    return _blended(pretrained, _fit(copy.deepcopy(pretrained), supply, schedule))


def _blended(pretrained: Streaming, tuned: Streaming) -> Streaming:
    """Weights between the two, behind the real front end."""
    start, end, network = pretrained.state_dict(), tuned.state_dict(), _network(Baselines())
    network.load_state_dict({name: start[name].lerp(end[name], _TUNED_SHARE) for name in start})
    return network.eval()


def _some(rng: Generator, pool: Sequence[Example], count: int) -> list[Series]:
    return [series for index in rng.permutation(len(pool))[:count] for series in pool[index]]


def _network(front: FrontEnd) -> Streaming:
    return Streaming(front, 1, window=16, hidden=48, attention_width=8)


def _fit(network: Streaming, supply: Supply, schedule: Schedule) -> Streaming:
    def report(epoch: Epoch) -> None:
        line = f"  epoch {epoch.number} of {schedule.epochs}: loss {epoch.train_loss:.3f}"
        print(line, file=sys.stderr)

    fit(network, supply, loss=_steady_loss, schedule=schedule, report=report)
    return network


def _steady_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy, and a cost for each move away from the truth, against flapping."""
    probability = logits.sigmoid()
    change = probability.diff(dim=1, prepend=probability[:, :1])
    away = (change * (1 - 2 * labels)).clamp(min=0)
    return LOSSES["binary"](logits, labels) + _CHANGE_COST * away
