"""What a checkpoint says about its network, so that it can be built and exported again."""

from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import torch
from msgspec import Struct

from sensegate.core.channels import AXES
from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle
from sensegate.model.manifest import Manifest, migrate
from sensegate_export.exporting import export_bundle
from sensegate_export.networks import NETWORKS, Extended, Network, Normalise
from sensegate_export.networks.front import WithMagnitude
from sensegate_export.training.checkpoint import read_checkpoint
from sensegate_export.training.config import NetworkSettings


class Recipe(Struct, frozen=True, kw_only=True):
    manifest: Manifest
    model: NetworkSettings
    mean: list[float]  # of each feature
    scale: list[float]
    label_mean: float = 0.0
    label_scale: float = 1.0
    digest: str = ""  # a hash of the data and the settings that affect the weights

    @classmethod
    def parse(cls, text: str, checkpoint: Path) -> Self:
        try:
            recipe = msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError as error:
            raise SensegateError(f"{checkpoint} was not written by `sensegate train`") from error
        return msgspec.structs.replace(recipe, manifest=migrate(recipe.manifest))

    def build(self) -> Network:
        model, manifest = self.model, self.manifest
        if model.network not in NETWORKS:
            raise SensegateError(f"unknown network {model.network!r}: use {', '.join(NETWORKS)}")
        optional = [index for index, each in enumerate(manifest.features) if each.optional]
        front = Normalise(self.mean, self.scale, optional)
        worn = manifest.gravity and model.network == "streaming"
        network = NETWORKS[model.network](
            WithMagnitude(front, [*map(manifest.channels.index, AXES)]) if worn else front,
            len(manifest.outputs),
            window=model.window,
            hidden=model.hidden,
            lookahead=manifest.lookahead,
            dropout=model.dropout,
        )
        if manifest.task == "regression":
            return Extended(network, _RealUnits(self.label_mean, self.label_scale))
        return network

    def export(self, network: Network, path: Path) -> Bundle:
        example = np.random.default_rng(0).normal(self.mean, self.scale, (1000, len(self.mean)))
        fields = msgspec.structs.asdict(self.manifest)
        del fields["state"], fields["logits"]
        return export_bundle(network, path, example=example, **fields)


class _RealUnits(torch.nn.Module):
    def __init__(self, mean: float, scale: float) -> None:
        super().__init__()
        self.mean, self.scale = mean, scale

    def forward(self, y: torch.Tensor) -> torch.Tensor:
        return y * self.scale + self.mean


def export_checkpoint(checkpoint: Path, out: Path, *, hop: int | None = None) -> Bundle:
    """The best epoch so far of `sensegate train`, as a bundle with no scores."""
    saved = read_checkpoint(checkpoint)
    recipe = Recipe.parse(saved.recipe, checkpoint)
    network = recipe.build()
    network.load_state_dict(saved.best)
    if hop and hop > network.window:
        raise SensegateError(f"hop ({hop}) is longer than window ({network.window})")
    manifest = msgspec.structs.replace(recipe.manifest, hop=hop or recipe.manifest.hop)
    return msgspec.structs.replace(recipe, manifest=manifest).export(network, out)
