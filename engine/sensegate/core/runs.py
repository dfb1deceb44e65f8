"""A message's samples, cut into runs whose stamps only go forwards."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sensegate.core.resampling import gaps
from sensegate.core.samples import Array
from sensegate.core.settings import StreamSettings
from sensegate.errors import RefusedError

SAME_S = 2e-6  # stamps this close are one sample's: a few roundings of a Unix time
MAX_HOPS = 10_000  # of model work that one message may ask for
MAX_SILENCES = 1_000  # within one message
STEP_BACK_S = 0.25  # within a message, a smaller one is only disorder
MAX_STEPS_BACK = 2  # a message with more is shuffled

Dropped = Counter[str]  # samples, by reason


class Run(Struct, array_like=True, gc=False):
    """Samples in order, from one message."""

    t: Array  # [samples]
    values: Array  # [samples, columns]
    arrived: float
    period_s: float = 0.0  # if they are evenly spaced by a rate, and not stamped one by one
    slack_s: float = 0.0  # how far the run's stamp may be off through jitter
    sent_t: Array | None = None  # the device's own stamps, if `t` is no longer those
    possible: bool = (
        False  # its values are known to be within their limits; a waveform's, all there
    )

    @property
    def first(self) -> float:
        return self.t.item(0)

    @property
    def last(self) -> float:
        return self.t.item(-1)

    @property
    def stamps(self) -> Array:
        return self.t if self.sent_t is None else self.sent_t

    def retime(self, t: Array) -> None:
        self.sent_t, self.t = self.stamps, t

    def shift(self, seconds: float) -> None:
        if seconds:
            self.retime(self.t + seconds)

    def part(self, rows: slice | NDArray[np.bool_]) -> Self:
        """A copy of some rows, which doesn't keep a long message in memory."""
        sent_t = None if self.sent_t is None else self.sent_t[rows].copy()
        t, values = self.t[rows].copy(), self.values[rows].copy()
        return type(self)(t, values, self.arrived, self.period_s, self.slack_s, sent_t)


def join(runs: Sequence[Run]) -> Run:
    t, values = np.concatenate([run.t for run in runs]), np.concatenate([r.values for r in runs])
    retimed = any(run.sent_t is not None for run in runs)
    sent_t = np.concatenate([run.stamps for run in runs]) if retimed else None
    return Run(t, values, runs[-1].arrived, sent_t=sent_t)


def cut(message: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
    """Split where the clock steps back or a silence lies, and sort any other disorder."""
    t, values, now = message.t, message.values, message.arrived
    parts = [message]
    if not message.period_s and len(t) > 1 and (spacing := t[1:] - t[:-1]).min() <= SAME_S:
        steps = np.flatnonzero(spacing < -STEP_BACK_S) + 1
        if len(steps) > MAX_STEPS_BACK or settings.slow or settings.trust_clock:
            steps = steps[:0]
        pieces = zip(np.split(t, steps), np.split(values, steps), strict=True)
        parts = [Run(*in_order(*piece, settings.slow, dropped), now) for piece in pieces]
    if len(parts) == 1 and (span_s := parts[0].last - parts[0].first) <= settings.silence_s:
        check_work(span_s, settings)
        return parts
    runs: list[Run] = []
    for part in parts:
        cuts = gaps(part.t, settings.silence_s)
        if len(cuts) > MAX_SILENCES:
            problem = f"its stamps jump over {MAX_SILENCES} times: are they seconds?"
            raise RefusedError("work", problem)
        bounds = zip((0, *cuts), (*cuts, None), strict=True)
        runs += [part.part(slice(start, end)) for start, end in bounds] if cuts else [part]
    check_work(sum(run.last - run.first for run in runs), settings)
    return runs


def is_rising(t: Array) -> bool:
    return len(t) == 1 or not np.count_nonzero(t[1:] - t[:-1] <= SAME_S)


def check_work(span_s: float, settings: StreamSettings) -> None:
    limit_s = MAX_HOPS * settings.manifest.hop / settings.manifest.rate_hz
    if span_s > limit_s:
        raise RefusedError("work", f"one message spans {span_s:.0f} s; the limit is {limit_s:.0f}")


def in_order(t: Array, values: Array, slow: bool, dropped: Dropped) -> tuple[Array, Array]:
    """One message's samples, sorted. A stamp comes again only if it brings another channel."""
    if is_rising(t):
        return t, values
    order = t.argsort(kind="stable")
    t, values = t[order], values[order]
    keep = np.diff(t, prepend=-np.inf) > SAME_S
    first = np.flatnonzero(keep)[keep.cumsum() - 1]  # the row at which each one's stamp began
    if slow:
        present = ~np.isnan(values)
        before = present.cumsum(axis=0) - present
        keep |= (present & (before == before[first])).any(axis=1)
    dropped["repeated_or_late"] += int((~keep).sum())
    return t[first][keep], values[keep]
