import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from sensegate import Bundle
from sensegate.core.resampling import onto_grid
from sensegate.errors import SensegateError
from sensegate.model.manifest import Feature, Manifest, StateTensor
from sensegate_export.firmware.checking import compare, made_up_signal
from sensegate_export.firmware.library import make_library
from sensegate_export.firmware.running import HostBuild, Record, host_compiler
from tests.command import SENSEGATE
from tests.docs import blocks
from tests.excerpts import bundle
from tests.needs import need
from tests.toy import ABSENT, toy


def agreement(built, model):
    signal = made_up_signal(model.manifest)
    return compare(model, *signal, built.run(built.driver(), *signal))


def answers(built, t, values):
    """Of a toy, whose y is as large as its x."""
    hops = built.run(built.driver(), t, values)
    return np.concatenate([np.frombuffer(hop.data, "<f4").reshape(2, -1)[1] for hop in hops])


def own(nodes, inputs, constants=None, **manifest):
    """A graph as another exporter might leave it."""
    values = [helper.make_tensor_value_info(name, *each) for name, each in inputs.items()]
    weights = [numpy_helper.from_array(each, name) for name, each in (constants or {}).items()]
    y = helper.make_tensor_value_info("y", inputs["x"][0], None)
    graph = helper.make_graph(nodes, "*/ #error", values, [y], weights, doc_string="*/ #error")
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    features = (Feature("a"), Feature("b */ #error"))
    fields = {"name": "My-own.2", "task": "regression", "rate_hz": 10.0, "window": 4, "hop": 4}
    fields |= {"features": features, "outputs": ("p", "q")} | manifest.pop("fields", {})
    return Bundle(model.SerializeToString(), Manifest(**fields, **manifest))


@pytest.mark.parametrize("name", ["activity", "occupancy", "pace"])
def test_each_other_shipped_model_matches_onnx_runtime(tmp_path, name):
    need(host_compiler(), "a C compiler")
    built = HostBuild(make_library(bundle(name), "float32"), tmp_path, host_compiler())
    assert agreement(built, bundle(name)).error < 1e-4


def test_the_fall_model_needs_only_the_maths_and_string_functions(fall):
    assert agreement(fall, bundle("fall")).hops > 60
    sources = "".join(text for name, text in fall.library.files.items() if name.startswith("src"))
    headers = set(re.findall(r"#include <(.*)\.h>", sources))
    assert headers <= {"float", "math", "stdbool", "stddef", "stdint", "string"}


def test_int16_weights_halve_the_flash_and_barely_move_a_score(build):
    weights = {"w": np.random.default_rng(0).normal(0, 0.2, (128, 2)).astype(np.float32)}
    nodes = [helper.make_node("Flatten", ["x"], ["f"]), helper.make_node("MatMul", "fw", "y")]
    model = own(nodes, {"x": (TensorProto.FLOAT, ["n", 64, 2])}, weights, fields={"window": 64})
    small = build(model, "int16")
    assert small.library.weight_bytes < 0.55 * make_library(model).weight_bytes
    assert 0 < agreement(small, model).error < 1e-4


def test_a_sliding_channels_first_graph_with_logits_a_constant_and_a_frozen_batch(build):
    weights = {"w": np.random.default_rng(0).normal(size=(2, 2, 5))}
    nodes = [
        helper.make_node("Mul", ["x", "gain"], ["*/ scaled"], name="*/ #error"),
        helper.make_node("Cast", ["*/ scaled"], ["single"], to=TensorProto.FLOAT),
        helper.make_node("Conv", ["single", "w"], ["z"], pads=[2, 2], strides=[2]),
        helper.make_node("Cast", ["z"], ["y"], to=TensorProto.DOUBLE),
    ]
    inputs = {"x": (TensorProto.DOUBLE, [1, 2, 12]), "gain": (TensorProto.DOUBLE, [1])}
    fields = {"task": "multiclass", "window": 12, "constants": {"gain": 0.5}}
    model = own(nodes, inputs, {"w": weights["w"].astype(np.float32)}, fields=fields, logits=True)
    assert model.manifest.sliding
    assert agreement(build(model), model).error < 1e-5


def test_a_gru_whose_state_has_its_batch_second(build):
    random = np.random.default_rng(0)
    weights = {name: random.normal(size=(1, 6, 2)).astype(np.float32) for name in "wr"}
    nodes = [
        helper.make_node("Transpose", ["x"], ["steps"], perm=[1, 0, 2]),
        helper.make_node("GRU", ["steps", "w", "r", "", "", "h"], ["", "y"], hidden_size=2),
    ]
    inputs = {"x": (TensorProto.FLOAT, ["n", 4, 2]), "h": (TensorProto.FLOAT, [1, "n", 2])}
    model = own(nodes, inputs, weights, state=(StateTensor("h", "y", batch_axis=1),))
    assert agreement(build(model), model).error < 1e-5


@pytest.fixture(scope="module")
def waveform(build):
    model = toy(optional=True, max_gap_s=2.0)
    return model, build(model)


@pytest.mark.parametrize("rate_hz", [12.5, 25, 26, 52, 238])
@pytest.mark.parametrize("jitter", [0, 0.3])
def test_a_waveform_is_resampled_as_the_engine_does_it_holes_too(waveform, rate_hz, jitter):
    (model, built), random = waveform, np.random.default_rng(1)
    t = (np.arange(12 * rate_hz) + random.uniform(-jitter, jitter, int(12 * rate_hz))) / rate_hz
    t = (1.8e9 + t[((t < 3) | (t > 3.15)) & ((t < 6) | (t > 7.5))]).round(6)
    values = random.normal(size=(len(t), 1))
    values[20] = np.inf
    found = answers(built, t, values)
    expected = np.nan_to_num(onto_grid(t, values, model.manifest)[0][1][:, 0], nan=ABSENT)
    assert len(found) > len(expected) - 10
    assert found == pytest.approx(expected[: len(found)], abs=0.005)


def test_slow_channels_are_held_and_a_long_gap_or_a_reboot_resets_the_state(build):
    timing = {"rate_hz": 1.0, "resampling": "hold", "hold_s": 3.0, "max_gap_s": 10.0}
    built = build(toy(channels=("a", "b"), hop=1, running_sum=True, optional=True, **timing))
    t = np.array([100, 100.2, 101.1, 106, 130, 5])
    values = np.array([[1, np.nan], [np.nan, 10], [2, np.nan], [3, 20], [4, 30], [5, 40]])
    sums = answers(built, t, values).reshape(-1, 2)
    assert np.diff(sums[:7], axis=0, prepend=0).T.tolist() == [
        [1, 2, 2, 2, 2, ABSENT, 3],
        [ABSENT, 10, 10, 10, ABSENT, ABSENT, 20],
    ]
    assert sums[7:].tolist() == [[4, 30], [5, 40]]


@pytest.mark.parametrize(
    ("nodes", "named"),
    [
        ([helper.make_node("QuickGelu", "x", "y", domain="com.microsoft")], "QuickGelu"),
        (
            [
                helper.make_node("Unique", ["x"], ["u"]),
                helper.make_node("ReduceSum", ["u"], ["s"]),
                helper.make_node("Add", ["x", "s"], ["y"]),
            ],
            "Unique",
        ),
        (
            [
                helper.make_node("Cast", ["x"], ["half"], to=TensorProto.FLOAT16),
                helper.make_node("Identity", ["half"], ["same"]),
                helper.make_node("Cast", ["same"], ["y"], to=TensorProto.FLOAT),
            ],
            "Cast",
        ),
    ],
)
def test_what_plain_c_cannot_hold_is_refused_by_its_operator(nodes, named):
    with pytest.raises(SensegateError, match=named):
        make_library(own(nodes, {"x": (TensorProto.FLOAT, [1, 4, 2])}))


def test_the_check_catches_a_wrong_score(waveform):
    model, built = waveform
    signal = made_up_signal(model.manifest)
    hops = built.run(built.driver(), *signal)
    hops[30] = Record(0, hops[31].data)
    with pytest.raises(SensegateError, match="differs from ONNX Runtime"):
        compare(model, *signal, hops)


def test_the_command_writes_a_library_and_keeps_an_edited_example(tmp_path, fall):
    sketch = tmp_path / "examples/m5stickc/m5stickc.ino"
    sketch.parent.mkdir(parents=True)
    sketch.write_text("mine")
    command = [*SENSEGATE, "firmware", "fall", "--out", tmp_path]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "chained hops" in said and "KB of RAM" in said
    assert json.loads((tmp_path / "library.json").read_text())["name"] == "sensegate_fall"
    assert "includes=sensegate_fall_sender.h" in (tmp_path / "library.properties").read_text()
    assert (tmp_path / "src/sensegate_fall.h").exists() and sketch.read_text() == "mine"


def test_the_docs_programs_build(fall):
    for index, program in enumerate(blocks("firmware.md", "c")):
        (fall.folder / f"docs{index}.c").write_text(program)
        fall.call(*host_compiler(), "-std=c99", "-Wall", "-Werror", "-Isrc", "-c", f"docs{index}.c")
    assert index == 1


def test_the_sketch_compiles_against_its_libraries_declarations(fall, tmp_path):
    need(shutil.which("g++"), "g++")
    for header in ("M5Unified.h", "MQTT.h", "WiFi.h", "esp_timer.h"):
        (tmp_path / header).write_text(f'#include "{Path(__file__).with_name("arduino.h")}"\n')
    flags = ("-std=gnu++11", "-Wall", "-Werror", "-fsyntax-only", "-Isrc", f"-I{tmp_path}")
    assert not fall.call("g++", *flags, "-xc++", "examples/m5stickc/m5stickc.ino")


def test_the_sender_wakes_under_the_lowest_threshold_of_any_placement(fall):
    sources = "".join(fall.library.files.values())
    bar = float(re.search(r"#define \w+_SCORE_BAR ([\d.]+)f", sources)[1])
    assert 0 < bar < bundle("fall").manifest.detector["body_thresholds"]["high"]
