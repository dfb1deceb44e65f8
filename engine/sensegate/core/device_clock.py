"""How a device's stamps relate to Unix time, and whether they keep pace with it."""

import math

from msgspec import Struct

AHEAD_S = 1.5  # a message that is stamped as it is sent may end this far in the future
MAX_BEHIND_S = 90 * 86400.0  # older is a wrong date, not a backlog
PROOF_S = 3.0  # old stamps that keep pace with their arrival for this long are a new clock
JITTER_S = 1.5
CHECK_S = 5.0
# A slow link also makes stamps fall behind, so that has to last longer to be blamed on them.
CHECKS_FOR_FAST, CHECKS_FOR_SLOW = 4, 12
IN_PACE = (0.8, 1.25)  # seconds of stamps to a second of arrivals
WRONG_PACE = (0.05, 3.0)  # beyond these the clock has stopped, or a recording is played fast


class DeviceClock(Struct):
    offset_s: float | None = None  # from its stamps to Unix time; None until it sends one
    previous_s: float = 0.0  # the offset before the latest change
    runaway: bool = False  # its stamps are counted at a wrong rate, so arrival is used instead
    settled: bool = False  # the stream's times keep pace with its arrivals
    checked_at: float = -math.inf
    checked_stamp: float = 0.0
    checked_t: float = 0.0
    paces: list[float] = []
    behind_at: float = -math.inf  # when the latest heartbeat with an old stamp came
    behind_stamp: float = 0.0

    @property
    def offset(self) -> float:
        return self.offset_s or 0.0

    def anchor(self, stamp: float, now: float, trusted: bool) -> float:
        """The offset. A first stamp that can't be Unix time is taken to mean `now`."""
        if self.offset_s is None:
            self.offset_s = 0.0 if trusted or believable(stamp, now) else round(now - stamp, 3)
        return self.offset_s

    def alternatives(self) -> list[float]:
        """The other offsets that a stamp may need: a clock often goes back to what it was."""
        return [each for each in dict.fromkeys((0.0, self.previous_s)) if each != self.offset_s]

    def change(self, offset_s: float) -> None:
        if offset_s != self.offset_s:
            self.previous_s, self.offset_s = self.offset_s or 0.0, offset_s

    def is_set_back(self, stamp: float, now: float) -> bool:
        """Take a heartbeat with an old stamp. Two that keep pace show a new clock."""
        elapsed_s, advanced_s = now - self.behind_at, stamp - self.behind_stamp
        self.behind_at, self.behind_stamp = now, stamp
        return elapsed_s >= PROOF_S and abs(elapsed_s - advanced_s) <= JITTER_S

    def check(self, stamp: float, t: float, now: float) -> None:
        """Every `CHECK_S`: compare the newest stamp, and the time given to it, with arrival."""
        elapsed_s = now - self.checked_at
        pace = (stamp - self.checked_stamp) / elapsed_s
        self.settled = _within(IN_PACE, (t - self.checked_t) / elapsed_s)
        self.checked_at, self.checked_stamp, self.checked_t = now, stamp, t
        if _within(IN_PACE, pace) or not _within(WRONG_PACE, pace):
            self.runaway &= not (_within(IN_PACE, pace) and self.paces == [1.0])
            self.paces = [1.0] if _within(IN_PACE, pace) else []
            return
        alike = [each for each in self.paces if abs(each / pace - 1) < 0.2]
        self.paces = [*alike[-CHECKS_FOR_SLOW:], pace]
        if pace < 1:
            self.runaway |= len(self.paces) >= CHECKS_FOR_SLOW
        elif t > now + AHEAD_S:  # until then, it is a backlog that is catching up
            self.runaway |= len(self.paces) >= CHECKS_FOR_FAST

    def interrupt(self) -> None:
        """Arrivals were held up, so the latest ones say nothing of the clock."""
        self.checked_at, self.settled, self.paces = -math.inf, False, []


def believable(t: float, now: float) -> bool:
    return now - MAX_BEHIND_S <= t <= now + AHEAD_S


def _within(bounds: tuple[float, float], value: float) -> bool:
    return bool(bounds[0] <= value <= bounds[1])
