"""The bundle, and one more model for each room, which is judged on the room that it never saw."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from sensegate.core import channels
from sensegate.model.bundle import Bundle
from sensegate.model.manifest import Feature
from sensegate_export.bundling import update_manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.exporting import export_bundle
from sensegate_export.networks import Streaming
from sensegate_export.shipped.occupancy.card import CARD, CREDIT
from sensegate_export.shipped.occupancy.figures import fold_scores, uci_figures
from sensegate_export.shipped.occupancy.rooms import CHANNELS, TIMING, read_rooms, stretches
from sensegate_export.shipped.occupancy.training import PRETRAINING, TUNING, Rooms, pretrain, tune
from sensegate_export.shipped.occupancy.trials import SETUPS, try_room
from sensegate_export.training.loop import Schedule

DETECTOR = {
    "kind": "presence",
    "on_above": 0.65,
    "off_below": 0.3,
    "on_dwell_s": 0.0,
    "off_dwell_s": 0.0,
}


def build(
    data: Path, out: Path, pretraining: Schedule = PRETRAINING, tuning: Schedule = TUNING
) -> Path:
    recordings = read_rooms(data)
    rooms = {
        room: [stretch for one in recorded for stretch in stretches(one)]
        for room, recorded in recordings.items()
    }
    print("Training on simulated rooms", file=sys.stderr)
    pretrained = pretrain(pretraining)
    with TemporaryDirectory() as folder:
        path = Path(folder, "occupancy.onnx")
        scores = leave_each_out(pretrained, rooms, recordings, path, tuning)
        print("Training on all rooms", file=sys.stderr)
        bundle = export(tune(pretrained, rooms, tuning), rooms, path)
        scores |= {key: figure.value for key, figure in uci_figures(data, bundle).items()}
        update_manifest(path, out=out, scores={k: round(v, 4) for k, v in scores.items()})
    return out


def export(network: Streaming, rooms: Rooms, path: Path) -> Bundle:
    return export_bundle(
        network,
        path,
        example=next(iter(rooms.values()))[0][0],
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


def leave_each_out(
    pretrained: Streaming,
    rooms: Rooms,
    recordings: Mapping[str, Sequence[Recording]],
    path: Path,
    tuning: Schedule = TUNING,
) -> dict[str, float]:
    folds = {}
    for left_out in rooms:
        print(f"Training without {left_out}", file=sys.stderr)
        others = {room: steps for room, steps in rooms.items() if room != left_out}
        bundle = export(tune(pretrained, others, tuning), others, path)
        folds[left_out] = try_room(bundle, recordings[left_out], SETUPS)
    return fold_scores(recordings, folds)
