"""`battery`, `charging`, `worn` and `motion` in a payload. A bad one never refuses a message."""

import math
from typing import Any

import numpy as np

from sensegate.core.channels import DEVICE_CHANNELS
from sensegate.core.samples import Array
from sensegate.formats.limits import check_counts, parse_json
from sensegate.formats.vocabulary import FLAG_CHANNELS, FLAGS

STATUS_CHANNELS = frozenset(DEVICE_CHANNELS + FLAG_CHANNELS)


def with_status_values(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, with each of these channels as a number or None.

    An array stays one only if it is as long as the other channels; otherwise its last item counts.
    """
    if STATUS_CHANNELS.isdisjoint(fields):
        return fields
    others = (value for name, value in fields.items() if name not in STATUS_CHANNELS)
    others = (value for value in others if value is not None)
    count = max((len(value) if type(value) is list else 1 for value in others), default=None)
    numbers: dict[str, Any] = {}
    for name in STATUS_CHANNELS.intersection(fields):
        value = fields[name]
        if type(value) is list and count in (None, len(value)):
            check_counts(len(value))
            numbers[name] = [status_value(item) for item in value]
        else:
            numbers[name] = status_value(value)
    return fields | numbers


def status_value(value: Any) -> float | None:
    """A number, true or false, or a word such as `ON`; of an array, the last. Otherwise None."""
    if isinstance(value, list):
        value = next((item for item in reversed(value) if item is not None), None)
    if isinstance(value, str):
        value = FLAGS.get(value.strip().lower(), value)
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def parse_json_or_flag(payload: bytes) -> Any:
    """A switch or a motion sensor may send a bare word, such as `ON`, which is not JSON."""
    flag = FLAGS.get(payload.decode("latin-1").strip().lower()) if len(payload) < 20 else None
    return parse_json(payload) if flag is None else bool(flag)


def beside_samples(value: float | None, count: int) -> Array:
    """A lone reading beside arrays goes with their first sample, [count]."""
    column = np.full(count, np.nan)
    column[:1] = value
    return column
