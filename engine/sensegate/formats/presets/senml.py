"""SenML in JSON (RFC 8428). A record's full name is its device's, then its channel's."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from sensegate.errors import RefusedError
from sensegate.formats.limits import MAX_DEVICES, check_counts, parse_json
from sensegate.formats.mapping import to_standard
from sensegate.formats.meanings import channel_named
from sensegate.formats.message import Message, Reading, Rows, from_rows

_VERSIONS = (10, 26)  # 26 adds the secondary units (RFC 9100)
_ABSOLUTE_S = 2**28  # a smaller time counts from now
_BASE_FIELDS = ("bn", "bt", "bu", "bv", "bver")
_BY_UNIT = {"Cel": "temperature", "%RH": "humidity", "lx": "light", "beat/min": "heart_rate"}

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


def decode(message: Message) -> list[Reading]:
    devices: dict[str, Rows] = {}
    for record in _records(parse_json(message.payload)):
        unit = record.u or record.bu
        device, name = _split(record, unit)
        if record.v is None or not name:
            continue
        value, t = record.bv + record.v, record.bt + record.t
        meaning = channel_named(name)
        if channel := meaning and meaning.channel:
            with np.errstate(all="ignore"):
                value = float(to_standard(channel, unit)(np.array(value)))
        stamp = t if t >= _ABSOLUTE_S else message.now + t
        devices.setdefault(device, {}).setdefault(stamp, {})[channel or name] = value
        if len(devices) > MAX_DEVICES:
            raise RefusedError("size", f"a pack may name at most {MAX_DEVICES} devices")
    return [Reading(from_rows(rows), device or None) for device, rows in devices.items()]


def _records(pack: Any) -> Iterator[_Record]:
    """Each record, with the base fields that carry forward from those before it."""
    if not isinstance(pack, list) or not all(isinstance(fields, dict) for fields in pack):
        raise RefusedError("type", "a SenML pack is a JSON array of objects")
    check_counts(len(pack))
    base: dict[str, Any] = {}
    for fields in pack:
        base |= {label: fields[label] for label in _BASE_FIELDS if label in fields}
        try:
            record = msgspec.convert(fields | base, _Record)
        except msgspec.ValidationError as error:
            raise RefusedError("type", f"not a SenML record: {error}") from error
        if record.bver > min(_VERSIONS) and record.bver not in _VERSIONS:
            raise RefusedError("version", "the pack's SenML version is newer than RFC 9100")
        if any(label.endswith("_") for label in fields):
            raise RefusedError("version", "the pack has a must-understand label, ending in _")
        yield record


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
