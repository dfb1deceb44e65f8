"""Real recordings in each source's own format, through Mosquitto into `sensegate run`."""

import shutil
import time

import msgspec
import pytest
import yaml

from sensegate.model.bundle import SHIPPED, load_bundle
from sensegate.pipelines.config import Config
from sensegate_export.bundling import update_manifest
from tests import excerpts, senders
from tests.broker import until
from tests.docs import ROOT, blocks, config_in

EXAMPLES = ROOT / "configs/devices"
WEARABLES = {
    "sensor-logger": (senders.sensor_logger, "p7"),
    "sensor-spot": (senders.sensor_spot, "sensor"),
    "mapping": (senders.sketch, "w1"),
}
ROOMS = {
    "zigbee2mqtt": senders.zigbee_pair,
    "esphome": senders.esphome,
    "tasmota": senders.tasmota,
    "airgradient": senders.airgradient,
    "senml": senders.senml,
}


def start(gateway, mosquitto, config, **options):
    config["mqtt"]["port"] = mosquitto.port
    gateway.config.write_text(yaml.safe_dump(config))
    gateway.start(**options)


def example(name):
    return yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text(encoding="utf-8"))


def test_each_example_is_tested():
    assert {path.stem for path in EXAMPLES.glob("*.yaml")} == {*WEARABLES, *ROOMS}


def test_the_configs_in_the_manual_load():
    for block in blocks("devices.md", "yaml"):
        assert msgspec.convert(yaml.safe_load(block), Config, strict=False).pipelines


@pytest.mark.parametrize("name", WEARABLES)
def test_a_wearables_example_reports_a_fall(name, data, mosquitto, gateway):
    send, device = WEARABLES[name]
    config = example(name)
    start(gateway, mosquitto, config)
    client = mosquitto.client("sensegate/#")
    for topic, payload in send(excerpts.hard_fall(data)):
        client.publish(topic, payload)
    assert [each["device"] for each in until(lambda: client.events("fall"))] == [device]
    for pipeline in config["pipelines"]:
        assert until(lambda: client.json(f"sensegate/state/{pipeline}/{device}"))  # noqa: B023
    assert not client.events("fault")
    assert "refused" not in gateway.log


@pytest.mark.parametrize("name", ROOMS)
def test_a_rooms_example_decides(name, data, mosquitto, gateway):
    start(gateway, mosquitto, example(name))
    client = mosquitto.client("sensegate/event/#")
    for topic, payload in ROOMS[name](excerpts.morning(data)[0]):
        client.publish(topic, payload, qos=0, retain=name == "esphome")
    first = until(client.events)[0]
    assert (first["event_type"], first["device"]) == ("vacant", "office")
    assert "refused" not in gateway.log


def test_a_zigbee_and_an_esphome_room(data, mosquitto, gateway, tmp_path):
    # These formats have no stamps, so the shipped model's minute is cut to a twentieth of a second.
    quick, shipped = tmp_path / "quick.onnx", load_bundle("occupancy").manifest
    shutil.copy(SHIPPED / "occupancy.onnx", quick)
    dwell = {"on_dwell_s": 0, "off_dwell_s": 0}
    update_manifest(quick, rate_hz=shipped.rate_hz * 1200, detector=shipped.detector | dwell)
    config = config_in("how-to/room.md")
    config["pipelines"]["occupancy"]["model"] = str(quick)
    start(gateway, mosquitto, config)
    client = mosquitto.client("sensegate/event/#")

    sent = []
    for room in excerpts.morning(data):
        sent.append(time.time())
        for topic, payload in senders.zigbee_pair(room) + senders.esphome(room, "study"):
            client.publish(topic, payload, qos=0)
        time.sleep(0.05)
    until(lambda: len(client.events("occupied")) >= 2, "both rooms")
    for device in ("office", "study"):
        events = [each for each in client.events() if each["device"] == device]
        assert [each["event_type"] for each in events] == ["vacant", "occupied"]
        assert sent[45] < events[1]["t"] < sent[90]
