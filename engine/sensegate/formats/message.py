"""What a payload format is given, and what it returns."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from sensegate.core.samples import Samples
from sensegate.errors import RefusedError
from sensegate.formats.device_ids import check_device, device_from_name
from sensegate.formats.limits import check_counts

Rows = dict[float, dict[str, float]]  # stamp -> channel -> value


class Message(Struct, frozen=True, gc=False):
    topic: str
    payload: bytes
    now: float
    wildcards: Sequence[str]  # the topic's levels that the filter's + and # matched

    def device(self) -> str:
        """The id that the topic gives: what the wildcards stand for, or else its last level."""
        if len(self.wildcards) > 1:
            return device_from_name("/".join(self.wildcards))
        level = self.wildcards[0] if self.wildcards else self.topic.rpartition("/")[2]
        return check_device(level)


class Reading(Struct, frozen=True, gc=False):
    samples: Samples
    name: str | None = None  # the sender's own name for the device; default: the topic's
    suffix: str = ""  # keeps a sender's second device apart, also under a fixed id
    sensors: Mapping[str, str] = {}  # by channel: the sensor's name, where a sender can have two


# A format returns a refusal, in place of raising it, for one bad part of a message.
Part = Reading | RefusedError


def from_rows(rows: Mapping[float, Mapping[str, float]]) -> Samples:
    """Channels that each have their own stamps, as one table in order of time."""
    stamps = sorted(rows)
    names = dict.fromkeys(name for row in rows.values() for name in row)
    check_counts(len(stamps), len(names))
    ordered = [rows[stamp] for stamp in stamps]
    return Samples({name: [row.get(name, np.nan) for row in ordered] for name in names}, t=stamps)
