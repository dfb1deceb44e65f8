"""A config and its recordings, to a bundle that is checked, tuned and scored."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle
from sensegate_export.bundling import update_manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation.run import run_engine
from sensegate_export.evaluation.scoring import scores
from sensegate_export.evaluation.thresholds import tune
from sensegate_export.labelled.folder import Labelled
from sensegate_export.labelled.spelling import listed
from sensegate_export.labelled.split import Parts, Split, classes_in
from sensegate_export.labelled.steps import check_channels
from sensegate_export.training.config import Config
from sensegate_export.training.learning import learn
from sensegate_export.training.loop import Epoch
from sensegate_export.training.planning import plan_manifest
from sensegate_export.tuning.head import NoHeadError
from sensegate_export.tuning.memory import add_memory

log = logging.getLogger(__name__)

_UNLABELLED = "check the labels and the split, or set `unlabelled` if an empty label is a class"


def train(
    config: Config,
    data: Labelled,
    out: Path,
    report: Callable[[Epoch], None] = lambda epoch: None,
) -> Bundle:
    """Write the bundle `out`, and beside it a checkpoint from which a second call resumes."""
    parts = config.parts(data.recordings)
    division = _describe(parts, config)
    log.info("%s", division)
    if config.task != "regression":
        _check_classes(parts, data.classes or ("negative", "positive"))
    manifest = plan_manifest(config, parts.train, data.classes)
    check_channels(data.recordings, manifest)
    log.info("%s at %g Hz, hop %d", manifest.network, manifest.rate_hz, manifest.hop)

    recipe, network, history = learn(
        config, manifest, parts, out.with_suffix(".checkpoint"), report
    )
    best = [epoch.number for epoch in history if epoch.best][-1]
    log.info("keeping epoch %d of %d; exporting and checking", best, len(history))
    with TemporaryDirectory() as folder:
        draft = Path(folder) / "draft.onnx"
        detector = tune(run_engine(recipe.export(network, draft), parts.validation))
        bundle = update_manifest(draft, detector=detector)
        part = "test" if parts.test else "validation"
        log.info("scoring the %s part through the engine", part)
        measured = scores(run_engine(bundle, parts.test or parts.validation))
        card = {
            "split": division,
            "training": f"Epoch {best} of {len(history)}, from {_settings(config)}",
            "scores": f"Measured through the engine, on the {part} part.",
        }
        rounded = {name: round(value, 6) for name, value in measured.items()}
        if config.task != "regression":
            with suppress(NoHeadError):
                add_memory(draft, parts.validation + parts.train)
        return update_manifest(draft, out=out, scores=rounded, card=card)


def _check_classes(parts: Parts, names: tuple[str, ...]) -> None:
    if len(names) < 2:
        raise SensegateError(f"the only class is {listed(names)}; {_UNLABELLED}")
    for part, recordings in parts._asdict().items():
        held = classes_in(recordings)
        missing = [name for index, name in enumerate(names) if index not in held]
        if missing and part == "train":
            raise SensegateError(f"the train part has no {listed(missing)} sample; {_UNLABELLED}")
        if missing and recordings:
            log.warning(
                "the %s part has no %s sample, so it can't judge those", part, listed(missing)
            )


def _describe(parts: Parts, config: Config) -> str:
    by = (config.split or Split()).by

    def size(recordings: list[Recording]) -> str:
        people = listed({each.subject for each in recordings})
        whose = f" of {people}" if by == "person" and recordings else ""
        return f"{sum(len(each.samples) for each in recordings):,} samples{whose}"

    sizes = (f"{name}: {size(part)}" for name, part in parts._asdict().items())
    return f"Split by {by}. {'; '.join(sizes)}."


def _settings(config: Config) -> str:
    return msgspec.json.encode({"model": config.model, "training": config.training}).decode()
