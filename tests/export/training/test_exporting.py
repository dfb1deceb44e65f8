import numpy as np
import pytest
import torch

from sensegate.core.playback import play
from sensegate.core.samples import Samples
from sensegate.errors import BundleError
from sensegate.model.bundle import load_bundle
from sensegate.model.manifest import Feature
from sensegate_export.bundling import update_manifest
from sensegate_export.exporting import export_bundle
from sensegate_export.networks import NETWORKS, Normalise
from tests.docs import ROOT, blocks
from tests.toy import toy_onnx

FIELDS = {"name": "m", "task": "binary", "features": ["a"], "outputs": ["p"], "rate_hz": 10}


@pytest.mark.parametrize(
    ("name", "hop"),
    [("streaming", 3), ("lstm", 6), ("attention", 2), ("stateful", 3), ("stateful-attention", 6)],
)
@torch.no_grad()
def test_each_network_answers_in_the_engine_as_in_pytorch(tmp_path, name, hop):
    network = NETWORKS[name](Normalise([50], [10]), 1, window=6, hidden=8, lookahead=2)
    export_bundle(network, tmp_path / "m.onnx", hop=hop, **FIELDS)
    a = np.random.default_rng(0).normal(50, 10, 36)
    played = play(load_bundle(tmp_path / "m.onnx"), {"d": Samples({"a": a}, t=0, rate_hz=10)})["d"]

    state, wanted = network.zero_state(1), []
    for x in torch.tensor(a, dtype=torch.float32).view(1, -1, 1).split(hop, dim=1):
        y, _, *state = network(x, *state)
        wanted += y.sigmoid().flatten().tolist()
    assert len(played.y) == 36
    np.testing.assert_allclose(played.y[:34, 0], wanted[2:], atol=1e-5)
    content = (tmp_path / "m.onnx").read_bytes()
    assert str(ROOT).encode() not in content
    assert b".py" not in content
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


def test_the_documented_module_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("training.md", "python")[0], {"__name__": __name__})
    bundle = load_bundle("knock.onnx")
    assert (bundle.manifest.channels, bundle.state_shapes) == (("x", "y", "z"), [(8,)])


class DriftsOnceExported(torch.nn.Module):
    """Right from a zero state, so only chained hops show it."""

    def forward(self, x, total):
        keep = 0.999 if torch.compiler.is_exporting() else 1.0
        return x, keep * total + x.sum(dim=1)


class MixesStreams(torch.nn.Module):
    def forward(self, x, total):
        return x - x.mean(dim=0), total + 1


class ForgetsToMask(torch.nn.Module):
    def forward(self, x, total):
        return 2 * x, total + 1


class ReturnsNoState(torch.nn.Module):
    def forward(self, x, total):
        return x + 1


@pytest.mark.parametrize(
    ("module", "optional", "words"),
    [
        (DriftsOnceExported, False, "'next_total' differs from PyTorch"),
        (MixesStreams, False, "others in the batch"),
        (ForgetsToMask, True, "not finite"),
        (ReturnsNoState, False, "must return"),
    ],
)
def test_an_unfaithful_export_leaves_the_old_file(tmp_path, module, optional, words):
    path = tmp_path / "m.onnx"
    path.write_bytes(b"old")
    fields = FIELDS | {"features": [Feature("a", optional=optional)]}
    with pytest.raises(BundleError, match=words):
        export_bundle(module(), path, state={"total": (1,)}, hop=2, **fields)
    assert path.read_bytes() == b"old"


def test_a_manifest_is_rewritten_only_to_one_that_loads(tmp_path):
    path = tmp_path / "toy.onnx"
    path.write_bytes(toy_onnx())
    update_manifest(path, scores={"mae": 0.5})
    with pytest.raises(BundleError, match="hop"):
        update_manifest(path, hop=7)
    manifest = load_bundle(path).manifest
    assert (manifest.scores, manifest.hop) == ({"mae": 0.5}, 5)
