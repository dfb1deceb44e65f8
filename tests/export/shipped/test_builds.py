"""Each recipe's `build()`, on one epoch of real excerpts, through to a bundle that loads."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from sensegate import load_bundle
from sensegate_export.datasets.motionsense import read_motionsense
from sensegate_export.datasets.rooms import read_uci_occupancy
from sensegate_export.datasets.runs import read_stryder
from sensegate_export.shipped.activity import building as activity
from sensegate_export.shipped.occupancy import building as occupancy
from sensegate_export.shipped.occupancy.drills import first_light
from sensegate_export.shipped.occupancy.rooms import read_rooms
from sensegate_export.shipped.pace import building as pace
from sensegate_export.training.loop import Schedule

BRIEF = Schedule(epochs=1, patience=None, lanes=4, chunk=96)
SHIPPED = "sensegate_export.shipped"


@pytest.fixture(autouse=True)
def export_once(monkeypatch):
    """Tracing a network costs more than all the rest, so a recipe's folds share one export."""

    def once(export):
        bundles = []

        def first(*arguments):
            if not bundles:
                # With pytest's handler on this logger, PyTorch describes every node that it traces.
                monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
                bundles.append(export(*arguments))
            return bundles[0]

        return first

    for recipe in (occupancy, pace, activity):
        monkeypatch.setattr(recipe, "export", once(recipe.export))


def excerpt(recording, samples):
    labels = None if recording.labels is None else recording.labels[:samples]
    return replace(recording, samples=recording.samples[:samples], labels=labels)


def check_like_shipped(path):
    """The recipe still makes the model that is shipped, apart from its weights and scores."""
    built = load_bundle(path)
    shipped = load_bundle(built.manifest.name)
    assert built.state_shapes == shipped.state_shapes
    for field in ("features", "outputs", "rate_hz", "resampling", "hop", "window", "lookahead"):
        assert getattr(built.manifest, field) == getattr(shipped.manifest, field)
    assert built.manifest.card and built.manifest.credit and built.manifest.scores
    assert np.isfinite(list(built.manifest.scores.values())).all()
    return built.manifest.scores


def test_occupancy(data, tmp_path, monkeypatch):
    rooms = read_rooms(data)
    two = {name: [excerpt(rooms[name][0], 1500)] for name in ("uci-office", "robod-1")}
    uci = {name: excerpt(part, 1500) for name, part in read_uci_occupancy(data).items()}
    monkeypatch.setattr(occupancy, "read_rooms", lambda _: two)
    monkeypatch.setattr(f"{SHIPPED}.occupancy.figures.read_uci_occupancy", lambda _: uci)
    for count in ("_EXAMPLES", "_SIMULATED", "_VARIATIONS"):
        monkeypatch.setattr(f"{SHIPPED}.occupancy.training.{count}", 2)
    monkeypatch.setattr(f"{SHIPPED}.occupancy.examples._STEPS", 600)
    monkeypatch.setattr(f"{SHIPPED}.occupancy.examples._COLD_STARTS", {96: 1})
    monkeypatch.setattr(f"{SHIPPED}.occupancy.examples.DRILLS", {first_light: 1})
    monkeypatch.setattr(f"{SHIPPED}.occupancy.training._DRILL_ROUNDS", 1)
    scores = check_like_shipped(occupancy.build(data, tmp_path / "m.onnx", BRIEF, BRIEF))
    assert {"light.robod-1", "unlearned.robod-1", "uci_test1.accuracy"} <= set(scores)


def test_pace(data, tmp_path, monkeypatch):
    runs = [excerpt(run, 900) for run in read_stryder(data)[:2]]
    two = {"rikluost": runs[:1], "stryder": runs[1:]}
    monkeypatch.setattr(pace, "read_runs", lambda *_: two)
    monkeypatch.setattr(f"{SHIPPED}.pace.train._RUNS_AN_EPOCH", 2)
    scores = check_like_shipped(pace.build(data, tmp_path / "m.onnx", BRIEF))
    assert set(scores) == set(load_bundle("pace").manifest.scores)


def test_activity(data, tmp_path, monkeypatch):
    def one_person(data, people):
        return [excerpt(trial, 600) for trial in read_motionsense(data, people[:1])]

    for module in ("building", "figures"):
        monkeypatch.setattr(f"{SHIPPED}.activity.{module}.read_motionsense", one_person)
    monkeypatch.setattr(f"{SHIPPED}.activity.train._STREAMS_AN_EPOCH", 2)
    scores = check_like_shipped(activity.build(data, tmp_path / "m.onnx", BRIEF))
    assert "macro_f1_unseen_people" in scores
