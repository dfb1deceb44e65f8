"""Which format reads a topic's messages."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from sensegate.core.channels import CHANNELS
from sensegate.errors import RefusedError, SensegateError
from sensegate.formats.limits import parse_json
from sensegate.formats.mapping import Mapping
from sensegate.formats.presets import PRESETS
from sensegate.formats.sources import Source
from sensegate.formats.topic_filters import wildcards
from sensegate.mqtt.listening import Heard
from sensegate.tools.doctor import measuring
from sensegate.tools.doctor.guessing import guess_mapping, with_units
from sensegate.tools.doctor.measuring import Arrival

# Formats with a shape of their own, which gives them away on any topic.
_DISTINCT = ("sensor-logger", "sensor-spot", "senml", "airgradient", "esphome")
_NATIVE = re.compile(rb'\ASG\x01|"(z|co2|cadence)"\s*:')  # marks of a payload meant as native


class Trial(NamedTuple):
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


def attempt(source: Source, messages: list[Heard]) -> Trial:
    trial = Trial(source, {}, Counter())
    for topic, payload, at, retained in messages:
        parts, refusals = source.read(topic, payload, at)
        for device, samples, _ in parts:
            trial.devices.setdefault(device, []).append(Arrival(samples, None if retained else at))
        trial.refusals.update((refusal.reason, str(refusal)) for refusal in refusals)
    return trial


def recognise(messages: list[Heard], native_filter: str) -> Trial | None:
    """The best reading of one topic. It has only refusals if the format is plain but misused."""
    topic = messages[0].topic
    for name, preset in PRESETS.built_in.items():
        if preset.topic and wildcards(preset.topic, topic) is not None:
            return attempt(Source(format=name), messages)
    for name in _DISTINCT:
        trial = attempt(Source(format=name), messages[:20])
        if trial.merit or any(reason == "gravity" for reason, _ in trial.refusals):
            return attempt(trial.source, messages)
    if topic.endswith("/SENSOR") and (trial := attempt(Source(format="tasmota"), messages)).merit:
        return trial
    native = attempt(Source(), messages)
    best = max([native, *_guesses(messages)], key=_rank)
    if best.merit:
        return best
    meant = wildcards(native_filter, topic) is not None or _NATIVE.search(messages[-1].payload)
    return native if meant else None


def _rank(trial: Trial) -> tuple[bool, int]:
    return bool(trial.merit) and not measuring.apparent_units(trial.arrivals), trial.merit


def _guesses(messages: list[Heard]) -> Iterator[Trial]:
    documents, arrivals = [], []
    for message in messages:
        with suppress(RefusedError):
            documents.append(parse_json(message.payload))
            arrivals.append(message.at)
    # A key may be no valid path, or name a unit that we don't know.
    with suppress(SensegateError):
        if documents and (guess := guess_mapping(messages[0].topic, documents, arrivals)):
            for mapping in (guess, replace(guess, t=None)):
                yield _mended(mapping, messages)


def _mended(mapping: Mapping, messages: list[Heard]) -> Trial:
    """Try a mapping, after giving it the rate and the units that the messages show."""
    trial = attempt(Source(format=mapping), messages)
    if mapping.rate is None and not trial.devices:
        counted = attempt(Source(format=replace(mapping, t=None, rate=1.0)), messages).arrivals
        if counted and (rate_hz := measuring.arriving_hz(counted)):
            mapping = replace(mapping, rate=float(f"{rate_hz:.2g}"))
            trial = attempt(Source(format=mapping), messages)
    if trial.devices and (units := measuring.apparent_units(trial.arrivals)):
        trial = attempt(Source(format=with_units(mapping, units)), messages)
    return trial
