import logging

import numpy as np
import pytest

from sensegate.cli import examples
from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.recordings import write_csv
from sensegate.formats.yaml_file import read_yaml
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.folder import read_folder
from sensegate_export.labelled.steps import stretches
from sensegate_export.networks import NETWORKS
from sensegate_export.training.config import Config
from sensegate_export.training.learning import learn
from sensegate_export.training.pipeline import train
from sensegate_export.training.planning import plan_manifest
from sensegate_export.training.recipe import export_checkpoint
from tests.docs import ROOT
from tests.labelled import write_config, write_pumps

CONFIGS = ROOT / "configs" / "train"


def run(path):
    config = read_yaml(path, Config)
    return train(config, read_folder(config.data, config.task), path.with_suffix(".onnx"))


def epochs_learned(path):
    config, epochs = read_yaml(path, Config), []
    data = read_folder(config.data, config.task)
    parts = config.parts(data.recordings)
    manifest = plan_manifest(config, parts.train, data.classes)
    learn(config, manifest, parts, path.with_suffix(".checkpoint"), epochs.append)
    return epochs


def plan(folder, t, features=None, settings=None, **channels):
    path = write_config(folder, features=features or list(channels), **settings or {})
    recording = Recording("r", "s", Samples(channels, t=t), np.arange(len(t), dtype=float))
    return plan_manifest(read_yaml(path, Config), [recording], ()), recording


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.name)
def test_each_example_config_loads(path):
    assert read_yaml(path, Config).model.network in NETWORKS


def test_multiclass_words_become_the_bundles_outputs(tmp_path):
    write_pumps(tmp_path / "recordings", ["Idle", "run", "JAM"].__getitem__, levels=3)
    model = {"network": "stateful-attention", "hidden": 16, "window": 4, "hop": 2}
    manifest = run(write_config(tmp_path, task="multiclass", model=model)).manifest
    assert manifest.outputs == ("idle", "jam", "run")
    assert manifest.scores["accuracy"] > 0.9
    assert manifest.scores["found"] == manifest.scores["episodes"] == 8


def test_regression_answers_in_real_units_and_its_checkpoint_exports_alike(tmp_path):
    write_pumps(tmp_path / "recordings", lambda level: 3000.0 + 400 * level, people=["ann"])
    features = [{"name": "Load", "optional": True}]
    bundle = run(write_config(tmp_path, task="regression", features=features, split={"by": "time"}))
    assert bundle.manifest.scores["mae"] < bundle.manifest.scores["baseline_mae"] / 3

    again = export_checkpoint(tmp_path / "pump.checkpoint", tmp_path / "again.onnx", hop=4)
    x = np.full((1, 4, 1), 600, np.float32)
    first = bundle.run(x[:, :1], bundle.zero_state(1)).y[0, 0]
    assert again.run(x, again.zero_state(1)).y[0, 0] == pytest.approx(first)


def test_training_is_seeded_and_starts_again_only_when_the_weights_would_differ(tmp_path):
    write_pumps(tmp_path / "recordings")
    first = epochs_learned(write_config(tmp_path, training={"epochs": 1}))
    assert not epochs_learned(write_config(tmp_path, training={"epochs": 1}, credit=["Ann"]))
    other = epochs_learned(write_config(tmp_path, training={"epochs": 1, "seed": 1}))
    assert len(other) == 1
    assert other != first
    assert epochs_learned(write_config(tmp_path, training={"epochs": 1})) == first


def test_a_wearers_labelled_alarms_train_with_the_example_config(tmp_path):
    (tmp_path / "examples" / "w1").mkdir(parents=True)
    for index in range(6):
        t = 1.8e9 + 600 * index + np.arange(250) / 25
        near = np.abs(t - t[200]) <= examples.FALL_S
        xyz = np.random.default_rng(index).normal([0, 9.8, 0], 0.5, (250, 3))
        xyz[200] *= 4 if index % 2 else 2
        samples = Samples(dict(zip("xyz", xyz.T, strict=True)), t=t)
        write_csv(tmp_path / "examples" / "w1" / f"{index}.csv", samples, near * (index % 2.0))
    path = tmp_path / "wearer.yaml"
    path.write_text((CONFIGS / "wearer.yaml").read_text() + "training: {epochs: 4}\n")
    epochs = epochs_learned(path)
    assert epochs[-1].train_loss < epochs[0].train_loss


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"features": ["lode"]}, "no training recording has the feature 'lode', only 'load'"),
        ({"features": ["load", "LOAD"]}, "named twice"),
        ({"model": {"network": "gru"}}, "unknown network 'gru': use streaming"),
        ({"model": {"window": 4, "hop": 5}}, "longer than window"),
        ({"model": {"rate_hz": 1000}}, "doesn't suit recordings of 1 Hz"),
        ({"model": {"rotate_deg": 10}}, "needs the features x, y and z"),
        ({"training": {"epoch": 3}}, "epoch"),
        ({"detector": {"on_above": 7}}, "presence detector"),
        ({"data": {"positive": "on fire"}}, "train part has no 'positive' sample"),
        ({"data": {"classes": ["a"]}}, "`classes` is for a multiclass task"),
        ({"data": {"folder": "elsewhere"}}, "there is no folder"),
    ],
)
def test_a_mistake_is_named_before_any_training(tmp_path, changes, words):
    write_pumps(tmp_path / "recordings")
    with pytest.raises(SensegateError, match=words):
        run(write_config(tmp_path, **changes))
    assert not list(tmp_path.glob("pump.[co]*"))


@pytest.mark.parametrize(
    ("t", "rate_hz", "resampling"),
    [
        (np.round(np.arange(2000) / 238, 3), 238, "filter"),
        (np.arange(500) * 0.032, 31.25, "filter"),
        (np.r_[0:6000:60, 90_000:96_000:60] + np.tile([0, 1], 100), 1 / 60, "hold"),
    ],
)
def test_the_rate_is_found_despite_rounding_jitter_and_gaps(tmp_path, t, rate_hz, resampling):
    manifest, _ = plan(tmp_path, t, load=np.ones(len(t)))
    assert (manifest.rate_hz, manifest.resampling) == (pytest.approx(rate_hz, 1e-3), resampling)


def test_gravity_is_demanded_only_if_the_data_shows_it_and_g_must_be_declared(tmp_path):
    t, wobble = np.arange(100) / 25, np.sin(np.arange(100))
    assert plan(tmp_path, t, x=wobble, y=wobble, z=wobble + 9.8)[0].gravity
    assert not plan(tmp_path, t, x=wobble, y=wobble, z=wobble)[0].gravity
    with pytest.raises(SensegateError, match="set `unit`"):
        plan(tmp_path, t, x=wobble / 9, y=wobble / 9, z=wobble / 9 + 1)


def test_a_glitch_is_absent_but_a_hot_machine_widens_the_limits(tmp_path, caplog):
    t, room = np.arange(100.0), np.r_[np.full(50, 20.0), -999, np.full(49, 21.0)]
    with caplog.at_level(logging.WARNING):
        manifest, recording = plan(tmp_path, t, temperature=room)
    ((x, _),) = stretches(recording, manifest)
    assert x[49:52, 0].tolist() == [20, 20, 21]
    assert "counts as absent" in caplog.text
    assert plan(tmp_path, t, temperature=t)[0].features[0].limits == (-99, 198)


def test_labels_follow_their_samples_onto_the_grid_and_a_gap_ends_a_stretch(tmp_path):
    t = np.r_[0:40, 400:440] / 20
    manifest, recording = plan(tmp_path, t, settings={"model": {"rate_hz": 10}}, load=t)
    labels = [labels.tolist() for _, labels in stretches(recording, manifest)]
    assert labels == [list(range(0, 40, 2)), list(range(40, 80, 2))]
