"""One plan and one seed, to a bundle and its answers through the engine."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from scipy.special import expit

from sensegate.core.playback import play
from sensegate.core.samples import Array
from sensegate.model.bundle import Bundle
from sensegate_export.datasets.recording import Recording
from sensegate_export.exporting import export_bundle
from sensegate_export.networks import NETWORKS, Network
from sensegate_export.papers.katrompas_metsis.study import Answers, Plan, Study, joined
from sensegate_export.papers.progress import epoch_bar
from sensegate_export.training.loop import Epoch, fit, predict

_THRESHOLDS = np.arange(1, 20) / 20


class Trial(NamedTuple):
    history: Sequence[Epoch]
    answers: Mapping[str, Answers]  # by test part


def run_trial(study: Study, plan: Plan, seed: int, out: Path) -> Trial:
    """The validation part chooses the epoch and the thresholds; the tests choose nothing."""
    network = new_network(study, plan, seed)
    name = f"{study.name}-{plan.network}-seed{seed}"
    history = train(network, study, plan, seed, out / name)
    scores = expit(np.concatenate(predict(network, [one.x for one in study.validation])))
    labels = joined(study.validation).labels
    thresholds = np.array(list(map(cautious_threshold, labels.T, scores.T)))
    bundle = export_bundle(
        network,
        out / f"{name}.onnx",
        example=joined(study.train).x,
        name=name,
        task="binary",
        network=plan.network,
        features=study.features,
        outputs=study.outputs,
        hop=plan.hop,
        detector=_detector(study.outputs[-1], thresholds[-1]),
        **msgspec.structs.asdict(study.timing),
    )
    tests = study.tests.items()
    return Trial(history, {part: Answers(_played(bundle, one), thresholds) for part, one in tests})


def new_network(study: Study, plan: Plan, seed: int) -> Network:
    torch.manual_seed(seed)
    front = study.front(joined(study.train).x)
    sizes = {"window": plan.window, "hidden": plan.hidden, "lookahead": plan.lookahead}
    return NETWORKS[plan.network](front, len(study.outputs), **sizes)


def train(network: Network, study: Study, plan: Plan, seed: int, stem: Path) -> list[Epoch]:
    """Train with a checkpoint after each epoch, and go on from it if it is already there.

    Its name ends in a checksum of the sizes, the schedule and the data, so a run with other
    settings starts anew and leaves it alone.
    """
    schedule = msgspec.structs.replace(plan.schedule, seed=seed)
    checksum = zlib.crc32(f"{network} {plan.window} {plan.lookahead} {schedule}".encode())
    first_epoch = plan.supply(0, np.random.default_rng(0)) if plan.supply else study.train
    for series in (*first_epoch, *study.validation):
        checksum = zlib.crc32(series.x.tobytes() + series.labels.tobytes(), checksum)
    with epoch_bar(stem.name, schedule.epochs) as show:
        history = fit(
            network,
            plan.supply or study.train,
            study.validation,
            loss="binary",
            schedule=schedule,
            checkpoint=stem.with_name(f"{stem.name}-{checksum:08x}.checkpoint"),
            report=lambda epoch: show(epoch.number),
        )
        show(len(history))
    return history


def cautious_threshold(labels: Array, scores: Array) -> float:
    """The threshold nearest 0.5 whose error is within a standard error of the best.

    A validation part may hold a handful of mistakes, and the very best threshold fits those.
    """
    errors = ((scores[:, None] >= _THRESHOLDS) != labels[:, None]).sum(axis=0)
    good = _THRESHOLDS[errors <= errors.min() + np.sqrt(errors.min())]
    return float(good[np.abs(good - 0.5).argmin()])


def _detector(output: str, threshold: float) -> dict[str, str | float]:
    """Events named after what the bundle finds, for anyone who replays a file through it."""
    events = {"on_event": f"{output}_began", "off_event": f"{output}_ended"}
    return {"kind": "presence", "on_above": float(threshold), "off_below": 0.05, **events}


def _played(bundle: Bundle, recordings: Sequence[Recording]) -> Array:
    played = play(bundle, {recording.name: recording.samples for recording in recordings})
    return np.concatenate([one.y for one in played.values()], dtype=np.float64)
