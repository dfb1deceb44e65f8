"""When to read and when to run the model.

Waking up, calling the model and committing each cost more than several messages do, so messages
share them. That changes how soon an event comes, and never what it is. Times are monotonic.
"""

import math

CROWD_PER_S = 80.0  # messages; fewer are read the moment that they come
DONE_WITHIN_S = 0.048  # a message of a crowd is read and decided within this
HURRY_FOR_S = 1.0

COMPANY_PER_S = 8.0  # with fewer messages, waiting would gather no batch
PATIENCE_S = 0.25  # for samples in which no alarm is expected


class Pacing:
    def __init__(self) -> None:
        self._rate = 0.0  # messages a second, over about the last second
        self._read_at = self._next_read_at = self._hurry_until = -math.inf
        self._waiting_since = math.inf

    def rest_s(self, now: float) -> float:
        """How long to leave the sockets alone, so that a batch gathers in them."""
        if self._rate < CROWD_PER_S or now < self._hurry_until:
            return 0.0
        return max(self._next_read_at - now, 0.0)

    def note_read(self, count: int, now: float) -> None:
        self._rate = self._rate * math.exp(self._read_at - now) + count
        self._read_at = now
        if count:
            self._waiting_since = min(self._waiting_since, now)

    def note_done(self, now: float) -> None:
        """The next turn begins soon enough even if it takes twice as long as this one."""
        self._next_read_at = self._read_at + DONE_WITHIN_S - 2 * (now - self._read_at)

    def hurry(self, now: float) -> None:
        """More was waiting than one read gave, so a rest would only let it pile up."""
        self._hurry_until = now + HURRY_FOR_S

    def run_due(self) -> float:
        """Until when samples that press for nothing may wait for others. Past if none wait."""
        waiting = self._waiting_since < math.inf and self._rate >= COMPANY_PER_S
        return self._waiting_since + PATIENCE_S if waiting else -math.inf

    def note_run(self) -> None:
        self._waiting_since = math.inf
