"""Which channel a name stands for: a column's header, a JSON key, a sensor's name or a topic."""

import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sensegate.core.channels import AXES, DEVICE_CHANNELS
from sensegate.core.samples import Array
from sensegate.formats import vocabulary
from sensegate.formats.vocabulary import conversion, is_unit, unit_in_words

_MAX_NAME = 200
_MAX_NAME_WORDS = 16
_MAX_WORDS = 4  # of a known name, or of a unit

Words = list[str]


class Match(IntEnum):
    EXACT = 0  # a known name, with at most its unit: `Temperature (°C)`
    LOOSE = 1  # a known name among other words: `sensor.office_temperature`
    DOUBTFUL = 2  # looks like the channel, and must not be read as it: `cpu_temperature`


class Meaning(NamedTuple):
    """`channel` may also be `t`, or a part of acceleration, such as `gravity x` or `linear x`."""

    channel: str
    match: Match
    unit: str = ""  # as the name states it
    usual_unit: str = ""  # as the name implies it
    trust: int = 0  # of two readings of one channel, the one with the lower number is used
    order: int = 0  # decides between two exact names
    second_device: bool = False  # from the watch that a phone records
    in_air: bool = False  # names a part that is made to measure a room's air

    @property
    def rank(self) -> tuple[int, ...]:
        return self.second_device, self.trust, self.match, not self.in_air


class _Known(NamedTuple):
    channel: str
    usual_unit: str
    order: int
    alone: bool


_KNOWN = {
    name.partition(":")[0]: _Known(channel, name.partition(":")[2], order, name in alone.split())
    for channel, (anywhere, alone) in vocabulary.NAMES.items()
    for order, name in enumerate(f"{anywhere} {alone}".split())
}
_KINDS = {word: kind for kind, words in vocabulary.MOTION_WORDS.items() for word in words}
_PIECES = sorted({*_KINDS, *vocabulary.MOTION_FILLERS, "including", *AXES}, key=len, reverse=True)
_PIECE = re.compile("|".join(_PIECES))
_LETTERED_AXIS = re.compile(f"({'|'.join(vocabulary.MOTION_LETTERS)})([xyz])")


def recognise(name: str, context: str = "") -> Meaning | None:
    """`context` is what the name is found in, such as a file's name or the JSON keys above it."""
    return _recognise(name[-_MAX_NAME:], context[-_MAX_NAME:])


@lru_cache(maxsize=4096)
def _recognise(name: str, context: str) -> Meaning | None:
    text, bracket = split_unit(name)
    own = words(text)[-_MAX_NAME_WORDS:]
    around = [word for word in words(context)[-_MAX_NAME_WORDS:] if word not in vocabulary.WRAPPERS]
    if bracket and not is_unit(bracket) and all(map(_is_harmless, words(bracket))):
        own, bracket = own + words(bracket), ""  # as in `Temperature (SHT31)`
    if not own:
        return None
    if own == ["t"] and conversion("temperature", bracket):
        own = ["temperature"]
    meaning = _axis(own, around, bracket) or _quantity(own, around, bracket) or _clock(own, bracket)
    if meaning and meaning.channel != "t":
        pairs = map("".join, pairwise(around))
        return meaning._replace(second_device=bool(vocabulary.SECOND_DEVICE & {*around, *pairs}))
    return meaning


def channel_named(name: str, context: str = "") -> Meaning | None:
    """As `recognise`, but None for anything that can't be read as a channel."""
    meaning = recognise(name, context)
    if not meaning or meaning.match is Match.DOUBTFUL:
        return None
    return None if meaning.channel == "t" or " " in meaning.channel else meaning


def motion_named(text: str) -> str | None:
    """The motion sensor that a text such as `Linear Acceleration` names, as in MOTION_WORDS."""
    found = {_KINDS.get(piece) for word in words(text[:_MAX_NAME]) for piece in _pieces(word)}
    return next((kind for kind in vocabulary.MOTION_WORDS if kind in found), None)


def measures_own_heat(keys: Iterable[str]) -> bool:
    """Whether the temperature among an object's keys is a chip's own, judging by the others."""
    names = [key.lower() for key in keys]
    in_the_air = any((it := channel_named(name)) and it.channel == "humidity" for name in names)
    return not in_the_air and any(map(vocabulary.SELF_HEATING_KEYS.match, names))


def battery_unit(values: Array) -> str | None:
    """The unit of a battery's readings that state none. None for volts or millivolts."""
    highest = values[np.isfinite(values)].max(initial=0.0)
    return "fraction" if highest <= 1 else "%" if 5 < highest <= 100 else None


def words(text: str) -> Words:
    """`Office CO₂Value` is office, co2, value."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})", " ", _normal(text))
    return re.findall(r"[^\W_]+|%", text.lower())


def plain(name: str) -> str:
    """A name without its letter case and punctuation."""
    return re.sub(r"[\W_]+", "", _normal(name).casefold())


def split_unit(header: str) -> tuple[str, str]:
    """`Speed (km/h)`, `Speed [km/h]` or `Speed in km/h`, as its name and unit."""
    if match := re.fullmatch(r"([^(\[]+)[(\[](.*)[)\]]", header):
        return match[1].strip(), match[2].strip()
    match = re.fullmatch(r"(.+?)(?: in | / |, )(\S+)", header)
    return (match[1].strip(), match[2]) if match and is_unit(match[2]) else (header, "")


def is_position(name: str) -> bool:
    return bool(vocabulary.POSITION.search(name.lower()))


def _normal(text: str) -> str:
    """Grafana puts a series' tags after its name, as in `co2 {room="a"}`: they go in front."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°"))
    name, brace, tags = text.partition("{")
    return f"{tags} {name}" if brace else text


def _quantity(own: Words, around: Words, bracket: str) -> Meaning | None:
    """The first known name that only harmless words follow; or else a lookalike."""
    every, joined = around + own, "".join(own)
    lookalike = next((name for stem, name in vocabulary.STEMS.items() if stem in joined), None)
    for start in range(len(every)):
        for end in range(min(start + _MAX_WORDS, len(every)), start, -1):
            name = "".join(every[start:end])
            known = _KNOWN.get(name) or _KNOWN.get(name.rstrip("0123456789"))
            if known is None or (known.alone and start != len(around)):
                continue
            unit, after = _take_unit(known.channel, every[end:])
            before = every[:start]
            if known.channel == "t" and after:
                continue
            in_volts = known.channel == "battery" and "v" in after
            if in_volts or not all(map(_is_harmless, after)):
                lookalike = known.channel if end > len(around) else lookalike
                continue
            exact = start == len(around) and not after and name in _KNOWN
            is_remark = known.usual_unit and not is_unit(bracket)  # as in `Temp °F (probe 2)`
            return _judged(known, before, after, unit or ("" if is_remark else bracket), exact)
    return Meaning(lookalike, Match.DOUBTFUL) if lookalike else None


def _judged(known: _Known, before: Words, after: Words, unit: str, exact: bool) -> Meaning:
    channel = known.channel
    match = Match.EXACT if exact and channel not in DEVICE_CHANNELS else Match.LOOSE
    if _is_elsewhere(channel, before) or (match and unit and not conversion(channel, unit)):
        match = Match.DOUBTFUL
    trust = _trust(before + after, warms=channel in ("temperature", "humidity"))
    trust += channel == "motion" and known.order > _KNOWN["pir"].order  # may be a derived state
    in_air = channel == "temperature" and any(
        map(vocabulary.AIR_THERMOMETER.fullmatch, before + after)
    )
    return Meaning(channel, match, unit, known.usual_unit, trust, known.order, in_air=in_air)


def _is_elsewhere(channel: str, before: Words) -> bool:
    if channel == "t" or channel in DEVICE_CHANNELS:
        return False
    if vocabulary.OTHER_QUANTITY & {*before[-1:]}:
        return True
    if channel not in vocabulary.ROOM_CHANNELS:  # a wearable's own readings come from the body
        return bool((vocabulary.ELSEWHERE - {"wrist", "body"}) & {*before})
    parts = [word for word in before if not word.isdigit() and word not in ("sensor", channel)]
    own_heat = channel == "temperature" and vocabulary.SELF_HEATING.search(" ".join(parts))
    return bool(own_heat or vocabulary.ELSEWHERE & {*before})


def _axis(own: Words, around: Words, bracket: str) -> Meaning | None:
    """An axis of an accelerometer or a gyroscope, from a name such as `ax` or `Gyro X (deg/s)`."""
    own = [part for word in own for part in _without_number(word)]
    if len(own) > 1 and _LETTERED_AXIS.fullmatch(own[0] + own[1]):  # `gFx`, `a_x`
        own = [own[0] + own[1], *own[2:]]
    pieces = _with_gravity_settled([piece for word in own for piece in _pieces(word)])
    axes = [piece for piece in pieces if piece in AXES]
    if len(axes) != 1:
        return None
    axis, joined = axes[0], "".join(pieces)
    lettered = next(filter(None, map(_LETTERED_AXIS.fullmatch, own)), None)
    if lettered:
        pieces.remove(lettered[1])
    rest = [piece for piece in pieces if piece not in _PIECES]
    unit, rest = _take_unit("x", rest)
    unit, rest = (unit, rest) if unit else _take_unit("gx", rest)
    unit = unit or bracket
    unknown = [word for word in rest if not _is_harmless(word)]
    named = motion_named("".join(piece for piece in pieces if piece in _PIECES))
    kind = _kind(named or (lettered and vocabulary.MOTION_LETTERS[lettered[1]]), around, unit)
    stray = "velocity" in pieces or "rotation" in pieces or bool(unknown)
    if vocabulary.OTHER_VECTORS & {*rest, *([] if named else around)}:
        return None
    if stray and not named and kind != "gyro":
        return None
    channel = {"acceleration": axis, "gyro": f"g{axis}"}.get(kind, f"{kind} {axis}")
    in_g = kind != "gyro" and vocabulary.IN_G.search(joined)
    match = Match.EXACT if not rest or in_g else Match.LOOSE
    if {"min", "max", "std"} & {*rest}:
        match = Match.DOUBTFUL
    trust = _trust(around + rest, warms=False)
    return Meaning(channel, match, unit, "g" if in_g else "", trust, order=len(joined))


def _kind(named: str | None, around: Words, unit: str) -> str:
    """The unit decides, then the name, then what is around it. A bare `x` is acceleration."""
    if conversion("gx", unit):
        return "gyro"
    around = _with_gravity_settled(around)
    kinds = [motion_named(word) for word in around]
    if named in (None, "acceleration") and (
        "linear" in around or ("linear", "acceleration") in pairwise(kinds)
    ):
        return "linear"
    outer = set(kinds) - {None, "linear"}
    if named is None:  # `acc_gyro.csv` names both, and so neither
        named = outer.pop() if len(outer) == 1 else None
    if named == "gyro" and conversion("x", unit):  # some apps write gravity as `gx`
        return "gravity"
    return named or "acceleration"


def _with_gravity_settled(pieces: Words) -> Words:
    """`including`, `gravity` is `acceleration`, and `without`, `gravity` is `linear`."""
    for index, (prefix, word) in enumerate(pairwise(pieces)):
        if _KINDS.get(word) == "gravity" and prefix in vocabulary.GRAVITY_PREFIXES:
            return [*pieces[:index], vocabulary.GRAVITY_PREFIXES[prefix], *pieces[index + 2 :]]
    return pieces


def _without_number(word: str) -> Words:
    """`acc1` is acc, 1. A part number or a unit, such as `s2`, stays whole."""
    stem = word.rstrip("0123456789")
    is_motion = stem in _KINDS or _LETTERED_AXIS.fullmatch(stem)
    return [stem, word[len(stem) :]] if is_motion and stem != word else [word]


def _pieces(word: str) -> Words:
    """`useraccelerationx` is user, acceleration, x. Any other word stays whole."""
    if lettered := _LETTERED_AXIS.fullmatch(word):
        return [*lettered.groups()]
    pieces: Words = _PIECE.findall(word)
    return pieces if "".join(pieces) == word else [word]


def _clock(own: Words, bracket: str) -> Meaning | None:
    """A name such as `UTC Date/Time`. Only its values can show that it is the clock."""
    if not vocabulary.TIME_WORDS & {*own}:
        return None
    return Meaning("t", Match.LOOSE, bracket or _take_unit("t", own[-1:])[0], order=len(_KNOWN))


def _take_unit(channel: str, given: Words) -> tuple[str, Words]:
    """The longest run of words that is a unit of the channel, and the other words."""
    for length in range(min(len(given), _MAX_WORDS), 0, -1):
        for start in range(len(given) - length + 1):
            if unit := unit_in_words(channel, given[start : start + length]):
                return unit, given[:start] + given[start + length :]
    return "", given


def _is_harmless(word: str) -> bool:
    listed = word in vocabulary.NEUTRAL or word in vocabulary.BETTER
    return listed or bool(
        vocabulary.PART_NUMBER.fullmatch(word) or vocabulary.WORSE.fullmatch(word)
    )


def _trust(beside: Words, *, warms: bool) -> int:
    """A part that warms itself, such as a CO2 sensor, counts only against its thermometer."""
    worse = [word for word in beside if vocabulary.WORSE.fullmatch(word)]
    if any(warms or word.startswith(("raw", "un")) for word in worse):
        return 1
    return -1 if vocabulary.BETTER & {*beside} else 0
