"""`battery`, `charging` and `worn` in a payload. A bad one never costs the message its samples."""

import math
from typing import Any

import numpy as np

from sensegate.core.channels import DEVICE_CHANNELS
from sensegate.core.samples import Array
from sensegate.formats.limits import check_counts
from sensegate.formats.vocabulary import FLAGS

_NAMES = frozenset(DEVICE_CHANNELS)


def with_device_values(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, with each device channel as a number or None.

    An array stays one only if it is as long as the other channels; otherwise its last item counts.
    """
    if _NAMES.isdisjoint(fields):
        return fields
    others = (value for name, value in fields.items() if name not in _NAMES)
    count = max((len(value) if type(value) is list else 1 for value in others), default=None)
    numbers: dict[str, Any] = {}
    for name in _NAMES.intersection(fields):
        value = fields[name]
        if type(value) is list and count in (None, len(value)):
            check_counts(len(value))
            numbers[name] = [device_value(item) for item in value]
        else:
            numbers[name] = device_value(value)
    return fields | numbers


def device_value(value: Any) -> float | None:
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


def beside_samples(value: float | None, count: int) -> Array:
    """A lone reading beside arrays goes with their first sample, [count]."""
    column = np.full(count, np.nan)
    column[:1] = value
    return column
