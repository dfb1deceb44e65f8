import os

import numpy as np
import pytest

from sensegate.errors import SensegateError
from sensegate.pipelines.config import load_config
from tests.ble.watch import NODE
from tests.broker import until
from tests.docs import ROOT, blocks
from tests.excerpts import hard_fall
from tests.needs import need

SENSORS = {"polar": "Polar Sense 1", "movesense": "Movesense 2", "bangle": "Bangle.js 3"}


def test_a_real_fall_on_each_wearable_opens_an_incident(data, tmp_path, mosquitto, gateway):
    need(NODE, "Node.js")
    fall = hard_fall(data, start=0)
    lying = np.arange(12, 60, 0.02)
    noise = np.random.default_rng(0).normal(0, 0.03, (len(lying), 3))
    rows = (fall.t, fall.values), (lying, fall.values[-1] + noise)
    np.save(tmp_path / "fall.npy", np.vstack([np.column_stack(each) for each in rows]))
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nif 'ble' in sys.orig_argv:\n    from tests.ble.wearers import install\n"
        f"    install({str(tmp_path / 'fall.npy')!r})\n"
    )
    path = os.pathsep.join([str(tmp_path), str(ROOT), os.environ.get("PYTHONPATH", "")])
    bluetooth = [{"device": f"fall/{name}", "sensor": each} for name, each in SENSORS.items()]
    listener = mosquitto.client("sensegate/#")
    gateway.configure(mosquitto.port, bluetooth=bluetooth)
    gateway.start(env=os.environ | {"PYTHONPATH": path})

    def state(device):
        return (listener.json(f"sensegate/state/fall/{device}") or [{}])[-1]

    until(lambda: all(state(device).get("incidents") for device in SENSORS), "three incidents")
    answer = until(lambda: listener.events("answered"), "the watch's button")[0]
    assert (answer["device"], answer["command"], answer["stage"]) == ("bangle", "ok", "cancelled")
    assert sorted(event["device"] for event in listener.events("fall")) == sorted(SENSORS)
    assert [state(device)["battery"] for device in SENSORS] == [81, 72, 64]
    assert [state(device)["health"] for device in SENSORS] == ["ok"] * 3
    gateway.stop()


def test_the_docs_config_is_read(tmp_path):
    (tmp_path / "gateway.yaml").write_text(blocks("bluetooth.md", "yaml")[0])
    assert load_config(tmp_path / "gateway.yaml").bluetooth[0].key == ("fall", "ann")


@pytest.mark.parametrize(
    ("pipeline", "sensors", "message"),
    [
        ("", "{device: ann, sensor: A}", "PIPELINE/DEVICE"),
        ("", "{device: pace/ann, sensor: A}", "the pipelines are fall"),
        ("", "{device: fall/ann, sensor: A}, {device: fall/bo, sensor: a}", "named twice"),
        (", allow: [bo]", "{device: fall/ann, sensor: A}", "`allow` leaves out"),
        (", format: sensor-logger", "{device: fall/ann, sensor: A}", "no native source"),
    ],
)
def test_a_sensor_that_could_never_be_heard_is_refused(tmp_path, pipeline, sensors, message):
    config = tmp_path / "gateway.yaml"
    config.write_text(f"pipelines: {{fall: {{model: fall{pipeline}}}}}\nbluetooth: [{sensors}]")
    with pytest.raises(SensegateError, match=message):
        load_config(config)
