"""A model for each room, judged on that room, which it never saw. The bundle is their average."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from sensegate.core import channels
from sensegate.model.bundle import Bundle
from sensegate.model.manifest import Feature
from sensegate_export.bundling import update_manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.exporting import export_bundle
from sensegate_export.networks import Streaming
from sensegate_export.shipped.forgetting import forgetful
from sensegate_export.shipped.occupancy.card import CARD, CREDIT
from sensegate_export.shipped.occupancy.figures import (
    UNLEARNED,
    UNLEARNED_AFTER_S,
    fold_scores,
    uci_figures,
)
from sensegate_export.shipped.occupancy.habits import Habits
from sensegate_export.shipped.occupancy.rooms import CHANNELS, TIMING, read_rooms, steps_of
from sensegate_export.shipped.occupancy.simulation import DAY, simulate
from sensegate_export.shipped.occupancy.training import (
    PRETRAINING,
    TUNING,
    averaged,
    draw_pool,
    pretrain,
    tune_without_each,
)
from sensegate_export.shipped.occupancy.trials import SETUPS, Outcome, try_room
from sensegate_export.training.loop import Schedule

DETECTOR = {
    "kind": "presence",
    "on_above": 0.68,
    "off_below": 0.27,
    "on_dwell_s": 0.0,
    "off_dwell_s": 0.0,
}


def build(
    data: Path, out: Path, pretraining: Schedule = PRETRAINING, tuning: Schedule = TUNING
) -> Path:
    recordings = read_rooms(data)
    rooms = {room: list(map(steps_of, recorded)) for room, recorded in recordings.items()}
    print("Training on simulated rooms", file=sys.stderr)
    pretrained = pretrain(pretraining)
    networks = dict(tune_without_each(pretrained, draw_pool(rooms, tuning), tuning))
    with TemporaryDirectory() as folder:
        path, folds = Path(folder, "occupancy.onnx"), {}
        for room, network in networks.items():
            print(f"Scoring {room}", file=sys.stderr)
            folds[room] = _try_fold(export(network, path), recordings[room])
        scores = fold_scores(recordings, folds)
        bundle = export(averaged(list(networks.values())), path)
        scores |= {key: figure.value for key, figure in uci_figures(data, bundle).items()}
        update_manifest(path, out=out, scores={k: round(v, 4) for k, v in scores.items()})
    return out


def export(network: Streaming, path: Path) -> Bundle:
    return export_bundle(
        network,
        path,
        example=simulate(np.random.default_rng(0), DAY)[0],
        name="occupancy",
        task="binary",
        network="streaming",
        features=tuple(Feature(c, channels.CHANNELS[c].unit, optional=True) for c in CHANNELS),
        outputs=("occupied",),
        hop=1,
        detector=DETECTOR,
        credit=CREDIT,
        card=CARD,
        **msgspec.structs.asdict(TIMING),
    )


def _try_fold(bundle: Bundle, room: Sequence[Recording]) -> dict[str, Outcome]:
    unlearned = forgetful(bundle, UNLEARNED_AFTER_S, Habits.state_shapes)
    return try_room(bundle, room, SETUPS) | try_room(unlearned, room, {UNLEARNED: SETUPS["light"]})
