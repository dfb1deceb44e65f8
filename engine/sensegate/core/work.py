"""A stream's queue of work for the model, and the resampling that fills it."""

import copy
import math

import numpy as np
from msgspec import Struct, field

from sensegate.core.backfill import Stretch
from sensegate.core.channels import pulse_columns
from sensegate.core.events import Finding
from sensegate.core.filtering import Raw
from sensegate.core.flatline import Flatline
from sensegate.core.resampling import Filter, Hold, Resampler, gaps, start_resampler
from sensegate.core.samples import Array
from sensegate.core.settings import StreamSettings
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Manifest

ORIGINS = 8


class Steps(Struct, tag="steps"):
    """Whole hops for the model; or, if `last`, all that is left, to decide on a copy."""

    t: Array  # [steps]
    x: Tensor  # [steps, features]
    last: bool = False

    @property
    def count(self) -> int:
        return len(self.t)


class Restart(Struct, tag="restart"):
    """A long gap: what follows starts from a zero state."""


class Notice(Struct, tag="notice"):
    """A change of health, in its place among the steps."""

    finding: Finding


class Rescan(Struct, tag="rescan"):
    """The steps around samples that came late, to run from a zero state on the side."""

    steps: Steps
    first: float  # of the late samples
    last: float
    live_t: float  # how far the live stream had got
    again: bool  # they have been run once, before the samples after them came


Work = Raw | Steps | Restart | Notice | Rescan


class Feeder(Struct):
    """Usable samples in; steps, and restarts after long gaps, out."""

    work: list[Work] = []
    resampler: Resampler | None = None
    flatline: Flatline = field(default_factory=Flatline)
    fed_t: float = -math.inf  # of the newest sample that the resampler has
    undecided: bool = False  # the latest steps have not had their answers
    origins: list[float] = []  # of the latest grids

    def use(self, t: Array, values: Array, possible: bool, settings: StreamSettings) -> None:
        """Feed what is usable of some samples. `possible` spares them the check of their limits."""
        if not possible:
            t, values = _within_limits(t, values, settings)
        if settings.manifest.gravity and len(t):
            t, values = self.flatline.drop(t, values, settings.longest_zeros_s)
        if len(t):
            self.feed(t, values, settings)

    def feed(self, t: Array, x: Array, settings: StreamSettings) -> None:
        """Resample finite or absent values, starting again after each long gap."""
        if cuts := gaps(t, settings.gap_s):
            for part in zip(np.split(t, cuts), np.split(x, cuts), strict=True):
                self._resample(*part, settings)
        else:
            self._resample(t, x, settings)

    def decide(self, settings: StreamSettings) -> None:
        if self.undecided and self.resampler:
            self.work.append(Steps(*self.resampler.rest(settings.manifest), last=True))
        self.undecided = False

    @property
    def coasts(self) -> bool:
        """A motion sensor may report only changes, so its room's steps go on while it is quiet."""
        return type(self.resampler) is Hold and self.resampler.has_heard_pulses

    def coast(self, quiet_s: float, settings: StreamSettings, *, on_copy: bool = True) -> None:
        """Queue the held steps of a quiet time after the newest sample."""
        if not self.coasts:
            return
        hold, manifest = copy.copy(self.resampler) if on_copy else self.resampler, settings.manifest
        assert isinstance(hold, Hold)
        until = self.fed_t + min(quiet_s, manifest.hold_s or settings.gap_s, settings.gap_s)
        if len((steps := Steps(*hold.coast(until, manifest, manifest.hop), last=on_copy)).t):
            self.work.append(steps)

    def restart(self, settings: StreamSettings) -> None:
        self.decide(settings)
        if self.resampler:
            self.work.append(Restart())
        self.resampler = None

    def rescan(self, stretch: Stretch, settings: StreamSettings) -> None:
        """Queue each unbroken part of a stretch that holds late samples."""
        (run, recheck), manifest = stretch, settings.manifest
        all_t, values = _within_limits(run.t, run.values, settings)
        if manifest.gravity and len(all_t):
            all_t, values = Flatline().drop(all_t, values, settings.longest_zeros_s)
        cuts = gaps(all_t, settings.gap_s) if len(all_t) else []
        for t, x in zip(np.split(all_t, cuts), np.split(values, cuts), strict=True):
            if not len(t) or t[-1] < recheck.first or t[0] > recheck.last:
                continue
            resampler = self._aligned_filter(t.item(0), settings)
            if t[-1] < resampler.origin + resampler.made / manifest.rate_hz:
                continue  # it ends before its first hop begins
            steps = Steps(*resampler.push(t, x, manifest, manifest.hop))
            if recheck.final and t[-1] < recheck.last + settings.lead_out_s - 0.5:
                rest_t, rest = resampler.rest(manifest)  # no more of it is coming
                steps = Steps(np.append(steps.t, rest_t), np.vstack((steps.x, rest)), last=True)
            if len(steps.t):
                self.work.append(
                    Rescan(steps, recheck.first, recheck.last, self.fed_t, recheck.final)
                )

    def _aligned_filter(self, start: float, settings: StreamSettings) -> Filter:
        """On the grid that the live stream had then, so that an event keeps its time and its id."""
        manifest = settings.manifest
        origin = max((each for each in self.origins if each <= start), default=start)
        hops = math.ceil((start - origin) * manifest.rate_hz / manifest.hop - 1e-3)
        return Filter(origin, made=hops * manifest.hop)

    def _resample(self, t: Array, x: Array, settings: StreamSettings) -> None:
        manifest = settings.manifest
        if breaks(self.fed_t, t.item(0), settings.gap_s):
            self.coast(t.item(0) - self.fed_t, settings, on_copy=False)
            if breaks(self.fed_t, t.item(0), manifest.keep_state_s or 0.0):
                self.restart(settings)
            else:
                self.decide(settings)
                self.resampler = None
        if self.resampler is None:
            self.resampler = start_resampler(
                manifest, t.item(0), settings.required, pulse_columns(manifest.channels)
            )
            self.origins = [*self.origins[1 - ORIGINS :], t.item(0)]
        if isinstance(self.resampler, Filter):
            if raw := self.resampler.take(t, x, manifest.rate_hz, manifest.hop):
                self.work.append(raw)
        elif len((steps := Steps(*self.resampler.push(t, x, manifest, manifest.hop))).t):
            self.work.append(steps)
        self.fed_t, self.undecided = t.item(-1), True


def padded(x: Tensor, trail: Tensor, manifest: Manifest) -> Tensor:
    """Enough filler after a stream's last steps for the model to answer for them."""
    seen = x if len(x) else trail
    if not len(seen):
        return x
    filler = np.where([each.optional for each in manifest.features], np.nan, seen[-1])
    count = manifest.lookahead + -(len(x) + manifest.lookahead) % manifest.hop
    return np.concatenate((x, np.tile(filler, (count, 1))), dtype=np.float32)


def breaks(before: float, after: float, limit_s: float) -> bool:
    # The margin keeps a gap of exactly the limit from depending on how its stamps were rounded.
    return not 0 <= after - before <= limit_s + 1e-4


def _within_limits(t: Array, values: Array, settings: StreamSettings) -> tuple[Array, Array]:
    possible = settings.possible(values)
    if settings.slow:
        return t, np.where(possible, values, np.nan)
    whole = possible.all(axis=1)
    return (t, values) if whole.all() else (t[whole], values[whole])
