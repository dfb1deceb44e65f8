"""Fine-tuning a user's own bundle, from the file alone."""

import json

import numpy as np
import pytest
import yaml
from onnx import helper, numpy_helper

from sensegate import Samples, load_bundle
from sensegate.cli import train
from sensegate.core.playback import play
from sensegate.errors import SensegateError
from sensegate.formats.recordings import write_csv
from sensegate.model.manifest import Feature, Manifest
from sensegate_export.bundling import with_manifest
from sensegate_export.datasets.fallalld import read_fallalld
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.folder import read_folder
from sensegate_export.training.config import read_config
from sensegate_export.tuning import pipeline
from sensegate_export.tuning.memory import add_memory
from sensegate_export.tuning.pipeline import fine_tune
from tests.docs import blocks

KNOCK, SLAM = (2.0, 0.0), (1.0, 2.0)  # the first model looks only at `a`, so a slam fools it
FORCEFUL = pipeline.STRENGTH._replace(learning_rate=0.02, anchoring=0.0)  # able to forget


@pytest.fixture(autouse=True)
def own_log(monkeypatch):
    monkeypatch.setattr(train, "start_log", lambda: None)


def write_model(path, task="binary", last="Sigmoid"):
    """Two dense layers, as Gemm nodes, in a graph that no code of ours could build."""
    weights = {"w1": np.eye(2) * 2, "b1": [0.1, 0.1], "w2": [[1.5, 0.0]], "b2": [-2.5]}
    nodes = [
        helper.make_node("Flatten", ["x"], ["flat"]),
        helper.make_node("Gemm", ["flat", "w1", "b1"], ["inner"], transB=1),
        helper.make_node("Relu", ["inner"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "w2", "b2"], ["logit"], transB=1),
        helper.make_node(last, ["logit"], ["y"]),
    ]
    x, y = (
        helper.make_tensor_value_info(*each) for each in (("x", 1, ["n", 1, 2]), ("y", 1, None))
    )
    constants = [numpy_helper.from_array(np.array(v, "f"), name) for name, v in weights.items()]
    graph = helper.make_graph(nodes, "knock", [x], [y], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    fields = {"name": "knock", "task": task, "outputs": ("knock",), "rate_hz": 5, "window": 1}
    manifest = Manifest(features=(Feature("a"), Feature("b")), hop=1, **fields)
    path.write_bytes(with_manifest(model, manifest))


def recording(blow, label, seed):
    values = np.random.default_rng(seed).normal(0, 0.05, (30, 2))
    values[15:18] += blow
    samples = Samples(dict(zip("ab", values.T, strict=True)), t=0, rate_hz=5)
    return Recording(str(seed), "ann", samples, label * (np.abs(np.arange(30) - 16) <= 1.0))


def prepare(folder, blows, memory=True, **settings):
    write_model(folder / "knock.onnx")
    if memory:
        add_memory(folder / "knock.onnx", [recording(KNOCK, 1, seed) for seed in range(20)])
    (folder / "examples").mkdir()
    for seed, (blow, label) in enumerate(blows, 100):
        each = recording(blow, label, seed)
        write_csv(folder / f"examples/{seed}.csv", each.samples, each.labels.astype(float))
    config = {"name": "tuned", "from": "knock.onnx", "data": {"folder": "examples"}} | settings
    (folder / "tuned.yaml").write_text(yaml.safe_dump(config))
    return folder / "tuned.yaml"


def tune(path):
    config, base = read_config(path)
    return fine_tune(config, base, read_folder(config.data, config.task).recordings)


def alarms(bundle, blow):
    events = play(bundle, {"d": recording(blow, 0, 999).samples})["d"].events
    return [event.event_type for event in events].count("knock")


def test_false_alarms_go_and_real_episodes_stay(tmp_path, capsys):
    train.command(prepare(tmp_path, [(SLAM, 0)] * 4), as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert report["held_out.false_alarms"] == {"before": 4, "after": 0}
    assert report["remembered.found"] == {"before": 10, "after": 10}
    old, new = load_bundle(tmp_path / "knock.onnx"), load_bundle(tmp_path / "tuned.onnx")
    assert [alarms(each, blow) for each in (old, new) for blow in (KNOCK, SLAM)] == [1, 1, 1, 0]


def test_a_model_that_has_lost_real_episodes_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "STRENGTH", FORCEFUL)
    config = prepare(tmp_path, [(KNOCK, 0)] * 6 + [(KNOCK, 1)], memory=False)
    with pytest.raises(SensegateError, match="not written: it has lost 1 of your 1 episodes"):
        train.command(config)
    assert not (tmp_path / "tuned.onnx").exists()
    config.write_text(config.read_text() + "max_lost: 1\n")
    assert not tune(config).objections


def test_real_episodes_that_are_called_false_are_kept_by_rehearsal_or_missed_by_the_guard(
    tmp_path, monkeypatch
):
    config = prepare(tmp_path, [(KNOCK, 0)] * 4)
    monkeypatch.setattr(pipeline, "STRENGTH", FORCEFUL)
    assert alarms(tune(config).bundle, KNOCK) == 1
    monkeypatch.setattr(pipeline, "STRENGTH", FORCEFUL._replace(rehearsal=0.0))
    assert tune(config).objections == ["it has lost 10 of the bundle's remembered 10 episodes"]


@pytest.mark.parametrize(("knocks", "refused"), [(0, True), (3, False)])
def test_without_a_memory_the_user_must_bring_real_episodes(tmp_path, knocks, refused):
    tuned = tune(prepare(tmp_path, [(SLAM, 0)] * 3 + [(KNOCK, 1)] * knocks, memory=False))
    assert ["nothing shows" in each for each in tuned.objections] == [True] * refused
    assert alarms(tuned.bundle, SLAM) == 0


def test_a_test_part_is_never_tuned_on(tmp_path):
    split = {"validation": ["100"], "test": ["102"]}
    tuned = tune(prepare(tmp_path, [(KNOCK, 1), (KNOCK, 1), (SLAM, 0)], split=split))
    assert tuned.figures["held_out.false_alarms"] == (1, 1)


def test_regression(tmp_path):
    config = prepare(tmp_path, [], memory=False)
    write_model(tmp_path / "knock.onnx", "regression", "Neg")
    for seed in range(3):
        samples = recording(SLAM, 0, seed).samples
        write_csv(tmp_path / f"examples/{seed}.csv", samples, 3 - 3 * samples.column("a"))
    before, after = tune(config).figures["held_out.mae"]
    assert after < before / 2


def test_a_graph_that_does_more_after_its_last_layer_is_refused(tmp_path):
    config = prepare(tmp_path, [(SLAM, 0)], memory=False)
    write_model(tmp_path / "knock.onnx", last="HardSigmoid")
    with pytest.raises(SensegateError, match="can't be fine-tuned"):
        tune(config)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"task": "regression"}, "is binary"),
        ({"features": ["b", "a"]}, "reads a, b"),
        ({"model": {"hidden": 8}}, "don't go with `from`"),
    ],
)
def test_a_config_that_contradicts_its_model_is_refused(tmp_path, settings, words):
    with pytest.raises(SensegateError, match=words):
        read_config(prepare(tmp_path, [], memory=False, **settings))


def test_the_shipped_fall_model_unlearns_a_false_alarm_from_its_bundle_alone(tmp_path, data):
    """A wearer's most fall-like daily movement, at a threshold that it passes."""
    daily = [one for one in read_fallalld(data, ["S03"]) if not one.labels.any()][::3]
    played = play(load_bundle("fall"), {one.name: one.samples for one in daily})
    worst = max(daily, key=lambda one: played[one.name].y.max())
    (tmp_path / "examples").mkdir()
    write_csv(tmp_path / "examples/a.csv", worst.samples, worst.labels)
    threshold = round(0.9 * float(played[worst.name].y.max()), 4)
    config = blocks("fine-tuning.md", "yaml")[0] + f"detector: {{threshold: {threshold}}}"
    (tmp_path / "tuned.yaml").write_text(config)
    figures = tune(tmp_path / "tuned.yaml").figures
    assert figures["tuned_on.false_alarms"] == (1, 0)
    before, after = figures["remembered.found"]
    assert before > 100 and after > 0.95 * before
