"""What reaches the engines from messages with bad parts, rival sensors and device channels."""

import json

import msgspec
import numpy as np
import pytest

from sensegate.core.engine import Engine
from sensegate.core.samples import Samples
from sensegate.formats.rival_sensors import GIVEN_UP_S
from sensegate.model.bundle import load_bundle
from sensegate.mqtt.packets import Delivery
from sensegate.pipelines.config import Config
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.owner import Pipelines
from sensegate.pipelines.router import Router
from tests import senders

NOW = 1_798_200_000.0
STILL = Samples({"x": [0.0] * 50, "y": [0.0] * 50, "z": [9.8] * 50}, t=NOW - 1, rate_hz=50)


class Rig(Pipelines):
    """One pipeline behind a real router, which also lists what it is given."""

    def __init__(self, model, **settings):
        super().__init__({"p": Engine(load_bundle(model), pipeline="p")})
        config = msgspec.convert({"pipelines": {"p": {"model": model, **settings}}}, Config)
        self.counters, self.given = Counters(), []
        self._router = Router(config, self, self.counters)

    def push(self, pipeline, device, samples, now):
        super().push(pipeline, device, samples, now)
        self.given.append((device, samples))

    def send(self, topic, payload, now=NOW):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        self._router.route(Delivery(topic, text.encode()), now)
        self.poll(now)

    def values(self, device, channel):
        columns = [samples.column(channel) for name, samples in self.given if name == device]
        return [value for value in np.concatenate([[], *columns]).tolist() if value == value]

    def state(self, device, *keys):
        return tuple(self.engines["p"].status(device)[key] for key in keys)


def batch(platform, *more):
    document = json.loads(senders.sensor_logger(STILL, platform=platform)[0][1])
    return document | {"payload": [*more, *document["payload"]]}


def logged(name, **values):
    return {"name": name, "time": int(NOW) * 10**9, "values": values}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (logged("accelerometer", x=0, y=0, z=0), "gravity"),
        (logged("totalacceleration", x="high"), "type"),
        (logged("watchlocation", speed="fast"), "type"),
        (logged("battery", batteryLevel="low"), "type"),
        (logged("light", lux=3) | {"time": "noon"}, "type"),
        ({"name": "heart rate", "values": {"bpm": 70}}, "stamp"),
        (None, "type"),
    ],
)
def test_a_bad_part_of_a_batch_costs_the_watch_nothing(bad, reason, caplog):
    rig = Rig("fall", format="sensor-logger")
    rig.send("sensor-logger", batch("watch", bad))
    assert rig.values("p7-watch", "z") == pytest.approx([9.8] * 50)
    assert rig.counters.refused == {reason: 1}
    assert f"refused ({reason}) sensor-logger" in caplog.text


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"bn": "hall:", "n": "co2", "u": "V", "v": 1}, "unit"),
        ({"bn": "hall:", "n": "co2", "v": "1"}, "type"),
        ({"bn": "hall:", "n": "co2", "v": 1, "t": NOW * 1000}, "stamp"),
        ({"bn": "a..b:", "n": "co2", "v": 1}, "device"),
    ],
)
def test_a_bad_senml_record_costs_the_other_rooms_nothing(bad, reason):
    rig = Rig("occupancy", format="senml", topic="rooms")
    rig.send("rooms", [bad, {"bn": "den:", "n": "co2", "v": 640}])
    assert (rig.values("den", "co2"), rig.counters.refused) == ([640], {reason: 1})


def test_a_bad_sensor_of_a_bridge_costs_the_others_nothing():
    rig = Rig("occupancy", format="tasmota")
    relayed = {"0x1": {"Temperature": "warm"}, "0x2": {"Name": "den", "Temperature": 21}}
    rig.send("tele/bridge/SENSOR", {"ZbReceived": relayed})
    assert (rig.values("den", "temperature"), rig.counters.refused) == ([21], {"type": 1})


def test_a_processors_temperature_is_not_the_rooms():
    rig = Rig("occupancy", format="esphome")
    for minute in range(3):
        for name, value in (("esp_temperature", "48.3"), ("sen55_temperature", "21.5")):
            rig.send(f"air-1/sensor/{name}/state", value, NOW + 60 * minute)
    assert (rig.values("air-1", "temperature"), rig.counters.refused) == ([21.5] * 3, {})


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        ("scd41_temperature", "sht40_temperature"),
        ("bmp280_temperature", "temperature"),
        ("radar_temperature", "sen55_temperature"),
        ("window_temperature", "desk_temperature"),  # nothing tells: by name, and so for good
    ],
)
def test_two_thermometers_never_take_turns_and_the_choice_is_said(worse, better):
    rig = Rig("occupancy", format="esphome")
    for minute in range(4):
        rig.send(f"den/sensor/{worse}/state", "24", NOW + 60 * minute)
        rig.send(f"den/sensor/{better}/state", "21", NOW + 60 * minute + 1)
    assert rig.values("den", "temperature") == [24, 21, 21, 21, 21]
    assert rig.counters.refused == {"rival": 1}
    assert f"from 'den/sensor/{better}/state'" in rig.counters.causes["rival"]
    rig.send(f"den/sensor/{worse}/state", "24", NOW + 200 + GIVEN_UP_S)
    assert rig.values("den", "temperature")[-1] == 24


def test_sensors_in_separate_senml_packs_on_one_topic_never_take_turns():
    rig = Rig("occupancy", format="senml", topic="rooms")
    for minute in range(3):
        for second, (name, value) in enumerate([("scd41_temp", 24), ("sht40_temp", 21)]):
            rig.send("rooms", [{"bn": "den:", "n": name, "v": value}], NOW + 60 * minute + second)
    assert rig.values("den", "temperature") == [24, 21, 21, 21]
    assert "from 'rooms/sht40_temp'" in rig.counters.causes["rival"]


def test_of_joined_sources_the_first_has_the_channel_and_the_second_keeps_its_others():
    sources = [{"topic": "zigbee2mqtt/z", "format": "zigbee2mqtt"}, {"format": "airgradient"}]
    rig = Rig("occupancy", device="den", sources=sources)
    for minute in range(2):
        rig.send("zigbee2mqtt/z", {"temperature": 21}, NOW + 60 * minute)
        rig.send("airgradient/readings/a", {"atmp": 25, "rco2": 640}, NOW + 60 * minute + 1)
    assert (rig.values("den", "temperature"), rig.values("den", "co2")) == ([21] * 2, [640] * 2)


AXES = {"x": [0, 0], "y": [0, 0], "z": [9.8, 9.8], "t": NOW, "rate": 50}
PATHS = {name: name for name in ("x", "y", "z", "battery", "charging", "worn")}
MAPPING = {"channels": PATHS, "t": "t", "rate": 50}


@pytest.mark.parametrize("form", ["native", MAPPING])
def test_device_channels_beside_samples_and_alone(form):
    rig = Rig("fall", format=form, topic="in/+")
    rig.send("in/w", AXES | {"battery": 81, "charging": False, "worn": True})
    assert rig.state("w", "battery", "charging", "worn") == (81, False, True)
    rig.send("in/w", {"battery": "64", "charging": "ON", "worn": 0})
    assert rig.state("w", "battery", "charging", "worn") == (64, True, False)
    assert not rig.counters.refused


@pytest.mark.parametrize("form", ["native", MAPPING])
@pytest.mark.parametrize("junk", ["low", {"level": 3}, [1, 2, "x"], [[1], [2]], 3700, None])
def test_a_bad_battery_never_costs_the_samples(form, junk):
    rig = Rig("fall", format=form, topic="in/+")
    rig.send("in/w", AXES | {"battery": junk, "worn": junk})
    assert (rig.values("w", "z"), rig.counters.refused) == ([9.8, 9.8], {})


@pytest.mark.parametrize(
    ("level", "word", "state"),
    [
        (0.57, "unplugged", (57, False)),
        (0.2, "charging", (20, True)),
        (1, "full", (100, True)),
        (-1, "unknown", (None, None)),
    ],
)
def test_sensor_loggers_battery_is_the_phones_and_not_the_watchs(level, word, state):
    battery = logged("battery", batteryLevel=level, batteryState=word, lowPowerMode=False)
    rig = Rig("fall", format="sensor-logger")
    rig.send("sensor-logger", batch("watch", battery))
    assert rig.engines["p"].devices() == ["p7-watch"]
    rig.send("sensor-logger", batch("android", battery))
    assert rig.state("p7", "battery", "charging") == state
    assert rig.state("p7-watch", "battery", "charging") == (None, None)
