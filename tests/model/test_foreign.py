"""An ONNX file from elsewhere, with the manifest that docs/onnx.md shows."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import yaml
from onnx import TensorProto, helper, numpy_helper

from sensegate.core.playback import play
from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.model_file import load_model
from tests.command import sensegate
from tests.docs import blocks

MANIFEST = yaml.safe_load(blocks("onnx.md", "yaml")[0])
PAIRS = MANIFEST["state"]


def vendor_onnx(batch="n", state=(1, "n", 1), last="Sigmoid", kind=TensorProto.FLOAT):
    """An LSTM of width one, with the batch second in its state and one answer a hop."""
    constants = {"w": np.full((1, 4, 3), 0.2, "f"), "r": np.full((1, 4, 1), 0.5, "f"), "zero": [0]}
    constants["gain"] = np.float32(3)
    nodes = [
        helper.make_node("Cast", ["samples"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["floats"], ["steps"], perm=[1, 0, 2]),
        helper.make_node(
            "LSTM",
            ["steps", "w", "r", "", "", "h_in", "c_in"],
            ["", "h_out", "c_out"],
            hidden_size=1,
        ),
        helper.make_node("Squeeze", ["h_out", "zero"], ["h"]),
        helper.make_node("Mul", ["h", "gain"], ["logit"]),
        helper.make_node(last, ["logit"], ["probability"]),
    ]

    def tensors(*names, shape=None):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]

    x = helper.make_tensor_value_info("samples", kind, [batch, 5, 3])
    graph = helper.make_graph(
        nodes,
        "vendor",
        [x, *tensors("h_in", "c_in", shape=state)],
        tensors("probability", "h_out", "c_out"),
        [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def described(folder, graph=None, **changes):
    onnx.save(vendor_onnx(**graph or {}), folder / "vendor.onnx")
    (folder / "door.yaml").write_text(yaml.safe_dump(MANIFEST | changes))
    return folder / "door.yaml"


def sigmoid(value):
    return 1 / (1 + np.exp(-value))


def answers(model):
    """For two devices in one batch, so that a confused batch axis would show."""
    levels = {"up": 0.1, "down": -0.1}
    streams = {
        name: Samples(dict.fromkeys("xyz", np.full(20, value)), t=0, rate_hz=50)
        for name, value in levels.items()
    }
    played = play(load_model(model), streams)
    return [played[name].y[4::5, 0].tolist() for name in levels]


def by_hand(value):
    h = c = 0.0
    for step in range(1, 21):
        drive = 0.6 * value + 0.5 * h
        c = sigmoid(drive) * (c + np.tanh(drive))
        h = sigmoid(drive) * np.tanh(c)
        if step % 5 == 0:
            yield sigmoid(3 * h)


@pytest.mark.parametrize(
    "graph",
    [{}, {"batch": 1}, {"batch": 1, "state": (1, 1, 1)}, {"kind": TensorProto.DOUBLE}],
)
def test_it_runs_from_its_manifest_with_its_state_carried(tmp_path, graph):
    wanted = [list(by_hand(0.1)), list(by_hand(-0.1))]
    np.testing.assert_allclose(answers(described(tmp_path, graph)), wanted, atol=1e-5)


def test_export_joins_it_with_its_manifest_and_outside_weights(tmp_path):
    manifest = described(tmp_path)
    wanted = answers(manifest)
    options = {"save_as_external_data": True, "location": "weights", "size_threshold": 48}
    onnx.save(vendor_onnx(), tmp_path / "vendor.onnx", **options)
    refusal = sensegate("export", manifest, "--out", tmp_path / "vendor.onnx", code=2)
    assert "would overwrite" in refusal.stderr
    sensegate("export", manifest, "--out", tmp_path / "door.onnx")
    (tmp_path / "weights").unlink()
    assert answers(tmp_path / "door.onnx") == wanted


def test_inspect_needs_no_training_library_and_prints_text_safely(tmp_path):
    manifest = described(tmp_path, credit=["\x1b[2J[red]"])
    script = (
        "import sys; sys.modules.update(torch=None, onnx=None); import sensegate.cli as c; c.main()"
    )
    text = subprocess.check_output([sys.executable, "-c", script, "inspect", manifest], text=True)
    shown = yaml.safe_load(text)
    assert "\x1b" not in text
    assert (shown["hop"], shown["state_bytes"], shown["detector"]["kind"]) == (5, 8, "presence")
    assert json.loads(sensegate("inspect", manifest, "--json").stdout) == shown


@pytest.mark.parametrize(
    ("graph", "changes", "words"),
    [
        ({"batch": 2}, {}, "'samples'.*with the batch open or 1"),
        ({"kind": TensorProto.INT16}, {}, "samples and state are floats"),
        ({"last": "Neg"}, {}, "set `logits: true`"),
        ({}, {"state": PAIRS[:1]}, "'c_in' is not fed"),
        ({}, {"state": [PAIRS[0], PAIRS[1] | {"output": "cell"}]}, "no output 'cell'"),
        ({}, {"state": [PAIRS[0], PAIRS[1] | {"batch_axis": 0}]}, "give it `batch_axis: 1`"),
        ({}, {"state": [PAIRS[0], PAIRS[1] | {"batch_axis": 3}]}, "no batch axis 3"),
        ({}, {"input": "x"}, "no input 'x'; it has 'samples'"),
        ({}, {"hop": 4, "window": 4}, r"need \['batch', 4, 3\]"),
        ({}, {"features": [{"name": "x"}]}, r"need \['batch', 5, 1\]"),
        ({}, {"outputs": ["open", "shut"]}, "'probability' has shape"),
        ({}, {"onnx": "door.yaml"}, "not a usable ONNX file"),
        ({}, {"format": 3}, "newer sensegate"),
        ({}, {"rate": 50}, "rate"),
    ],
)
def test_a_bad_model_is_refused_at_load_with_the_reason(tmp_path, graph, changes, words):
    with pytest.raises(SensegateError, match=words):
        load_model(described(tmp_path, graph, **changes))


def test_a_bare_onnx_file_is_told_that_it_needs_a_manifest(tmp_path):
    described(tmp_path)
    with pytest.raises(SensegateError, match="no sensegate manifest"):
        load_model(tmp_path / "vendor.onnx")
