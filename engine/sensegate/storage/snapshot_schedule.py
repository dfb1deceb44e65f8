"""Which streams to save at each commit, and how much of the journal that makes needless.

Streams take turns, at a pace that follows the journal's growth. So no commit is slow, and after a
crash the average stream has only half of the journal to run again.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from sensegate.pipelines.owner import Key

SNAPSHOT_EVERY_S = 600.0  # at least, for a stream that changes
JOURNAL_BYTES = 4_000_000  # a shorter journal is not worth a snapshot
JOURNAL_BYTES_A_STREAM = 40_000  # between two turns; a wearable's snapshot is about as large
STREAMS_A_COMMIT = 8
KEPT_S = 2 * SNAPSHOT_EVERY_S  # a needless entry, for want of others to delete with it
LEAST_TRIM_BYTES, MOST_TRIM_BYTES = 500_000, 1_000_000


class Entry(NamedTuple):
    """One of the journal's."""

    seq: int
    size: int  # in bytes
    t: float


class SnapshotSchedule:
    """Times are the engines'."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.behind = False  # the latest commit has left some of its work to the next
        self._entries = deque(entries)
        self._bytes = sum(entry.size for entry in self._entries)
        self._earned_bytes = 0  # of journal, towards the next stream's turn
        # Each stream's first change since its snapshot, as an entry and a time; oldest first.
        self._unsaved: OrderedDict[Key, tuple[int, float]] = OrderedDict()

    @property
    def unsaved(self) -> list[Key]:
        return list(self._unsaved)

    def note_changed(self, streams: Iterable[Key], seq: int, now: float) -> None:
        for key in streams:
            if key not in self._unsaved:
                self._unsaved[key] = seq, now

    def note_saved(self, streams: Iterable[Key]) -> None:
        for key in streams:
            self._unsaved.pop(key, None)

    def take_turns(self, entry: Entry) -> list[Key]:
        """Take a new entry of the journal, and give the streams to save with it."""
        self._entries.append(entry)
        self._bytes += entry.size
        earned = self._earned_bytes + entry.size if self._bytes > JOURNAL_BYTES else 0
        count, self._earned_bytes = divmod(earned, JOURNAL_BYTES_A_STREAM)
        if self._bytes > longest_journal_bytes(len(self._unsaved)):
            count = STREAMS_A_COMMIT
        first = islice(self._unsaved.items(), STREAMS_A_COMMIT)
        turns = [
            key
            for place, (key, (_, since)) in enumerate(first)
            if place < count or abs(entry.t - since) >= SNAPSHOT_EVERY_S
        ]
        self.behind = len(turns) == STREAMS_A_COMMIT
        return turns

    def take_trim(self, now: float) -> int | None:
        """The last entry to delete, once those that no stream needs are many or old."""
        needed_from, _ = next(iter(self._unsaved.values()), (math.inf, 0.0))
        count = size = 0
        for entry in self._entries:
            if entry.seq >= needed_from or size >= MOST_TRIM_BYTES:
                break
            count, size = count + 1, size + entry.size
        if not count or (size < LEAST_TRIM_BYTES and abs(now - self._entries[0].t) < KEPT_S):
            return None
        self._bytes -= size
        self.behind |= size >= MOST_TRIM_BYTES
        return [self._entries.popleft() for _ in range(count)][-1].seq


def longest_journal_bytes(streams: int) -> int:
    """Past this, as after an overload or a crash, the turns come as fast as they can."""
    return JOURNAL_BYTES + MOST_TRIM_BYTES + JOURNAL_BYTES_A_STREAM * streams
