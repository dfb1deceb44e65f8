"""Rooms to train on, simulated or real, as the front end describes them."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator

from sensegate.core.samples import Array
from sensegate_export.shipped.occupancy import augment
from sensegate_export.shipped.occupancy.drills import DRILLS
from sensegate_export.shipped.occupancy.front import Baselines
from sensegate_export.shipped.occupancy.rooms import CO2, LIGHT, MOTION, Stretch
from sensegate_export.shipped.occupancy.simulation import DAY, motion, simulate
from sensegate_export.training.lanes import Series

Example = list[Series]  # some days of one room, and excerpts of them that start cold

_STEPS = 5 * DAY
_COLD_STARTS = {96: 5, 480: 2}  # excerpts of each example, by their length
_DARK_LUX = 5
_UNCHANGED_SHARE = 0.5  # of real examples, which keep their own levels
_BLOCK, _DULL_SHARE = 96, 0.25  # steps; and the share of dull blocks that is trained on
_OCCUPIED_WEIGHT = 3.0  # rooms are mostly empty, and both kinds of error matter


def simulated(rng: Generator, count: int) -> list[Example]:
    return _examples(rng, [simulate(rng, _STEPS) for _ in range(count)])


def real(rng: Generator, room: Sequence[Stretch], count: int) -> list[Example]:
    """Variations of one room. If it has no motion sensor, it is given a simulated one."""
    sizes, stretches = np.array([len(labels) for _, labels in room]), []
    for index in rng.choice(len(room), size=count, p=sizes / sizes.sum()):
        x, labels = augment.crop(rng, room[index], _STEPS)
        if rng.random() > _UNCHANGED_SHARE:
            x = augment.rescale(rng, x)
        if np.isnan(x[:, MOTION]).all():
            x[:, MOTION] = motion(rng, np.nan_to_num(labels))
        stretches.append((x, labels))
    return _examples(rng, stretches)


def real_climate(rng: Generator, room: Sequence[Stretch], count: int) -> list[Example]:
    """Variations with a thermometer, and perhaps humidity: weak signs, which need more practice."""
    stretches = []
    for index in rng.integers(len(room), size=count):
        x, labels = augment.crop(rng, room[index], _STEPS // 2)
        kept = [True, rng.random() < 0.65, False, False, False]
        stretches.append(_heard(rng, (np.where(kept, x, np.nan), labels)))
    return [[series] for series in _described(stretches)]


def drills(rng: Generator, rounds: int) -> list[Example]:
    return [
        [series]
        for drill, count in DRILLS.items()
        for series in _described([_heard(rng, drill(rng)) for _ in range(rounds * count)])
    ]


def _examples(rng: Generator, stretches: Sequence[Stretch]) -> list[Example]:
    reported = [_reported(rng, stretch) for stretch in stretches]
    whole = zip(_described(reported), reported, strict=True)
    columns = [[_thinned(rng, series, x[:, LIGHT]) for series, (x, _) in whole]]
    for steps, count in _COLD_STARTS.items():
        columns += [
            _described([_excerpt(rng, one, steps) for one in reported]) for _ in range(count)
        ]
    return [list(example) for example in zip(*columns, strict=True)]


def _reported(rng: Generator, stretch: Stretch) -> Stretch:
    x, labels = stretch
    return _heard(rng, (augment.mislead(rng, augment.some_sensors(rng, x), labels), labels))


def _heard(rng: Generator, stretch: Stretch) -> Stretch:
    x, labels = augment.report(rng, stretch[0]), stretch[1]
    heard = np.append(True, ~np.isnan(x[1:]).all(axis=1))  # the engine skips a gap
    return x[heard], labels[heard]


def _excerpt(rng: Generator, stretch: Stretch, steps: int) -> Stretch:
    x, labels = stretch
    start = rng.integers(len(x))
    x = x[start : start + steps].copy()
    if rng.random() < 0.2:  # a stream often starts because its sensor has
        x[:, CO2] = augment.warming_up(rng, x[:, CO2])
    return x, labels[start : start + steps]


def _thinned(rng: Generator, series: Series, lux: Array) -> Series:
    """Without most of the dark, empty hours, which teach little. The rest of them weigh more."""
    assert series.weights is not None
    block = np.arange(len(lux)) // _BLOCK
    used, lit = (np.bincount(block, each) > 0 for each in (series.labels == 1, lux > _DARK_LUX))
    dull = ~(used | lit | np.append(True, used[:-1]))
    chance = np.where(dull, _DULL_SHARE, 1.0)
    kept = (rng.random(len(chance)) < chance)[block]
    return Series(series.x[kept], series.labels[kept], (series.weights / chance[block])[kept])


@torch.no_grad()
def _described(stretches: Sequence[Stretch]) -> list[Series]:
    """Through the front end, all in one batch. Half precision halves the memory."""
    front = Baselines()
    rows = [torch.tensor(x, dtype=torch.float32) for x, _ in stretches]
    batch = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    z = torch.empty(*batch.shape[:2], front.width, dtype=torch.float16)
    state = front.zero_state(len(rows))
    for x, part in zip(torch.split(batch, 32, dim=1), torch.split(z, 32, dim=1), strict=True):
        part[:], *state = front(x, *state)
    return [
        Series(one[: len(labels)], labels, np.where(labels == 1, _OCCUPIED_WEIGHT, 1.0))
        for one, (_, labels) in zip(z.numpy(), stretches, strict=True)
    ]
