"""How long a device is usually quiet, so that its own rhythm is not taken for a silence."""

import math

from msgspec import Struct

from sensegate.core.settings import StreamSettings

STALL_S = 3.0
LATE = 1.5  # times the usual wait
HEARTBEATS_LATE = 2.5  # so one may be lost
MAX_UPLOAD_S = 300.0  # more at once is a backlog, not a habit
MAX_UNPROVEN_S = 8.0  # of a first long upload, for which a pending decision waits
FIRST_HEARTBEAT_S = 30.0  # the most that one heartbeat alone is taken to promise
WAKING_S = 60.0  # the reports that a sleeping sensor sends together lie within this
MAX_SLEEP_S = 86400.0


class Habit(Struct):
    """An upload is all the messages that come together, much faster than they were sampled."""

    arrived: float = -math.inf
    message_s: float = 0.0  # the time that the latest message covers
    upload_s: float = 0.0  # and the latest upload
    previous_upload_s: float = 0.0
    heartbeat_s: float = 0.0  # between heartbeats
    sleep_s: float = 0.0  # between a slow sensor's reports, if that passes for a silence
    slept_s: float = 0.0  # the latest such time
    woke_t: float = -math.inf

    def in_burst(self, now: float) -> bool:
        """Whether a message that arrives now belongs to the latest upload."""
        return now - self.arrived < self.message_s / 2

    def is_first_upload(self, now: float) -> bool:
        """Whether all that the device has ever sent, a second or more, has come in one burst."""
        return self.in_burst(now) and self.upload_s >= 1 and not self.previous_upload_s

    def note_message(self, span_s: float, now: float) -> None:
        if now - self.arrived >= self.message_s / 2:
            self.previous_upload_s, self.upload_s = self.upload_s, 0.0
        self.arrived, self.message_s, self.upload_s = now, span_s, self.upload_s + span_s

    def note_heartbeat(self, since_previous_s: float, watched_s: float) -> None:
        if not self.heartbeat_s:
            self.heartbeat_s = min(watched_s, FIRST_HEARTBEAT_S)
        elif since_previous_s <= watched_s + 1:  # else a burst or a silence lay between
            # One that is sent early, as before a burst, doesn't make the next one overdue.
            self.heartbeat_s = min(max(since_previous_s, 0.9 * self.heartbeat_s), MAX_UPLOAD_S)

    def note_sleep(self, start: float, end: float) -> None:
        """A slow sensor was quiet for long. Twice in a row makes it a habit."""
        again = start - self.woke_t <= WAKING_S
        self.sleep_s = min(self.slept_s, end - start, MAX_SLEEP_S) if again else 0.0
        self.slept_s, self.woke_t = end - start, end

    def longest_gap_s(self, last_t: float, settings: StreamSettings) -> float:
        """How far apart two samples may be before the time between is a silence."""
        if settings.silence_is_fixed or not (self.heartbeat_s or self.sleep_s):
            return settings.silence_s
        sleep_s = self.sleep_s if last_t - self.woke_t <= WAKING_S else 0.0
        return max(settings.silence_s, HEARTBEATS_LATE * self.heartbeat_s, LATE * sleep_s)

    def silence_s(self, last_t: float, settings: StreamSettings) -> float:
        """How long after its latest message the device counts as silent."""
        upload_s = 0.0 if settings.silence_is_fixed else min(self.upload_s, MAX_UPLOAD_S)
        return max(self.longest_gap_s(last_t, settings), LATE * upload_s)

    def stall_due(self, period_s: float) -> float:
        """When a pending decision stops waiting. One between two uploads would invent an end."""
        if self.upload_s == self.message_s <= MAX_UNPROVEN_S and self.message_s > 2 * period_s:
            return self.arrived + STALL_S + LATE * self.message_s
        proven_s = min(self.upload_s, self.previous_upload_s, MAX_UPLOAD_S)
        usual_s = max(min(self.message_s, MAX_UNPROVEN_S), proven_s, 2 * period_s)
        return self.arrived + STALL_S + LATE * usual_s
