"""Files from other frameworks' exporters give the answers that those frameworks give."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import yaml

from sensegate import Engine, Samples
from sensegate.core.playback import play
from sensegate.errors import SensegateError
from sensegate.formats.model_file import load_model
from tests.command import sensegate
from tests.toy import T0, Rig

KERAS = Path(__file__).parent / "keras"
ANSWERS = json.loads((KERAS / "answers.json").read_text())
STEPS = np.array(ANSWERS["steps"])
GESTURES = {
    "task": "multiclass",
    "outputs": ["wave", "tap", "rest"],
    "input": "window",
    "output": "logits",
    "logits": True,
    "window": 32,
}


def described(folder, onnx, **fields):
    common = {"onnx": str(onnx), "name": "m", "features": ["x", "y", "z"], "rate_hz": 50, "hop": 8}
    (folder / "m.yaml").write_text(yaml.safe_dump(common | fields))
    return folder / "m.yaml"


def samples(steps, t=0.0):
    return Samples(dict(zip("xyz", steps.T, strict=True)), t=t, rate_hz=50)


def played(manifest):
    """Beside another device, which must change nothing."""
    return play(load_model(manifest), {"other": samples(-STEPS), "d": samples(STEPS)})["d"]


def test_keras_channels_first_logits_with_a_frozen_batch(tmp_path):
    manifest = described(tmp_path, KERAS / "gestures.onnx", **GESTURES)
    np.testing.assert_allclose(played(manifest).y[-1::-8][:5], ANSWERS["gestures"][::-1], atol=1e-5)
    assert "frozen at 1" in json.loads(sensegate("inspect", manifest, "--json").stdout)["calls"]


def test_a_window_that_is_partly_padding_gives_no_answer(tmp_path):
    """Zeros are free fall to an accelerometer, so each new stream would begin with an alarm."""
    rig = Rig(load_model(described(tmp_path, KERAS / "gestures.onnx", **GESTURES)))
    for start in (T0, T0 + 20):  # the gap starts the stream again
        rig.answers.clear()
        for first in range(0, 64, 4):
            rig.push(samples(STEPS[first : first + 4], start + first / 50), start + first / 50)
        rig.finish()
        t, y = rig.t(), rig.y()
        assert t[t >= start][0] == pytest.approx(start + 24 / 50, abs=1e-3)
        np.testing.assert_allclose(y[t >= start][::8], ANSWERS["gestures"], atol=1e-4)


def test_a_sliding_window_outlasts_a_restart(tmp_path):
    bundle = load_model(described(tmp_path, KERAS / "gestures.onnx", **GESTURES))
    rig = Rig(bundle, trust_clock=True, reorder_s=0.0)
    rig.push(samples(STEPS[:44]), 0.0)
    snapshot = rig.engine.snapshot("d")
    rig.restart(Engine(bundle, trust_clock=True, reorder_s=0.0))
    rig.engine.restore("d", snapshot)
    rig.push(samples(STEPS[44:], 44 / 50), 0.0)
    rig.finish()
    np.testing.assert_allclose(rig.y()[::8], ANSWERS["gestures"], atol=1e-5)


def test_keras_state_with_a_frozen_batch(tmp_path):
    state = [{"input": "state", "output": "next_state"}]
    fields = {"task": "binary", "outputs": ["tremor"], "output": "logit", "logits": True}
    manifest = described(tmp_path, KERAS / "tremor.onnx", window=8, state=state, **fields)
    np.testing.assert_allclose(played(manifest).y, ANSWERS["tremor"], atol=1e-5)


def test_scikit_learn_with_a_flat_window_and_a_map_of_probabilities(tmp_path):
    from skl2onnx import to_onnx
    from sklearn.linear_model import LogisticRegression

    rows = STEPS.astype("f").reshape(8, 8, 3).swapaxes(1, 2).reshape(8, 24)
    model = LogisticRegression().fit(rows, ["tap", "rest", "wave", "tap"] * 2)
    with warnings.catch_warnings(action="ignore"):
        (tmp_path / "m.onnx").write_bytes(to_onnx(model, rows[:1]).SerializeToString())
    fields = {"task": "multiclass", "outputs": model.classes_.tolist(), "window": 8}
    fields |= {"input": "X", "output": "output_probability"}
    with pytest.raises(SensegateError, match="set `layout`"):
        load_model(described(tmp_path, "m.onnx", **fields))
    manifest = described(tmp_path, "m.onnx", layout="channels_first", **fields)
    np.testing.assert_allclose(played(manifest).y[::8], model.predict_proba(rows), atol=1e-5)


def test_a_draft_is_refused_until_it_is_filled_in_and_then_runs(tmp_path):
    shutil.copy(KERAS / "gestures.onnx", tmp_path)
    manifest = tmp_path / "m.yaml"
    manifest.write_text(sensegate("inspect", tmp_path / "gestures.onnx").stdout)
    with pytest.raises(SensegateError, match="FILL_IN in rate_hz, features, hop, outputs, task"):
        load_model(manifest)
    draft = yaml.safe_load(manifest.read_text())
    assert (draft["layout"], draft["window"], len(draft["features"])) == ("channels_first", 32, 3)
    draft |= {"rate_hz": 50, "features": ["x", "y", "z"], "hop": 8, "task": "multiclass"}
    manifest.write_text(yaml.safe_dump(draft | {"outputs": ["wave", "tap", "rest"]}))
    with pytest.raises(SensegateError, match="set `logits: true`"):
        load_model(manifest)
    manifest.write_text(manifest.read_text().replace("logits: false", "logits: true"))
    np.testing.assert_allclose(played(manifest).y[-1], ANSWERS["gestures"][-1], atol=1e-5)
