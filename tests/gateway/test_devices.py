"""Real recordings in each source's own format, through Mosquitto into `sensegate run`."""

import os
import shutil
import subprocess
import time

import msgspec
import pytest
import yaml

from sensegate.model.bundle import SHIPPED, load_bundle
from sensegate.mqtt.broker import Broker, connected
from sensegate.pipelines.config import Config
from sensegate_export.bundling import update_manifest
from tests import excerpts, senders
from tests.broker import free_port, listening, until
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


def test_a_phone_as_a_fall_sensor(data, mosquitto, gateway, tmp_path):
    passwords, port = tmp_path / "passwords", free_port()
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "ann", "secret"], check=True)
    mosquitto.stop()
    mosquitto.settings = (
        blocks("how-to/phone.md", "text")[0]
        .replace("/etc/mosquitto/passwords", str(passwords))
        .replace("listener 1883 ", f"listener {mosquitto.port} ")
        .replace("listener 9001\n", f"listener {port} 127.0.0.1\nsocket_domain ipv4\n")
    )
    mosquitto.start()
    until(lambda: listening(port))
    environment = os.environ | {"SENSEGATE_MQTT_PASSWORD": "secret"}
    start(gateway, mosquitto, config_in("how-to/phone.md"), env=environment)
    client = mosquitto.client("sensegate/event/fall/+", login=("ann", "secret"))

    fall = excerpts.hard_fall(data)
    with connected(Broker.from_url(f"ws://ann:secret@127.0.0.1:{port}")) as phone:
        for platform in ("ios", "android", "watch"):
            messages = senders.sensor_logger(fall, platform, platform)
            messages[5], messages[6] = messages[6], messages[5]  # the app's batches may cross
            for topic, payload in messages:
                phone.publish(topic, payload)
        until(lambda: len(client.events("fall")) >= 3, "three falls")
    impact = pytest.approx(fall.t[0] + excerpts.IMPACT_S, abs=1, rel=0)
    assert {each["device"]: each["t"] for each in client.events("fall")} == {
        "ios": impact,
        "android": impact,
        "watch-watch": impact,
    }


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
