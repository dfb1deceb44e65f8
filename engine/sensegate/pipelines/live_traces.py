"""Live traces for whoever asks, and only while they keep asking. No network and no clock.

A request takes a short lease, so a watcher that dies or hangs is soon forgotten. All that is
buffered or sent is bounded, whatever the number of devices and watchers.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from sensegate.core.detectors import configure
from sensegate.core.detectors.base import DetectorSettings, Trace
from sensegate.core.engine import Engine
from sensegate.errors import RefusedError
from sensegate.model.manifest import Manifest
from sensegate.mqtt.topics import Topics

LEASE_S = 10.0
MAX_STREAMS = 16
MAX_REQUEST_BYTES = 16_384
ROSTER_EVERY_S = 0.9  # an idle daemon turns once a second
ROSTER_PAGE = 1000  # devices; a larger fleet takes turns
SEND_EVERY_S = 0.2
MAX_STEPS = 1000  # of a stream, in one message
_MAX_PARTS = 64

Key = tuple[str, str]  # pipeline, device
Keys = Annotated[tuple[Key, ...], Meta(max_length=MAX_STREAMS)]


class Request(Struct, frozen=True):
    """Any request, even `{}`, keeps the roster coming."""

    streams: Keys = ()  # to send new steps and scores of
    trails: Keys = ()  # those of them whose recent steps are wanted too, once
    models: bool = False


class LoadedModel(Struct, frozen=True):
    id: str
    manifest: Manifest
    detector: dict[str, Any]  # its kind, and every setting in force

    def __post_init__(self) -> None:
        self.settings()  # so that a message with bad ones is refused as it is read

    def settings(self) -> DetectorSettings:
        return configure(self.manifest, self.detector)[2]


class LastHeard(Struct, frozen=True, array_like=True):
    pipeline: str
    device: str
    age_s: float | None  # of its latest usable message
    rate_hz: float | None


class Roster(Struct, frozen=True):
    devices: list[LastHeard]


class Series(Struct, frozen=True):
    """Rows at Unix times. They replace any rows sent before from `t[0]` on. None is absent."""

    t: list[float] = []
    rows: list[list[float | None]] = []


class Update(Struct, frozen=True):
    steps: Series  # a column for each of the model's features
    scores: Series = Series()  # and for each of its outputs


class _Part(NamedTuple):
    t: NDArray[Any]
    rows: NDArray[Any]


class _Lease:
    def __init__(self) -> None:
        self.renewed = -math.inf
        self.wants_trail = False
        self.steps: deque[_Part] = deque(maxlen=_MAX_PARTS)
        self.scores: deque[_Part] = deque(maxlen=_MAX_PARTS)


class LiveTraces:
    """Make a new one when the engines are replaced. Watchers find it at their next request."""

    def __init__(self, prefix: str, engines: Mapping[str, Engine]) -> None:
        self._topics, self._engines = Topics(prefix), engines
        self._leases: dict[Key, _Lease] = {}
        self._asked: float | None = None
        self._wants_models = False
        self._sent = self._roster_sent = -math.inf
        self._unlisted: Iterator[Key] = iter(())
        self._attach()

    def request(self, payload: bytes, now: float) -> None:
        request = _parse(payload)
        self._asked = now
        self._wants_models |= request.models
        self._expire(now)
        known = [key for key in request.streams if self._has(key)]
        for key in known:
            if key in self._leases or len(self._leases) < MAX_STREAMS:
                lease = self._leases.setdefault(key, _Lease())
                lease.renewed = now
                lease.wants_trail |= key in request.trails
        self._attach()
        if any(key not in self._leases for key in known):
            raise RefusedError("watch", f"at most {MAX_STREAMS} devices can be watched at once")

    def messages(self, now: float) -> list[tuple[str, bytes]]:
        """Topics and payloads, to publish at QoS 0 and not retained."""
        if self._asked is None or _within(SEND_EVERY_S, self._sent, now):
            return []
        self._sent = now
        self._expire(now)
        if not _within(LEASE_S, self._asked, now):
            self._asked = None
            return []
        return [(self._topics.trace(name), msgspec.json.encode(m)) for name, m in self._due(now)]

    def _due(self, now: float) -> Iterator[tuple[str, object]]:
        if self._wants_models:
            self._wants_models = False
            yield "models", {name: _model(engine) for name, engine in self._engines.items()}
        if not _within(ROSTER_EVERY_S, self._roster_sent, now):
            self._roster_sent = now
            yield "roster", self._roster(now)
        for key, lease in self._leases.items():
            if lease.wants_trail and self._has(key):
                recent = self._engines[key[0]].recent(key[1])
                lease.steps.append(_Part(recent.t, recent.x))
            if lease.steps:
                update = Update(_series(lease.steps), _series(lease.scores))
                yield f"stream/{key[0]}/{key[1]}", update
            lease.wants_trail = False
            lease.steps.clear()
            lease.scores.clear()

    def _roster(self, now: float) -> Roster:
        if not (page := list(islice(self._unlisted, ROSTER_PAGE))):
            engines = self._engines
            self._unlisted = ((name, each) for name in engines for each in engines[name].devices())
            page = list(islice(self._unlisted, ROSTER_PAGE))
        heard = []
        for pipeline, device in filter(self._has, page):
            recent = self._engines[pipeline].recent(device)
            rate_hz = recent.rate_hz and float(recent.rate_hz)
            heard.append(
                LastHeard(pipeline, device, round(float(now - recent.arrived), 1), rate_hz)
            )
        return Roster(heard)

    def _has(self, key: Key) -> bool:
        return key[0] in self._engines and key[1] in self._engines[key[0]]

    def _expire(self, now: float) -> None:
        held = {k: each for k, each in self._leases.items() if _within(LEASE_S, each.renewed, now)}
        if len(held) < len(self._leases):
            self._leases = held
            self._attach()

    def _attach(self) -> None:
        watched = {pipeline for pipeline, _ in self._leases}
        for name, engine in self._engines.items():
            engine.on_trace = partial(self._keep, name) if name in watched else None

    def _keep(self, pipeline: str, device: str, trace: Trace) -> None:
        if lease := self._leases.get((pipeline, device)):
            lease.steps.append(_Part(trace.t[trace.start :], trace.x[trace.start :]))
            lease.scores.append(_Part(trace.t[trace.first :][: len(trace.y)], trace.y.copy()))


def _parse(payload: bytes) -> Request:
    if len(payload) > MAX_REQUEST_BYTES:
        raise RefusedError("size", f"a request to watch is at most {MAX_REQUEST_BYTES} bytes")
    try:
        return msgspec.json.decode(payload, type=Request)
    except (ValueError, RecursionError) as error:
        raise RefusedError("watch", str(error)) from error


def _within(span_s: float, then: float, now: float) -> bool:
    """Either way, so that a clock that is set back prolongs nothing."""
    return abs(now - then) < span_s


def _model(engine: Engine) -> LoadedModel:
    settings = msgspec.to_builtins(engine.settings.detector)
    return LoadedModel(
        engine.bundle.id,
        engine.settings.manifest,
        {"kind": engine.settings.detector_kind, **settings},
    )


def _series(parts: deque[_Part]) -> Series:
    """The newest rows. Steps that were decided during a stall come again when it ends."""
    kept = [part for part in parts if len(part.t)]
    if not kept:
        return Series()
    t = np.concatenate([part.t for part in kept])
    rows = np.concatenate([part.rows for part in kept], dtype=np.float64)
    earliest_later = np.append(np.minimum.accumulate(t[::-1])[::-1][1:], math.inf)
    newest = np.flatnonzero(t < earliest_later)[-MAX_STEPS:]
    return Series(t[newest].round(4).tolist(), rows[newest].round(4).tolist())
