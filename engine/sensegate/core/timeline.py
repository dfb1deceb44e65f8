"""One device's messages, to samples that are dated, in order and never repeated.

A stamp is believed if it puts its samples where there is room: after the newest sample or in a
hole, and not in the future. New values with any other stamp, or with none, are dated by their
arrival. `docs/time.md` has the rules.
"""

import math

import numpy as np
from msgspec import Struct, field

from sensegate.core.device_clock import AHEAD_S, CHECK_S, DeviceClock, believable
from sensegate.core.habit import MAX_UNPROVEN_S
from sensegate.core.rate_meter import RateMeter
from sensegate.core.reordering import HOLE, MAX_WAIT_S
from sensegate.core.runs import SAME_S, Dropped, Run, cut, is_rising
from sensegate.core.seen_samples import SeenSamples, repeated_rows
from sensegate.core.sequencer import LEAD_IN_S, NETWORK_S, Sequencer
from sensegate.core.settings import StreamSettings
from sensegate.core.strays import Strays

JITTER_S = 0.02  # of a stamp; more needs a closer look
SQUEEZE = 0.05  # of each message, while the stream is ahead of its arrival
MAX_SQUEEZED_S = 5.0  # further ahead, it starts again
OTHER_CLOCK_S = 600.0  # before a stream's start; a stamp that is nearer is merely late
NEARBY_RUNS = 32  # waiting or stray ones that a possible repeat is compared with


class Timeline(Struct):
    clock: DeviceClock = field(default_factory=DeviceClock)
    meter: RateMeter = field(default_factory=RateMeter)
    seen: SeenSamples = field(default_factory=SeenSamples)
    strays: Strays = field(default_factory=Strays)
    stream: Sequencer = field(default_factory=Sequencer)

    def push(self, message: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """Take a message under the device's stamps, and give what the live stream gains."""
        if not settings.slow and self._carry_on(message, settings):
            return [message]
        runs = cut(message, settings, dropped)
        if len(runs) > 1 and not settings.trust_clock:
            runs = self._without_wild(runs, dropped)
        self.clock.anchor(runs[-1].last, message.arrived, settings.trust_clock)
        return [each for run in runs for each in self._push(run, settings, dropped)]

    def push_unstamped(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        if settings.slow:
            return self.stream.accept_report(run, settings, dropped)
        now, stream = run.arrived, self.stream
        run.period_s = self.meter.by_arrival(
            now, len(run.t), run.period_s, self.stream.is_filling(now)
        )
        if now - self.clock.checked_at >= CHECK_S and stream.queue.tip > -math.inf:
            self._check_clock(run.last if self.clock.runaway else now, stream.queue.tip, now)
        released = []
        if self.clock.settled and stream.queue.tip > now + MAX_SQUEEZED_S:
            released = self._start_over(settings, dropped)
        return released + stream.accept_by_arrival(run, settings, dropped)

    def date_heartbeat(self, stamp: float | None, now: float, settings: StreamSettings) -> float:
        """A heartbeat's time. It can show a change of clock, as samples do."""
        if stamp is None:
            return now
        clock, queue = self.clock, self.stream.queue
        t = stamp + clock.anchor(stamp, now, settings.trust_clock)
        if t < max(self.stream.heartbeat_t, queue.head - LEAD_IN_S):
            changed = clock.is_set_back(stamp, now)
        else:
            changed = self.stream.is_future(t, now, settings)
        if changed and not settings.trust_clock:
            clock.change(0.0 if abs(now - stamp) <= AHEAD_S else now - stamp)
        return stamp + clock.offset

    def remember_alarm(self, t: float) -> None:
        """Know the samples around an alarm for repeats, however much later they come again."""
        self.seen.pin(t)

    def due(self, settings: StreamSettings) -> float:
        """When `release` has more to give without another message."""
        due = self.stream.queue.due(settings)
        return min(due, self._strays_due(settings)) if self.strays.runs else due

    def release(self, now: float, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        released = self.stream.release(now, settings, dropped)
        if not self.strays.runs or now < self._strays_due(settings):
            return released
        # Neither the live stream nor the strays have gone on.
        if not self._are_strays_new():
            return released + self._settle_strays(None, settings, dropped)
        own_dates = not self.strays.contradictions
        return released + self._change_clock(self.strays.take(), own_dates, settings, dropped)

    def excuse(self, now: float, away_s: float) -> None:
        """Nothing was read for `away_s`, which says nothing of the device."""
        self.stream.excuse(now, away_s)
        self.strays.delay(now)
        self.meter.interrupt()
        self.clock.interrupt()

    def follow_gateway_clock(self, step_s: float) -> bool:
        """That clock has jumped. Says whether this stream is dated by it, and so jumps too."""
        if self.clock.offset_s == 0:
            return False
        if self.clock.offset_s:
            self.clock.offset_s += step_s
        for run in self.stream.queue.waiting:
            run.shift(step_s)
        self.stream.heartbeat_t += step_s
        self.stream.start_over()
        return True

    def _carry_on(self, run: Run, settings: StreamSettings) -> bool:
        """A shortcut for the usual case: a waveform's run that begins where the last one ended."""
        clock, stream, t, now = self.clock, self.stream, run.t, run.arrived
        stamp, last_stamp, offset_s = t.item(0), t.item(-1), clock.offset_s or 0.0
        if not (
            stamp > self.seen.newest + SAME_S
            and last_stamp + offset_s <= now + AHEAD_S
            and last_stamp - stamp < settings.lead_in_s
            and not (stream.queue.waiting or self.strays.runs or clock.runaway)
        ):
            return False
        gap_s = stamp + offset_s - stream.queue.head
        if run.period_s:
            is_jitter = abs(gap_s - run.period_s) < min(JITTER_S, run.period_s * len(t) / 4)
            follows = is_jitter and self.meter.confirm(run, stamp)
        else:
            follows = SAME_S < gap_s <= HOLE * stream.queue.period_s and is_rising(t)
        if not follows:
            return False
        if run.period_s and not -SAME_S < gap_s - run.period_s < SAME_S:
            stream.queue.lay(run, stream.queue.head)
        elif offset_s:
            run.shift(offset_s)
        first, last = run.t.item(0), run.t.item(-1)
        if now - clock.checked_at >= CHECK_S and not settings.trust_clock:
            self._check_clock(last_stamp, last, now)
        self.seen.add(last_stamp, last, run.values)
        stream.carry_on(run, first, last, settings)
        return True

    def _push(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        agrees = None  # with what was seen under its stamps; None if nothing tells
        if run.period_s and not settings.slow:
            run.slack_s = min(0.45 * len(run.t) * run.period_s, 0.2, 0.03 + 3 * self.meter.jitter_s)
        if run.t.item(0) <= self.seen.newest + SAME_S and not settings.slow:
            run, agrees = self._without_repeats(run, dropped)
            if not len(run.t):
                return []
        one_by_one = not (run.period_s or settings.slow)
        if self.clock.runaway or (one_by_one and self.stream.is_squeezed(run, self.clock.offset)):
            return self._ignore_stamps(run, settings, dropped)
        if run.slack_s and not agrees:
            filling = self.stream.is_filling(run.arrived)
            period_s = self.meter.by_stamp(run, filling)
            if period_s != run.period_s:
                run.retime(run.first + np.arange(len(run.t)) * period_s)
                run.period_s = period_s
        return self._date(run, agrees, settings, dropped)

    def _date(
        self, run: Run, agrees: bool | None, settings: StreamSettings, dropped: Dropped
    ) -> list[Run]:
        """Find the offset under which there is room for a run."""
        clock = self.clock
        if not self.stream.has_room(run, clock.offset, agrees, settings):
            current = (each for each in clock.alternatives() if self._is_current(run, each))
            fitting = next(
                (e for e in current if self.stream.has_room(run, e, False, settings)), None
            )
            is_ahead = run.last + clock.offset > self.stream.newest + SAME_S
            if fitting is not None:
                clock.change(fitting)
            elif is_ahead and self._offset_into_hole(run) is None:
                return self._change_clock([run], False, settings, dropped)
            else:
                return self._hold_stray(run, agrees, settings, dropped)
        run.shift(clock.offset)
        released = []
        # A run that was held up on its way may be from before the strays' clock.
        held_up = NETWORK_S < run.arrived - run.last < MAX_WAIT_S
        if self.strays.runs and not (held_up and self._are_strays_new()):
            released = self._settle_strays(run, settings, dropped)
        return released + self._accept(run, settings, dropped)

    def _without_wild(self, runs: list[Run], dropped: Dropped) -> list[Run]:
        """A lone sample that is stamped far from its message says nothing of the clock."""
        main = max(runs, key=lambda run: len(run.t))
        if len(main.t) == 1:
            return runs
        device_now = max(main.last, main.arrived - self.clock.offset)
        kept = [run for run in runs if len(run.t) > 1 or believable(run.last, device_now)]
        dropped["stamp"] += len(runs) - len(kept)
        return kept

    def _without_repeats(self, run: Run, dropped: Dropped) -> tuple[Run, bool | None]:
        queue = self.stream.queue
        nearby = (*queue.waiting[-NEARBY_RUNS:], *self.strays.runs[-NEARBY_RUNS:])
        period_s = run.period_s or queue.period_s
        repeated = repeated_rows(run, (*self.stream.backfill.recent, *nearby), period_s)
        if repeated is not None and repeated.any():
            dropped["repeated_or_late"] += int(repeated.sum())
            return run.part(~repeated), True
        early_by_jitter = repeated is not None and run.first > self.seen.newest - run.slack_s
        agrees = False if early_by_jitter else self.seen.agree(run, period_s)
        if not agrees:
            return run, False if repeated is not None else agrees
        if not self.strays.contradictions:
            self.strays.lose_pace()  # they lie between repeats
        old = run.t <= self.seen.newest + SAME_S
        (part := run.part(old)).shift(self.seen.offset_of(run))
        self.stream.accept_late(part, dropped)
        return run.part(~old), True

    def _is_current(self, run: Run, offset_s: float) -> bool:
        """Whether a run would carry on the stream under this offset, or be dated about now."""
        follows = abs(run.first + offset_s - self.stream.queue.tip) <= NETWORK_S
        return follows or abs(run.last + offset_s - run.arrived) <= AHEAD_S

    def _ignore_stamps(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        self.seen.add(run.last, run.arrived, run.values)
        if not self.clock.runaway:
            run.period_s = self.stream.queue.period_s
            return self.stream.accept_by_arrival(run, settings, dropped)
        run.period_s = run.period_s or (run.last - run.first) / max(len(run.t) - 1, 1)
        return self.push_unstamped(run, settings, dropped)

    def _accept(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        """Take a dated run. A live stream that has got ahead of its arrival is brought back."""
        now, clock, released = run.arrived, self.clock, []
        self.seen.add(stamp := run.stamps.item(-1), run.last, run.values)
        if now - clock.checked_at >= CHECK_S and not (settings.slow or settings.trust_clock):
            self._check_clock(stamp, run.last, now)
        queue, back_s = self.stream.queue, run.last - now
        if back_s > AHEAD_S and queue.waiting and not self._keeps_stamps(now, settings):
            # A backlog has run past its arrival, so the hole in it was a step of the clock.
            back_s -= queue.pull_back(back_s, queue.period_s, now)
            run.shift(-back_s)
            clock.change(clock.offset - back_s)
        elif back_s > AHEAD_S and clock.settled:
            if back_s > MAX_SQUEEZED_S:
                released = self._start_over(settings, dropped)
                run.shift(-back_s)
            else:
                back_s, run.slack_s = SQUEEZE * len(run.t) * queue.period_s, 0.0
                run.retime(run.t - np.linspace(0, back_s, len(run.t) + 1)[1:])
            clock.offset_s = clock.offset - back_s
        return released + self.stream.accept(run, settings, dropped)

    def _keeps_stamps(self, now: float, settings: StreamSettings) -> bool:
        """Whether the stream may run into the future, as a recording that is played fast does."""
        head = self.stream.queue.head
        ahead = head == -math.inf or head > now + AHEAD_S or self.stream.habit.is_first_upload(now)
        return ahead or settings.trust_clock or settings.slow

    def _check_clock(self, stamp: float, t: float, now: float) -> None:
        runaway = self.clock.runaway
        self.clock.check(stamp, t, now)
        if self.clock.runaway != runaway:
            self.meter = RateMeter()
            self.clock.change(now - stamp)

    def _start_over(self, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        released = self.stream.release(math.inf, settings, dropped)
        self.stream.start_over()
        self.clock.settled = False
        return released

    def _hold_stray(
        self, run: Run, agrees: bool | None, settings: StreamSettings, dropped: Dropped
    ) -> list[Run]:
        strays, released = self.strays, []
        if settings.slow:
            agrees = self.seen.agree(run, 0.0)
            if agrees or abs(run.last + self.clock.offset - self.stream.queue.head) <= SAME_S:
                dropped["repeated_or_late"] += len(run.t)
                return []
        if strays.runs and not strays.is_continued_by(run, settings.gap_s):
            if self._offset_into_hole(run) is not None and self._are_strays_new():
                return self._place_late(run, settings, dropped)
            released = self._settle_strays(None, settings, dropped)
        strays.add(run, contradicts=agrees is False and self._offset_into_hole(run) is None)
        if not strays.show_new_clock(settings.slow):
            return released
        offset_s = self._offset_into_hole(run)
        if offset_s is not None and run.last + offset_s > self.stream.newest - LEAD_IN_S:
            return released + self._settle_strays(None, settings, dropped)  # a slower route
        return released + self._change_clock(strays.take(), False, settings, dropped)

    def _offset_into_hole(self, run: Run) -> float | None:
        """The offset under which a run is a late one. It may be from before a change of clock."""
        middle, backfill = (run.first + run.last) / 2, self.stream.backfill
        offsets = self.clock.offset, self.clock.previous_s
        return next((each for each in offsets if backfill.is_in_hole(middle + each)), None)

    def _are_strays_new(self) -> bool:
        """Whether they can be neither late nor repeats."""
        t = self.strays.runs[0].last + self.clock.offset
        return bool(self.strays.contradictions) or t < self.stream.origin - OTHER_CLOCK_S < math.inf

    def _strays_due(self, settings: StreamSettings) -> float:
        """Strays for times that were seen are repeats until they prove otherwise."""
        first, stream = self.strays.runs[0], self.stream
        seen = stream.origin <= first.last + self.clock.offset <= stream.queue.tip
        if seen and not self.strays.contradictions and self._offset_into_hole(first) is None:
            return math.inf
        interval_s = max(min(stream.habit.message_s, MAX_UNPROVEN_S), stream.queue.period_s)
        return self.strays.runs[-1].arrived + settings.reorder_s + HOLE * interval_s

    def _settle_strays(
        self, live: Run | None, settings: StreamSettings, dropped: Dropped
    ) -> list[Run]:
        """They are no new clock: each goes in its hole, or is dropped."""
        stream, new = self.stream, self._are_strays_new()
        runs = self.strays.take()
        if settings.slow:
            dropped["stamp" if new else "repeated_or_late"] += sum(len(run.t) for run in runs)
            return []
        # If they are just what the live stream has skipped, only their stamps were wrong.
        if not (new and live and (wrong_by_s := stream.offset_into_skip(runs, live))):
            return [each for run in runs for each in self._place_late(run, settings, dropped)]
        for run in runs:
            run.shift(wrong_by_s)
        return [each for run in runs for each in self._accept(run, settings, dropped)]

    def _place_late(self, run: Run, settings: StreamSettings, dropped: Dropped) -> list[Run]:
        stream, clock, stamp = self.stream, self.clock, run.last
        if (offset_s := self._offset_into_hole(run)) is None:
            seen_before = stream.origin <= stamp + clock.previous_s <= stream.queue.head
            offset_s = clock.previous_s if seen_before else clock.offset
        run.shift(offset_s)
        if not (settings.trust_clock or believable(run.first, max(run.arrived, stream.newest))):
            dropped["stamp"] += len(run.t)
            return []
        self.seen.add(run.stamps.item(-1), run.last, run.values)
        if run.last < stream.newest and stream.queue.is_free(run.first, run.last):
            return stream.accept(run, settings, dropped)
        stream.accept_late(run, dropped)
        return []

    def _change_clock(
        self, runs: list[Run], own_dates: bool, settings: StreamSettings, dropped: Dropped
    ) -> list[Run]:
        """These are the first runs of a new clock. `own_dates` if they may be an old recording."""
        first, last, now = runs[0].first, runs[-1].last, runs[-1].arrived
        clock, queue, released = self.clock, self.stream.queue, []
        if settings.trust_clock:
            own_dates = settings.slow or first < queue.tip - MAX_SQUEEZED_S
        if own_dates and (settings.trust_clock or believable(last, now)):
            released, offset_s = self._start_over(settings, dropped), 0.0
        elif settings.slow:
            offset_s = max(now - last, queue.tip + 0.001 - first)
        else:
            offset_s = self.stream.place(runs, last + clock.offset, settings) - last
        if abs(offset_s - clock.offset) > LEAD_IN_S:
            self.seen.count = 0  # so that the new clock's first samples are kept
        if last + offset_s > self.stream.queue.head and abs(offset_s - clock.offset) > 1e-3:
            clock.change(offset_s)
        for run in runs:
            run.shift(offset_s)
            released += self._accept(run, settings, dropped)
        return released
