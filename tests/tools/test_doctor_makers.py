"""Payloads in the shapes that makers use. The printed config must also read the next message."""

import pytest

from tests.tools.test_doctor import NOW, examine, heard, loaded, through

ISO = "2026-12-25T12:0{}:00.123456789Z"


def read_next(first, then, pipeline="occupancy"):
    """{device: {channel: value}} that the config for `first` reads from the messages `then`."""
    devices = through(examine(heard(first, 60)), pipeline, heard(then))
    return {
        device: {
            name: round(part.column(name)[-1].item(), 4) for part in parts for name in part.channels
        }
        for device, parts in devices.items()
    }


def ttn(device, minute, gateways, **decoded):
    gateway = {"time": ISO.format(9), "timestamp": 1234, "location": {"altitude": 30}}
    uplink = {
        "f_cnt": minute,
        "decoded_payload": decoded or {"co2": 500, "light": 200, "temperature": 21.5, "vdd": 3600},
        "rx_metadata": [gateway | {"gateway_ids": {"gateway_id": "gw"}}] * gateways,
        "settings": {"timestamp": 1234},
    }
    ids = {"device_id": device, "application_ids": {"application_id": "rooms"}}
    payload = {"end_device_ids": ids, "received_at": ISO.format(minute), "uplink_message": uplink}
    return f"v3/rooms@ttn/devices/{device}/up", payload


def test_a_radio_gateways_fields_are_not_the_sensors():
    first = [ttn("room-a", minute, 1) for minute in range(3)]
    room = {"co2": 500, "light": 200, "temperature": 21.5}
    then = [ttn("room-a", 3, 2), ttn("room-b", 3, 0)]
    assert read_next(first, then) == {"room-a": room, "room-b": room}
    assert "t: {path: received_at, unit: iso}" in examine(heard(first))


def shelly(device, method="NotifyFullStatus", ts=NOW, **components):
    return f"{device}/events/rpc", {
        "src": device,
        "method": method,
        "params": {"ts": ts, **components},
    }


def test_a_shellys_partial_update_is_read_too():
    full = {
        "humidity:0": {"id": 0, "rh": 52.5},
        "temperature:0": {"id": 0, "tF": 68.9, "tC": 20.5},
        "devicepower:0": {"id": 0, "battery": {"V": 5.9, "percent": 96}},
        "sys": {"time": None, "unixtime": None, "uptime": 0},
    }
    first = [shelly("ht-1", ts=NOW + 60 * minute, **full) for minute in range(3)]
    then = [first[0], shelly("ht-2", "NotifyStatus", **{"temperature:0": {"id": 0, "tC": 19}})]
    assert read_next(first, then) == {
        "ht-1": {"temperature": 20.5, "humidity": 52.5, "battery": 96},
        "ht-2": {"temperature": 19},
    }


ROOM = {"temperature": 20, "humidity": 45}
CHIRPSTACK = {
    "time": ISO.format(0),
    "deviceInfo": {
        "tenantName": "t",
        "deviceProfileName": "p",
        "deviceName": "den",
        "devEui": "a8",
    },
    "object": {"TempC_SHT": 20, "Hum_SHT": 45, "BatV": 3.1},
    "rxInfo": [{"gatewayId": "g", "location": {"altitude": 9}, "metadata": {"temperature": 50}}],
}
MAKERS = {
    "ChirpStack": ("application/1/device/a8/event/up", CHIRPSTACK),
    "Dragino on TTN": ttn("den", 0, 1, TempC_SHT=20, Hum_SHT=45, BatV=3.1, Bat_status=3),
    "Milesight, flat": ("uplink", {"deviceName": "den", "devEUI": "24e1", **ROOM}),
    "SenseCAP": ttn(
        "den",
        0,
        1,
        messages=[
            {"measurementId": 4097, "measurementValue": 20, "type": "Air Temperature"},
            {"measurementId": 4098, "measurementValue": 45, "type": "Air Humidity"},
        ],
    ),
    "rtl_433": (
        "rtl_433/den/events",
        {"time": "2026-12-25 12:00:00", "battery_ok": 1, "temperature_F": 68, "humidity": 45},
    ),
    "Theengs": ("home/omg/BTtoMQTT/den", {"name": "LYWSD03", "tempf": 68, "tempc": 20, "hum": 45}),
    "Shelly, first generation": (
        "shellies/den/info",
        {"mac": "den", "tmp": {"value": 68, "units": "F"}, "hum": {"value": 45, "is_valid": True}},
    ),
    "values with units": (
        "site/den/telemetry",
        {"temp": {"value": 293.15, "unit": "K"}, "rh": {"value": "45"}, "cpu": {"temp": 51}},
    ),
    "one letter each": ("den/data", {"t": 20.0, "h": 45}),
    "whole tenths": ("tuya/den", {"va_temperature": 200, "va_humidity": 450}),
    "a device object": (
        "in",
        {"device": {"id": "den", "temp": 44}, "air": {"tempC": 20, "RH": 45}},
    ),
    "a battery in volts": ("lab/den", {**ROOM, "battery": 3.7}),
    "one key an item": ("den/json", {"sensors": [{"temperature": 20}, {"humidity": 45}]}),
    "a native payload with an id": ("rooms", {"device": "den", **ROOM}),
    "a Zigbee bridge": (
        "tele/bridge/SENSOR",
        {"ZbReceived": {"0x1A2B": {"Name": "den", "Temperature": 20, "Humidity": 45}}},
    ),
}


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("count", [1, 3])
def test_a_rooms_channels_units_and_id_are_found(maker, count):
    assert read_next([MAKERS[maker]] * count, [MAKERS[maker]]) == {"den": ROOM}


@pytest.mark.parametrize(
    "messages",
    [
        [("shellies/den/sensor/temperature", "20"), ("shellies/den/sensor/humidity", "45")],
        [
            ("den/status/temperature:0", {"id": 0, "tC": 20}),
            ("den/status/humidity:0", {"id": 0, "rh": 45}),
        ],
        [("home/den/temp/state", {"value": 20}), ("home/den/hum/state", {"value": 45})],
        [("den", {"type": "temperature", "value": 20}), ("den", {"type": "humidity", "value": 45})],
    ],
)
def test_a_message_for_each_channel(messages):
    assert read_next(messages * 2, messages) == {"den": ROOM}


@pytest.mark.parametrize(
    "payload",
    [
        {"accel": [0, 0, 1], "gyro": [5, 5, 5], "mag": [30, 0, 0]},
        {"imu": {"acc": {"x": 0, "y": 0, "z": 1000}, "temp": 35}, "mag": {"x": 30, "y": 0, "z": 0}},
        {"acceleration": [[0, 0, 1]] * 4, "sample_rate": 50},
        {"linear_acceleration": {"x": 0, "y": 0, "z": 0}, "aX": 0, "aY": 0, "aZ": 1},
    ],
)
def test_acceleration_in_any_shape(payload):
    messages = [("w1/imu", payload)] * 3
    wearable = read_next(messages, messages, "fall")["w1"]
    assert [wearable[axis] for axis in "xyz"] == pytest.approx([0, 0, 9.8066], abs=1e-3)
    assert "occupancy" not in loaded(examine(heard(messages))).pipelines


def test_an_array_of_sensors_is_not_taken_for_samples_in_time():
    den, hall = {"mac": "den", "ts": NOW, **ROOM}, {"mac": "hall", "ts": NOW, "temperature": 15}
    first = [("tags", {"tags": [den, hall]})] * 3
    assert read_next(first, [("tags", {"tags": [hall, den]})]) == {"den": ROOM}
    assert "unused   tags.mac=hall.temperature" in examine(heard(first))


def test_readings_that_were_saved_up_keep_their_stamps():
    log = [{"ts": NOW + 60 * minute, "temp": 20 + minute} for minute in range(3)]
    text = examine(heard([("den", {"log": log[:1]})]))
    [samples] = through(text, "occupancy", heard([("den", {"log": log})]))["den"]
    assert (samples.t - NOW).tolist() == [0, 60, 120]


@pytest.mark.parametrize(
    ("topic", "first", "then"),
    [
        ("zigbee2mqtt/den", {"occupancy": False}, {"occupancy": True}),
        ("den/binary_sensor/pir/state", "OFF", "ON"),
        ("home/den/motion", "off", "on"),
        ("den/up", {"data": {"motion": 0}}, {"data": {"motion": 4}}),
    ],
)
def test_a_lone_motion_sensor_is_a_room(topic, first, then):
    assert read_next([(topic, first)] * 2, [(topic, then)]) == {"den": {"motion": 1}}


def test_a_room_tags_accelerometer_is_no_wearable():
    tag = [("ruuvi/den", {**ROOM, "accelX": 0, "accelY": 0, "accelZ": 1})] * 3
    assert list(loaded(examine(heard(tag, 10))).pipelines) == ["occupancy"]


def test_a_stamp_is_left_out_if_some_messages_lack_it():
    first = [("den", {"ts": NOW, "temp": 20}), ("den", {"temp": 21})]
    assert "path: ts" not in examine(heard(first))


def test_old_stamps_that_arrive_at_once_keep_their_unit():
    first = [("den", {"ts": 1.7e9 + 60 * minute, "temp": 20}) for minute in range(3)]
    assert "t: {path: ts}" in examine(heard(first))


def test_a_filter_is_not_widened_over_another_kind_of_device():
    plug = shelly("plug", **{"switch:0": {"apower": 9, "temperature": {"tC": 41}}})
    text = examine(heard([shelly("ht", **{"temperature:0": {"tC": 20}}), plug]))
    assert "topic: ht/events/rpc" in text
    assert "unused   params.switch:0.temperature.tC" in text


def test_of_two_thermometers_the_config_uses_the_better_and_says_so():
    messages = [("den/a/scd41_temperature", "24"), ("den/a/temperature", "21")]
    text = examine(heard(messages))
    assert "a takes its temperature from den/a/temperature, and not from den/a/scd41_" in text
    assert loaded(text).pipelines["occupancy"].sources[0].topic.endswith("/temperature")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (("lab/box", {"a": {"f1": 21.5}, "note": "x"}), "numbers  a.f1"),
        (("lab/box", b"\x01\xff\x00\x10"), "4 bytes that aren't text: 01 ff 00 10"),
        (("air/sensor/esp_temperature/state", "48"), "not a reading of the room"),
        (("tele/plug/SENSOR", {"ESP32": {"Temperature": 41}}), "unused   ESP32.Temperature"),
        (("homeassistant/sensor/a/b/state", "on"), "homeassistant/sensor/a/b/state: on"),
    ],
)
def test_what_was_heard_but_not_read_is_shown(message, shown):
    text = examine(heard([message]))
    assert shown in text and "Messages were heard" in text and "Nothing was heard" not in text
