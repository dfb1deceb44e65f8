"""Runs the streams' queued work through the model in batches, and each answer to its detector."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sensegate.core.detectors.base import Trace
from sensegate.core.events import Event, Finding
from sensegate.core.filtering import Raw, filter_all, take_raw
from sensegate.core.rescan import judge_late
from sensegate.core.samples import Array
from sensegate.core.settings import StreamSettings
from sensegate.core.stream import Stream
from sensegate.core.table import MAX_BATCH, StateTable
from sensegate.core.work import Notice, Rescan, Restart, Steps, padded
from sensegate.model.bundle import Bundle, Tensor

HOPS_A_BATCH = 8192  # of all its streams together, since the longest sizes the whole batch

Turn = tuple[Stream, Raw | Steps]
News = tuple[Stream, list[Event]]
OnTrace = Callable[[str, Trace], None] | None


class Rounds:
    """In a round, each stream has one job at most."""

    def __init__(self, bundle: Bundle, settings: StreamSettings, table: StateTable) -> None:
        self._bundle, self._settings, self._table = bundle, settings, table
        self._manifest = bundle.manifest

    def run(self, streams: list[Stream], on_trace: OnTrace) -> Iterator[News]:
        """Do all their work. Gives a stream whenever its state may have changed.

        `on_trace` is given each job's scores.
        """
        while streams:
            live: list[Turn] = []
            ending: list[tuple[Stream, Steps]] = []
            most = HOPS_A_BATCH // min(len(streams), MAX_BATCH) * self._manifest.hop
            for stream in streams:
                work = stream.intake.feeder.work
                while work and not isinstance(work[0], (Raw, Steps)):
                    yield stream, self._act(stream)
                if work and isinstance(work[0], Steps) and work[0].last:
                    ending.append((stream, work[0]))
                    del work[0]
                elif work:
                    live.append((stream, self._take_job(stream, most)))
            live.sort(key=lambda turn: -turn[1].count)
            for share in self._batches(len(live)):
                yield from self._run_live(live[share], on_trace)
            for share in self._batches(len(ending)):
                yield from self._run_endings(ending[share], on_trace)
            streams = [each for each in streams if each.intake.feeder.work]

    def _act(self, stream: Stream) -> list[Event]:
        """Take the next item of a stream's queue, which is not for the batch."""
        context = stream.context(self._settings)
        match stream.intake.feeder.work.pop(0):
            case Notice(finding):
                return [stream.outcome.note_health(finding, context)]
            case Rescan() as rescan:
                return judge_late(rescan, stream.outcome, self._bundle, context)
            case Restart():
                self._restart(stream)
        return []

    def _take_job(self, stream: Stream, most: int) -> Raw | Steps:
        """The next item of a stream's queue, or its first `most` steps."""
        work = stream.intake.feeder.work
        job = work.pop(0)
        assert isinstance(job, (Raw, Steps))
        if job.count <= most:
            return job
        if isinstance(job, Steps):
            work.insert(0, Steps(job.t[most:], job.x[most:]))
            return Steps(job.t[:most], job.x[:most])
        work.insert(0, Raw(job.samples, job.origin, job.first + most, job.count - most))
        return take_raw(job.samples, job.origin, job.first, most, self._manifest.rate_hz)

    def _batches(self, jobs: int) -> list[slice]:
        """Of even size, since a small last batch would cost nearly a whole call."""
        count = -(-jobs // (MAX_BATCH * self._table.workers.count))
        return [slice(n * jobs // count, (n + 1) * jobs // count) for n in range(count)]

    def _run_live(self, turns: list[Turn], on_trace: OnTrace) -> Iterator[News]:
        """Only a stream whose answers can change something gets to its detector."""
        settings, hop = self._settings, self._manifest.hop
        counts = [job.count for _, job in turns]
        t, x = self._steps([job for _, job in turns])
        rows, hops = [stream.row for stream, _ in turns], [count // hop for count in counts]
        y, attention = self._table.run(rows, x, hops, commit=True)
        answered = np.arange(counts[0]) < np.array(counts)[:, None]
        peaks = np.abs(np.where(answered, y[:, :, -1], 0)).max(axis=1).tolist()
        for lane, (stream, _) in enumerate(turns):
            own = lane, slice(counts[lane])
            if not on_trace and stream.outcome.can_skip(peaks[lane], settings):
                stream.outcome.skip(t[own], x[own], settings)
            else:
                weights = None if attention is None else attention[lane, : hops[lane]]
                yield stream, self._detect(stream, Steps(t[own], x[own]), y[own], weights, on_trace)

    def _run_endings(self, turns: list[tuple[Stream, Steps]], on_trace: OnTrace) -> Iterator[News]:
        """Decide streams that have stalled, and leave their states to go on from."""
        manifest, width = self._manifest, len(self._manifest.features)
        jobs = [
            (stream, steps, padded(steps.x, stream.outcome.trail.arrays(width)[1], manifest))
            for stream, steps in turns
        ]
        jobs.sort(key=lambda job: -len(job[2]))
        rows, hops = [job[0].row for job in jobs], [len(job[2]) // manifest.hop for job in jobs]
        y, attention = self._table.run(rows, _stack([job[2] for job in jobs]), hops, commit=False)
        for lane, (stream, steps, x) in enumerate(jobs):
            weights = None if attention is None else attention[lane, : hops[lane]]
            yield stream, self._detect(stream, steps, y[lane, : len(x)], weights, on_trace)

    def _steps(self, jobs: list[Raw | Steps]) -> tuple[Array, Tensor]:
        """[jobs, steps], [jobs, steps, features]. A pipeline's jobs are all of one kind."""
        if raws := [job for job in jobs if isinstance(job, Raw)]:
            return filter_all(raws, self._manifest)
        steps = [job for job in jobs if isinstance(job, Steps)]
        return _stack([each.t for each in steps]), _stack([each.x for each in steps])

    def _detect(
        self, stream: Stream, steps: Steps, y: Tensor, attention: Tensor | None, on_trace: OnTrace
    ) -> list[Event]:
        outcome, settings, events = stream.outcome, self._settings, []
        trace = outcome.trace(steps, y, attention, settings)
        if on_trace:
            on_trace(stream.device, trace)
        try:
            findings = outcome.detect(trace, steps.last, settings)
        except (ArithmeticError, LookupError, ValueError) as error:
            return self._break(stream, trace, error)
        if outcome.broken and len(trace.y):
            outcome.broken, finding = False, Finding("recovered", trace.t[-1])
            events = [outcome.note_health(finding, stream.context(settings))]
        if findings or outcome.care.incidents.has_deadline:
            events += outcome.care.follow(findings, trace, stream.context(settings))
        return events

    def _break(self, stream: Stream, trace: Trace, error: Exception) -> list[Event]:
        """One stream's bad scores must neither stop the others nor pass for health."""
        self._restart(stream)
        if stream.outcome.broken:
            return []
        stream.outcome.broken = True
        details = {"reason": "model", "cause": f"the model's answer was unusable: {error}"}
        finding = Finding("fault", trace.t[-1], details)
        return [stream.outcome.note_health(finding, stream.context(self._settings))]

    def _restart(self, stream: Stream) -> None:
        self._table.clear(stream.row)
        stream.outcome.restart()


def _stack(parts: Sequence[Array | Tensor]) -> Any:
    """The longest comes first, and the others are padded with zeros."""
    lanes = np.zeros((len(parts), *parts[0].shape), parts[0].dtype)
    for lane, part in zip(lanes, parts, strict=True):
        lane[: len(part)] = part
    return lanes
