"""The paper's training: the first 2.5 km, then fine-tuning on the half that is tested."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from sensegate.core.playback import play
from sensegate.core.samples import Array, Samples
from sensegate.model.manifest import Feature
from sensegate_export.exporting import export_bundle
from sensegate_export.papers.jin_wu.networks import PaperNetwork
from sensegate_export.papers.jin_wu.profile import BINS
from sensegate_export.papers.progress import epoch_bar

EPOCHS = 5000
FINE_TUNING_EPOCHS = 100
HALF = BINS // 2

_BATCH = 5  # sequences of consecutive points, which together make up a half
_STEPS = HALF // _BATCH


class Fit(NamedTuple):
    """A model's pace over the whole profile, [BINS] each."""

    trained: Array
    fine_tuned: Array  # after it has also seen the test half's pace


def fit_network(
    name: str, source: str, profile: Mapping[str, Array], seed: int, out: Path, epochs: int
) -> Fit:
    x, pace = profile[source], profile["pace"]
    torch.manual_seed(seed)
    network = PaperNetwork(name, x[:HALF])
    stem = f"{source}-{name}-seed{seed}"
    train(network, x[:HALF], pace[:HALF], epochs, stem)
    trained = _through_engine(network, source, x, out / f"{stem}.onnx")
    train(network, x[HALF:], pace[HALF:], FINE_TUNING_EPOCHS, f"{stem}-tuned")
    return Fit(trained, _through_engine(network, source, x, out / f"{stem}-tuned.onnx"))


def fit_line(x: Array, pace: Array) -> Fit:
    """Least squares. Its fine-tuning is a new fit to the test half."""
    halves = zip(np.split(x, 2), np.split(pace, 2), strict=True)
    return Fit(*(np.asarray(np.polyval(np.polyfit(*half, deg=1), x)) for half in halves))


def train(network: nn.Module, x: Array, pace: Array, epochs: int, title: str) -> None:
    """Adam at 0.01 on a half. The loss spikes at that rate, so its lowest epoch is kept."""
    inputs, wanted = (torch.tensor(v).float().view(_BATCH, _STEPS, 1) for v in (x, pace))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01, fused=True)
    lowest, best = math.inf, network.state_dict()
    with epoch_bar(title, epochs) as show:
        for epoch in range(epochs):
            loss = (network(inputs) - wanted).square().mean()
            if loss.item() < lowest:
                lowest, best = loss.item(), {k: v.clone() for k, v in network.state_dict().items()}
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            show(epoch + 1)
    network.load_state_dict(best)


def _through_engine(network: nn.Module, source: str, x: Array, path: Path) -> Array:
    """Each 50 m bin is played as one second."""
    bundle = export_bundle(
        network,
        path,
        example=x[:, None],
        name=path.stem,
        task="regression",
        features=(Feature(source, "share of the mean"),),
        outputs=("pace",),
        rate_hz=1.0,
        hop=_STEPS,
    )
    played = play(bundle, {"profile": Samples({source: x}, t=0.0, rate_hz=1.0)})
    return played["profile"].y[:, 0].astype(np.float64)
