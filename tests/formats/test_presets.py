import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensegate.core.samples import Samples
from sensegate.formats.sources import Source
from tests import senders
from tests.formats.decoding import NOW, decoded, refusal

NS = int(NOW) * 10**9
rooms = st.fixed_dictionaries(
    dict.fromkeys(("temperature", "humidity", "light", "co2"), st.floats(0, 2000))
)
motions = st.lists(st.tuples(st.floats(1, 80), *[st.floats(-80, 80)] * 2), min_size=1, max_size=9)


def read(preset, topic, payload, /, **settings):
    return decoded(Source(format=preset, **settings), topic, payload)


def logged(*entries):
    payload = [{"name": n, "time": NS + ms * 10**6, "values": v} for n, ms, v in entries]
    return {"messageId": 1, "sessionId": "a", "deviceId": "p7", "payload": payload}


def vector(x):
    return {"x": x, "y": 0, "z": 0}


@pytest.mark.parametrize("preset", ["zigbee2mqtt", "esphome", "tasmota", "airgradient", "senml"])
@given(rooms)
def test_a_room_comes_through(preset, room):
    got = {}
    for topic, payload in getattr(senders, preset)(room):
        got |= read(preset, topic, payload)["office"]
    assert got.pop("t", None) == ([NOW] if preset == "senml" else None)
    measured = room.keys() - ({"light"} if preset == "airgradient" else set())
    assert got.pop("battery", None) == ([97] if preset == "zigbee2mqtt" else None)
    assert got == {name: [pytest.approx(room[name], abs=1e-6)] for name in measured}


@pytest.mark.parametrize("platform", ["ios", "android", "watch", "spot"])
@given(motions, st.integers(1, 5))
def test_motion_comes_through_however_it_is_batched(platform, rows, batch):
    sent = Samples(dict(zip("xyz", np.transpose(rows), strict=True)), t=NOW, rate_hz=50)
    if platform == "spot":
        source, messages = Source(format="sensor-spot"), senders.sensor_spot(sent, NOW)
    else:
        source = Source(format="sensor-logger")
        messages = senders.sensor_logger(sent, platform=platform, batch=batch)
    parts = [source.decode(topic, payload.encode(), NOW)[0][1] for topic, payload in messages]
    np.testing.assert_allclose(np.vstack([part.values for part in parts]), rows, atol=1e-9)
    np.testing.assert_allclose(np.hstack([part.t for part in parts]), sent.t, rtol=0, atol=1e-6)


def test_sensor_logger_adds_gravity_from_other_stamps():
    entries = ("gravity", 20, vector(9)), ("accelerometer", 10, vector(1))
    batch = logged(*entries, ("gravity", 0, vector(8)), ("compass", 5, vector(3)))
    assert read("sensor-logger", "sensor-logger", batch) == {
        "p7": {"x": [9.5], "y": [0], "z": [0], "t": [NOW + 0.01]}
    }


def test_sensor_logger_says_when_gravity_is_off():
    batch = logged(("accelerometer", 0, vector(0.1)))
    assert "switch on Gravity" in str(refusal(Source(format="sensor-logger"), "a", batch))


def test_sensor_logger_keeps_speed_but_no_position():
    fix = {"latitude": 51.5, "longitude": 0.1, "altitude": 12}
    batch = logged(
        ("totalacceleration", 0, vector(9.8)),
        ("location", 500, fix | {"speed": 3}),
        ("location", 1500, fix | {"speed": -1}),
    )
    phone = read("sensor-logger", "sensor-logger", batch)["p7"]
    assert set(phone) == {"t", "x", "y", "z", "speed", "altitude"}
    assert (phone["x"], phone["speed"]) == ([9.8, None, None], [None, 3, None])


@pytest.mark.parametrize("one_g", [1, 9.80665])
def test_a_watch_stays_apart_from_its_phone(one_g):
    wrist = {f"{part}{axis}": 0 for part in ("acceleration", "gravity") for axis in "XYZ"}
    batch = logged(
        ("wrist motion", 0, wrist | {"accelerationX": one_g, "gravityX": one_g}),
        ("heart rate", 0, {"bpm": 71}),
        ("totalacceleration", 0, vector(9.8)),
    )
    devices = read("sensor-logger", "sensor-logger", batch, device="ann")
    assert devices["ann"]["x"] == [9.8]
    assert (devices["ann-watch"]["x"], devices["ann-watch"]["heart_rate"]) == ([19.6133], [71])


@pytest.mark.parametrize(
    ("topic_filter", "topic", "typed", "device"),
    [
        (None, "android/sensor", True, "sensor"),
        (None, "android/sensor/accelerometer", False, "sensor"),
        (None, "android/sensor/ann", True, "ann"),
        ("phones/+/#", "phones/ann/accelerometer", False, "ann"),
    ],
)
def test_sensor_spot_topics(topic_filter, topic, typed, device):
    sample = {"timestamp": 86400123000000, "values": [1, 2, 3]}
    sample |= {"type": "android.sensor.accelerometer"} if typed else {}
    assert read("sensor-spot", topic, sample, topic=topic_filter) == {
        device: {"x": [1], "y": [2], "z": [3], "t": [86400.123]}
    }


@pytest.mark.parametrize(
    ("preset", "topic", "payload"),
    [
        ("sensor-logger", "sensor-logger", logged(("test", 0, ["hello"]))),
        ("sensor-spot", "android/sensor", {"type": "android.sensor.gravity", "values": [1] * 3}),
        ("sensor-spot", "android/sensor/gravity", {"timestamp": 1, "values": [1] * 3}),
        ("zigbee2mqtt", "zigbee2mqtt/bridge/info", {"temperature": 1}),
        ("zigbee2mqtt", "zigbee2mqtt/hall/set", {"temperature": 1}),
        ("zigbee2mqtt", "zigbee2mqtt/hall/get", {"temperature": ""}),
        ("zigbee2mqtt", "zigbee2mqtt/hall/set/temperature", "21"),
        ("zigbee2mqtt", "zigbee2mqtt/hall/availability", "online"),
        ("zigbee2mqtt", "zigbee2mqtt/plug", {"state": "ON", "device_temperature": 35}),
        ("zigbee2mqtt", "zigbee2mqtt/removed", ""),
        ("esphome", "hall/sensor/co2/state", "nan"),
        ("esphome", "hall/sensor/co2/state", "None"),
        ("esphome", "hall/sensor/ip_address/state", "192.168.1.7"),
        ("tasmota", "tele/plug/SENSOR", {"ESP32": {"Temperature": 41}, "ENERGY": {"Power": 3}}),
        ("senml", "a", [{"n": "door", "vb": True}, {"n": "label", "vs": "hall"}]),
    ],
)
def test_other_traffic_is_ignored(preset, topic, payload):
    assert read(preset, topic, payload) == {}


@pytest.mark.parametrize("topic_filter", [None, "zigbee2mqtt/Büro 2/Nord", "zigbee2mqtt/Büro 2/+"])
def test_zigbee_names_and_the_older_lux(topic_filter):
    report = {"illuminance": 24914, "illuminance_lux": 310}
    devices = read("zigbee2mqtt", "zigbee2mqtt/Büro 2/Nord", report, topic=topic_filter)
    assert devices == {"Büro 2%2FNord": {"light": [310]}}


def test_tasmota_prefers_the_chip_that_is_in_the_air():
    chips = {"DS18B20": {"Temperature": 55}, "AM2301": {"Temperature": 21, "Humidity": 40}}
    assert read("tasmota", "tele/hall/SENSOR", chips)["hall"]["temperature"] == [21]


def test_airgradient_prefers_compensated_readings():
    readings = {"atmp": 25.9, "atmpCompensated": 24.5, "rhum": 43}
    assert read("airgradient", "airgradient/readings/ecda", readings) == {
        "ecda": {"temperature": [24.5], "humidity": [43]}
    }


@pytest.mark.parametrize(
    ("pack", "expected"),
    [
        (
            [
                {"bn": "room2:", "bt": NOW - 60, "n": "temp", "u": "Cel", "v": 21.6},
                {"n": "co2", "u": "ppm", "v": 702, "t": -5},
                {"bn": "room3/", "n": "cpu_temp", "u": "Cel", "v": 50},
            ],
            {
                "room2": {"temperature": [None, 21.6], "co2": [702, None], "t": [-65, -60]},
                "room3": {"cpu_temp": [50], "t": [-60]},
            },
        ),
        (
            [{"bn": "urn:dev:ow:10e2", "bu": "%RH", "bv": 40, "v": 1, "t": -9}, {"v": 2}],
            {"urn:dev:ow:10e2": {"humidity": [41, 42], "t": [-9, 0]}},
        ),
        ([{"n": "urn:dev:a1", "u": "lx", "v": 3}], {"urn:dev:a1": {"light": [3], "t": [0]}}),
        ([{"n": "temp", "u": "K", "v": 293.15}], {"hall": {"temperature": [20], "t": [0]}}),
        ([{"n": "hr", "u": "beat/min", "v": 70}], {"hall": {"heart_rate": [70], "t": [0]}}),
    ],
)
def test_senml(pack, expected):
    assert read("senml", "senml/hall", pack) == {
        device: columns | {"t": [NOW + t for t in columns["t"]]}
        for device, columns in expected.items()
    }


@pytest.mark.parametrize(
    ("pack", "reason"),
    [
        ({"n": "co2", "v": 1}, "type"),
        ([{"n": "co2", "v": "1"}], "type"),
        ([{"n": "co2", "v": 1, "u": "V"}], "unit"),
        ([{"n": "co2", "v": 1, "bver": 11}], "version"),
        ([{"n": "co2", "v": 1, "scale_": 2}], "version"),
        ([{"bn": f"r{i}:", "n": "co2", "v": 1} for i in range(65)], "size"),
    ],
)
def test_senml_refusals(pack, reason):
    assert refusal(Source(format="senml"), "a", pack).reason == reason


@pytest.mark.parametrize(
    ("chips", "temperature"),
    [
        (
            {"MHZ19B": {"CarbonDioxide": 700, "Temperature": -10}, "DS18B20": {"Temperature": 21}},
            21,
        ),
        ({"MPU6050": {"Temperature": 34, "AccelXAxis": 3}, "DS18B20": {"Temperature": 21}}, 21),
        ({"NEW9": {"Temperature": 34, "GyroX": 3}, "BH1750": {"Illuminance": 9}}, None),
        ({"MHZ19B": {"CarbonDioxide": 700, "Temperature": 29}}, None),
        ({"ENERGY": {"Temperature": 44}, "ESP32-S3": {"Temperature": 50}}, None),
        ({"BMP280": {"Temperature": 24}, "DS18B20-1": {"Temperature": 21}}, 21),
        (
            {
                "SCD40": {"Temperature": 24, "Humidity": 9},
                "SHT3X": {"Temperature": 21, "Humidity": 9},
            },
            21,
        ),
        ({"AM2301": {"Temperature": None, "Humidity": None}, "DS18B20": {"Temperature": 55}}, None),
        ({"ANALOG": {"Temperature1": 21}}, 21),
    ],
)
def test_tasmota_takes_only_the_airs_temperature(chips, temperature):
    room = read("tasmota", "tele/r/SENSOR", chips | {"TempUnit": "C"}).get("r", {})
    assert room.get("temperature", [None]) == [temperature]


OFFICE = {"Device": "0x1A2B", "Name": "office", "Temperature": 21.4, "BatteryPercentage": 90}


@pytest.mark.parametrize(
    ("payload", "device"),
    [
        ({"ZbReceived": {"0x1A2B": OFFICE | {"BatteryVoltage": 3.0, "Endpoint": 1}}}, "office"),
        ({"0x1A2B": OFFICE}, "office"),
        ({"ZbReceived": {"0x1A2B": {"Temperature": 21.4, "Battery": 90}}}, "0x1A2B"),
        ({"ATC52": {"mac": "a4c1", "Temperature": 21.4, "DewPoint": 9, "Battery": 90}}, "ATC52"),
    ],
)
def test_a_sensor_that_tasmota_relays_is_a_device_of_its_own(payload, device):
    expected = {device: {"temperature": [21.4], "battery": [90]}}
    assert read("tasmota", "tele/bridge/SENSOR", payload) == expected


@pytest.mark.parametrize(
    ("preset", "topic", "payload", "channels"),
    [
        ("esphome", "a/sensor/battery_level/state", "4", {"battery": [4]}),
        ("esphome", "a/sensor/battery/state", "80", {"battery": [80]}),
        ("esphome", "a/sensor/battery/state", "3.9", None),
        ("esphome", "a/sensor/battery_voltage/state", "12.6", None),
        ("esphome", "a/binary_sensor/charging/state", "ON", {"charging": [1]}),
        ("esphome", "a/binary_sensor/light/state", "ON", None),
        ("esphome", "a/sensor/temperature_f/state", "68", {"temperature": [20]}),
        ("zigbee2mqtt", "zigbee2mqtt/a", {"co2": 640, "battery": "low"}, {"co2": [640]}),
        ("zigbee2mqtt", "zigbee2mqtt/a", {"contact": True, "battery": 9}, None),
        ("zigbee2mqtt", "zigbee2mqtt/a", {"power": 900, "temperature": 38}, None),
        (
            "senml",
            "a",
            [{"n": "battery", "u": "%EL", "v": 9}, {"n": "worn", "vb": False}],
            {"battery": [9], "worn": [0], "t": [NOW]},
        ),
        ("senml", "a", [{"n": "battery", "u": "V", "v": 3}], None),
        (
            "senml",
            "a",
            [{"n": "scd41_temp", "v": 24}, {"n": "temp", "v": 21}],
            {"temperature": [21], "scd41_temp": [24], "t": [NOW]},
        ),
    ],
)
def test_what_a_device_says_of_itself_is_kept_apart(preset, topic, payload, channels):
    assert read(preset, topic, payload).get("a") == channels


def test_a_phones_gyroscope_comes_apart_from_its_accelerometer():
    batch = json.dumps(logged(("totalacceleration", 0, vector(9)), ("gyroscope", 5, vector(3))))
    parts = Source(format="sensor-logger").decode("sensor-logger", batch.encode(), NOW)
    assert [(device, each.channels, each.values[0, 0], each.t[0]) for device, each in parts] == [
        ("p7", ("x", "y", "z"), 9, NOW),
        ("p7", ("gx", "gy", "gz"), 3, pytest.approx(NOW + 0.005, abs=1e-6)),
    ]
    spot = {"type": "android.sensor.gyroscope", "timestamp": 10**9, "values": [1, 2, 3]}
    assert read("sensor-spot", "android/sensor", spot)["sensor"]["gz"] == [3]
