"""The native JSON payload: a number or an array for each channel, with `t`, `rate` and `unit`."""

from typing import Any

import msgspec
import numpy as np

from sensegate.core.channels import AXES, CHANNELS
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError, SensegateError
from sensegate.formats.limits import check_counts, parse_json
from sensegate.formats.status_channels import STATUS_CHANNELS, beside_samples, with_status_values

_RESERVED = frozenset({"t", "rate", "unit"})
_Column = float | list[float | None] | None

_usual = msgspec.json.Decoder(dict[str, _Column | str | bool])


def decode(payload: bytes) -> Samples:
    fields = _fields(payload)
    t, rate_hz, unit = fields.pop("t", None), fields.pop("rate", None), fields.pop("unit", None)
    if type(t) in (str, bool):
        raise RefusedError("stamp", f"t must be Unix seconds as a number, not {t!r:.40}")
    if rate_hz is not None and type(rate_hz) is not float:
        raise RefusedError("rate", "rate must be a number of samples a second")
    if unit is not None and type(unit) is not str:
        raise RefusedError("unit", "unit must be 'm/s2' or 'g'")
    return Samples(_channels(fields), t=t, rate_hz=rate_hz, unit=unit or "m/s2")


def encode(samples: Samples) -> bytes:
    """The payload that decodes to exactly these stamps and values."""
    if clash := _RESERVED.intersection(samples.channels):
        raise SensegateError(f"a channel can't be named {min(clash)!r}")
    t, rate_hz, lone = samples.t, samples.rate_hz, len(samples) == 1
    fields: dict[str, object] = {}
    if t is not None:
        steady = rate_hz and np.array_equal(t, t[0] + np.arange(len(t)) / rate_hz)
        fields["t"] = t[0].item() if lone or steady else t.tolist()
    if rate_hz is not None:
        fields["rate"] = float(rate_hz)
    columns = samples.values[0] if lone else samples.values.T
    fields.update(zip(samples.channels, columns.tolist(), strict=True))
    return msgspec.json.encode(fields)  # writes NaN as null


def _fields(payload: bytes) -> dict[str, Any]:
    try:
        return _usual.decode(payload)
    except ValueError:
        return _unusual(payload)


def _unusual(payload: bytes) -> dict[str, Any]:
    """The slow path, for NaN literals and for fields that are not channels, such as an object."""
    document = parse_json(payload)
    if not isinstance(document, dict):
        raise RefusedError("type", "a native payload is a JSON object of channels")
    check_counts(1, len(document.keys() - _RESERVED))
    fields = {}
    for name, value in document.items():
        if name in STATUS_CHANNELS:
            fields[name] = value
            continue
        try:
            fields[name] = msgspec.convert(value, _Column | str)
        except msgspec.ValidationError as error:
            if name in CHANNELS or name in _RESERVED:
                raise RefusedError("type", f"{name!r} holds the wrong type: {error}") from error
    return fields


def _channels(fields: dict[str, Any]) -> dict[str, Any]:
    fields = with_status_values(fields)
    if {*map(type, fields.values())} == {list}:
        check_counts(max(map(len, fields.values())), len(fields))
        return fields
    count = max([len(value) for value in fields.values() if type(value) is list], default=1)
    check_counts(count, len(fields))
    channels = {}
    for name, value in fields.items():
        if type(value) in (str, bool):
            if name in CHANNELS:
                raise RefusedError("type", f"{name!r} must hold numbers, not {value!r:.40}")
        elif type(value) is list or count == 1 or name in AXES:
            channels[name] = value
        else:
            channels[name] = beside_samples(value, count)
    return channels
