"""SenML in JSON (RFC 8428). A record's full name is its device's, then its channel's."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from sensegate.core.samples import MAX_STAMP_S
from sensegate.errors import RefusedError
from sensegate.formats.limits import MAX_DEVICES, check_counts, parse_json
from sensegate.formats.mapping import to_standard
from sensegate.formats.meanings import channel_named
from sensegate.formats.message import Message, Part, Reading, Rows, from_rows
from sensegate.formats.vocabulary import FLAG_CHANNELS

_VERSIONS = (10, 26)  # 26 adds the secondary units (RFC 9100)
_ABSOLUTE_S = 2**28  # a smaller time counts from now
_BASE_FIELDS = ("bn", "bt", "bu", "bv", "bver")
_MAX_NAMES = 1024  # working out what a new name means is slow
_BY_UNIT = {"Cel": "temperature", "%RH": "humidity", "lx": "light", "beat/min": "heart_rate"}
_BY_UNIT |= {"%EL": "battery"}

_Name = Annotated[str, Meta(max_length=256)]


class _Record(Struct):
    bn: _Name = ""
    bt: float = 0.0
    bu: _Name | None = None
    bv: float = 0.0
    bver: int = 10
    n: _Name = ""
    t: float = 0.0
    u: _Name | None = None
    v: float | None = None
    vb: bool | None = None


def decode(message: Message) -> list[Part]:
    """A bad record costs only itself. A version that we don't know refuses the whole pack."""
    devices: dict[str, dict[str, dict[float, float]]] = {}  # by device, name and stamp
    refusals, pack = {}, parse_json(message.payload)
    for fields in _with_bases(pack):
        try:
            if found := _measurement(_record(fields), message.now):
                device, name, stamp, value = found
                devices.setdefault(device, {}).setdefault(name, {})[stamp] = value
        except RefusedError as refusal:
            refusals[refusal.reason] = refusal
        if len(devices) > MAX_DEVICES:
            raise RefusedError("size", f"a pack may name at most {MAX_DEVICES} devices")
    return [*(_reading(device, series) for device, series in devices.items()), *refusals.values()]


def _with_bases(pack: Any) -> Iterator[dict[str, Any]]:
    """Each record, with the base fields that carry forward from those before it."""
    if not isinstance(pack, list) or not all(isinstance(fields, dict) for fields in pack):
        raise RefusedError("type", "a SenML pack is a JSON array of objects")
    check_counts(len(pack))
    base: dict[str, Any] = {}
    names = set()
    for fields in pack:
        names.add(str(fields.get("n") or fields.get("bn")))
        if len(names) > _MAX_NAMES:
            raise RefusedError("size", f"a pack may have at most {_MAX_NAMES} different names")
        base |= {label: fields[label] for label in _BASE_FIELDS if label in fields}
        version = base.get("bver", 0)
        if isinstance(version, int) and version > min(_VERSIONS) and version not in _VERSIONS:
            raise RefusedError("version", "the pack's SenML version is newer than RFC 9100")
        if any(label.endswith("_") for label in fields):
            raise RefusedError("version", "the pack has a must-understand label, ending in _")
        yield fields | base


def _record(fields: dict[str, Any]) -> _Record:
    try:
        return msgspec.convert(fields, _Record)
    except msgspec.ValidationError as error:
        raise RefusedError("type", f"not a SenML record: {error}") from error


def _measurement(record: _Record, now: float) -> tuple[str, str, float, float] | None:
    """Its device, name, Unix time and value in the standard unit. None if it has no number."""
    unit = record.u or record.bu
    device, name = _split(record, unit)
    channel = _channel(name)
    if record.vb is not None and channel in FLAG_CHANNELS:
        value = float(record.vb)
    elif record.v is None or not name or (channel == "battery" and unit in ("V", "mV")):
        return None
    elif channel is None or channel in FLAG_CHANNELS:
        value = record.bv + record.v
    else:
        with np.errstate(all="ignore"):
            value = float(to_standard(channel, unit)(np.array(record.bv + record.v)))
    t = record.bt + record.t
    if not abs(t) < MAX_STAMP_S / 2:
        raise RefusedError("stamp", f"a record's time must be in seconds, unlike {t:g}")
    return device, name, t if t >= _ABSOLUTE_S else now + t, value


def _channel(name: str) -> str | None:
    return meaning.channel if (meaning := channel_named(name)) else None


def _reading(device: str, series: dict[str, dict[float, float]]) -> Part:
    """Of two measurements of one channel, the better one has it, and the other keeps its name."""
    rows: Rows = {}
    sensors: dict[str, str] = {}
    for name in sorted(series, key=lambda name: (_rank(name), name)):
        channel = _channel(name)
        channel = channel if channel and channel not in sensors else name
        sensors.setdefault(channel, name)
        for stamp, value in series[name].items():
            rows.setdefault(stamp, {}).setdefault(channel, value)
    try:
        return Reading(from_rows(rows), device or None, sensors=sensors)
    except RefusedError as refusal:
        return refusal


def _rank(name: str) -> tuple[int, ...]:
    return meaning.rank if (meaning := channel_named(name)) else ()


def _split(record: _Record, unit: str | None) -> tuple[str, str]:
    """The device's name and the measurement's. Where there is only the first, the unit tells."""
    text = record.n or record.bn
    cut = max(text.rfind(":"), text.rfind("/")) + 1
    path, name = text[:cut], text[cut:]
    if record.n and record.bn:
        return (record.bn + path).rstrip(":/._-"), name
    if unit in _BY_UNIT and (path or record.bn) and not channel_named(name):
        return (path + name).rstrip(":/"), _BY_UNIT[unit]
    return path.rstrip(":/"), name or _BY_UNIT.get(unit or "", "")
