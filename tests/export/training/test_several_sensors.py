"""Training on an accelerometer and a gyroscope that were recorded in separate files."""

import numpy as np
import pytest

from sensegate import Samples
from sensegate.formats.recordings import write_csv
from sensegate_export.labelled.folder import read_folder
from sensegate_export.labelled.steps import stretches
from sensegate_export.training.config import read_config
from sensegate_export.training.pipeline import train
from sensegate_export.training.planning import plan_manifest
from tests.labelled import write_config

FEATURES = ["x", "y", "z", "gx", "gy", "gz"]


def twisting(t):
    return (t // 4 % 2).astype(float)


def write_people(folder, acc_name, gyro_name, labelled="acc"):
    """Only the gyroscope shows the twist."""
    for seed, person in enumerate(("ann", "bob", "cy")):
        rng = np.random.default_rng(seed)
        for sensor, name, t in (
            ("acc", acc_name, np.arange(20 * 32) / 20),
            ("gyro", gyro_name, np.arange(-1, 52 * 32) / 52 + 0.004),
        ):
            values = rng.normal(0, 0.1, (3, len(t)))
            values[2] += 9.8 if sensor == "acc" else 2 * twisting(t)
            path = folder / "recordings" / person / name
            path.parent.mkdir(parents=True, exist_ok=True)
            samples = Samples(dict(zip("xyz", values, strict=True)), t=t + 100)
            write_csv(path, samples, twisting(t) if sensor == labelled else None)


def read(folder):
    config, _ = read_config(write_config(folder, features=FEATURES))
    return config, read_folder(config.data, config.task, channels=config.channels)


@pytest.mark.parametrize(
    ("acc", "gyro", "labelled"),
    [
        ("monday_acc.csv", "monday_gyro.csv", "acc"),
        ("monday/Accelerometer.csv", "monday/Gyroscope.csv", "gyro"),
    ],
)
def test_each_pair_is_one_recording_at_the_accelerometers_rate(tmp_path, acc, gyro, labelled):
    write_people(tmp_path, acc, gyro, labelled)
    config, data = read(tmp_path)
    assert [each.name for each in data.recordings] == ["ann/monday", "bob/monday", "cy/monday"]
    manifest = plan_manifest(config, data.recordings, ())
    [(x, labels)] = stretches(data.recordings[0], manifest)
    assert (manifest.rate_hz, manifest.gravity, x.shape) == (20, True, (640, 6))
    assert np.mean((x[:, 5] > 1) == labels) > 0.98


def test_the_model_learns_what_only_the_gyroscope_shows(tmp_path):
    write_people(tmp_path, "acc.csv", "gyro.csv")
    assert train(*read(tmp_path), tmp_path / "m.onnx").manifest.scores["accuracy"] > 0.9
