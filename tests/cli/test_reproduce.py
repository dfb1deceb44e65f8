"""Each experiment from the recordings to its rows, with one small network for a few epochs."""

import json
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
import pytest

from sensegate.cli.reproduce import Experiment, command
from sensegate.errors import SensegateError
from sensegate.model.bundle import load_bundle
from sensegate_export.datasets.motionsense import read_motionsense
from sensegate_export.papers.jin_wu import report as pace
from sensegate_export.papers.katrompas_metsis import activity, occupancy, smartfall


@pytest.fixture
def reproduce(data, tmp_path, capsys):
    def run(name):
        command(Experiment(name), data, seeds=1, as_json=True, out=tmp_path)
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        rows = map(json.loads, capsys.readouterr().out.splitlines())
        return {(row["dataset"], row["model"]): row for row in rows}

    return run


@pytest.fixture
def shrink(monkeypatch, data):
    def patch(module, network, epochs, **sizes):
        study = module.load(data)
        (plan,) = (plan for plan in study.plans if plan.network == network)
        schedule = msgspec.structs.replace(plan.schedule, epochs=epochs)
        study = replace(study, plans=[replace(plan, schedule=schedule, **sizes)])
        monkeypatch.setattr(module, "load", lambda data: study)
        return study

    return patch


def test_smartfall(reproduce, shrink):
    shrink(smartfall, "streaming", epochs=15)
    rows = reproduce("smartfall")
    assert rows["smartfall", "majority"]["accuracy"] == pytest.approx(
        1 - 91 * 25 / 17_200, abs=1e-5
    )
    assert rows["smartfall", "streaming"]["f1"] > 0.85 > rows["smartfall", "lda"]["f1"] > 0.6
    assert rows["smartfall-events", "streaming"]["event_recall"] > 0.9
    assert rows["smartfall-events", "majority"]["missed"] == 91
    assert rows["smartfall-training", "streaming"]["best_loss"] < 0.15


def test_occupancy(reproduce, shrink, tmp_path):
    shrink(occupancy, "stateful-attention", epochs=3, hidden=16, window=8, hop=8)
    rows = reproduce("occupancy")
    assert rows["occupancy-test1", "threshold"]["accuracy"] == pytest.approx(0.979, abs=1e-3)
    assert rows["occupancy-test2", "threshold"]["accuracy"] == pytest.approx(0.993, abs=1e-3)
    assert rows["occupancy-test1", "stateful-attention"]["roc_auc"] > 0.9
    assert rows["occupancy-test2", "stateful-attention"]["paper"]["accuracy"] == 0.970
    bundle = load_bundle(tmp_path / "occupancy-stateful-attention-seed0.onnx")
    assert len(bundle.manifest.features) == 5


def test_activity(reproduce, shrink, monkeypatch, data):
    few = partial(read_motionsense, subjects=("1", "2", "3", "4"))
    monkeypatch.setattr(activity, "read_motionsense", few)
    study = shrink(activity, "stateful-attention", epochs=2, hidden=16)
    assert len(study.train) == 2
    assert [recording.subject for recording in study.tests["test"]] == ["4"]
    rows = reproduce("activity")
    assert rows["motionsense-jogging", "stateful-attention"]["roc_auc"] > 0.9
    trials = read_motionsense(data, ["4"])
    done = np.concatenate([[trial.activity] * len(trial.samples) for trial in trials])
    for name in ("jogging", "downstairs", "upstairs"):
        majority = rows[f"motionsense-{name}", "majority"]
        assert majority["accuracy"] == pytest.approx(np.mean(done != name), abs=1e-3)


def test_pace(reproduce, monkeypatch):
    monkeypatch.setattr(pace, "NETWORKS", ["self-attention-lstm"])
    monkeypatch.setattr(pace, "EPOCHS", 300)
    rows = reproduce("pace")
    for source in ("stride", "cadence"):
        network, line = (rows[f"pace-{source}", m] for m in (*pace.NETWORKS, "straight-line"))
        assert network["train_mse"] < line["train_mse"]
        assert network["fine_tuned_test_mse"] < network["test_mse"]


@pytest.mark.parametrize("experiment", Experiment)
def test_a_missing_set_is_named(tmp_path, experiment):
    with pytest.raises(SensegateError, match="says where to get"):
        command(experiment, tmp_path, out=tmp_path)


@pytest.mark.parametrize(
    ("experiment", "option"),
    [("pace", {"networks": ["lstm"]}), ("state", {"paper_sizes": True})],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, experiment, option):
    with pytest.raises(SensegateError, match="leave out"):
        command(Experiment(experiment), tmp_path, out=tmp_path, **option)


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "smartfall").mkdir()
    (tmp_path / "smartfall/smartfall_train.csv").write_text("x,y,z,outcome\n1,0,oops,0\n")
    with pytest.raises(SensegateError, match=r"smartfall_train\.csv"):
        command(Experiment.SMARTFALL, tmp_path, out=tmp_path)
