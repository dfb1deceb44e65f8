"""Puts dated runs in their places: in the live stream, or in a hole that it has left behind."""

import math

import numpy as np
from msgspec import Struct, field

from sensegate.core.backfill import Backfill
from sensegate.core.device_clock import AHEAD_S
from sensegate.core.habit import Habit
from sensegate.core.reordering import HOLE, MAX_WAIT_S, ReorderQueue
from sensegate.core.runs import SAME_S, Dropped, Run
from sensegate.core.settings import StreamSettings

NETWORK_S = 0.75  # a message that arrives within this of its turn carries on the stream
JITTER_S = 0.45  # an arrival that is off by less moves nothing
BURST_S = 10.0  # between two reports of a backlog
SKEW_S = 15 * 60.0  # between the clocks of one room's sensors
RECENT_HOLE_S = 60.0
OVERLAP_S = 0.1  # of stamps that are given one by one; less is cut off, and is no step back
FAST_PLAY_S = 15 * 60.0  # how far a recording that is sent at once may skip into the future
PLAYED_FAST_S = 5.0  # a stream that is this far ahead is such a recording
LEAD_IN_S = 60.0  # how far a burst may reach back behind the latest heartbeat


class Sequencer(Struct):
    queue: ReorderQueue = field(default_factory=ReorderQueue)
    backfill: Backfill = field(default_factory=Backfill)
    habit: Habit = field(default_factory=Habit)
    origin: float = math.inf  # the first time released
    heartbeat_t: float = -math.inf
    backlog: bool = False  # the gateway was away, so an unstamped report need not be recent

    @property
    def newest(self) -> float:
        """The latest time that a sample or a heartbeat has reached."""
        return max(self.queue.tip, self.heartbeat_t)

    def has_room(
        self, run: Run, offset_s: float, agrees: bool | None, settings: StreamSettings
    ) -> bool:
        """Whether a run can join the live stream under this offset.

        `agrees` says whether it matches what was seen under its stamps, if anything tells.
        """
        first, last, queue = run.first + offset_s, run.last + offset_s, self.queue
        follows = first - queue.tip <= HOLE * queue.period_s + run.slack_s
        if last > run.arrived + AHEAD_S and not follows:
            if self.is_future(last, run.arrived, settings):
                return False
        elif last < self.heartbeat_t - LEAD_IN_S:
            return False
        if first > queue.tip + SAME_S:
            return True
        if settings.slow:
            in_step = last > queue.head - settings.silence_s
            return in_step and bool(queue.adds_reports(run.t + offset_s, run.values).any())
        if queue.is_free(first + min(run.slack_s or OVERLAP_S, last - first), last - run.slack_s):
            return True
        return agrees is not False and last > queue.head + SAME_S

    def is_future(self, t: float, now: float, settings: StreamSettings) -> bool:
        """A recording that is sent faster than it was made gets ahead, and keeps its spacing."""
        newest = self.newest
        # A lone report covers no time, so only its stamp can show that it is part of an upload.
        first_reports = settings.slow and bool(self.queue.waiting) and not self.queue.period_s
        at_once = first_reports or self.habit.is_first_upload(now)
        played_fast = at_once or newest > now + PLAYED_FAST_S
        reach = max(newest, now) + max(FAST_PLAY_S, newest - now) if played_fast else now + AHEAD_S
        return t > reach and not settings.trust_clock

    def is_squeezed(self, run: Run, offset_s: float) -> bool:
        """Whether a run is part of a backlog whose every sample was stamped as it was sent."""
        queue, count, first = self.queue, len(run.t), run.first + offset_s
        hole_s = (queue.waiting[0].first if queue.waiting else first) - queue.head
        if not (1 < hole_s < math.inf or queue.pulled) or abs(run.arrived - first) > NETWORK_S:
            return False
        spacing_s = (run.last - run.first) / (count - 1) if count > 1 else first - queue.tip
        spread = bool(queue.waiting and queue.waiting[-1].period_s)  # and so a little ahead
        return -NETWORK_S * spread <= spacing_s < queue.period_s / 4

    def is_filling(self, now: float) -> bool:
        """Whether a backlog is moving into its hole, which would measure as a faster rate."""
        queue = self.queue
        began = queue.head > -math.inf
        return queue.pulled and began and now < queue.waiting[0].arrived + MAX_WAIT_S

    def offset_into_skip(self, runs: list[Run], live: Run) -> float | None:
        """What puts some runs between the newest sample and a live run, if they just fill that."""
        tip, period_s = self.queue.tip, self.queue.period_s
        spare_s = live.first - tip - 2 * period_s - (runs[-1].last - runs[0].first)
        return (
            tip + period_s - runs[0].first if abs(spare_s) <= period_s / 2 + live.slack_s else None
        )

    def place(self, runs: list[Run], claimed: float, settings: StreamSettings) -> float:
        """The time for the last sample of new runs, whose stamps wrongly put it at `claimed`."""
        span_s, now, habit = runs[-1].last - runs[0].first, runs[-1].arrived, self.habit
        period_s = runs[0].period_s or self.queue.period_s or 1 / settings.manifest.rate_hz
        head, waiting = self.queue.head, self.queue.waiting
        filled_to = head + period_s + span_s
        if waiting and head - span_s < claimed - span_s <= head and filled_to < waiting[0].first:
            return filled_to  # it overlaps the part of a backlog that came before it
        unbroken = runs[0].arrived - habit.arrived <= habit.message_s + NETWORK_S
        if self._has_paused(span_s + period_s, now) and not (
            unbroken and self.queue.tip > -math.inf
        ):
            return now
        limit = claimed if abs(claimed - now) <= AHEAD_S + span_s else now
        return self._make_room(span_s + period_s, period_s, limit, 0.0, now)

    def carry_on(self, run: Run, first: float, last: float, settings: StreamSettings) -> None:
        """Take a run that is known to follow the live stream."""
        self.queue.move_head(run, first, last)
        self.habit.note_message(last - first + self.queue.period_s, run.arrived)
        self.backfill.extend(run, first, last, settings)

    def accept(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """Take a dated run, and give what the live stream gains."""
        queue, first, last = self.queue, run.t.item(0), run.t.item(-1)
        period_s = run.period_s or queue.period_s or min(abs(first - queue.tip), 0.1)
        self.habit.note_message(last - first + period_s, run.arrived)
        if first < queue.head - run.slack_s and not settings.slow:
            late = run.t <= queue.head
            self.accept_late(run.part(late), dropped)
            if not len((run := run.part(~late)).t):
                return []
        return self._note(queue.add(run, settings, dropped), settings)

    def accept_late(self, run: Run, dropped: Dropped) -> None:
        """Keep the samples that lie in holes, to be judged. The others have been seen."""
        period_s = run.period_s or self.queue.period_s
        filled = self.backfill.fill(run, period_s, run.arrived) if len(run.t) else 0
        dropped["repeated_or_late"] += len(run.t) - filled

    def accept_by_arrival(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """Date a waveform's run near its arrival, but evenly: a network delivers in bursts."""
        now, queue, count, period_s = run.arrived, self.queue, len(run.t), run.period_s
        run.slack_s = 0.0
        if not period_s:
            run.retime(np.array([max(now, queue.tip + 5 * SAME_S)]))
            return self.accept(run, settings, dropped)
        length_s, end = count * period_s, now
        on_time = abs(now - queue.head - length_s) <= JITTER_S
        if not queue.waiting and on_time and length_s < settings.lead_in_s:
            queue.lay(run, queue.head)
            self.carry_on(run, run.first, run.last, settings)
            return [run]
        if not self._has_paused(length_s, now):
            end = self._make_room(length_s, period_s, now, JITTER_S, now)
        if abs(end - queue.tip - length_s) > SAME_S:
            run.retime(end - np.arange(count - 1, -1, -1) * period_s)
        elif abs(now - end) <= JITTER_S or queue.waiting or self.habit.in_burst(now):
            queue.lay(run, queue.tip)
        else:
            queue.lay(run, queue.tip, stretch_s=(now - end) / 2)
        released = self.accept(run, settings, dropped)
        if queue.head == -math.inf and length_s > settings.reorder_s:
            released += self.release(math.inf, settings, dropped)  # it is a backlog by itself
        return released

    def accept_report(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """Date a slow sensor's run by its arrival, or a backlog of them by the usual period."""
        now, queue = run.arrived, self.queue
        self.backlog &= now - self.habit.arrived < min(BURST_S, queue.period_s)
        released = self.release(math.inf, settings, dropped)
        span_s = run.last - run.first
        t = min(queue.head + queue.period_s + span_s, now) if self.backlog else now
        if queue.head - t > SKEW_S:
            self.start_over()
        run.t = run.t - run.first + max(t - span_s, queue.head + run.period_s)
        queue.channel_t = np.minimum(queue.channel_t, run.first - 1)  # none of it is a repeat
        if not len(queue.channel_t):
            queue.channel_t = np.full(run.values.shape[1], -np.inf)
        released += self.accept(run, settings, dropped)
        return released + self.release(math.inf, settings, dropped)

    def release(self, now: float, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        return self._note(self.queue.release(now, settings, dropped), settings)

    def start_over(self) -> None:
        """The times to come need not follow those so far."""
        old = self.queue
        self.queue = ReorderQueue(
            period_s=old.period_s, waiting=old.waiting, waiting_samples=old.waiting_samples
        )
        self.backfill.start_over()
        self.origin = math.inf

    def excuse(self, now: float, away_s: float) -> None:
        self.queue.delay(away_s, now)
        self.backlog, self.habit.arrived = True, min(self.habit.arrived + away_s, now)

    def _has_paused(self, length_s: float, now: float) -> bool:
        """Whether samples that arrive now are too few to have followed the newest one."""
        return self.queue.tip + length_s < now - NETWORK_S

    def _make_room(
        self, length_s: float, period_s: float, limit: float, jitter_s: float, now: float
    ) -> float:
        """The end of new samples that follow the newest one.

        If they would end after `limit`, they are a backlog, which belongs in the latest hole.
        """
        queue = self.queue
        if (excess_s := queue.tip + length_s - limit) > jitter_s:
            excess_s = queue.pull_back(excess_s, period_s, now)
        if excess_s > 0 and queue.tip + length_s > now + AHEAD_S and self.habit.in_burst(now):
            start, end = self.backfill.holes[-1] if self.backfill.holes else (-math.inf, -math.inf)
            if start > -math.inf and start + length_s < end > queue.head - RECENT_HOLE_S:
                return start + length_s
        return queue.tip + length_s

    def _note(self, released: list[Run], settings: StreamSettings) -> list[Run]:
        if released and self.origin == math.inf:
            self.origin = released[0].first
        if not settings.slow:
            for run in released:
                self.backfill.note(run, self.queue.period_s, settings)
        return released
