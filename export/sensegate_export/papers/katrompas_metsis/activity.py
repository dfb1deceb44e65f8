"""Tables 3 to 5 and 11: jogging and stairs, with MotionSense standing in for MobiAct."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.samples import Samples
from sensegate.model.manifest import Timing
from sensegate_export.datasets.motionsense import RATE_HZ, read_motionsense
from sensegate_export.datasets.recording import Recording
from sensegate_export.papers.katrompas_metsis import motion, published
from sensegate_export.papers.katrompas_metsis.gaits import WearersFrame, varied_gaits
from sensegate_export.papers.katrompas_metsis.study import (
    Plan,
    Question,
    Study,
    paper_window,
    steps_of,
)
from sensegate_export.shipped.activity.people import TEST, TRAIN, VALIDATION
from sensegate_export.training.loop import Schedule, Supply

_TABLES = {
    "jogging": (3, published.JOGGING),
    "downstairs": (4, published.DOWNSTAIRS),
    "upstairs": (5, published.UPSTAIRS),
}
_LOOKAHEAD = 20  # the average that a window of 40 gives the attention networks
_STEPS_AN_UPDATE = 800
_VALIDATION_STEPS = 1000  # a piece; whole people would leave most lanes idle


def load(data: Path) -> Study:
    timing = Timing(rate_hz=RATE_HZ / 4)
    trials = read_motionsense(data)
    subjects = sorted({trial.subject for trial in trials}, key=int)
    people = {subject: one_stream(trials, subject) for subject in subjects}
    steps = {name: steps_of(one, timing)[1] for name, one in people.items() if name not in TEST}
    validation = [series for subject, series in steps.items() if subject in VALIDATION]
    supply = varied_gaits([one for one in trials if one.subject in TRAIN], tuple(_TABLES), timing)
    return Study(
        name="activity",
        features=motion.FEATURES,
        outputs=tuple(_TABLES),
        timing=timing,
        train=[series for subject, series in steps.items() if subject in TRAIN],
        validation=[piece for series in validation for piece in series.cut(_VALIDATION_STEPS)],
        tests={"test": [stream for subject, stream in people.items() if subject in TEST]},
        plans=[
            *(_plan(network, paper_window(network), supply) for network in published.NETWORKS),
            replace(_plan("streaming", 40, supply), hop=8, lookahead=_LOOKAHEAD),
        ],
        questions=[
            Question(
                f"motionsense-{activity}",
                f"MotionSense {activity}, standing in for MobiAct (Table {number})",
                figures,
                output=output,
            )
            for output, (activity, (number, figures)) in enumerate(_TABLES.items())
        ],
        summarise=motion.summarise_motion,
        front=lambda x: WearersFrame(),
    )


def _plan(network: str, window: int, supply: Supply) -> Plan:
    """As in the paper, `stateful-attention` is the widest. Each update has the same steps."""
    hidden, epochs = (64, 40) if network == "stateful-attention" else (32, 24)
    schedule = Schedule(
        epochs=epochs,
        patience=None,
        lanes=_STEPS_AN_UPDATE // window,
        chunk=window,
        learning_rate=0.01,
        weight_decay=0.05,
    )
    return Plan(network, hidden, window, window, schedule, supply=supply)


def one_stream(trials: Sequence[Recording], subject: str) -> Recording:
    """A person's trials end to end, in an order of their own, so that no script can be learned."""
    own = [trial for trial in trials if trial.subject == subject]
    own = [own[index] for index in np.random.default_rng(int(subject)).permutation(len(own))]
    values = np.concatenate([trial.samples.select(AXES) for trial in own])
    answers = [[float(trial.activity == activity) for activity in _TABLES] for trial in own]
    labels = np.repeat(answers, [len(trial.samples) for trial in own], axis=0)
    samples = Samples(dict(zip(AXES, values.T, strict=True)), t=0.0, rate_hz=RATE_HZ)
    return Recording(subject, subject, samples, labels)
