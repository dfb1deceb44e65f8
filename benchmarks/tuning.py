"""What fine-tuning on a wearer's false alarms does to their later ones, and to the falls found.

    python benchmarks/tuning.py DATA [--part validation] [--model FILE]

A wearer is one person and placement that the model never trained on. Of each of their activities,
the first half is answered and tuned on, and the second half is judged. Falls are those of all the
part's people at that placement. A wearer whose tuning is refused keeps the first model.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import torch

from sensegate import Bundle, Samples, load_bundle
from sensegate.core.playback import play
from sensegate_export.datasets.recording import Recording
from sensegate_export.datasets.umafall import read_umafall
from sensegate_export.shipped.fall import trials
from sensegate_export.shipped.fall.people import Source, read_sources
from sensegate_export.training.config import MAX_LOST
from sensegate_export.tuning.fitting import STRENGTH
from sensegate_export.tuning.pipeline import Tuner

FEWEST_ALARMS = 2  # that a wearer answers before tuning
MOST_FALLS = 200  # of a placement
DETECTORS = ({"sensitivity": "normal"}, {"sensitivity": "high"}, {"threshold": 0.1})


def people(data, part):
    """Each wearer's earlier and later recordings, and each placement's falls."""
    sets = read_sources(data, part)
    if part == "test":
        sets[Source("umafall")] = read_umafall(data)
    wearers, falls = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for source, recordings in sets.items():
        known = trials.trials_of(recordings)
        falls[source.placement] += [trials.cropped(one, 10, 10) for one in trials.falls_of(known)]
        for one in (trial.recording for trial in trials.others_of(known)):
            wearers[(*source, one.subject)][one.activity].append(one)
    falls = {place: own[:: -(-len(own) // MOST_FALLS)] for place, own in falls.items() if own}
    return {wearer: halves(activities) for wearer, activities in wearers.items()}, falls


def halves(activities):
    earlier, later = [], []
    for own in activities.values():
        if len(own) == 1 and np.ptp(own[0].samples.stamps()) > 60:
            samples, middle = own[0].samples, len(own[0].samples) // 2
            own = [replace(own[0], samples=part) for part in (samples[:middle], samples[middle:])]
        earlier += own[: -(-len(own) // 2)]
        later += own[-(-len(own) // 2) :]
    return earlier, later


def false_alarms(bundle, recordings):
    """Each one as `sensegate examples` would write it."""
    played = play(bundle, {str(n): one.samples for n, one in enumerate(recordings)}).values()
    examples = [example for each in played for example in each.examples]
    samples = [Samples(dict(zip(e.channels, e.x.T, strict=True)), t=e.t) for e in examples]
    return [Recording(str(n), "", each, np.zeros(len(each))) for n, each in enumerate(samples)]


def configured(model, **detector):
    settings = model.manifest.detector | detector
    return Bundle(model.onnx, msgspec.structs.replace(model.manifest, detector=settings))


def measure(model, detector, wearers, falls):
    bases = {place: configured(model, placement=place, **detector) for place in falls}
    recall = {place: trials.tally_model(bases[place], own).recall for place, own in falls.items()}
    answered, before, after, points, refused = [], 0, 0, [], 0
    for (_, place, _), (earlier, later) in wearers.items():
        base = bases[place]
        examples = false_alarms(base, earlier)
        if len(examples) < FEWEST_ALARMS or not later:
            continue
        tuner = Tuner(base, STRENGTH)
        tuned = tuner.fit(tuner.steps(examples))
        found, total = tuner.remembered(tuned)
        if not total or total - found > MAX_LOST * total:
            tuned, refused = base, refused + 1
        answered.append(len(examples))
        before += len(false_alarms(base, later))
        after += len(false_alarms(tuned, later))
        points.append(100 * (recall[place] - trials.tally_model(tuned, falls[place]).recall))
    if not answered:
        return "no wearer has enough false alarms"
    return (
        f"{len(answered)} wearers answered a median of {np.median(answered):g} alarms; "
        f"{refused} refused; later false alarms {before} -> {after}; "
        f"points of falls lost: mean {np.mean(points):.1f}, worst {max(points):.1f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("validation", "test"), default="test")
    parser.add_argument("--model", default="fall")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model, (wearers, falls) = load_bundle(arguments.model), people(arguments.data, arguments.part)
    print(model.id, {place: len(own) for place, own in falls.items()}, "falls")
    for detector in DETECTORS:
        print(detector, measure(model, detector, wearers, falls), flush=True)
