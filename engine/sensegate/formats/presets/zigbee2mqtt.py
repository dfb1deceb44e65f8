"""Zigbee2MQTT: one JSON object for each device, among its commands and the bridge's own topics."""

from sensegate.formats.limits import MAX_CHANNELS, parse_json
from sensegate.formats.mapping import Field, Mapping
from sensegate.formats.meanings import measures_own_heat
from sensegate.formats.message import Message, Reading

_ROOM = Mapping(
    channels={
        "temperature": "temperature",
        "humidity": "humidity",
        # Before version 2, `illuminance` was a raw count wherever both were sent.
        "light": Field(("illuminance_lux", "illuminance")),
        "co2": "co2",
        "motion": Field(("occupancy", "presence", "motion")),
        "battery": "battery",
    }
)


def decode(message: Message) -> list[Reading]:
    levels = list(message.wildcards) or message.topic.split("/")[-1:]
    is_report = not (
        levels[0] == "bridge" or levels[-1] == "availability" or {"set", "get"} & {*levels[-2:]}
    )
    if not is_report or not message.payload.lstrip().startswith(b"{"):
        return []
    report = parse_json(message.payload)
    if "temperature" in report and len(report) <= MAX_CHANNELS and measures_own_heat(report):
        del report["temperature"]
    samples = _ROOM.samples(report)
    if samples is None or samples.channels == ("battery",):  # a button, or a door's contact
        return []
    return [Reading(samples, "/".join(levels))]
