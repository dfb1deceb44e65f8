"""The how-to's package, built and installed for real, and used as a user would."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import yaml

from tests.broker import until
from tests.command import sensegate
from tests.docs import blocks, config_in

PAGE = "how-to/plugin.md"
BROKEN = '"sensegate.formats" = {broken = "pump.missing:TEXT", '


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a process that has the package, with one entry point that is broken."""
    source, site = tmp_path_factory.mktemp("pump"), tmp_path_factory.mktemp("site")
    project = blocks(PAGE, "toml")[0].replace('"sensegate.formats" = {', BROKEN)
    (source / "pyproject.toml").write_text(project)
    (source / "pump").mkdir()
    (source / "pump/__init__.py").touch()
    for name, code in zip(("streaming", "training"), blocks(PAGE, "python"), strict=True):
        (source / f"pump/{name}.py").write_text(code)
    offline = ["--quiet", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, source], check=True)
    path = [str(site), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}


def train(folder, env):
    """A model that learns to repeat its input."""
    (folder / "recordings").mkdir()
    for number in range(5):
        amps = np.random.default_rng(number).uniform(0, 20, 300)
        rows = [f"{60 * minute},{each},{each}" for minute, each in enumerate(amps)]
        (folder / f"recordings/p{number}.csv").write_text("\n".join(["t,amps,label", *rows]))
    training = {
        "name": "pump",
        "task": "regression",
        "features": ["amps"],
        "data": {"folder": "recordings"},
        "model": {"network": "linear", "window": 2, "hop": 1, "lookahead": 0},
        "training": {"epochs": 30, "learning_rate": 0.1, "chunk": 32},
    }
    (folder / "train.yaml").write_text(yaml.safe_dump(training))
    sensegate("train", "train.yaml", "--out", "pump.onnx", cwd=folder, env=env)


def test_its_network_trains_and_its_format_and_detector_raise_an_alarm(
    installed, mosquitto, gateway
):
    train(gateway.config.parent, installed)
    gateway.configure(mosquitto.port, config_in(PAGE)["pipelines"]).start(env=installed)
    client = mosquitto.client("sensegate/state/pump/p1")

    def alarm():
        states = client.payloads("sensegate/state/pump/p1")
        return states and json.loads(states[-1])["alarm"]

    client.publish("pumps/p1", "amps=15")
    assert until(alarm)["event_type"] == "overload"
    client.publish("pumps/p1", "volts=3")
    gateway.logs("expected a payload such as amps=4.2")
    gateway.stop()

    # Without the package, the device's alarm outlasts its detector.
    gateway.configure(mosquitto.port, {"pump": {"model": "pump.onnx"}}).start()
    client.publish("sensegate/command/pump/p1", "acknowledge")
    until(lambda: alarm() is None)
    assert "damaged" not in gateway.log


def test_a_broken_entry_point_is_named_and_stops_only_its_users(installed, gateway):
    gateway.configure(1883, {"fall": {"model": "fall", "format": "broken"}})
    error = sensegate("check", gateway.config, env=installed, code=2).stderr
    assert "'broken' is installed as pump.missing:TEXT" in error
    gateway.configure(1883, {"fall": {"model": "fall", "format": "pumpt"}})
    assert "pump-text" in sensegate("check", gateway.config, env=installed, code=2).stderr
