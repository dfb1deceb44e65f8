"""The test of state, and the checkpoints that every study shares, on a task that needs memory."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from sensegate import Samples
from sensegate.model.manifest import Feature, Timing
from sensegate_export.datasets.recording import Recording
from sensegate_export.papers.katrompas_metsis import state, training
from sensegate_export.papers.katrompas_metsis.study import Plan, Study, steps_of
from sensegate_export.training import loop
from sensegate_export.training.loop import Schedule, predict

PLAN = Plan("stateful", 4, 10, 10, Schedule(epochs=3, patience=None, lanes=1, chunk=100))


def switch(seed):
    """A pulse of 1 turns the label on, and one of -1 turns it off, some 20 steps later."""
    lengths = np.random.default_rng(seed).integers(10, 30, 40)
    labels = np.repeat(np.arange(40.0) % 2, lengths)
    samples = Samples({"a": np.diff(labels, prepend=0.0)}, t=0.0, rate_hz=1.0)
    return Recording("switch", "", samples, labels)


@pytest.fixture
def study():
    timing = Timing(rate_hz=1.0, resampling="hold")
    train, validation = ([steps_of(switch(seed), timing)[1]] for seed in (0, 1))
    return Study(
        name="switch",
        features=(Feature("a"),),
        outputs=("on",),
        timing=timing,
        train=train,
        validation=validation,
        tests={"test": [switch(2)]},
        plans=[],
        questions=[],
        summarise=lambda x: x,
    )


def test_state_wins_where_the_answer_lies_before_the_window(study, tmp_path, monkeypatch):
    monkeypatch.setattr(state, "WINDOWS", (5,))
    monkeypatch.setattr(state, "EPOCHS", 1)
    scores, gains = state.reproduce([study], 1, tmp_path)
    (run,) = scores.rows[0].runs
    assert run["kept"] > 0.99
    assert max(run["cleared"], run["twin"]) < 0.85
    assert gains.rows[0].mean("over_twin") == run["kept"] - run["twin"]
    assert (tmp_path / "state.png").exists()


def test_a_cleared_window_is_answered_as_a_new_stream(study):
    network, x = training.new_network(study, PLAN, 0), study.train[0].x[:100]
    (cleared,) = predict(state.Forgetful(network), [x])
    windows = predict(network, np.split(x, 10))
    np.testing.assert_allclose(cleared, np.concatenate(windows), atol=1e-6)


def test_the_interval_is_students_on_paired_seeds():
    runs = [{"kept": kept, "cleared": kept - 0.1, "twin": 0.5} for kept in (0.5, 0.6, 0.7)]
    gains = state.gains_of(runs)
    assert (gains["cleared_low"], gains["cleared_high"]) == pytest.approx((0.1, 0.1))
    assert gains["twin_high"] == pytest.approx(0.1 + 4.303 * 0.1 / math.sqrt(3), abs=1e-4)
    assert math.isnan(state.gains_of(runs[:1])["twin_low"])


def trained(study, plan, stem):
    network = training.new_network(study, plan, 0)
    training.train(network, study, plan, 0, stem)
    return torch.nn.utils.parameters_to_vector(network.parameters())


def test_a_stopped_run_ends_as_an_unbroken_one_does(study, tmp_path, monkeypatch):
    wanted, write, saved = trained(study, PLAN, tmp_path / "whole"), loop.write_checkpoint, []

    def write_and_stop_once(path, progress):
        write(path, progress)
        saved.append(len(progress.history))
        if saved == [1]:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "write_checkpoint", write_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        trained(study, PLAN, tmp_path / "broken")
    assert torch.equal(trained(study, PLAN, tmp_path / "broken"), wanted)
    assert saved == [1, 2, 3]


def test_other_sizes_or_data_do_not_go_on_from_a_checkpoint(study, tmp_path):
    trained(study, PLAN, tmp_path / "run")
    trained(study, replace(PLAN, hidden=6), tmp_path / "run")
    trained(study, replace(PLAN, supply=lambda epoch, rng: study.validation), tmp_path / "run")
    trained(replace(study, validation=study.train), PLAN, tmp_path / "run")
    assert len(list(tmp_path.glob("run-*.checkpoint"))) == 4
