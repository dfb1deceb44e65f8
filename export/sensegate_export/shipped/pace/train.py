"""Training the pace network."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import asdict
from torch import Tensor

from sensegate.core.channels import CHANNELS
from sensegate.core.samples import Array
from sensegate.model.bundle import Bundle
from sensegate.model.manifest import Feature
from sensegate_export.datasets.recording import Recording
from sensegate_export.datasets.runs import RIKLUOST_CREDIT, STRYDER_CREDIT
from sensegate_export.exporting import export_bundle
from sensegate_export.shipped.pace.augment import augmented_run, each_second
from sensegate_export.shipped.pace.network import PaceNetwork
from sensegate_export.shipped.pace.runs import FEATURES, TIMING
from sensegate_export.training.lanes import Series
from sensegate_export.training.loop import Schedule, fit

SCHEDULE = Schedule(
    epochs=10, patience=None, lanes=32, chunk=64, learning_rate=0.005, weight_decay=0.05
)
_RUNS_AN_EPOCH = 128
_LONGEST_S = 3000


def train(runs: Mapping[str, Sequence[Recording]], schedule: Schedule = SCHEDULE) -> PaceNetwork:
    """From each runner's runs. A runner's share of an epoch grows as the root of their number."""
    recorded = [each_second(run) for own in runs.values() for run in own]
    chance = np.array([len(own) ** -0.5 for own in runs.values() for _ in own])

    def supply(epoch: int, rng: np.random.Generator) -> list[Series]:
        drawn = rng.choice(len(recorded), _RUNS_AN_EPOCH, p=chance / chance.sum())
        return [augmented_run(_excerpt(recorded[index], rng), rng) for index in drawn]

    torch.manual_seed(schedule.seed)
    network = PaceNetwork()
    fit(network, supply, loss=_relative_error, schedule=schedule)
    return network


def export(network: PaceNetwork, path: Path, example: Recording) -> Bundle:
    return export_bundle(
        network,
        path,
        example=each_second(example),
        name="pace",
        task="regression",
        network="streaming",
        features=tuple(Feature(name, CHANNELS[name].unit, optional=True) for name in FEATURES),
        outputs=("speed",),
        hop=1,
        detector={"kind": "pace"},
        credit=(RIKLUOST_CREDIT, STRYDER_CREDIT),
        **asdict(TIMING),
    )


def _excerpt(run: Array, rng: np.random.Generator) -> Array:
    start = rng.integers(max(len(run) - _LONGEST_S, 0) + 1)
    return run[start : start + _LONGEST_S]


def _relative_error(y: Tensor, labels: Tensor) -> Tensor:
    return 10 * (y - labels).abs() / labels.clamp(min=0.8)
