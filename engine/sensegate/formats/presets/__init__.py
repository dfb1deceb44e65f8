"""The payload formats that have a name. To add one, write its `decode` and list it here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sensegate.formats import binary, native
from sensegate.formats.message import Message, Part, Reading
from sensegate.formats.presets import (
    airgradient,
    esphome,
    senml,
    sensor_logger,
    sensor_spot,
    tasmota,
    zigbee2mqtt,
)
from sensegate.plugins import Registry


class Preset(NamedTuple):
    decode: Callable[[Message], Sequence[Part]]  # [] for traffic that holds no samples
    topic: str | None = None  # where its senders publish unless told otherwise


def _native(message: Message) -> list[Reading]:
    form = binary if message.payload.startswith(binary.MAGIC) else native
    return [Reading(form.decode(message.payload))]


_BUILT_IN = {
    "native": Preset(_native),
    "sensor-logger": Preset(sensor_logger.decode, "sensor-logger/#"),
    "sensor-spot": Preset(sensor_spot.decode, "android/sensor/#"),
    "zigbee2mqtt": Preset(zigbee2mqtt.decode, "zigbee2mqtt/#"),
    "esphome": Preset(esphome.decode, "+/+/+/state"),
    "tasmota": Preset(tasmota.decode, "tele/+/SENSOR"),
    "airgradient": Preset(airgradient.decode, "airgradient/readings/+"),
    "senml": Preset(senml.decode),
}
PRESETS = Registry("sensegate.formats", _BUILT_IN)
