"""An engine's streams, by what they need next, so that a poll visits only those that need it."""

import math

import numpy as np

from sensegate.core.settings import StreamSettings
from sensegate.core.stream import Stream


class StreamIndex:
    """Call `touch` after each change to a stream."""

    def __init__(self, settings: StreamSettings, evict_after_s: float) -> None:
        self.streams: dict[str, Stream] = {}
        self.idle: dict[str, Stream] = {}  # those that may be evicted, in the order noticed
        self.ready: dict[str, Stream] = {}  # those with work for the model
        self.due = np.full(64, math.inf)  # by row: when each one's next timer is
        self._settings, self._evict_after_s = settings, evict_after_s
        self._by_row: dict[int, Stream] = {}
        self._found_calm: set[tuple[int, int]] = set()  # ready rows, with how many jobs each had
        self._changed: set[str] = set()
        self._restated: set[str] = set()

    def add(self, stream: Stream) -> None:
        if stream.row >= len(self.due):
            self.due = np.append(self.due, np.full(len(self.due), math.inf))
        self.streams[stream.device] = self._by_row[stream.row] = stream

    def remove(self, stream: Stream) -> None:
        del self.streams[stream.device], self._by_row[stream.row], self.idle[stream.device]
        self.due[stream.row] = math.inf
        self._changed.add(stream.device)
        self._restated.add(stream.device)
        if len(self._changed) > 50_000 + 4 * len(self.due):  # nobody is taking them
            self._changed, self._restated = set(), set()

    def touch(self, stream: Stream, *, restated: bool = False) -> None:
        """`restated` if more of its state than its coverage may have changed."""
        intake, device = stream.intake, stream.device
        due = min(intake.due(self._settings), stream.care_due(self._settings))
        if intake.silent and intake.idle and not stream.precious:
            due = min(due, intake.heard + self._evict_after_s)
            self.idle[device] = stream
        else:
            self.idle.pop(device, None)
        self.due[stream.row] = due
        self._changed.add(device)
        coverage = intake.shown_coverage
        if restated or coverage != stream.stated_coverage or not coverage:
            stream.stated_coverage = coverage
            self._restated.add(device)
        if intake.feeder.work:
            self.ready[device] = stream

    def due_by(self, now: float) -> list[Stream]:
        return [self._by_row[row] for row in np.flatnonzero(self.due <= now).tolist()]

    def may_alarm(self) -> bool:
        """Whether an alarm is to be expected from any of the work that is ready."""
        for stream in self.ready.values():
            if (jobs := (stream.row, len(stream.intake.feeder.work))) not in self._found_calm:
                if stream.may_alarm(self._settings):
                    return True
                self._found_calm.add(jobs)
        return False

    def note_all_run(self) -> None:
        self.ready, self._found_calm = {}, set()

    def take_changed(self) -> set[str]:
        changed, self._changed = self._changed, set()
        return changed

    def take_restated(self) -> set[str]:
        restated, self._restated = self._restated, set()
        return restated
