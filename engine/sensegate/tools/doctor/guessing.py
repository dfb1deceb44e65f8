"""A mapping for JSON that no preset reads, from its keys and the size of its values."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from sensegate.core.channels import AXES, CHANNELS
from sensegate.formats.mapping import PER_SECOND, Field, Mapping, Naming, Stamp
from sensegate.formats.meanings import channel_named, recognise

_RATE_KEYS = ("rate", "rate_hz", "hz", "sample_rate", "samplerate")
_DEVICE_KEYS = ("device", "device_id", "deviceid", "id")

Steps = tuple[str, ...]


def guess_mapping(topic: str, documents: list[Any], arrivals: list[float]) -> Mapping | None:
    """`documents` are one topic's parsed messages."""
    leaves = dict(leaf for document in documents[:20] for leaf in _leaves(document, ()))
    if () in leaves:
        return _bare(topic)
    fields: dict[str, str | Field] = {}
    for steps in sorted(leaves, key=len):
        if (found := _field(steps)) and found[0] not in fields:
            fields[found[0]] = found[1]
    if not fields:
        return None
    key = _device_key(documents)
    # Each device has a clock of its own.
    own = [i for i, each in enumerate(documents) if not key or each[key] == documents[0][key]]
    first, last = documents[own[0]], documents[own[-1]]
    return Mapping(
        channels=fields,
        t=_stamp(first, last, arrivals[own[-1]] - arrivals[own[0]]),
        rate=next((_path(s) for s in leaves if len(s) == 1 and s[0].lower() in _RATE_KEYS), None),
        device=Naming(path=key) if key else None,
    )


def with_units(mapping: Mapping, units: dict[str, str]) -> Mapping:
    channels = dict(mapping.channels)
    for name in channels.keys() & units.keys():
        field = channels[name]
        channels[name] = Field(field if isinstance(field, str) else field.path, units[name])
    return replace(mapping, channels=channels)


def _bare(topic: str) -> Mapping | None:
    """A lone number, on a topic such as `home/office/temperature`."""
    parent, _, last = topic.rpartition("/")
    channel = meaning.channel if (meaning := channel_named(last)) else None
    if not parent or channel is None or channel in AXES:
        return None
    return Mapping(channels={channel: "."}, device=Naming(level=-2))


def _leaves(node: Any, steps: Steps) -> Iterator[tuple[Steps, Any]]:
    """Each path to a value. Of an array, the last item stands for all."""
    if isinstance(node, dict):
        for key, child in list(node.items())[:200]:
            if key.isprintable() and 0 < len(key) <= 64:
                yield from _leaves(child, (*steps, key))
    elif isinstance(node, list) and node:
        yield from _leaves(node[-1], (*steps, "*") if isinstance(node[-1], dict) else steps)
    elif type(node) in (int, float, str):
        yield steps, node


def _path(steps: Steps) -> str:
    return ".".join(step.replace(".", r"\.") for step in steps)


def _device_key(documents: list[Any]) -> str | None:
    """A key that names the sender. A message's own id doesn't, and never repeats."""
    if not all(isinstance(document, dict) for document in documents):
        return None
    for key in documents[0]:
        if key.lower() in _DEVICE_KEYS and all(key in document for document in documents):
            names = {str(document[key]) for document in documents}
            if key.lower() != "id" or len(names) <= len(documents) / 2:
                return str(key)
    return None


def _field(steps: Steps) -> tuple[str, str | Field] | None:
    meaning = channel_named(steps[-1])
    if meaning is None or meaning.channel not in CHANNELS:
        return None
    parents = "_".join(steps[:-1]).lower()
    if meaning.channel in AXES and any(w in parents for w in ("gyr", "mag", "grav", "color")):
        return None
    unit = meaning.unit or meaning.usual_unit
    return meaning.channel, Field(_path(steps), unit) if unit else _path(steps)


def _stamp(first: Any, last: Any, elapsed_s: float) -> Stamp | None:
    """The stamp whose unit makes it the time of day, or else makes it tick like a clock."""
    earlier = dict(_leaves(first, ()))
    for steps, value in _leaves(last, ()):
        meaning = recognise(steps[-1]) if steps else None
        if meaning is None or meaning.channel != "t":
            continue
        if isinstance(value, str):
            return Stamp(_path(steps), "iso")
        before = earlier.get(steps)
        ticks = value - before if isinstance(before, int | float) and elapsed_s > 0.5 else 0
        for unit, per_s in PER_SECOND.items():
            dated = 1e9 * per_s < value < 4e9 * per_s and not ticks
            if dated or 0.05 * elapsed_s * per_s < ticks < 50 * elapsed_s * per_s:
                return Stamp(_path(steps), unit)
    return None
