"""From a store's snapshots and journal, back to the engines as they were at its last commit."""

import math
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from sensegate.core.engine import Engine
from sensegate.core.events import Event
from sensegate.core.packing import unpack
from sensegate.errors import RefusedError
from sensegate.pipelines.owner import Key, Layout, Pipelines
from sensegate.pipelines.retired import stand_in
from sensegate.storage.journal import Commanded, Excused, Group, Record
from sensegate.storage.snapshot_schedule import Entry
from sensegate.storage.store import DamagedError, Store

REPLAY_BATCH = 2000  # records between polls


@dataclass
class Recovered:
    seq: int = 0
    polled: float = -math.inf
    entries: list[Entry] = field(default_factory=list)
    receipts: list[int] = field(default_factory=list)
    outbox: list[Event] = field(default_factory=list)
    examples: list[bytes] = field(default_factory=list)  # read only from a damaged store
    subscriptions: list[list[str]] = field(default_factory=list)
    layouts: list[Layout] = field(default_factory=list)
    clock_offset_s: float = 0.0
    retired: dict[str, Engine] = field(default_factory=dict)
    # Those restored or replayed, with the first entry that their stored snapshots lack.
    streams: dict[Key, int] = field(default_factory=dict)
    damage: Exception | None = None

    @contextmanager
    def salvaging(self) -> Iterator[None]:
        """One bad row must not cost every other device its latched alarm."""
        try:
            yield
        except (DamagedError, sqlite3.DatabaseError) as error:
            self.damage = self.damage or error


def recover(store: Store, engines: dict[str, Engine]) -> Recovered:
    found = Recovered()
    with found.salvaging():
        store.verify()
    with found.salvaging():
        if mark := store.note("mark"):
            found.seq, found.polled, found.receipts = unpack(mark, tuple[int, float, list[int]])
        if subscriptions := store.note("subscriptions"):
            found.subscriptions = unpack(subscriptions, list[list[str]])
        if layouts := store.note("layouts"):
            found.layouts = unpack(layouts, list[Layout])
        if offset := store.note("clock_offset_s"):
            found.clock_offset_s = unpack(offset, float)
    with found.salvaging():
        found.outbox = store.outbox()
    with found.salvaging():
        _Replay(store, engines, found).run()
    if found.damage:
        with found.salvaging():
            found.examples = store.examples()
    return found


class _Replay:
    """Streams are saved a few at a time, so each rejoins at its own place in the journal.

    The events that come out again are dropped: each was stored together with its cause.
    """

    def __init__(self, store: Store, engines: dict[str, Engine], found: Recovered) -> None:
        self._store, self._pipelines, self._found = store, Pipelines(engines), found
        self._ahead = deque(store.streams())
        found.retired = self._pipelines.retired
        self._absent = {(pipeline, device) for pipeline, device, _ in self._ahead}

    def run(self) -> None:
        found, unpolled = self._found, 0
        with found.salvaging():
            for seq, entry in self._store.journal():
                self._rejoin(before=seq)
                group = unpack(entry, Group)
                for record in filter(self._is_wanted, group.records):
                    unpolled += 1
                    with suppress(Exception):  # as the router did, or no start would succeed
                        self._redo(record)
                found.seq, found.polled = max(found.seq, seq), group.polled
                found.receipts += group.receipts
                found.entries.append(Entry(seq, len(entry), group.polled))
                if unpolled > REPLAY_BATCH:
                    unpolled = 0
                    self._pipelines.poll(group.polled)
                    self._pipelines.take_changes()
        self._rejoin(before=math.inf)
        self._pipelines.poll(found.polled)

    def _rejoin(self, before: float) -> None:
        while self._ahead and self._ahead[0][2] < before:
            pipeline, device, seq = self._ahead.popleft()
            self._absent.remove((pipeline, device))
            self._found.seq = max(self._found.seq, seq)
            self._found.streams[pipeline, device] = seq + 1
            with self._found.salvaging():
                self._restore(pipeline, device)

    def _restore(self, pipeline: str, device: str) -> None:
        if snapshot := self._store.snapshot(pipeline, device):
            try:
                self._pipelines.restore_stream(pipeline, device, snapshot)
            except RefusedError as error:
                raise DamagedError(str(error)) from error

    def _is_wanted(self, record: Record) -> bool:
        """A stream's snapshot has all that was done to it before."""
        return isinstance(record, Excused) or (record.pipeline, record.device) not in self._absent

    def _redo(self, record: Record) -> None:
        pipelines = self._pipelines
        if isinstance(record, Excused):
            pipelines.poll(record.polled)
            pipelines.excuse(record.now, record.clock_step_s, busy_s=record.busy_s)
            return
        key = record.pipeline, record.device
        self._found.streams.setdefault(key, 0)
        if record.pipeline not in pipelines.all_engines:
            pipelines.retired[record.pipeline] = stand_in(record.pipeline)
        if isinstance(record, Commanded):
            pipelines.command(*key, record.command, record.now)
        else:
            pipelines.push(*key, record.samples(), record.now)
