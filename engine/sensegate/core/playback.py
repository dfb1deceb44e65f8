"""Whole recordings through the engine, by the path that live samples take."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from sensegate.core.detectors.base import Trace
from sensegate.core.engine import Engine
from sensegate.core.events import Event
from sensegate.core.examples import Example
from sensegate.core.samples import Array, Samples
from sensegate.core.table import MAX_BATCH
from sensegate.errors import RefusedError
from sensegate.model.bundle import Bundle, Tensor


@dataclass
class Played:
    t: Array  # [steps]
    y: Tensor  # [steps, outputs]: the model's answer for each of those times
    events: list[Event] = field(default_factory=list)
    decided_t: list[float] = field(default_factory=list)  # the newest stamp pushed, by event
    examples: list[Example] = field(default_factory=list)  # one for each incident


def chunks(samples: Samples, span_s: float) -> Iterator[Samples]:
    """A recording as messages of `span_s` each."""
    t, start = samples.stamps(), 0
    if samples.t is None:
        samples = samples[:]
        samples.t = t
    ordered = np.maximum.accumulate(t)
    while start < len(t):
        end = max(int(ordered.searchsorted(ordered[start] + span_s - 1e-4)), start + 1)
        yield samples[start:end]
        start = end


def play(
    bundle: Bundle,
    recordings: Mapping[str, Samples],
    *,
    detector: Mapping[str, Any] | None = None,
    chunk_s: float | None = None,
    progress: Callable[[int], None] | None = None,
    on_trace: Callable[[str, Trace], None] | None = None,
) -> dict[str, Played]:
    """Play each recording as a device. `progress` is given each count of samples done."""
    manifest, count = bundle.manifest, max(len(recordings), 1)
    engine = Engine(bundle, detector=detector, max_devices=count, reorder_s=0.0, trust_clock=True)
    tape = _Tape(engine, recordings, on_trace)
    span_s = chunk_s or 64 * manifest.hop / manifest.rate_hz
    waiting = ((device, chunks(samples, span_s)) for device, samples in recordings.items())
    playing: dict[str, Iterator[Samples]] = {}
    # The gateway's time stands still, so only the stamps can show a gap or a silence.
    while playing := playing | dict(islice(waiting, MAX_BATCH - len(playing))):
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


class _Tape:
    """Keeps all that the engine answers."""

    def __init__(
        self, engine: Engine, devices: Collection[str], tap: Callable[[str, Trace], None] | None
    ) -> None:
        nothing = np.empty(0), np.empty((0, len(engine.bundle.manifest.outputs)), np.float32)
        self.newest = dict.fromkeys(devices, -math.inf)
        self._engine, self._tap = engine, tap
        self._played = {device: Played(*nothing) for device in devices}
        self._answers: dict[str, list[tuple[Array, Tensor]]] = {d: [nothing] for d in devices}
        engine.on_trace = self._keep

    def file(self, events: list[Event]) -> None:
        for event in events:
            played = self._played[event.device]
            played.events.append(event)
            played.decided_t.append(self.newest[event.device])
            if example := self._engine.example(event):
                played.examples.append(example)

    def result(self) -> dict[str, Played]:
        for device, played in self._played.items():
            played.t, played.y = map(np.concatenate, zip(*self._answers[device], strict=True))
        return self._played

    def _keep(self, device: str, trace: Trace) -> None:
        t = trace.t[trace.first :][: len(trace.y)]
        self._answers[device].append((t.copy(), trace.y.copy()))
        if self._tap:
            self._tap(device, trace)


def _push(engine: Engine, device: str, message: Samples) -> None:
    try:
        engine.push(device, message, 0.0)
    except RefusedError as error:
        raise RefusedError(error.reason, f"{device}: {error}") from error
