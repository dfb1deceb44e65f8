"""The bundle, with its card and scores."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from sensegate_export.bundling import update_manifest
from sensegate_export.datasets.motionsense import read_motionsense
from sensegate_export.shipped.activity.figures import unseen_people
from sensegate_export.shipped.activity.people import TRAIN, VALIDATION
from sensegate_export.shipped.activity.train import SCHEDULE, export, train
from sensegate_export.training.loop import Schedule

CARD = {
    "data": "MotionSense: 24 adults with an iPhone 6s in a front trouser pocket, on one campus.",
    "split": "By person. 18 train the model; people 4, 8, 12, 16, 20 and 24 are kept for the test.",
    "scores": "From the events, on each test person's trials joined in random order. The baseline "
    "is a random forest on the statistics of 2.6 s windows.",
    "limits": "For a front trouser pocket only. Until the wearer has walked, sitting is told from "
    "standing by taking the y axis to lie along the thigh. Anything else, such as cycling or a "
    "phone on a table, is given one of the six classes. The changes of activity in the data are "
    "cuts between trials, not real transitions.",
}


def build(data: Path, out: Path, schedule: Schedule = SCHEDULE) -> Path:
    trials = read_motionsense(data, TRAIN + VALIDATION)
    with TemporaryDirectory() as folder:
        path = Path(folder, "activity.onnx")
        scores = {}
        for figure in unseen_people(data, export(train(trials, schedule), path, trials[0])):
            key = re.sub(r"\W+", "_", figure.measure.lower())
            scores[key] = round(figure.value, 4)
            if figure.baseline_value is not None:
                scores[f"{key}_baseline"] = round(figure.baseline_value, 4)
        update_manifest(path, out=out, scores=scores, card=CARD)
    return out
