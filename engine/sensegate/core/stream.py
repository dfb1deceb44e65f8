"""One device in one pipeline, and the form in which it is stored."""

import math
from typing import Any, Generic, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from sensegate.core import packing
from sensegate.core.buffer import SampleBuffer
from sensegate.core.care import Context
from sensegate.core.detectors.base import Detector
from sensegate.core.events import Sender
from sensegate.core.examples import Example
from sensegate.core.filtering import Raw
from sensegate.core.health import start_health
from sensegate.core.intake import Intake
from sensegate.core.migration import upgrade
from sensegate.core.outcome import D, Outcome
from sensegate.core.resampling import empty
from sensegate.core.samples import Array
from sensegate.core.seen_samples import SeenSamples
from sensegate.core.settings import StreamSettings
from sensegate.errors import RefusedError, SensegateError
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Timing

FORMAT = 2


class Stream:
    __slots__ = ("device", "intake", "outcome", "row", "sender", "stated_coverage")

    def __init__(self, sender: Sender, row: int, intake: Intake, outcome: Outcome[Any]) -> None:
        self.sender, self.device, self.row = sender, sender.device, row
        self.intake, self.outcome = intake, outcome
        self.stated_coverage = math.nan  # when its state was last said to have changed

    def context(self, settings: StreamSettings) -> Context:
        intake = self.intake
        lag_s = 0.0 if intake.last_t is None else intake.heard - intake.last_t
        return Context(self.sender, settings, intake.heard, lag_s)

    @property
    def precious(self) -> bool:
        """Whether it holds something that a person expects to find again."""
        outcome = self.outcome
        return outcome.care.precious or outcome.detector.has_learned() or bool(outcome.shelved)

    def care_due(self, settings: StreamSettings) -> float:
        """When the next timer of its incidents, or of a pause, is."""
        care = self.outcome.care
        return care.due(self.context(settings)) if care.has_timers else math.inf

    def may_alarm(self, settings: StreamSettings) -> bool:
        """A quick guess about its waiting work, which decides only how soon that is run."""
        raws = [each.samples for each in self.intake.feeder.work if isinstance(each, Raw)]
        if len(raws) < len(self.intake.feeder.work):
            return True
        width = len(settings.manifest.features)
        recent = np.concatenate([each.arrays(width)[1] for each in (self.outcome.trail, *raws)])
        return bool(self.outcome.detector.may_alarm(recent))

    def status(self, settings: StreamSettings) -> dict[str, Any]:
        status, coverage = self.outcome.status(settings), self.intake.coverage
        reported, gaps = self.intake.reported, coverage.fault(coverage.shown)
        if status["health"] == "fault" and gaps and gaps.is_like(reported):
            status["cause"] = gaps.cause  # with the share as it is now
        elif status["health"] == "ok" and self.intake.timeline.stream.newest == -math.inf:
            # A command or a battery report has added it, and must not make it look healthy.
            status |= {"health": "silent", "cause": "it has sent no usable sample yet"}
        return status | {"coverage": self.intake.shown_coverage}


class Recent(NamedTuple):
    arrived: float  # when its latest usable message did
    rate_hz: float | None  # as measured
    t: Array  # [steps]: the trail that the model has seen
    x: Tensor  # [steps, features]
    examples: list[Example]  # of its latest alarms


class _Header(Struct):
    format: int
    kind: str = ""


class Snapshot(Struct, Generic[D], kw_only=True):
    """All of a stream, with enough about its model to carry it over to another."""

    format: int = FORMAT
    kind: str
    learned: bool = True  # whether its detector has lessons; format 1 didn't say
    model: str
    timing: Timing
    lookahead: int
    channels: tuple[str, ...]
    columns: tuple[str, ...]
    intake: Intake
    outcome: Outcome[D]
    state: list[Tensor]


def freeze(stream: Stream, state: list[Tensor], model: str, settings: StreamSettings) -> bytes:
    manifest = settings.manifest
    timing = Timing(**{name: getattr(manifest, name) for name in Timing.__struct_fields__})
    return packing.pack(
        Snapshot(
            kind=settings.detector_kind,
            learned=stream.outcome.detector.has_learned(),
            model=model,
            timing=timing,
            lookahead=manifest.lookahead,
            channels=manifest.channels,
            columns=settings.columns,
            intake=stream.intake,
            outcome=stream.outcome,
            state=state,
        )
    )


def thaw(data: bytes, model: str, settings: StreamSettings) -> Snapshot[Any]:
    """A stored stream, made to fit this model. Its `state` is empty if it has to be rebuilt."""
    try:
        header = packing.unpack(data, _Header)
        if header.format > FORMAT:
            raise SensegateError(f"snapshot format {header.format} needs a newer sensegate")
        if header.format < FORMAT:
            data = packing.pack(upgrade(packing.unpack(data, dict)))
        # Another kind's memory is not decoded, since its package may no longer be installed.
        same_kind = header.kind == settings.detector_kind
        detector_type = settings.detector_type if same_kind else Detector
        generic: Any = Snapshot
        snapshot: Snapshot[Any] = packing.unpack(data, generic[detector_type])
        if not same_kind:
            _swap_detector(snapshot, data, settings)
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise RefusedError("snapshot", f"damaged snapshot: {error}") from error
    if snapshot.model != model:
        _rebuild(snapshot, settings)
    return snapshot


def _swap_detector(snapshot: Snapshot[Any], data: bytes, settings: StreamSettings) -> None:
    """What a wearer has taught is kept, in case the old kind of model comes back."""
    outcome = snapshot.outcome
    if snapshot.learned:
        old = packing.unpack(data, dict)["outcome"]["detector"]
        outcome.shelved[snapshot.kind] = packing.pack(old)
    if shelved := outcome.shelved.pop(settings.detector_kind, None):
        outcome.detector = packing.unpack(shelved, settings.detector_type)
        outcome.detector.restart()
    else:
        outcome.detector = settings.detector_type()


def _rebuild(snapshot: Snapshot[Any], settings: StreamSettings) -> None:
    """Queue the recent steps for the new model, which acts only on those still unanswered."""
    intake, outcome, feeder = snapshot.intake, snapshot.outcome, snapshot.intake.feeder
    trail_t, trail = outcome.trail.arrays(len(snapshot.channels))
    parts = [(trail_t, trail)] if len(trail) else []
    if feeder.resampler:
        parts.append(feeder.resampler.rest(snapshot.timing))
    answered = trail_t[: max(len(trail) - snapshot.lookahead, 0)]
    outcome.warm_until = float(answered[-1]) if len(answered) else -math.inf
    outcome.trail, snapshot.state = SampleBuffer(), []

    if (
        snapshot.columns != settings.columns
        or snapshot.timing.resampling != settings.manifest.resampling
    ):
        _change_columns(intake, snapshot.columns, settings)
    undecided, feeder.resampler, feeder.work = feeder.undecided, None, []
    if not parts:
        return
    t = np.concatenate([t for t, _ in parts])
    x = np.concatenate([x for _, x in parts], dtype=np.float64)
    x = _rearrange(x, snapshot.channels, settings.manifest.channels)
    if not settings.slow:  # the steps in holes are made again
        whole = np.isfinite(x).all(axis=1)
        t, x = t[whole], x[whole]
    if len(t):
        feeder.feed(t, x, settings)
        feeder.undecided = undecided


def _change_columns(intake: Intake, old: tuple[str, ...], settings: StreamSettings) -> None:
    timeline, queue, backfill = (
        intake.timeline,
        intake.timeline.stream.queue,
        intake.timeline.stream.backfill,
    )
    for run in (*queue.waiting, *timeline.strays.runs, *backfill.recent, *backfill.saved):
        run.values = _rearrange(run.values, old, settings.columns)
    timeline.seen, queue.channel_t = SeenSamples(newest=timeline.seen.newest), empty()
    fault, intake.health = intake.health.fault, start_health(settings)
    intake.health.fault = fault


def _rearrange(values: Array, old: tuple[str, ...], new: tuple[str, ...]) -> Array:
    absent = np.full(len(values), np.nan)
    return np.column_stack([values[:, old.index(name)] if name in old else absent for name in new])
