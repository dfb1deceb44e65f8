"""ESPHome: a bare value on `<node>/<kind>/<id>/state`. The id says what it measures."""

from sensegate.formats.limits import parse_json
from sensegate.formats.mapping import Field, Mapping
from sensegate.formats.meanings import battery_unit, channel_named
from sensegate.formats.message import Message, Reading
from sensegate.formats.status_channels import STATUS_CHANNELS
from sensegate.formats.vocabulary import FLAG_CHANNELS


def decode(message: Message) -> list[Reading]:
    match message.topic.split("/"):
        case [*node, "sensor" | "binary_sensor" as kind, sensor, "state"] if node:
            return _read("/".join(node), kind, sensor, message.payload)
    return []


def _read(node: str, kind: str, sensor: str, payload: bytes) -> list[Reading]:
    meaning = channel_named(sensor)
    if not meaning or not payload:
        return []
    channel, unit = meaning.channel, meaning.unit or meaning.usual_unit or None
    if kind == "binary_sensor" and channel not in FLAG_CHANNELS:
        return []  # such as a lamp's state, or a warning of low battery
    if kind == "sensor" and channel == "motion":
        return []  # such as a radar's distance or energy
    text = payload[:40].decode(errors="replace")
    value = text if channel in STATUS_CHANNELS else parse_json(payload)
    samples = Mapping(channels={channel: Field(".", unit)}).samples(value)
    if samples is None:
        return []
    may_be_volts = channel == "battery" and not unit and "level" not in sensor.lower()
    return [] if may_be_volts and battery_unit(samples.values) != "%" else [Reading(samples, node)]
