"""Which format reads a topic's messages."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from sensegate.core.channels import CHANNELS
from sensegate.errors import RefusedError, SensegateError
from sensegate.formats.device_ids import device_from_name
from sensegate.formats.mapping import Mapping
from sensegate.formats.presets import PRESETS
from sensegate.formats.sources import Source
from sensegate.formats.status_channels import parse_json_or_flag
from sensegate.formats.topic_filters import wildcards
from sensegate.mqtt.listening import Heard
from sensegate.tools.doctor import measuring
from sensegate.tools.doctor.device_names import device_level
from sensegate.tools.doctor.guessing import MAX_STUDIED, Parsed, guess_mapping
from sensegate.tools.doctor.measuring import Arrival

# Formats whose payloads or topics can be recognised on any topic.
_DISTINCT = ("sensor-logger", "sensor-spot", "senml", "airgradient", "esphome")
_NATIVE = re.compile(rb'\ASG\x01|"(z|co2|cadence)"\s*:')  # marks of a payload meant as native


class FormatTrial(NamedTuple):
    """What a source made of one topic's messages."""

    source: Source
    devices: dict[str, list[Arrival]]
    refusals: Counter[tuple[str, str]]  # reason and message

    @property
    def arrivals(self) -> list[Arrival]:
        return [arrival for arrivals in self.devices.values() for arrival in arrivals]

    @property
    def channels(self) -> set[str]:
        return set(measuring.channels(self.arrivals))

    @property
    def merit(self) -> int:
        """How many standard channels it finds, counting the stamp as one."""
        found = len(self.channels & CHANNELS.keys())
        return found and found + any(samples.t is not None for samples, _ in self.arrivals)


def attempt(source: Source, messages: list[Heard]) -> FormatTrial:
    trial = FormatTrial(source, {}, Counter())
    for topic, payload, at, retained in messages:
        parts, refusals = source.read(topic, payload, at)
        for part in parts:
            arrival = Arrival(part.samples, None if retained else at)
            trial.devices.setdefault(part.device, []).append(arrival)
        trial.refusals.update((refusal.reason, str(refusal)) for refusal in refusals)
    return trial


def recognise(messages: list[Heard], native_filter: str) -> FormatTrial | None:
    """The best reading of one topic. It has only refusals if the format is clear but misused."""
    topic, misused = messages[0].topic, None
    for name, preset in PRESETS.items():
        if preset.topic and wildcards(preset.topic, topic) is not None:
            misused = attempt(Source(format=name), messages)
            # A filter of nothing but wildcards also matches other makers' topics.
            if misused.devices or not (misused.refusals or preset.topic.startswith("+/+/")):
                return misused
    for name in (*_DISTINCT, *["tasmota"] * topic.endswith("/SENSOR")):
        trial = attempt(Source(format=name), messages[:20])
        if trial.merit or any(reason == "gravity" for reason, _ in trial.refusals):
            return attempt(trial.source, messages)
    on_native_topic = wildcards(native_filter, topic) is not None
    native = attempt(Source(device=None if on_native_topic else _named_in(topic)), messages)
    best = max([native, *_guesses(messages)], key=lambda it: _rank(it, on_native_topic))
    if best.merit:
        return best
    return misused or (native if on_native_topic or _NATIVE.search(messages[-1].payload) else None)


def parse(messages: list[Heard]) -> list[Parsed]:
    """Those that are JSON."""
    parsed = []
    for message in messages[:MAX_STUDIED]:
        with suppress(RefusedError):
            parsed.append(Parsed(parse_json_or_flag(message.payload), message.at))
    return parsed


def _named_in(topic: str) -> str | None:
    """The device of a topic such as `w1/data`, which would otherwise be named `data`."""
    level = device_level(topic)
    with suppress(RefusedError):
        return device_from_name(topic.split("/")[level]) if level < -1 else None
    return None


def _rank(trial: FormatTrial, on_native_topic: bool) -> tuple[int, ...]:
    """Sound values come first, then the fewest refusals, the most channels, and a device's id."""
    if not trial.merit:
        return (0,)
    doubts = measuring.apparent_units(trial.arrivals) or measuring.battery_doubt(trial.arrivals)
    refused = sum(count for (reason, _), count in trial.refusals.items() if reason != "empty")
    form = trial.source.format
    has_id = isinstance(form, Mapping) and bool(form.device and form.device.path)
    return 1, not doubts, -refused, trial.merit, has_id and not on_native_topic


def _guesses(messages: list[Heard]) -> Iterator[FormatTrial]:
    # A key may be no valid path, or name a unit that we don't know.
    with suppress(SensegateError):
        if guess := guess_mapping(messages[0].topic, parse(messages)):
            for mapping in (guess, replace(guess, t=None)):
                yield _completed(mapping, messages)


def _completed(mapping: Mapping, messages: list[Heard]) -> FormatTrial:
    """Try a mapping, after giving it the rate, the scales and the units that the messages show."""
    trial = attempt(Source(format=mapping), messages)
    if mapping.rate is None and not trial.devices:
        counted = attempt(Source(format=replace(mapping, t=None, rate=1.0)), messages).arrivals
        if counted and (rate_hz := measuring.arriving_hz(counted)):
            mapping = replace(mapping, rate=float(f"{rate_hz:.2g}"))
            trial = attempt(Source(format=mapping), messages)
    if trial.devices and (scales := measuring.apparent_scales(trial.arrivals)):
        fields = mapping.fields()
        scaled = {name: replace(fields[name], scale=scale) for name, scale in scales.items()}
        mapping = replace(mapping, channels=mapping.channels | scaled)
        trial = attempt(Source(format=mapping), messages)
    if trial.devices and (units := measuring.apparent_units(trial.arrivals)):
        fields = {name: field for name, field in mapping.fields().items() if not field.unit}
        converted = {
            name: replace(fields[name], unit=units[name]) for name in fields.keys() & units
        }
        mapping = replace(mapping, channels=mapping.channels | converted)
        trial = attempt(Source(format=mapping), messages)
    return trial
