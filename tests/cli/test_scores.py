import csv

import numpy as np

from sensegate import Engine, Samples
from sensegate.formats.recordings import write_csv
from tests.command import sensegate
from tests.toy import T0, toy, toy_onnx

VALUES = np.arange(23) / 8


def test_replay_writes_each_steps_scores_and_never_over_a_recording(tmp_path):
    (tmp_path / "toy.onnx").write_bytes(toy_onnx(running_sum=True))
    for name, sign in (("one", 1), ("two", -1)):
        write_csv(tmp_path / f"{name}.csv", Samples({"a": sign * VALUES}, t=0, rate_hz=25))
    replay = "replay", "--model", "toy.onnx", "--scores"
    refusal = sensegate(*replay, "one.csv", "two.csv", cwd=tmp_path, code=2)
    assert "holds no scores" in refusal.stderr
    sensegate(*replay, "scores.csv", "one.csv", "two.csv", cwd=tmp_path)
    header, *rows = csv.reader((tmp_path / "scores.csv").read_text().splitlines())
    assert header == ["device", "t", "a"]
    assert [row[0] for row in rows] == ["one"] * 23 + ["two"] * 23
    numbers = np.array([row[1:] for row in rows], float)
    np.testing.assert_allclose(numbers[:23], np.c_[np.arange(23) / 25, VALUES.cumsum()], atol=1e-5)
    np.testing.assert_allclose(numbers[23:, 1], -VALUES.cumsum(), atol=1e-5)


def test_an_engine_keeps_scores_only_when_asked_and_gives_them_once():
    for keep in (False, True):
        engine = Engine(toy(), keep_scores=keep)
        engine.push("d", Samples({"a": VALUES}, t=T0, rate_hz=25), T0)
        engine.finish()
        y = [value for scores in engine.take_scores() for value in scores.y[:, 0]]
        np.testing.assert_allclose(y, VALUES if keep else [], atol=1e-4)
        assert not engine.take_scores()
