"""Runs the streams' queued work through the model in batches, and each answer to its detector."""

from collections.abc import Callable, Iterator

from sensegate.core.care import Context
from sensegate.core.detectors.base import Trace
from sensegate.core.events import Event, Finding, Sender
from sensegate.core.filtering import Raw, filter_all
from sensegate.core.rescan import judge_late
from sensegate.core.settings import StreamSettings
from sensegate.core.stream import Stream
from sensegate.core.table import Answer, Job, StateTable
from sensegate.core.work import Notice, Rescan, Restart, Steps, padded
from sensegate.model.bundle import Bundle

MAX_HOPS_A_ROUND = 64  # so that one long message doesn't size the whole batch


class Rounds:
    """In a round, each stream has one job at most. `on_trace` is given each job's scores."""

    def __init__(
        self,
        pipeline: str,
        bundle: Bundle,
        settings: StreamSettings,
        table: StateTable,
        on_trace: Callable[[str, Trace], None],
    ) -> None:
        self._pipeline, self._bundle, self._settings = pipeline, bundle, settings
        self._table, self._on_trace = table, on_trace

    def context(self, stream: Stream) -> Context:
        intake, sender = stream.intake, Sender(self._pipeline, stream.device, self._bundle.id)
        lag_s = 0.0 if intake.last_t is None else intake.heard - intake.last_t
        return Context(sender, self._settings, intake.heard, lag_s)

    def run(self, streams: list[Stream]) -> Iterator[tuple[Stream, list[Event]]]:
        """Do all their work. Gives a stream whenever its incidents or health may have changed."""
        if not self._settings.slow:
            self._filter(streams)
        while streams:
            turns: dict[int, tuple[Stream, Steps]] = {}
            for stream in streams:
                work = stream.intake.feeder.work
                while work and not isinstance(work[0], Steps):
                    if (events := self._act(stream)) is not None:
                        yield stream, events
                if work:
                    turns[stream.row] = stream, self._take_steps(stream)
            for row, answer in self._table.run([self._job(*turn) for turn in turns.values()]):
                stream, steps = turns[row]
                if (events := self._detect(stream, steps, answer)) is not None:
                    yield stream, events
            streams = [each for each in streams if each.intake.feeder.work]

    def _filter(self, streams: list[Stream]) -> None:
        queues = (stream.intake.feeder.work for stream in streams)
        places = [
            (work, index, item)
            for work in queues
            for index, item in enumerate(work)
            if type(item) is Raw
        ]
        filtered = filter_all([raw for _, _, raw in places], self._bundle.manifest)
        for (work, index, _), steps in zip(places, filtered, strict=True):
            work[index] = Steps(*steps)

    def _act(self, stream: Stream) -> list[Event] | None:
        """Take the next item of a stream's queue, which is not for the batch."""
        match stream.intake.feeder.work.pop(0):
            case Notice(finding):
                return [stream.outcome.note_health(finding, self.context(stream))]
            case Rescan() as rescan:
                return judge_late(rescan, stream.outcome, self._bundle, self.context(stream))
            case Restart():
                self._restart(stream)
        return None

    def _take_steps(self, stream: Stream) -> Steps:
        work, limit = stream.intake.feeder.work, MAX_HOPS_A_ROUND * self._bundle.manifest.hop
        steps = work.pop(0)
        assert isinstance(steps, Steps)
        if steps.last or len(steps.t) <= limit:
            return steps
        work.insert(0, Steps(steps.t[limit:], steps.x[limit:]))
        return Steps(steps.t[:limit], steps.x[:limit])

    def _job(self, stream: Stream, steps: Steps) -> Job:
        x = padded(steps.x, stream.outcome.x, self._bundle.manifest) if steps.last else steps.x
        return Job(stream.row, x, not steps.last)

    def _detect(self, stream: Stream, steps: Steps, answer: Answer) -> list[Event] | None:
        outcome, events = stream.outcome, []
        trace = outcome.trace(steps, *answer, self._settings)
        self._on_trace(stream.device, trace)
        try:
            findings = outcome.detect(trace, steps.last, self._settings)
        except (ArithmeticError, LookupError, ValueError) as error:
            return self._break(stream, trace, error)
        if outcome.broken and len(trace.y):
            outcome.broken = False
            events = [outcome.note_health(Finding("recovered", trace.t[-1]), self.context(stream))]
        if findings or outcome.care.incidents.kept:
            events += outcome.care.follow(findings, trace, self.context(stream))
        return events if findings or events else None

    def _break(self, stream: Stream, trace: Trace, error: Exception) -> list[Event] | None:
        """One stream's bad scores must neither stop the others nor pass for health."""
        self._restart(stream)
        if stream.outcome.broken:
            return None
        stream.outcome.broken = True
        details = {"reason": "model", "cause": f"the model's answer was unusable: {error}"}
        finding = Finding("fault", trace.t[-1], details)
        return [stream.outcome.note_health(finding, self.context(stream))]

    def _restart(self, stream: Stream) -> None:
        self._table.clear(stream.row)
        stream.outcome.restart()
