"""From the public recordings to the `fall` bundle, with its thresholds, scores and card."""

from pathlib import Path

from msgspec.structs import asdict

from sensegate.core.calibration import CURVE
from sensegate.core.channels import AXES, CHANNELS
from sensegate.model.bundle import Bundle, load_bundle
from sensegate.model.manifest import Feature
from sensegate_export.bundling import update_manifest
from sensegate_export.datasets import (
    bits2,
    dsads,
    erciyes,
    exam_stress,
    fallalld,
    motionsense,
    pebble,
    wisdm,
)
from sensegate_export.exporting import export_bundle
from sensegate_export.shipped.fall import training
from sensegate_export.shipped.fall.curve import Curve
from sensegate_export.shipped.fall.life import Life
from sensegate_export.shipped.fall.network import FallNetwork
from sensegate_export.shipped.fall.people import FALL_SETS, read_part, read_sources
from sensegate_export.shipped.fall.streams import Streams
from sensegate_export.shipped.fall.timing import HOP, LOOK_BACK_S, TIMING
from sensegate_export.shipped.fall.trials import falls_of, others_of, play_trials, trials_of
from sensegate_export.tuning.memory import add_memory

# Training stops before the learning rate has run down. Going on lowers the training loss, but
# raises false alarms on the validation people.
UPDATES = 7500

# Chosen on the validation people. On their wrists, staged activities included, the thresholds keep
# to 0.25, 0.35 and 0.6 false alarms an hour. The body's `normal` finds nine falls in ten.
_DETECTOR = {
    "kind": "fall",
    "thresholds": {"low": 0.95, "normal": 0.7, "high": 0.3},
    "body_thresholds": {"low": 0.5, "normal": 0.2, "high": 0.1},
    "look_back_s": LOOK_BACK_S,
    "doubtful_below": 0.9,
    "ending_odds": 0.29,  # a threshold of 0.7 becomes 0.4
    "help_after_s": 30.0,
}
_CURVE_AT = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999)

_CREDITED = (bits2, dsads, erciyes, exam_stress, fallalld, motionsense, pebble, wisdm)
_CARD = {
    "use": "Falls, from an accelerometer on the wrist or, with `placement` set, on the body: any "
    "orientation, either sign convention, 20 to 400 Hz, a range of 4 g or more.",
    "data": "Staged falls of FallAllD, BITS-2 and Erciyes; their daily activities, and DSADS, "
    "Pebble, WISDM, MotionSense and exam recordings with no fall; simulated knocks, arm swings "
    "and gaps. The publishers labelled the trials; a rule located each impact.",
    "split": "By person, into training, validation (which sets the thresholds) and test. The "
    "test people, UMAFall and SPHERE were never trained or tuned on.",
    "limits": "Never tried on a real fall or on live hardware. The falls were staged by "
    "volunteers. Slow slides and soft falls are often missed. Not a medical device.",
}


def build(data: Path, out: Path, updates: int = UPDATES) -> Path:
    sets = read_sources(data, "train")
    export(training.train(Streams(sets), Life(sets), updates), out)
    add_scores(data, out)
    remember(data, out)
    return out


def export(network: FallNetwork, out: Path) -> Bundle:
    return export_bundle(
        network,
        out,
        name="fall",
        task="binary",
        network="streaming",
        features=tuple(Feature(axis, CHANNELS[axis].unit, optional=True) for axis in AXES),
        outputs=("fall",),
        hop=HOP,
        detector=_DETECTOR,
        credit=tuple(each.CREDIT for each in _CREDITED),
        card=_CARD,
        **asdict(TIMING),
    )


def add_scores(data: Path, out: Path) -> None:
    """The share of the test people's wrist falls that each threshold finds, for `calibrate`."""
    recordings = [one for name in FALL_SETS for one in read_part(data, name, "test")]
    falls = falls_of(trials_of(recordings))
    curve = Curve.of(falls, play_trials(load_bundle(out), falls))
    scores = {f"{CURVE}{at}": round(curve.found(at) / len(falls), 4) for at in _CURVE_AT}
    update_manifest(out, scores=scores)


def remember(data: Path, out: Path) -> None:
    """Store what fine-tuning must not forget: the validation people's falls, and some gestures."""
    sets = read_sources(data, "validation")
    trials = trials_of([one for key in sets if key.dataset in FALL_SETS for one in sets[key]])
    add_memory(out, [trial.recording for trial in falls_of(trials) + others_of(trials)[::8]])
