"""Every payload format with messages to mutate, and what must hold for any input."""

import json

import numpy as np

from sensegate.core.samples import Samples
from sensegate.formats.device_ids import check_device
from sensegate.formats.limits import MAX_CHANNELS, MAX_SAMPLES
from sensegate.formats.mapping import Field, Mapping, Naming, Stamp
from sensegate.formats.sources import Source
from tests import senders

NOW = 1_798_200_000.0
WORDS = ["null", "true", "NaN", "1e308", "-1e308", "1e-320", "9" * 30, "[]", "{}", "'1'", "/", ".."]

_ROOM = {"temperature": 21.5, "humidity": 40.0, "light": 300.0, "co2": 640.0}
_MOTION = Samples({"x": [1, 2], "y": [9, 8], "z": [0, 1]}, t=NOW, rate_hz=50)
_FIX = {"name": "location", "time": 1, "values": {"speed": 3, "altitude": 1}}
_BATTERY = {"name": "battery", "time": 1, "values": {"batteryLevel": 1, "batteryState": "full"}}
_RELAYED = {
    "ZbReceived": {"0x1A2B": {"Device": "0x1A2B", "Name": "den", "Temperature": 21, "Battery": 9}},
    "ATC01": {"mac": "a4", "Humidity": 40},
}
_ROWS = {"id": "w", "hz": 50, "s": [{"a": 1, "b": [2], "at": "2026-12-25T12:00:00Z"}]}
_MAPPING = Mapping(
    channels={
        "x": Field("s.*.a", "g", 2.0),
        "speed": Field("s.*.b.0", "min/km"),
        "worn": "s.a=1.a",
    },
    t=Stamp("s.*.at", "iso"),
    rate="hz",
    device=Naming(path="id"),
)


def _target(form, messages):
    examples = [(t, p.encode() if isinstance(p, str) else p) for t, p in messages]
    return Source(format=form), examples


TARGETS = {
    "native": _target(
        "native",
        [
            ("in/w", '{"t": 1, "rate": 50, "unit": "g", "x": [1, null], "battery": 3}'),
            ("in/w", '{"t": [1, 2], "co2": [1, 2], "wifi": {"rssi": 1}, "worn": [true, 1]}'),
        ],
    ),
    "binary": _target(
        "native",
        [("in/w", senders.binary("x,y", [1, 2, 3, 4], t=NOW, rate_hz=50, code=c)) for c in "hf"],
    ),
    "mapping": _target(_MAPPING, [("in/w", json.dumps(_ROWS))]),
    "sensor-logger": _target(
        "sensor-logger",
        [senders.sensor_logger(_MOTION, platform=p)[0] for p in ("ios", "android", "watch")]
        + [("sensor-logger", json.dumps({"deviceId": "p", "payload": [_FIX, _BATTERY]}))],
    ),
    "sensor-spot": _target("sensor-spot", senders.sensor_spot(_MOTION)),
    **{
        name: _target(name, getattr(senders, name)(_ROOM))
        for name in ("zigbee2mqtt", "esphome", "tasmota", "airgradient", "senml")
    },
    "tasmota-bridge": _target("tasmota", [("tele/bridge/SENSOR", json.dumps(_RELAYED))]),
}


def check(source, topic, payload):
    """A message gives samples that keep to the limits, or a refusal that is safe to log."""
    parts, refusals = source.read(topic, payload, NOW)
    for error in refusals:
        assert error.reason.isidentifier()
        assert str(error).isprintable()
        assert len(str(error)) < 500
    for part in parts:
        device, samples = part.device, part.samples
        assert check_device(device) == device
        assert samples.values.shape == (len(samples), len(samples.channels))
        assert 0 < len(samples) <= MAX_SAMPLES
        assert 0 < len(samples.channels) <= MAX_CHANNELS
        assert np.isfinite(samples.stamps()).sum() == len(samples)
