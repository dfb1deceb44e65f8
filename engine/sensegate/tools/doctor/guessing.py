"""A mapping for JSON that no preset reads, from its keys and the size of its values."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from sensegate.core.channels import AXES, DEVICE_CHANNELS
from sensegate.formats.mapping import PER_SECOND, Field, Mapping, Naming, Stamp, TimeUnit
from sensegate.formats.meanings import Match, Meaning, battery_unit, measures_own_heat, plain
from sensegate.formats.status_channels import status_value
from sensegate.formats.vocabulary import FLAG_CHANNELS, RATE_KEYS, UNIT_KEYS, conversion
from sensegate.tools.doctor.device_names import device_key, device_level, subject
from sensegate.tools.doctor.leaves import Leaf, Steps, leaves

MAX_STUDIED = 100  # messages of a topic

_NEAR_S = 30 * 86_400


class Parsed(NamedTuple):
    document: Any
    at: float


class Offer(NamedTuple):
    leaf: Leaf
    meaning: Meaning


def guess_mapping(topic: str, parsed: list[Parsed]) -> Mapping | None:
    studied = [(leaves(document, subject(topic)), at) for document, at in parsed[:MAX_STUDIED]]
    best: dict[str, Offer] = {}
    for offer in offers([found for found, _ in studied]):
        if offer.meaning.match is not Match.DOUBTFUL:
            best.setdefault(offer.meaning.channel, offer)
    measured = {it.leaf.steps for name, it in best.items() if name not in DEVICE_CHANNELS}
    if not measured:
        return None
    # A status message on the same topic need have neither the stamp nor the id.
    studied = [(found, at) for found, at in studied if not measured.isdisjoint(found)]
    key = device_key([found for found, _ in studied])
    # Each device has a clock of its own.
    own = [it for it in studied if not key or it[0][key.steps].value == key.value]
    level = device_level(topic)
    rates = (it for it in studied[0][0].values() if it.steps and plain(it.steps[-1]) in RATE_KEYS)
    return Mapping(
        channels={name: _field(offer) for name, offer in best.items()},
        t=_stamp(own, measured, is_motion="x" in best),
        rate=next((leaf.path for leaf in rates if "x" in best and "*" not in leaf.steps), None),
        device=Naming(path=key.path) if key else Naming(level=level) if level < -1 else None,
    )


def offers(messages: list[dict[Steps, Leaf]]) -> list[Offer]:
    """Each value that looks like a channel, the best first."""
    seen: defaultdict[Steps, list[Leaf]] = defaultdict(list)
    for found in messages:
        for steps, leaf in found.items():
            seen[steps].append(leaf)
    found_offers = [Offer(each[0], it) for each in seen.values() if (it := _meaning(each))]
    return sorted(found_offers, key=lambda it: (it.meaning.rank, len(it.leaf.steps), _in_f(it)))


def _in_f(offer: Offer) -> bool:
    return (offer.meaning.unit or offer.meaning.usual_unit).lower() == "f"


def _meaning(history: list[Leaf]) -> Meaning | None:
    """`history` is one path's leaf in each message."""
    leaf = history[0]
    numbers = np.array([each.number for each in history if each.number is not None])
    meaning = _lettered(leaf) or leaf.meaning
    if meaning is None or meaning.channel == "t" or (not leaf.steps and meaning.channel in AXES):
        return None
    channel = meaning.channel
    if channel == "motion" and len(numbers):  # the next message may count several detections
        is_count = np.array_equal(numbers, np.abs(numbers).round())
        return meaning._replace(unit="count") if is_count else None
    if channel in FLAG_CHANNELS:
        meaning = meaning._replace(unit="")
        return meaning if status_value(leaf.value) in (0, 1) else None
    if not len(numbers):
        return None
    stated = (str(text) for key, text in leaf.siblings.items() if plain(key) in UNIT_KEYS)
    unit = meaning.unit or meaning.usual_unit
    unit = unit or next((text for text in stated if conversion(channel, text)), "")
    usable = " " not in channel and not (unit and not conversion(channel, unit))
    if channel == "temperature":
        usable &= not measures_own_heat(leaf.siblings)
    elif channel == "battery" and not unit:  # it may be volts, or a flag of 0 or 1
        unit = battery_unit(numbers) or ""
        usable &= unit == "%" or (unit == "fraction" and bool((numbers % 1).any()))
    return meaning._replace(unit=unit, match=meaning.match if usable else Match.DOUBTFUL)


def _lettered(leaf: Leaf) -> Meaning | None:
    """In `{"t": 21.5, "h": 40}`, `t` is no stamp."""
    values = {key.lower(): value for key, value in leaf.siblings.items()}
    t, key = values.get("t"), leaf.names[-1].lower() if leaf.names else ""
    has_humidity = not {"h", "rh", "hum", "humidity"}.isdisjoint(values)
    if key not in ("t", "h") or not has_humidity or not isinstance(t, int | float):
        return None
    channel = "temperature" if key == "t" else "humidity"
    return Meaning(channel, Match.LOOSE) if -50 < t < 130 else None


def _field(offer: Offer) -> str | Field:
    unit = offer.meaning.unit
    return Field(offer.leaf.path, unit) if unit not in ("", "%", "rh") else offer.leaf.path


def _stamp(
    messages: list[tuple[dict[Steps, Leaf], float]], taken: set[Steps], *, is_motion: bool
) -> Stamp | None:
    """The nearest stamp that every message has, and that is a date or ticks like a clock."""
    (first, began), (last, ended) = messages[0], messages[-1]
    arrays = {(), *map(_array, taken)}
    for leaf in sorted(last.values(), key=lambda it: ("*" not in it.steps, len(it.steps))):
        steps, meaning = leaf.steps, leaf.meaning
        if meaning is None or meaning.channel != "t" or steps in taken:
            continue
        if _array(steps) not in arrays or not all(steps in found for found, _ in messages):
            continue
        stands_still = first[steps].value == leaf.value  # as the time of the last boot does
        if stands_still and (meaning.match is not Match.EXACT or len(messages) > 1):
            continue
        # Only a waveform needs a count since boot.
        elapsed_s = ended - began if is_motion else 0.0
        if unit := _time_unit(first[steps], leaf, elapsed_s, ended):
            return Stamp(leaf.path, unit)
    return None


def _array(steps: Steps) -> Steps:
    return steps[: steps.index("*") + 1] if "*" in steps else ()


def _time_unit(first: Leaf, last: Leaf, elapsed_s: float, now: float) -> TimeUnit | None:
    if last.number is None:
        return "iso" if str(last.value)[:4].isdigit() else None
    ticks_a_second = (last.number - (first.number or 0.0)) / elapsed_s if elapsed_s > 0.5 else 0.0
    for unit, per_s in PER_SECOND.items():
        seconds = last.number / per_s
        # A count since boot can be as large as a date, but hardly as today's.
        if 1e9 < seconds < 4e9 and (not ticks_a_second or abs(seconds - now) < _NEAR_S):
            return unit
    return next((u for u, per_s in PER_SECOND.items() if 0.05 < ticks_a_second / per_s < 50), None)
