"""A bundle and a user's recordings, to a tuned bundle that is compared with it and guarded."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx
from msgspec.structs import replace

from sensegate.core.detectors import configure
from sensegate.core.playback import play
from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle
from sensegate_export.bundling import with_manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation.run import Evaluation, run_engine
from sensegate_export.evaluation.scoring import scores, threshold
from sensegate_export.labelled.spelling import listed
from sensegate_export.labelled.steps import check_channels
from sensegate_export.training.config import Config
from sensegate_export.tuning.fitting import STRENGTH, Strength, fit_head
from sensegate_export.tuning.head import Head, NoHeadError
from sensegate_export.tuning.memory import Memory, label_scores, read_memory
from sensegate_export.tuning.steps import HeadSteps, join, labelled_steps, probabilities

FOLDS = 4

_SHOWN = {
    "binary": ("false_alarms", "found", "episodes"),
    "multiclass": ("accuracy", "false_alarms", "found", "episodes"),
    "regression": ("mae",),
}

log = logging.getLogger(__name__)

Pair = tuple[float, float]  # the first model's figure, and the tuned one's


class Tuned(NamedTuple):
    bundle: Bundle
    figures: dict[str, Pair]
    objections: list[str]  # why it shouldn't be used


class Tuner:
    """Half of the bundle's memory is rehearsed, and the other half judges what was forgotten."""

    def __init__(self, base: Bundle, strength: Strength) -> None:
        self.head, self._strength = Head(base), strength
        self._manifest = base.manifest
        self._threshold = threshold(base.manifest) if base.manifest.task == "binary" else 0.5
        self._rehearsed: HeadSteps | None = None
        self._judged: Memory | None = None
        if memory := read_memory(self.head):
            judged = np.arange(len(memory.scores)) % 2 == 1
            self._rehearsed = memory.steps.take(~judged)
            if base.manifest.task == "binary":
                judged &= memory.steps.peaks
            if (judged := judged & (memory.scores > self._threshold)).any():
                self._judged = Memory(memory.steps.take(judged), memory.scores[judged])

    def steps(self, recordings: Sequence[Recording]) -> list[HeadSteps]:
        """Each recording's labelled steps. Checks that the head gives the bundle's answers."""
        own = list(labelled_steps(self.head, recordings))
        sizes = [len(each.labels) for each in own]
        if not any(sizes):
            raise SensegateError("the model answered for no labelled sample")
        probe = recordings[int(np.argmax(sizes))]
        [(_, features)] = self.head.features([probe])
        y, logits = play(self.head.bundle, {"": probe.samples})[""].y, self.head.logits(features)
        if self._manifest.task != "regression":
            self._check_close(probabilities(logits)[:, -y.shape[1] :], y)
            return own
        scale, offset = np.polyfit(logits[:, 0], y[:, 0], 1)  # a graph may convert to real units
        self._check_close((logits[:, 0] * scale + offset - y[:, 0]) / abs(scale), np.zeros(1))
        return [each._replace(labels=(each.labels - offset) / scale) for each in own]

    def fit(self, steps: Sequence[HeadSteps]) -> Bundle:
        layers = fit_head(
            self.head,
            join(steps),
            self._rehearsed,
            threshold=self._threshold,
            strength=self._strength,
        )
        return Bundle(self.head.rebuilt(layers, self._manifest))

    def remembered(self, bundle: Bundle) -> tuple[int, int]:
        """Of the judged cases, which the very first model got right: how many this does, of all."""
        if self._judged is None:
            return 0, 0
        steps = self._judged.steps
        right = label_scores(Head(bundle).logits(steps.features), steps) > self._threshold
        return int(right.sum()), len(right)

    def _check_close(self, found: np.ndarray, wanted: np.ndarray) -> None:
        if not np.allclose(found, wanted, atol=0.01):
            raise NoHeadError(
                "this model can't be fine-tuned: it does more after its last dense "
                "layer than a sigmoid, a softmax or a change of units"
            )


def fine_tune(config: Config, base: Bundle, recordings: list[Recording]) -> Tuned:
    """With no test part, each recording is also scored by a model that was tuned without it."""
    base, parts = _renamed(base, config), config.parts(recordings)
    own, test, max_lost = parts.train + parts.validation, parts.test, config.max_lost
    check_channels(recordings, base.manifest)
    tuner, task = Tuner(base, STRENGTH), base.manifest.task
    steps = tuner.steps(own)
    tuned = tuner.fit(steps)
    before = run_engine(base, own)
    figures = _side_by_side("tuned_on", before, run_engine(tuned, own))
    if test:
        figures |= _side_by_side("held_out", run_engine(base, test), run_engine(tuned, test))
    elif sum(bool(len(each.labels)) for each in steps) > 1:
        log.info("scoring each recording with a model that was tuned without it")
        figures |= _side_by_side("held_out", before, _cross_validated(tuner, own, steps, before))
    (had, total), (has, _) = tuner.remembered(base), tuner.remembered(tuned)
    if total:
        figures |= {"remembered.found": (had, has), "remembered.episodes": (total, total)}

    if (alarms := figures.get("held_out.false_alarms")) and alarms[1] > alarms[0]:
        log.warning("the new model has more false alarms on recordings that it wasn't tuned on")
    objections = _losses(figures, max_lost) if max_lost < 1 else []
    if task != "regression" and not total and max_lost < 1:
        objections += _unguarded(base, join(steps))
    manifest = replace(
        base.manifest,
        scores={name: float(new) for name, (_, new) in figures.items() if np.isfinite(new)},
    )
    return Tuned(Bundle(tuner.head.rebuilt(Head(tuned).layers, manifest)), figures, objections)


def _renamed(base: Bundle, config: Config) -> Bundle:
    """The same weights under the new name and settings. The old scores won't hold for it."""
    manifest = base.manifest
    if config.detector.get("kind", kind := configure(manifest, {})[0]) == kind:
        manifest = replace(manifest, detector=manifest.detector | config.detector)
    else:
        manifest = replace(manifest, detector=config.detector)
    configure(manifest, {})
    note = f"The last layers of {base.id}, tuned on a user's recordings. `scores` are from that."
    card = manifest.card | {"fine-tuning": note}
    manifest = replace(
        manifest, name=config.name, card=card, credit=manifest.credit + config.credit
    )
    return Bundle(with_manifest(onnx.load_model_from_string(base.onnx), manifest))


def _cross_validated(
    tuner: Tuner, own: list[Recording], steps: list[HeadSteps], before: Evaluation
) -> Evaluation:
    usable = [index for index, each in enumerate(steps) if len(each.labels)]
    answers = list(before.answers)
    for fold in (usable[start::FOLDS] for start in range(min(FOLDS, len(usable)))):
        bundle = tuner.fit([steps[index] for index in usable if index not in fold])
        run = run_engine(bundle, [own[index] for index in fold])
        for index, answer in zip(fold, run.answers, strict=True):
            answers[index] = answer
    return before._replace(answers=answers)


def _side_by_side(part: str, before: Evaluation, after: Evaluation) -> dict[str, Pair]:
    old, new = scores(before), scores(after)
    return {f"{part}.{name}": (old[name], new[name]) for name in _SHOWN[before.manifest.task]}


def _losses(figures: dict[str, Pair], max_lost: float) -> list[str]:
    whose = {
        "tuned_on": "your",
        "held_out": "your held-out",
        "remembered": "the bundle's remembered",
    }
    objections = []
    for part, words in whose.items():
        if found := figures.get(f"{part}.found"):
            # The memory counts from the very first model, so that small losses can't add up.
            had = figures[f"{part}.episodes"][0] if part == "remembered" else found[0]
            if had - found[1] > max_lost * had:
                objections.append(f"it has lost {had - found[1]:g} of {words} {had:g} episodes")
        if (error := figures.get(f"{part}.mae")) and error[1] - error[0] > max_lost * error[0]:
            objections.append(f"its error on {words} recordings is larger")
    return objections


def _unguarded(base: Bundle, steps: HeadSteps) -> list[str]:
    """With no memory, only the user's own recordings can show what has been forgotten."""
    manifest, seen = base.manifest, set(steps.labels.tolist())
    classes = (
        {1: manifest.outputs[-1]}
        if manifest.task == "binary"
        else dict(enumerate(manifest.outputs))
    )
    if missing := [name for label, name in classes.items() if label not in seen]:
        return [
            f"nothing shows that it still finds {listed(missing)}: the bundle has no memory of its "
            "training data, so add recordings of that"
        ]
    return []
