"""Sensor Spot for Android: one sample a message, stamped in nanoseconds since boot."""

from sensegate.core.channels import AXES, GYRO_AXES
from sensegate.errors import RefusedError
from sensegate.formats.limits import parse_json
from sensegate.formats.mapping import Mapping, Stamp
from sensegate.formats.message import Message, Reading

_SENSORS = {
    f"android.sensor.{sensor}": Mapping(
        channels={axis: f"values.{index}" for index, axis in enumerate(axes)},
        t=Stamp("timestamp", "ns"),
    )
    for sensor, axes in (("accelerometer", AXES), ("gyroscope", GYRO_AXES))
}


def decode(message: Message) -> list[Reading]:
    document = parse_json(message.payload)
    if not isinstance(document, dict):
        raise RefusedError("type", "a Sensor Spot message is a JSON object")
    if "type" not in document:  # with "dedicated topics", the last level names the sensor
        topic, _, sensor = message.topic.rpartition("/")
        message = Message(topic, message.payload, message.now, message.wildcards[:-1])
        document["type"] = f"android.sensor.{sensor}"
    if (mapping := _SENSORS.get(str(document["type"]))) is None:
        return []
    samples = mapping.samples(document)
    if samples is None or len(samples.channels) < 3:
        raise RefusedError("shape", "a motion sensor's values are three numbers")
    return [Reading(samples, "/".join(message.wildcards) or message.topic.rpartition("/")[2])]
