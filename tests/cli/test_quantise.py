from pathlib import Path

import numpy as np
import pytest

from sensegate import Samples, load_bundle
from sensegate.cli import quantise
from sensegate.core.playback import play
from sensegate.errors import SensegateError
from sensegate.formats.recordings import write_csv
from sensegate_export.evaluation.quantised import check_scores
from tests.lstm_toy import lstm_toy

OUT = Path("int8.onnx")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepare(bundle, margin, csv="day.csv"):
    """Labels are the float32 model's answers, for the steps within `margin` of the threshold."""
    Path("toy.onnx").write_bytes(bundle.onnx)
    samples = Samples({"a": np.random.default_rng(0).normal(size=3000)}, t=np.arange(3000.0))
    y = play(bundle, {"day": samples})["day"].y[:, 0]
    labels = [int(p >= 0.5) if margin[0] <= abs(p - 0.5) < margin[1] else "" for p in y]
    Path(csv).parent.mkdir(exist_ok=True)
    write_csv(Path(csv), samples, labels)
    return Path(csv)


def test_a_bundle_that_scores_the_same_is_written_and_says_where_it_came_from(capsys):
    bundle = lstm_toy(gain=4)
    files = [prepare(bundle, (0.05, 1), f"{person}/day.csv") for person in ("ann", "bob")]
    quantise.command("toy.onnx", files, OUT)
    assert ["f1", "1", "1"] in [line.split() for line in capsys.readouterr().out.splitlines()]
    written = load_bundle(OUT)
    assert len(written.onnx) < len(bundle.onnx) * 0.6
    assert bundle.id in written.manifest.card["int8"]


def test_nothing_is_written_when_f1_moves():
    OUT.write_bytes(b"an earlier file")
    with pytest.raises(SensegateError, match=r"not written: f1 moved from 1.0000 to 0\.\d+"):
        quantise.command("toy.onnx", [prepare(lstm_toy(gain=4), (0, 0.005))], OUT)
    assert OUT.read_bytes() == b"an earlier file"


def test_nothing_is_written_when_devices_affect_each_other(monkeypatch):
    # As if it were too slight for the trial at loading, after which each device would run alone.
    monkeypatch.setattr("sensegate.model.trial._batch_trouble", lambda *_: None)
    with pytest.raises(SensegateError, match="with its batch"):
        quantise.command("toy.onnx", [prepare(lstm_toy(front="Softmax", gain=4), (0.02, 1))], OUT)
    assert not OUT.exists()


def test_no_input_is_written_over():
    csv = prepare(lstm_toy(), (0, 1))
    for out, message in ((Path("toy.onnx"), "would overwrite"), (csv, "must end in")):
        with pytest.raises(SensegateError, match=message):
            quantise.command("toy.onnx", [csv], out)


@pytest.mark.parametrize(
    ("task", "name", "before", "accepted", "refused"),
    [
        ("binary", "f1", 0.8, 0.7951, 0.7949),
        ("binary", "f1", 0.8, 0.8049, 0.8051),
        ("multiclass", "macro_f1", 0.5, 0.5, np.nan),
        ("regression", "mae", 200.0, 200.9, 201.1),
    ],
)
def test_the_limit(task, name, before, accepted, refused):
    assert f"{accepted:.4f}" in check_scores(task, {name: before}, {name: accepted})
    with pytest.raises(SensegateError, match="not written"):
        check_scores(task, {name: before}, {name: refused})


@pytest.mark.parametrize("f1", [0.0, np.nan])
def test_recordings_with_nothing_to_find_prove_nothing(f1):
    with pytest.raises(SensegateError, match="can't show a change"):
        check_scores("binary", {"f1": f1}, {"f1": f1})
