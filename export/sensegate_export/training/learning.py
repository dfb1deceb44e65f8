"""Labelled recordings to a trained network."""

import hashlib
import logging
import math
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from sensegate.core.channels import AXES, GYRO_AXES
from sensegate.errors import SensegateError
from sensegate.model.manifest import Manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.split import Parts
from sensegate_export.labelled.steps import stretches
from sensegate_export.networks import Network
from sensegate_export.networks.front import moments
from sensegate_export.training.checkpoint import read_checkpoint
from sensegate_export.training.config import Config
from sensegate_export.training.lanes import Series
from sensegate_export.training.loop import Epoch, Schedule, Supply, fit
from sensegate_export.training.losses import LOSSES
from sensegate_export.training.recipe import Recipe

log = logging.getLogger(__name__)

_UPDATES = 16  # an epoch passes over a small set several times, to reach about this many
_MAX_PASSES = 8


def learn(
    config: Config,
    manifest: Manifest,
    parts: Parts,
    checkpoint: Path,
    report: Callable[[Epoch], None],
) -> tuple[Recipe, Network, list[Epoch]]:
    schedule = config.training
    if config.model.network != "streaming":  # the others read whole windows
        chunk = max(schedule.chunk // manifest.window, 1) * manifest.window
        schedule = msgspec.structs.replace(schedule, chunk=chunk)
    train = _series(parts.train, manifest, "training")
    validation = _series(parts.validation, manifest, "validation")
    recipe = _recipe(config, manifest, train, _digest(config, train, validation))
    torch.manual_seed(schedule.seed)
    network = recipe.build()
    _keep_if_resumable(checkpoint, recipe)

    weigh = _class_weighting(train, recipe)
    longest = max(sum(len(one.x) for one in validation) // schedule.lanes, 16 * schedule.chunk)
    history = fit(
        network,
        _supply([weigh(one) for one in train], schedule, recipe),
        [piece for one in validation for piece in weigh(one).cut(longest)],
        loss=lambda y, labels: LOSSES[config.task](y, labels) / recipe.label_scale**2,
        schedule=schedule,
        checkpoint=checkpoint,
        recipe=msgspec.json.encode(recipe).decode(),
        report=report,
    )
    return recipe, network, history


def _series(recordings: list[Recording], manifest: Manifest, part: str) -> list[Series]:
    series = [Series(*stretch) for each in recordings for stretch in stretches(each, manifest)]
    series = [one for one in series if not np.isnan(one.labels).all()]
    if not series:
        raise SensegateError(f"no {part} sample has both a label and all the required features")
    return series


def _recipe(config: Config, manifest: Manifest, train: list[Series], digest: str) -> Recipe:
    mean, scale = moments(np.concatenate([one.x for one in train]))
    label_mean, label_scale = 0.0, 1.0
    if config.task == "regression":
        label_mean, label_scale = map(float, moments(np.concatenate([s.labels for s in train])))
    return Recipe(
        manifest=manifest,
        model=config.model,
        mean=mean.tolist(),
        scale=scale.tolist(),
        label_mean=label_mean,
        label_scale=label_scale,
        digest=digest,
    )


def _digest(config: Config, train: list[Series], validation: list[Series]) -> str:
    model = msgspec.structs.replace(config.model, hop=None)
    settings = [config.task, config.features, model, config.training, len(train)]
    digest = hashlib.sha256(msgspec.json.encode(settings))
    for one in train + validation:
        digest.update(one.x.tobytes() + one.labels.tobytes())
    return digest.hexdigest()


def _keep_if_resumable(checkpoint: Path, recipe: Recipe) -> None:
    if not checkpoint.exists():
        return
    saved = read_checkpoint(checkpoint)
    if Recipe.parse(saved.recipe, checkpoint).digest == recipe.digest:
        log.info("resuming after epoch %d", len(saved.history))
    else:
        log.info("the data or the settings have changed, so training starts again")
        checkpoint.unlink()


def _class_weighting(train: list[Series], recipe: Recipe) -> Callable[[Series], Series]:
    """Weight each class by 1 / sqrt(count), so that a rare one matters without dominating."""
    if recipe.manifest.task == "regression":
        return lambda series: series
    labels = np.concatenate([one.labels for one in train])
    classes = max(len(recipe.manifest.outputs), 2)
    counts = np.bincount(labels[~np.isnan(labels)].astype(int), minlength=classes)
    weights = np.maximum(counts, 1) ** -0.5
    return lambda series: series._replace(weights=weights[np.nan_to_num(series.labels).astype(int)])


def _supply(train: list[Series], schedule: Schedule, recipe: Recipe) -> Supply:
    steps = sum(len(one.x) for one in train)
    passes = min(math.ceil(_UPDATES * schedule.lanes * schedule.chunk / steps), _MAX_PASSES)
    longest = max(passes * steps // schedule.lanes, 2 * schedule.chunk)

    def supply(epoch: int, rng: np.random.Generator) -> list[Series]:
        series = train * passes
        if schedule.shuffle:
            series = [part for one in series for part in _cut_at_random(one, schedule.chunk, rng)]
        pieces = [piece for one in series for piece in one.cut(longest)]
        return [_rotated(one, recipe, rng) for one in pieces] if recipe.model.rotate_deg else pieces

    return supply


def _cut_at_random(series: Series, chunk: int, rng: np.random.Generator) -> list[Series]:
    """Start and split at random steps. From fixed ones, a network learns when events come."""
    last = int(np.flatnonzero(~np.isnan(series.labels))[-1])
    start, end = int(rng.integers(min(chunk, last // 4) + 1)), len(series.x)
    if end - start < 4 * chunk:
        return [series.part(start, end)]
    middle = start + chunk * int(rng.integers(1, (end - start) // chunk))
    return [series.part(start, middle), series.part(middle, end)]


def _rotated(series: Series, recipe: Recipe, rng: np.random.Generator) -> Series:
    """As if the sensor had been worn at another angle."""
    channels, about = recipe.manifest.channels, rng.normal(size=3)
    angle = rng.uniform(0, recipe.model.rotate_deg)
    turn = Rotation.from_rotvec(about / np.linalg.norm(about) * angle, degrees=True)
    x = series.x.copy()
    for sensor in (AXES, GYRO_AXES):
        if set(sensor) <= set(channels):
            axes = [*map(channels.index, sensor)]
            x[:, axes] = turn.apply(x[:, axes])
    return series._replace(x=x)
