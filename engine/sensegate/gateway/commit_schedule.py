"""When the next commit is due. Each one writes whole disk pages, so messages share them.

A QoS 1 message can wait, because the broker keeps it until we acknowledge it. But a broker stops
sending at some number of unacknowledged messages and doesn't say which, and that would delay an
alarm. So messages wait long only while they are fewer than the broker has been seen to allow.
"""

import math
from collections.abc import Sequence

from sensegate.mqtt.packets import Delivery

MOST_UNACKNOWLEDGED = 15  # brokers allow about 20 by default
FULL_READ = 10  # messages; a smaller read is not all that a broker allows
HOLD_S = 15.0
HURRY_S = 0.25  # when the broker may be waiting for us
TRIAL_S = 2.0  # to see whether it will send one more
TRIAL_EVERY_S = 600.0  # after it didn't
UNPROTECTED_S = 2.0  # for what a crash would lose, such as a message at QoS 0


class _Unacknowledged:
    """The QoS 1 messages of one connection that have not been committed."""

    def __init__(self) -> None:
        self._count = self._most_seen = 0
        self._first_at = self._last_at = 0.0
        self._trial_at = -math.inf

    def add(self, count: int, now: float) -> bool:
        self._first_at, self._last_at = self._first_at if self._count else now, now
        self._count += count
        stopped_again = count >= FULL_READ and self._count == self._most_seen
        self._most_seen = max(self._most_seen, self._count)
        return stopped_again

    def due(self) -> float:
        if not self._count:
            return math.inf
        if self._count >= MOST_UNACKNOWLEDGED:
            return -math.inf
        latest = self._first_at + HOLD_S
        if self._count < self._most_seen:
            return latest
        on_trial = self._last_at >= self._trial_at
        return min(self._last_at + (TRIAL_S if on_trial else HURRY_S), latest)

    def clear(self, now: float) -> None:
        if 0 < self._count == self._most_seen and now >= self._last_at + TRIAL_S:
            self._trial_at = now + TRIAL_EVERY_S
        self._count = 0


class CommitSchedule:
    """Times are from a monotonic clock. An event or a command is committed at once regardless."""

    def __init__(self, connections: int) -> None:
        self._unacknowledged = [_Unacknowledged() for _ in range(connections)]
        self._unprotected_at = self._dirty_at = math.inf

    def received(self, connection: int, messages: Sequence[Delivery], now: float) -> bool:
        """Says whether the broker seems to have stopped at its limit, with more to send."""
        count = sum([bool(message.mid) for message in messages])
        if count < len(messages):
            self._unprotected_at = min(self._unprotected_at, now)
        return count > 0 and self._unacknowledged[connection].add(count, now)

    def dirtied(self, now: float) -> None:
        """Say that the store has something to write."""
        self._dirty_at = min(self._dirty_at, now)

    def due(self) -> float:
        held = min(each.due() for each in self._unacknowledged)
        if held == math.inf:
            return self._dirty_at + UNPROTECTED_S
        return min(held, self._unprotected_at + UNPROTECTED_S)

    def committed(self, now: float) -> None:
        self._unprotected_at = self._dirty_at = math.inf
        for each in self._unacknowledged:
            each.clear(now)
