"""Tasmota's SENSOR telemetry: an object for each chip. Its `Time` has no zone, so it's unused."""

from typing import Any

from sensegate.errors import RefusedError
from sensegate.formats.limits import MAX_DEVICES, parse_json
from sensegate.formats.mapping import Field, Mapping
from sensegate.formats.meanings import channel_named, measures_own_heat
from sensegate.formats.message import Message, Part, Reading
from sensegate.formats.vocabulary import ROOM_CHANNELS

_Chips = dict[str, dict[str, Any]]

_MAX_KEYS = 512  # working out what a new name means is slow
_ROOMS = {
    unit: Mapping(
        channels={
            **{channel: channel for channel in (*ROOM_CHANNELS, "battery")},
            "motion": Field("motion", "count"),
            "temperature": Field("temperature", unit),
        }
    )
    for unit in "CF"
}
# Makers scale a Zigbee sensor's illuminance in different ways, and Tasmota passes it on as it is.
_ZIGBEE = ("temperature", "humidity", "co2", "motion", "battery")


def decode(message: Message) -> list[Part]:
    """A Zigbee or Bluetooth sensor that Tasmota relays is a device of its own."""
    document = parse_json(message.payload)
    if not isinstance(document, dict):
        raise RefusedError("type", "Tasmota's telemetry is a JSON object")
    chips, unit = _objects(document), "F" if document.get("TempUnit") == "F" else "C"
    zigbee = _objects(chips.pop("ZbReceived", {}))
    zigbee |= {name: chip for name, chip in chips.items() if "Device" in chip}
    bluetooth = {name: chip for name, chip in chips.items() if "mac" in chip}
    wired = {name: chip for name, chip in chips.items() if name not in zigbee | bluetooth}
    parts = [_read(wired, ROOM_CHANNELS, unit, None)]
    for name, chip in zigbee.items():
        parts.append(_read({"": chip}, _ZIGBEE, "C", str(chip.get("Name") or name).strip()))
    for name, chip in bluetooth.items():
        parts.append(_read({"": chip}, (*ROOM_CHANNELS, "battery"), unit, name))
    return [part for part in parts if part is not None]


def _objects(document: dict[str, Any]) -> _Chips:
    chips = {name: chip for name, chip in document.items() if isinstance(chip, dict)}
    if len(chips) > MAX_DEVICES or sum(map(len, chips.values())) > _MAX_KEYS:
        raise RefusedError("size", f"over {MAX_DEVICES} sensors, or {_MAX_KEYS} values in all")
    return chips


def _read(chips: _Chips, channels: tuple[str, ...], unit: str, device: str | None) -> Part | None:
    """Each channel from its best chip, even when that gives null: another must not stand in."""
    offers = []
    for name, chip in chips.items():
        for key, value in chip.items():
            meaning = channel_named(key, name)
            if not meaning or meaning.channel not in channels:
                continue
            if meaning.channel != "temperature" or not measures_own_heat(chip):
                # A chip that measures humidity is in the air; a lone thermometer may be anywhere.
                offers.append((("Humidity" not in chip, meaning.rank), meaning.channel, value))
    offers.sort(key=lambda offer: offer[0])
    try:
        samples = _ROOMS[unit].samples({channel: value for _, channel, value in reversed(offers)})
    except RefusedError as refusal:
        return refusal
    return None if samples is None else Reading(samples, device)
