"""What a detector is given, and what it must answer."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from msgspec import Meta, Struct

from sensegate.core.events import Event, Finding
from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Manifest

# An alarm opens an incident. An escalation makes it urgent, and an all-clear says that it is not.
Role = Literal["alarm", "escalation", "all_clear"]


class Trace(NamedTuple):
    """A stream's latest steps, and the model's new answers for some of them.

    `y[i]` answers for step `first + i` of `t` and `x`. At least `TRAIL_S` of older steps come
    before it where the stream has them, and `lookahead` newer ones follow unless it has ended.
    How many answers come at once depends on how messages were cut, and must not change a finding.
    """

    manifest: Manifest
    t: Array  # [steps]
    x: Tensor  # [steps, features]
    y: Tensor  # [answers, outputs]
    first: int
    attention: Tensor | None  # [hops, window]
    start: int  # the step at which the first of those hops starts

    def hop_of(self, answer: int) -> int:
        """Which of the new hops gave `y[answer]`."""
        return (self.first + answer + self.manifest.lookahead - self.start) // self.manifest.hop

    def attended(self, answer: int) -> tuple[Array, Tensor]:
        """The times and weights of the steps that the hop which gave `y[answer]` attended to."""
        if self.attention is None:
            return self.t[:0], self.y[:0, 0]
        hop, window, index = self.manifest.hop, self.manifest.window, self.hop_of(answer)
        oldest = self.start + (index + 1) * hop - window
        steps = slice(max(oldest, 0), min(oldest + window, len(self.t)))
        return self.t[steps], self.attention[index, steps.start - oldest : steps.stop - oldest]


class DetectorSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A detector's options: the bundle's defaults under the pipeline's own."""

    help_reason: ClassVar[str] = "unanswered"  # of `needs_help`, when no all-clear came in time

    help_after_s: Annotated[float, Meta(ge=5, le=3600)] = 30.0
    unwatched_after_s: Annotated[float, Meta(ge=60, le=7 * 86400)] = 3 * 3600.0

    @classmethod
    def defaults(cls, manifest: Manifest, options: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that depend on the model, or on the `options` that were given."""
        return {}

    def check(self, manifest: Manifest) -> None:
        """Raise `SensegateError` if the model lacks something that the detector needs."""

    def event_types(self) -> tuple[str, ...]:
        """Each type of event that the detector can give."""
        raise NotImplementedError

    def roles(self) -> Mapping[str, Role]:
        """The part that each type of event plays in an incident. Others play none."""
        return {}

    def alarm_events(self) -> tuple[str, ...]:
        return tuple(name for name, role in self.roles().items() if role != "all_clear")


class Detector(Struct):
    """One device's path from scores to findings.

    Its fields are all that it remembers, and are stored in snapshots: plain values, structs or
    arrays, each with a default. DetectorSettings are passed in, so that they can change under it.
    """

    settings_type: ClassVar[type[DetectorSettings]] = DetectorSettings

    def update(self, trace: Trace, settings: Any) -> list[Finding]:
        raise NotImplementedError

    def wakes_above(self, settings: Any) -> float:
        """While the last output stays at or under this, `update` has nothing to do, and may be
        left out. By default it is always called."""
        return -math.inf

    def may_alarm(self, x: Tensor) -> bool:
        """Whether an alarm is to be expected from the trail and the newest samples, `x [samples,
        features]`. If not, a busy gateway may run them a quarter of a second later."""
        return True

    def conclude(self, trace: Trace, settings: Any) -> list[Finding]:
        """No more answers may come after `trace`: decide what is still open."""
        return []

    def adopt(self, finding: Finding, settings: Any) -> None:
        """A copy of this detector found this while the stream stalled. Don't find it again."""

    def take_over(self, other: Self) -> None:
        """A copy found an alarm in samples that came late. Go on with the watch that it began."""

    def restart(self) -> None:
        """The stream starts anew after a gap. Forget what is half decided."""

    def dismiss(self, dismissed: bool) -> None:
        """Say whether each alarm that has had no all-clear was cancelled, muted or harmless."""

    def feedback(
        self, alarm: Event, t: Array, x: Tensor, confirmed: bool, manifest: Manifest
    ) -> None:
        """Learn from the wearer's word on an alarm, given the steps around it."""

    def forget(self) -> None:
        """Drop what `feedback` taught."""

    def has_learned(self) -> bool:
        """Whether `feedback` taught something, which evicting the device would lose."""
        return False

    def status(self, settings: Any) -> Mapping[str, Any]:
        """This detector's part of the device's retained state."""
        return {}
