"""The values in a JSON message, each with the path that a mapping would use for it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sensegate.core.channels import AXES
from sensegate.formats.meanings import Meaning, channel_named, motion_named, plain, recognise, words
from sensegate.formats.vocabulary import DEVICE_KEYS, RADIO_WORDS, VALUE_KEYS

_MAX_KEYS = 200
_MAX_ITEMS = 32

Steps = tuple[str, ...]


class Leaf(NamedTuple):
    steps: Steps
    names: Steps  # what the steps call it: the step `0` of an accelerometer's array is `x`
    value: Any
    siblings: dict[str, Any]

    @property
    def path(self) -> str:
        return ".".join(step.replace(".", r"\.") for step in self.steps) or "."

    @property
    def meaning(self) -> Meaning | None:
        return recognise(self.names[-1], " ".join(self.names[:-1])) if self.names else None

    @property
    def number(self) -> float | None:
        """Numbers in quotes count, as they do in a mapping."""
        try:
            return None if isinstance(self.value, bool) else float(self.value)
        except (ValueError, OverflowError):
            return None


def leaves(document: Any, subject: str = "") -> dict[Steps, Leaf]:
    """`subject` is what the topic says that the message holds, such as `temperature`."""
    return {leaf.steps: leaf for leaf in _walk(document, (), (subject,) if subject else (), {})}


def _walk(node: Any, steps: Steps, names: Steps, siblings: dict[str, Any]) -> Iterator[Leaf]:
    if isinstance(node, dict):
        if record := _record(node):
            selector, name, key = record
            yield from _walk(node[key], (*steps, selector, key), (*names, name), node)
        for key, child in list(node.items())[:_MAX_KEYS]:
            usable = key.isprintable() and 0 < len(key) <= 64 and not (record and key == record[2])
            # What a radio gateway adds, such as its own altitude and time, isn't the sensor's.
            if usable and RADIO_WORDS.isdisjoint(words(key)):
                yield from _walk(child, (*steps, key), (*names, key), node)
    elif isinstance(node, list) and node:
        yield from _items(node, steps, names, siblings)
    elif type(node) in (int, float, str, bool):
        yield Leaf(steps, names, node, siblings)


def _items(node: list[Any], steps: Steps, names: Steps, siblings: dict[str, Any]) -> Iterator[Leaf]:
    """An array is records by name, a vector, several sensors, or samples in time."""
    items = node[:_MAX_ITEMS]
    objects = [item for item in items if isinstance(item, dict)]
    meaning = recognise(names[-1]) if names else None
    if records := [item for item in objects if _record(item)]:
        for record in records:
            own = _walk(record, steps, names, {})
            yield from (leaf for leaf in own if "=" in leaf.steps[len(steps)])
    elif len(node) == 3 and _is_vector(node, names) and not meaning:
        for index, axis in enumerate(AXES):
            yield from _walk(node[index], (*steps, str(index)), (*names, axis), {})
    elif objects and not _are_samples(objects, names):
        for index, item in enumerate(items):
            yield from _walk(item, (*steps, _selector(item) or str(index)), names, {})
    else:
        nested = isinstance(node[-1], dict | list)
        yield from _walk(node[-1], (*steps, "*") if nested else steps, names, siblings)


def _are_samples(objects: list[dict[str, Any]], names: Steps) -> bool:
    """Whether they are one sensor's readings over time, and not several sensors' of one time."""
    keys, context = list(objects[-1])[:_MAX_KEYS], " ".join(names)
    channels = {it.channel for key in keys if (it := recognise(key, context))}
    in_time = not channels.isdisjoint(("t", *AXES)) or any(map(motion_named, keys))
    return in_time and _selector(objects[0]) == _selector(objects[-1])


def _selector(item: Any) -> str | None:
    """The step that finds an object by its id, wherever in its array it comes."""
    for key, name in list(item.items())[:_MAX_ITEMS] if isinstance(item, dict) else ():
        is_id = plain(key) in (*DEVICE_KEYS, "id", "name") and isinstance(name, str)
        if is_id and f"{key}{name}".isprintable() and "=" not in key:
            return f"{key}={name[:_MAX_KEYS]}"
    return None


def _is_vector(node: list[Any], names: Steps) -> bool:
    flat = not any(isinstance(item, dict | list) for item in node)
    return flat and motion_named(" ".join(names[-2:])) is not None


def _record(node: dict[str, Any]) -> tuple[str, str, str] | None:
    """Of `{"type": "co2", "value": 640}`: the step `type=co2`, the name, and the value's key."""
    pairs = list(node.items())[:_MAX_ITEMS]
    value_key = next((key for key, _ in pairs if plain(key) in VALUE_KEYS), None)
    for key, text in pairs if value_key else ():
        is_label = isinstance(text, str) and f"{key}{text}".isprintable() and "=" not in key
        if value_key and is_label and "unit" not in key.lower() and channel_named(text):
            return f"{key}={text}", text, value_key
    return None
