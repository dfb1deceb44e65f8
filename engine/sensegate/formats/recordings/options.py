"""What the caller of a reader knows that the file may not say."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sensegate.core.samples import MAX_RATE_HZ, MIN_RATE_HZ
from sensegate.errors import SensegateError
from sensegate.formats.vocabulary import conversion, unit_names


@dataclass(frozen=True)
class Options:
    """`read_recording` describes each field."""

    rate_hz: float | None = None
    unit: str | None = None
    columns: Mapping[str, str] | None = None
    wanted: Collection[str] | None = None

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not MIN_RATE_HZ <= self.rate_hz <= MAX_RATE_HZ:
            raise SensegateError(f"the rate must be from {MIN_RATE_HZ} to {MAX_RATE_HZ:g} Hz")
        if self.unit is not None and not conversion("x", self.unit):
            raise SensegateError(f"the unit must be one of {unit_names('x')}, not {self.unit!r}")

    def seeks(self, channel: str) -> bool:
        """Whether a column that is loosely named as this channel should be read as it."""
        return self.wanted is None or channel.split()[-1] in self.wanted

    def skips(self, channel: str) -> bool:
        """Whether the caller has no use for a channel, so that its faults don't matter."""
        settles_cadence = channel == "speed" and self.seeks("cadence")
        return bool(self.wanted) and not self.seeks(channel) and not settles_cadence

    def names(self, channel: str) -> bool:
        return channel in (self.wanted or ())
