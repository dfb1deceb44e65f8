"""The bundle, and one more model for each runner, which is judged on the runner it never saw."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sensegate_export.bundling import update_manifest
from sensegate_export.shipped.pace.figures import dropout_scores
from sensegate_export.shipped.pace.runs import read_runs
from sensegate_export.shipped.pace.train import SCHEDULE, export, train
from sensegate_export.training.loop import Schedule

CARD = {
    "data": "70 outdoor runs of two runners at 1 Hz, varied in build, effort, hills and device.",
    "split": "By run: every third of each runner's runs is kept for the test. The unseen-runner "
    "scores come from models trained the same way on the other runner alone.",
    "scores": "Mean absolute error of the pace events' speed, in percent, over 120 s dropouts. The "
    "baseline holds the median step length of the 5 minutes before. Stride is never given.",
    "limits": "Both runners mostly run at 2.5 to 3 m/s, and only one wore a heart rate sensor. The "
    "dropouts are cut into outdoor runs; no real tunnel or treadmill was tried. Until speed has "
    "been measured, the estimate is that of a typical runner.",
}


def build(data: Path, out: Path, schedule: Schedule = SCHEDULE) -> Path:
    runs, tests = read_runs(data, "train", "validation"), read_runs(data, "test")
    example = runs["rikluost"][0]
    scores: dict[str, float] = {}
    with TemporaryDirectory() as folder:
        path = Path(folder, "pace.onnx")
        for left_out in runs:
            print(f"Training without {left_out}", file=sys.stderr)
            others = {runner: own for runner, own in runs.items() if runner != left_out}
            bundle = export(train(others, schedule), path, example)
            scores |= dropout_scores(bundle, {left_out: tests[left_out]}, "unseen runner")
        print("Training on both runners", file=sys.stderr)
        bundle = export(train(runs, schedule), path, example)
        scores |= dropout_scores(bundle, tests, "unseen runs")
        rounded = {key: round(value, 2) for key, value in scores.items()}
        update_manifest(path, out=out, scores=rounded, card=CARD)
    return out
