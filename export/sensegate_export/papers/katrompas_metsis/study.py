"""What an experiment consists of: the split data, its tables, and how each network is trained."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Array
from sensegate.model.manifest import Feature, Timing
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation.metrics import binary_scores
from sensegate_export.networks import FrontEnd, Normalise
from sensegate_export.papers.katrompas_metsis.published import NETWORKS
from sensegate_export.papers.tables import Scores
from sensegate_export.training.lanes import Series
from sensegate_export.training.loop import Schedule, Supply

# Section 5.2 gives only the ends of these ranges. Figure 3 gives the last pair.
_PAPER_SIZES = dict(zip(NETWORKS, [(100, 120), (150, 90), (200, 60), (256, 35)], strict=True))


class Answers(NamedTuple):
    """One model's verdict on a test part's steps."""

    scores: Array  # [steps, outputs]
    thresholds: Array  # [outputs]


@dataclass(frozen=True)
class Plan:
    network: str
    hidden: int
    window: int
    hop: int
    schedule: Schedule
    lookahead: int = 0
    supply: Supply | None = None  # varied training data, in place of the study's own


@dataclass(frozen=True)
class Question:
    """One of the paper's tables: a yes or no, asked of each step of a test part."""

    dataset: str
    title: str
    published: Mapping[str, Scores]
    part: str = "test"
    output: int = 0
    measure: Callable[[Array, Array, float], Scores] = binary_scores  # labels, scores, threshold


@dataclass(frozen=True, kw_only=True)
class Study:
    name: str
    features: tuple[Feature, ...]
    outputs: tuple[str, ...]
    timing: Timing
    train: Sequence[Series]
    validation: Sequence[Series]
    tests: Mapping[str, Sequence[Recording]]  # by part
    plans: Sequence[Plan]
    questions: Sequence[Question]
    # Steps to the baselines' input, [steps, columns]. The threshold cuts the first column.
    summarise: Callable[[Array], Array]
    front: Callable[[Array], FrontEnd] = Normalise.fitted  # made from the training steps


def paper_window(network: str) -> int:
    return 40 if "attention" in network else 200


def paper_plans(hidden: int, epochs: Sequence[int]) -> list[Plan]:
    """The four networks under Keras's default Adam, in one lane as in Algorithm 1."""
    plans = []
    for network, count in zip(NETWORKS, epochs, strict=True):
        window = paper_window(network)
        schedule = Schedule(
            epochs=count,
            patience=None,  # the curves must go on past the best epoch to show overfitting
            lanes=1,
            chunk=window,
            learning_rate=0.001,
            anneal=False,
            clip=None,
            shuffle=False,
        )
        plans.append(Plan(network, hidden, window, window, schedule))
    return plans


def at_paper_size(plan: Plan) -> Plan:
    if plan.network not in _PAPER_SIZES:
        return plan
    hidden, epochs = _PAPER_SIZES[plan.network]
    schedule = msgspec.structs.replace(plan.schedule, epochs=epochs)
    return replace(plan, hidden=hidden, schedule=schedule)


def steps_of(recording: Recording, timing: Timing) -> tuple[Array, Series]:
    """A recording as the engine feeds it to a model. Each step takes the nearest label."""
    stamps = recording.samples.stamps()
    stretches = onto_grid(stamps, recording.samples.values, timing)
    t, x = map(np.concatenate, zip(*stretches, strict=True))
    nearest = np.interp(t, stamps, np.arange(len(stamps))).round().astype(int)
    assert recording.labels is not None
    return t, Series(x, recording.labels[nearest].reshape(len(t), -1))


def joined(series: Sequence[Series]) -> Series:
    return Series(*(np.concatenate([one[column] for one in series]) for column in (0, 1)))


def varied(
    series: Series, longest: int, vary: Callable[[Array, np.random.Generator], Array]
) -> Supply:
    """Each epoch cuts the series in new places, and passes each piece through `vary`."""

    def supply(epoch: int, rng: np.random.Generator) -> list[Series]:
        start = rng.integers(len(series.x))
        rolled = Series(np.roll(series.x, start, axis=0), np.roll(series.labels, start, axis=0))
        return [Series(vary(piece.x, rng), piece.labels) for piece in rolled.cut(longest)]

    return supply
