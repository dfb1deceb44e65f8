import numpy as np
import onnx
import pytest
import torch

from sensegate import BundleError, load_bundle
from sensegate.model.bundle import shipped_models
from sensegate.model.hops import Batch, run_hops
from sensegate_export.exporting import export_bundle
from sensegate_export.networks import NETWORKS, Normalise
from sensegate_export.quantising import quantise
from tests.lstm_toy import HOP, lstm_toy
from tests.toy import toy


def answers(bundle, x):
    hops = [x.shape[1] // bundle.manifest.hop] * len(x)
    return run_hops(bundle, Batch(x, hops, bundle.zero_state(len(x)))).y


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def int8_matrices(graph):
    inner = [each.g for node in graph.node for each in node.attribute if each.name == "body"]
    arrays = (onnx.numpy_helper.to_array(each) for g in (graph, *inner) for each in g.initializer)
    return [each for each in arrays if each.dtype == np.int8 and each.ndim == 2]


@pytest.mark.parametrize("options", [{}, {"stateful": False}, {"bias": False}])
def test_answers_stay_close_over_many_chained_windows(options):
    bundle, x = lstm_toy(gain=4, **options), noise(4, 200 * HOP, 1)
    wanted = answers(bundle, x)
    error = np.abs(answers(quantise(bundle), x) - wanted)
    assert np.ptp(wanted) > 0.4
    assert 0 < error.max() < 0.03
    assert error[:, -20 * HOP :].mean() < 1.5 * error[:, : 20 * HOP].mean()


@pytest.mark.parametrize("batch", [2, 7, 64])
def test_a_neighbour_a_thousand_times_as_loud_changes_no_bit(batch):
    int8, x = quantise(lstm_toy()), noise(batch, 20 * HOP, 1)
    x[:-1] *= 1000
    np.testing.assert_array_equal(answers(int8, x)[-1:], answers(int8, x[-1:]))


def test_inputs_far_outside_the_usual_are_not_clipped():
    bundle, x = lstm_toy(), 1000 * noise(4, 5 * HOP, 1)
    np.testing.assert_allclose(answers(quantise(bundle), x), answers(bundle, x), atol=0.02)


def test_only_bounded_products_are_converted_and_none_can_saturate_16_bits():
    graph = onnx.load_model_from_string(quantise(lstm_toy()).onnx).graph
    matrices = int8_matrices(graph)
    assert len(matrices) == 5  # four gates, and the first use of the dense layer
    assert all(2 * 255 * np.abs(each.astype(int)).max() < 2**15 for each in matrices)
    assert "r" not in {each.name for each in graph.initializer}


@pytest.mark.parametrize(("hop", "converted"), [(8, 11), (4, 10)])
def test_a_product_behind_attention_is_converted_unless_that_adds_work(tmp_path, hop, converted):
    torch.manual_seed(0)
    network = NETWORKS["stateful-attention"](Normalise([0.0], [1.0]), 1, window=8, hidden=96)
    fields = {"name": "wide", "task": "binary", "outputs": ("event",), "rate_hz": 1.0}
    bundle = export_bundle(network, tmp_path / "wide.onnx", features=("a",), hop=hop, **fields)
    int8, x = quantise(bundle), 3 * noise(4, 80, 1)
    graph = onnx.load_model_from_string(int8.onnx).graph
    # Eight gates, the attention's matrix, the stateful dense layer, and perhaps the head.
    assert len(int8_matrices(graph)) == converted
    read = {name for node in graph.node for name in node.input} | {y.name for y in graph.output}
    assert all(read.intersection(node.output) for node in graph.node)
    wanted = answers(bundle, x)
    assert np.abs(answers(int8, x) - wanted).max() < 0.03 * np.ptp(wanted)


@pytest.mark.parametrize("name", shipped_models())
def test_each_shipped_model_converts(name):
    bundle = load_bundle(name)
    int8, manifest = quantise(bundle), bundle.manifest
    assert (int8.manifest, int8.state_shapes) == (manifest, bundle.state_shapes)
    x = 6 + noise(3, 10 * manifest.hop, len(manifest.features))
    np.testing.assert_allclose(answers(int8, x), answers(bundle, x), atol=0.05)


@pytest.mark.parametrize(
    "make",
    [
        toy,
        lambda: quantise(lstm_toy()),
        lambda: lstm_toy(direction="reverse"),
        lambda: lstm_toy(clip=1.0),
        lambda: lstm_toy(activations=["Sigmoid", "Tanh", "Relu"]),
    ],
)
def test_a_graph_without_a_plain_lstm_is_refused(make):
    bundle = make()
    with pytest.raises(BundleError, match="nothing to quantise"):
        quantise(bundle)
