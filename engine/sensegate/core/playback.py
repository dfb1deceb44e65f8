"""Recordings through the engine, a piece at a time, by the path that live samples take."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from sensegate.core.detectors.base import Trace
from sensegate.core.engine import Engine
from sensegate.core.events import Event
from sensegate.core.examples import Example
from sensegate.core.samples import Array, Samples
from sensegate.errors import RefusedError
from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.manifest import Manifest

# What is pushed between two polls: enough to fill the model's batches, and little enough to hold.
ROUND_DEVICES = 128
ROUND_HOPS = 8192
ROUND_SAMPLES = 2**18


class Recording(Protocol):
    """`Samples`, or any longer series that gives a slice of its rows as them."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Samples: ...


@dataclass
class Played:
    t: Array  # [steps]
    y: Tensor  # [steps, outputs]: the model's answer for each of those times
    events: list[Event] = field(default_factory=list)
    decided_t: list[float] = field(default_factory=list)  # the newest stamp pushed, by event
    examples: list[Example] = field(default_factory=list)  # one for each incident
    steps: int = 0  # that the model answered for, whether or not `t` and `y` were kept


def chunks(
    recording: Recording, span_s: float, max_samples: int = ROUND_SAMPLES
) -> Iterator[Samples]:
    """A recording as messages of `span_s` each, or shorter ones of `max_samples`."""
    done = 0
    while done < len(recording):
        piece = recording[done : done + max_samples]
        if piece.t is None:
            piece.t = np.arange(done, done + len(piece)) / (piece.rate_hz or 1.0)
        t, start = np.maximum.accumulate(piece.t), 0
        is_last = done + len(piece) == len(recording)
        while start < len(t):
            end = max(int(t.searchsorted(t[start] + span_s - 1e-4)), start + 1)
            if end == len(t) and not is_last:
                if start:
                    break  # this message goes on past the piece, so the next piece starts with it
                end = int(t.searchsorted(t[-1])) or end  # rows that share a stamp stay together
            yield piece[start:end]
            start = end
        done += start


def play(
    bundle: Bundle,
    recordings: Mapping[str, Recording],
    *,
    detector: Mapping[str, Any] | None = None,
    chunk_s: float | None = None,
    progress: Callable[[int], None] | None = None,
    on_trace: Callable[[str, Trace], None] | None = None,
    events_only: bool = False,
) -> dict[str, Played]:
    """Play each recording as a device. `progress` is given each count of samples done.

    Messages are of `chunk_s` each, or else as long as is quickest. With `events_only`, answers and
    examples are not kept, so memory doesn't grow with the length of the recordings.
    """
    count = max(len(recordings), 1)
    engine = Engine(bundle, detector=detector, max_devices=count, reorder_s=0.0, trust_clock=True)
    tape = _Tape(engine, recordings, on_trace, events_only)
    for group in _groups(recordings, ROUND_SAMPLES if chunk_s is None else math.inf):
        span_s = chunk_s or _longest_span_s(bundle.manifest)
        playing = {device: chunks(recordings[device], span_s) for device in group}
        # The gateway's time stands still, so only the stamps can show a gap or a silence.
        while playing:
            for device, messages in list(playing.items()):
                if (message := next(messages, None)) is None:
                    del playing[device]
                    continue
                _push(engine, device, message)
                tape.newest[device] = float(message.stamps()[-1])
                if progress:
                    progress(len(message))
            tape.file(engine.poll(0.0))
    tape.file(engine.finish())
    return tape.result()


def _groups(recordings: Mapping[str, Recording], max_samples: float) -> Iterator[list[str]]:
    """The devices that are played together. Short ones share a batch; a long one fills its own."""
    group: list[str] = []
    samples = 0
    for device in sorted(recordings, key=lambda device: len(recordings[device])):
        samples += len(recordings[device])
        if group and (len(group) == ROUND_DEVICES or samples > max_samples):
            yield group
            group, samples = [], len(recordings[device])
        group.append(device)
    yield group


def _longest_span_s(manifest: Manifest) -> float:
    """A model with long hops, or with attention over a long window, is given fewer at once."""
    steps_a_hop = max(manifest.hop, manifest.window // 8 if manifest.attention else 0)
    hops = min(ROUND_HOPS, max(ROUND_SAMPLES // steps_a_hop, 1))
    return hops * manifest.hop / manifest.rate_hz


class _Tape:
    """Keeps all that the engine answers."""

    def __init__(
        self,
        engine: Engine,
        devices: Collection[str],
        tap: Callable[[str, Trace], None] | None,
        events_only: bool,
    ) -> None:
        nothing = np.empty(0), np.empty((0, len(engine.bundle.manifest.outputs)), np.float32)
        self.newest = dict.fromkeys(devices, -math.inf)
        self._engine, self._tap, self._events_only = engine, tap, events_only
        self._played = {device: Played(*nothing) for device in devices}
        self._answers: dict[str, list[tuple[Array, Tensor]]] = {d: [nothing] for d in devices}
        engine.on_trace = self._keep

    def file(self, events: list[Event]) -> None:
        for event in events:
            played = self._played[event.device]
            played.events.append(event)
            played.decided_t.append(self.newest[event.device])
            if not self._events_only and (example := self._engine.example(event)):
                played.examples.append(example)

    def result(self) -> dict[str, Played]:
        for device, played in self._played.items():
            played.t, played.y = map(np.concatenate, zip(*self._answers[device], strict=True))
        return self._played

    def _keep(self, device: str, trace: Trace) -> None:
        self._played[device].steps += len(trace.y)
        if not self._events_only:
            t = trace.t[trace.first :][: len(trace.y)]
            self._answers[device].append((t.copy(), trace.y.copy()))
        if self._tap:
            self._tap(device, trace)


def _push(engine: Engine, device: str, message: Samples) -> None:
    try:
        engine.push(device, message, 0.0)
    except RefusedError as error:
        raise RefusedError(error.reason, f"{device}: {error}") from error
