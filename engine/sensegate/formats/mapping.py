"""Any JSON payload, described in the config: where each channel is, and in which unit."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from sensegate.core.channels import AXES, CHANNELS, DEVICE_CHANNELS
from sensegate.core.samples import Array, Samples
from sensegate.errors import RefusedError, SensegateError
from sensegate.formats.limits import check_counts
from sensegate.formats.message import Message, Reading
from sensegate.formats.status_channels import beside_samples, parse_json_or_flag, with_status_values
from sensegate.formats.vocabulary import Convert, conversion, unit_names

TimeUnit = Literal["s", "ms", "us", "ns", "iso"]
PER_SECOND: dict[TimeUnit, float] = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "iso": 1.0}


class Field(Struct, frozen=True, forbid_unknown_fields=True):
    """A channel is the value at `path`, times `scale`, in `unit`. The first path found counts."""

    path: str | tuple[str, ...]
    unit: str | None = None
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not self.paths or not 0 < abs(self.scale) < math.inf:
            raise SensegateError("a channel needs a path, and a scale that is finite and not zero")

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if isinstance(self.path, str) else self.path


class Stamp(Struct, frozen=True, forbid_unknown_fields=True):
    path: str
    unit: TimeUnit = "s"


class Naming(Struct, frozen=True, forbid_unknown_fields=True):
    """The device's name is at `path` in the payload, or is the topic's `level`, from 0."""

    path: str | None = None
    level: int | None = None

    def __post_init__(self) -> None:
        if (self.path is None) == (self.level is None):
            raise SensegateError("a mapping's device takes either a path or a level")


class Mapping(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A bare string stands for a `Field` or `Stamp` with that path. `rate` is Hz, or a path."""

    channels: dict[str, str | Field]
    t: str | Stamp | None = None
    rate: float | str | None = None
    device: Naming | None = None

    def __post_init__(self) -> None:
        if not self.channels:
            raise SensegateError("a mapping needs at least one channel")
        check_counts(1, len(self.channels))
        for name, field in self.fields().items():
            to_standard(name, field.unit)
            for path in field.paths:
                _steps(path)
        for other in (self._stamp_path(), self.rate, self.device and self.device.path):
            if isinstance(other, str):
                _steps(other)
        if isinstance(self.rate, int | float):
            Samples({"x": 0}, rate_hz=self.rate)  # refuses an impossible rate now, not per message

    def decode(self, message: Message) -> list[Reading]:
        document = parse_json_or_flag(message.payload)
        samples = self.samples(document)
        if samples is None:
            paths = ", ".join(path for field in self.fields().values() for path in field.paths)
            raise RefusedError("empty", f"the payload has nothing at the mapping's paths: {paths}")
        return [Reading(samples, self._name(document, message.topic))]

    def samples(self, document: Any) -> Samples | None:
        """None if the document has none of the channels."""
        fields = self.fields()
        found = {name: _first_found(document, field.paths) for name, field in fields.items()}
        channels = {}
        for name, value in with_status_values(found).items():
            if value is not None:
                convert = to_standard(name, fields[name].unit)
                with np.errstate(all="ignore"):
                    channels[name] = convert(_numbers(name, value) * fields[name].scale)
        if not channels:
            return None
        count = max(values.size for values in channels.values())
        if count == 1 and channels.keys() <= set(DEVICE_CHANNELS):
            stamped = _first_found(document, [self._stamp_path()]) is not None
            t = self._stamps(document) if stamped else None  # a battery's report may have none
            return Samples(channels, t=t if t is not None and t.size == 1 else None)
        for name, values in channels.items():
            if count > 1 and not values.ndim and name not in AXES:
                channels[name] = beside_samples(float(values), count)
        return Samples(channels, t=self._stamps(document), rate_hz=self._rate_hz(document))

    def fields(self) -> dict[str, Field]:
        return {name: Field(f) if isinstance(f, str) else f for name, f in self.channels.items()}

    def _stamp_path(self) -> str | None:
        return self.t.path if isinstance(self.t, Stamp) else self.t

    def _stamps(self, document: Any) -> Array | None:
        if (path := self._stamp_path()) is None:
            return None
        value = _required(document, path, "stamp")
        unit = self.t.unit if isinstance(self.t, Stamp) else "s"
        if unit == "iso":
            value = [_iso(text) for text in value] if isinstance(value, list) else _iso(value)
        return _numbers(path, value) / PER_SECOND[unit]

    def _rate_hz(self, document: Any) -> float | None:
        if not isinstance(self.rate, str):
            return self.rate
        rate_hz = _numbers(self.rate, _required(document, self.rate, "rate"))
        if rate_hz.ndim:
            raise RefusedError("rate", f"the rate at {self.rate!r} must be one number")
        return float(rate_hz)

    def _name(self, document: Any, topic: str) -> str | None:
        match self.device:
            case Naming(path=str(path)):
                name = _required(document, path, "device")
                if type(name) not in (str, int):
                    raise RefusedError("device", f"the device at {path!r} must be text or a number")
                return str(name)
            case Naming(level=int(level)):
                levels = topic.split("/")
                if not -len(levels) <= level < len(levels):
                    raise RefusedError("device", f"the topic has no level {level}")
                return levels[level]
        return None


@lru_cache
def to_standard(channel: str, unit: str | None) -> Convert:
    """How to bring a channel's values from `unit` to its own. None is its own."""
    if unit is None:
        return lambda values: values
    if channel not in CHANNELS and channel not in DEVICE_CHANNELS:
        raise RefusedError(
            "unit", f"{channel!r} is not a standard channel: give a scale, not a unit"
        )
    if convert := conversion(channel, unit):
        return convert
    raise RefusedError("unit", f"{channel} can't be in {unit[:20]!r}: use {unit_names(channel)}")


@cache  # unbounded, since paths come from the config and never from a message
def _steps(path: str) -> tuple[str, ...]:
    if path == ".":
        return ()
    steps = tuple(step.replace(r"\.", ".") for step in re.split(r"(?<!\\)\.", path))
    if "" in steps or re.search(r"^\$\.|\[(\d+|\*)\]", path):
        raise SensegateError(
            f"{path!r} is not a valid path: write it like accel.x, values.0 or samples.*.x"
        )
    return steps


def _find(node: Any, steps: tuple[str, ...]) -> Any:
    for index, step in enumerate(steps):
        if isinstance(node, dict) and (step in node or "=" not in step):
            node = node.get(step)
        elif isinstance(node, list) and step == "*":
            check_counts(len(node))
            found = [_find(item, steps[index + 1 :]) for item in node]
            return found if any(item is not None for item in found) else None
        elif isinstance(node, list) and step.isdecimal() and int(step) < len(node):
            node = node[int(step)]
        elif "=" in step:
            key, _, wanted = step.partition("=")
            items = (
                item
                for item in (node if isinstance(node, list) else [node])
                if isinstance(item, dict)
            )
            node = next((item for item in items if item.get(key) == wanted), None)
        else:
            return None
    return node


def _first_found(document: Any, paths: Iterable[str | None]) -> Any:
    found = (_find(document, _steps(path)) for path in paths if path is not None)
    return next((value for value in found if value is not None), None)


def _required(document: Any, path: str, what: str) -> Any:
    value = _find(document, _steps(path))
    if value is None:
        raise RefusedError(what, f"the payload has no {what} at {path!r}")
    return value


def _numbers(name: str, value: Any) -> Array:
    """Numbers in quotes count, as many sketches send them so."""
    check_counts(len(value) if isinstance(value, list) else 1)
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise RefusedError("type", f"{name!r} must hold numbers") from error


def _iso(text: Any) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError) as error:
        raise RefusedError("stamp", f"{str(text)[:40]!r} is not an ISO 8601 time") from error
    if moment.tzinfo is None:
        raise RefusedError("stamp", f"{text[:40]!r} has no zone; without `t`, arrival time is used")
    return moment.timestamp()
