"""How long the gateway has failed to keep up, so that it is not taken for the devices' stall."""

PAUSE_S = 0.5  # between two reads, apart from waiting for messages
OVERLOAD_S = 1.0
IDLE_SHARE = 0.1
LONGEST_OVERLOAD_S = 60.0  # then timers run again, or a dead device would never be noticed


class Pauses:
    """Counts a stop, a slow disk, and an overload by alarms' messages. Times are monotonic."""

    def __init__(self, now: float) -> None:
        self._read_at = self._second_began = self._kept_up_at = now
        self._waited_s = self._idle_s = 0.0

    def note_wait(self, began: float, now: float, longest_s: float) -> None:
        """A wait that took longer than was asked was a stop."""
        self._waited_s += min(now - began, longest_s)

    def note_kept_up(self, now: float) -> None:
        """A read took all the alarms' messages that were waiting."""
        self._kept_up_at = self._second_began = now
        self._idle_s = 0.0

    def take_busy_s(self, now: float) -> float:
        """Call it at each read. Gives the time that the timers should not count, if any."""
        paused_s = now - self._read_at - self._waited_s
        self._idle_s += self._waited_s
        self._read_at, self._waited_s = now, 0.0
        elapsed_s, idle_s = now - self._second_began, self._idle_s
        if paused_s < PAUSE_S and elapsed_s < OVERLOAD_S:
            return 0.0
        self._second_began, self._idle_s = now, 0.0
        if paused_s >= PAUSE_S:
            return paused_s
        if idle_s > IDLE_SHARE * elapsed_s:
            self._kept_up_at = now
            return 0.0
        return elapsed_s if now - self._kept_up_at <= LONGEST_OVERLOAD_S else 0.0
