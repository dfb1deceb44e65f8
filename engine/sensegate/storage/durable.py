"""The pipelines with a store around them: after `commit`, a crash can't undo what was pushed.

It has no network and no clock, so a test can put it through any history. If the disk fails, it
says so in `trouble`, carries on in memory, and saves everything once it can.
"""

import logging
import math
import sqlite3
from collections import deque
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from sensegate.core.engine import Engine
from sensegate.core.events import Command
from sensegate.core.examples import Example
from sensegate.core.packing import pack, unpack
from sensegate.core.samples import Samples
from sensegate.pipelines.outbox import Outbox
from sensegate.pipelines.owner import Key, Layout, Pipelines
from sensegate.pipelines.retired import is_of_incident
from sensegate.storage.history_clock import HistoryClock
from sensegate.storage.journal import Commanded, Excused, Group, Pushed, Record
from sensegate.storage.recovery import Recovered, recover
from sensegate.storage.snapshot_schedule import Entry, SnapshotSchedule
from sensegate.storage.store import FILE_NAME, Change, Store, Stored, is_damage, set_aside

PRUNE_EVERY_S = 600.0
RETRY_S = 15.0
RECEIPTS = 2048  # more than a broker has in flight
MAX_UNSAVED_EVENTS = 20_000
MAX_UNSAVED_EXAMPLES = 1_000

log = logging.getLogger(__name__)


class DurablePipelines(Pipelines):
    def __init__(self, folder: Path, engines: dict[str, Engine], history_s: float) -> None:
        super().__init__(engines)
        self.history_s = history_s
        self.trouble: str | None = None  # why nothing is being saved
        self.set_aside: Path | None = None  # where a damaged store went
        self._folder = folder
        self._store: Store | None = None
        self._records: list[Record] = []
        self._new_receipts: list[int] = []
        self._change = Change()
        self._save_now: set[Key] = set()
        self._retry_at = -math.inf
        self._suspect: Exception | None = None  # why the file must not be written to

        found = self._open()
        self.polled, self.subscriptions = found.polled, found.subscriptions
        self.outbox, self.retired, self.layouts = Outbox(found.outbox), found.retired, found.layouts
        self._clock = HistoryClock(found.clock_offset_s)
        self._receipts = deque(found.receipts, RECEIPTS)
        self._seq, self._prune_at = found.seq, found.polled + PRUNE_EVERY_S
        self._schedule = SnapshotSchedule(found.entries)
        for key, seq in sorted(found.streams.items(), key=lambda stream: stream[1]):
            self._schedule.note_changed([key], seq, found.polled)
        self._change.examples = [_kept(unpack(each, Example)) for each in found.examples]
        self._touched.update(found.streams)  # even one that is gone may have a retained state
        if found.damage:
            self._fail(found.damage, damaged=True)

    @property
    def dirty(self) -> bool:
        return bool(
            self._records
            or self._change.notes
            or self._schedule.behind
            or self.outbox.has_confirmed
            or self.trouble
        )

    def push(self, pipeline: str, device: str, samples: Samples, now: float) -> None:
        engine = self.engines[pipeline]
        try:
            super().push(pipeline, device, samples, now)
        finally:
            # Even a refused message may have added its device.
            if device in engine and engine.wants(device, samples):
                used = engine.settings.used_channels
                self._records.append(Pushed.of(pipeline, device, now, samples, used))

    def command(self, pipeline: str, device: str, command: Command, now: float) -> None:
        super().command(pipeline, device, command, now)
        self._records.append(Commanded(pipeline, device, now, command))
        self._save_now.add((pipeline, device))

    def excuse(self, now: float, clock_step_s: float = 0.0, *, busy_s: float = 0.0) -> None:
        self._records.append(Excused(self.polled, now, clock_step_s, busy_s))
        before, gap_s = self.polled, now - self.polled
        super().excuse(now, clock_step_s, busy_s=busy_s)
        self._clock.skip(before, now, self.history_s)
        self._note("clock_offset_s", self._clock.offset_s)
        if gap_s < 0:  # or these would wait for the clock to catch up
            self._prune_at, self._retry_at = self._prune_at + gap_s, self._retry_at + gap_s

    def is_repeat(self, receipt: int, redelivered: bool) -> bool:
        """For messages with no stamp to tell by: whether this one was committed before a crash."""
        if redelivered and receipt in self._receipts:
            return True
        self._receipts.append(receipt)
        self._new_receipts.append(receipt)
        return False

    def note_subscriptions(self, subscriptions: list[list[str]]) -> None:
        """A broker's session keeps old filters, so they are remembered until they are undone."""
        self.subscriptions = subscriptions
        self._note("subscriptions", subscriptions)

    def note_layouts(self, layouts: list[Layout]) -> None:
        super().note_layouts(layouts)
        self._note("layouts", layouts)

    def commit(self, *, everything: bool = False) -> None:
        """Save what has happened, in one transaction, and let its events out."""
        self.poll(self.polled)
        self._seq += 1
        self._gather()
        records, receipts = self._records, self._new_receipts
        self._records, self._new_receipts = [], []
        try:
            if self.trouble is None and not everything:
                self._append(pack(Group(records, self.polled, receipts)))
            elif everything or self.polled >= self._retry_at:
                self._save_everything()
        except (sqlite3.Error, OSError) as error:
            self._fail(error)
        del self._change.events[:-MAX_UNSAVED_EVENTS]
        del self._change.examples[:-MAX_UNSAVED_EXAMPLES]

    def replace(self, engines: dict[str, Engine]) -> None:
        self.commit(everything=True)
        super().replace(engines)
        self.commit(everything=True)

    def close(self) -> None:
        self.commit(everything=True)
        if self._store:
            self._store.close()

    def _open(self) -> Recovered:
        try:
            self._store = Store(self._folder)
            return recover(self._store, self.engines)
        except (sqlite3.Error, OSError) as error:
            self._fail(error)
        if not (self._folder / FILE_NAME).is_file():
            return Recovered()
        try:
            with closing(Store(self._folder, read_only=True)) as store:
                return recover(store, self.engines)
        except (sqlite3.Error, OSError) as error:
            return Recovered(damage=error)  # what was never read must not be overwritten

    def _note(self, name: str, value: object) -> None:
        self._change.notes[name] = pack(value)

    def _inherit(self, engine: Engine, device: str) -> bool:
        if inherited := super()._inherit(engine, device):
            self._save_now.add((engine.pipeline, device))
        return inherited

    def _gather(self) -> None:
        """Add what the engines have done to the next transaction."""
        events, examples, streams = self.take_changes()
        self._schedule.note_changed(streams, self._seq, self.polled)
        # Under another config or release, the journal might not lead to the same alarms.
        self._save_now |= {(e.pipeline, e.device) for e in events if is_of_incident(e)}
        change = self._change
        change.events += [(event, self._clock.read(self.polled)) for event in events]
        change.examples += map(_kept, examples)
        change.queued = {event.id: pack(event) for event in self.outbox.add(events)}
        change.delivered = self.outbox.take_confirmed()

    def _append(self, entry: bytes) -> None:
        self._change.entry = self._seq, entry
        turns = self._schedule.take_turns(Entry(self._seq, len(entry), self.polled))
        self._write([*{*turns, *self._save_now}], self._schedule.take_trim(self.polled))
        if self.polled >= self._prune_at:
            self._prune()

    def _save_everything(self) -> None:
        if self._suspect:
            self._set_aside()
        if self._store is None:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._store = Store(self._folder)
            self._schedule.note_changed(self.streams(), self._seq, self.polled)
            self.note_subscriptions(self.subscriptions)
            self.note_layouts(self.layouts)
            self._note("clock_offset_s", self._clock.offset_s)
        self._change.entry, self._change.whole_outbox = None, True
        self._write(self._schedule.unsaved, self._seq)
        self._schedule = SnapshotSchedule()
        self._prune()
        if self.trouble:
            log.warning("the store is being written again")
        self.trouble = None

    def _write(self, streams: list[Key], trim_through: int | None) -> None:
        assert self._store
        change = self._change
        change.streams, change.trim_through = list(self._snapshots(streams)), trim_through
        if change.whole_outbox:
            change.queued = {event.id: pack(event) for event in self.outbox}
        if trim_through is not None:
            self._note("mark", (self._seq, self.polled, list(self._receipts)))
        self._store.write(change)
        self._change = Change()
        self._schedule.note_saved(streams)
        self._save_now.clear()

    def _prune(self) -> None:
        assert self._store
        self._prune_at = self.polled + PRUNE_EVERY_S
        if self._clock.is_steady(self.polled):
            self._store.prune(self._clock.read(self.polled) - self.history_s)

    def _snapshots(self, keys: list[Key]) -> Iterable[Stored]:
        engines = self.all_engines
        for pipeline, device in keys:
            known = device in engines.get(pipeline, ())
            snapshot = engines[pipeline].snapshot(device) if known else None
            yield Stored(pipeline, device, self._seq, snapshot)

    def _fail(self, error: Exception, *, damaged: bool = False) -> None:
        self.trouble = f"the store can't be written: {error}"
        self._retry_at, self._change.streams = self.polled + RETRY_S, []
        self._suspect = error if damaged or is_damage(error) else self._suspect
        if not (self._suspect and self._try_setting_aside()):  # before a close, which writes to it
            log.error("%s; events still go out, but a crash would lose state", self.trouble)
        if self._store:
            self._store.close()
        self._store = None

    def _try_setting_aside(self) -> bool:
        with suppress(OSError):
            self._set_aside()
            self._retry_at = -math.inf
        return self._suspect is None

    def _set_aside(self) -> None:
        self.set_aside = set_aside(self._folder)
        log.error("the store is damaged (%s); it is now in %s", self._suspect, self.set_aside)
        self._suspect = None


def _kept(example: Example) -> tuple[str, bool, bytes]:
    return example.event.id, example.confirmed is not None, pack(example)
