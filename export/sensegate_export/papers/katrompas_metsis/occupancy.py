"""Tables 6, 7 and 12: whether an office is occupied, minute by minute."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sensegate.core.samples import Array
from sensegate.model.manifest import Feature, Timing
from sensegate_export.datasets.rooms import read_uci_occupancy
from sensegate_export.papers.katrompas_metsis import published
from sensegate_export.papers.katrompas_metsis.study import (
    Plan,
    Question,
    Study,
    joined,
    paper_plans,
    steps_of,
    varied,
)
from sensegate_export.training.loop import Schedule

_LOOKAHEAD = 1  # an LSTM needs a second step to follow a light switch
_OFFSET = 3.0  # in standard deviations of the channel
_GAIN = 0.5  # the deviation of its logarithm


def load(data: Path) -> Study:
    timing = Timing(rate_hz=1 / 60, resampling="hold")
    parts = read_uci_occupancy(data)
    channels = parts["train"].samples.channels
    light = channels.index("light")
    _, whole = steps_of(parts["train"], timing)
    # Each part then holds a working day, and a sunlit day with nobody in.
    fifths = whole.cut(-(-len(whole.x) // 5))
    train, validation = joined(fifths[:3]), joined(fifths[3:])
    slow = np.arange(len(channels)) != light
    schedule = Schedule(
        epochs=50, patience=None, lanes=24, chunk=40, learning_rate=0.03, weight_decay=0.05
    )
    supply = varied(train, schedule.chunk - _LOOKAHEAD, partial(_in_other_weather, train.x, slow))
    return Study(
        name="occupancy",
        features=tuple(map(Feature, channels)),
        outputs=("occupancy",),
        timing=timing,
        train=[train],
        validation=[validation],
        tests={part: [parts[part]] for part in ("test1", "test2")},
        plans=[
            *paper_plans(hidden=64, epochs=(60, 35, 60, 35)),
            Plan("streaming", 16, 40, 1, schedule, _LOOKAHEAD, supply),
        ],
        questions=[
            Question(
                "occupancy-test1",
                "Occupancy test 1, door closed (Tables 6 and 12)",
                published.DOOR_CLOSED,
                "test1",
            ),
            Question(
                "occupancy-test2",
                "Occupancy test 2, door open (Tables 7 and 12)",
                published.DOOR_OPEN,
                "test2",
            ),
        ],
        summarise=partial(np.roll, shift=-light, axis=1),
    )


def _in_other_weather(
    usual: Array, slow: NDArray[np.bool_], x: Array, rng: np.random.Generator
) -> Array:
    """Shift and scale the slow channels, whose levels would give away the day."""
    gain = np.exp(rng.normal(0.0, _GAIN * slow))
    offset = rng.normal(0.0, _OFFSET * slow * usual.std(axis=0))
    mean = usual.mean(axis=0)
    return np.asarray((x - mean) * gain + mean + offset)
