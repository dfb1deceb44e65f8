"""The daemon's work while it is connected: read, commit, then acknowledge and publish."""

import logging
import math
import time
from contextlib import suppress

from sensegate.gateway.commit_schedule import CommitSchedule
from sensegate.gateway.pacing import Pacing
from sensegate.gateway.pauses import Pauses
from sensegate.mqtt.connection import Connection, DisconnectedError, wait
from sensegate.pipelines.config import Config
from sensegate.pipelines.counters import Counters
from sensegate.pipelines.publisher import Publisher
from sensegate.pipelines.rate_limit import BURST_S
from sensegate.pipelines.router import Router
from sensegate.pipelines.scores import take_score_messages
from sensegate.storage.durable import DurablePipelines

BURST_BYTES = 1 << 18  # a turn: some 250 of a wearable's messages
MIN_SHARE_BYTES = 1 << 12  # for the rest, while urgent messages fill the turn
BEHIND = 100  # messages in one read
CLOCK_STEP_S = 2.0
GOODBYE_S = 5.0

log = logging.getLogger(__name__)


class Session:
    """Pipelines with alarms have their own connection and queue at the broker, and are read first.

    Under overload the rest waits at the broker, so nothing piles up here.
    """

    def __init__(
        self,
        config: Config,
        pipelines: DurablePipelines,
        counters: Counters,
        client_id: str,
        v5: bool,
    ) -> None:
        self.online = False
        self._config, self._pipelines, self._counters = config, pipelines, counters
        self._status = config.topics.status
        self._router = Router(config, pipelines, counters)
        self._links = [Connection(config.mqtt, client_id, v5, will=(self._status, "offline"))]
        try:
            self._links.append(Connection(config.mqtt, f"{client_id}r", v5))
        except DisconnectedError:
            self.abort()
            raise
        self.publisher = Publisher(self._links[0], config, pipelines)
        self._subscribing = self._started = False
        self._commits = CommitSchedule(len(self._links))
        self._clock_offset_s = time.time() - time.monotonic()
        self._pacing, self._pauses = Pacing(), Pauses(time.monotonic())

    def reconfigure(self, config: Config) -> None:
        self._config, self._router = config, Router(config, self._pipelines, self._counters)
        self.publisher.start_over(config)
        if self._started:
            self._subscribe()

    def wait(self, longest_s: float, wake_fd: int) -> None:
        began = time.monotonic()
        if self._started:
            if (run_in_s := self._pacing.run_due() - began) == -math.inf:
                run_in_s = self._pipelines.next_due() - time.time()
            longest_s = max(min(longest_s, run_in_s, self._commits.due() - began), 0.0)
        if self.publisher.checking:
            longest_s = 0.0
        # What we have yet to publish waits for the broker's confirmations, so those are read now.
        if rest_s := 0.0 if self.publisher.backlogged else self._pacing.rest_s(began):
            time.sleep(rest_s)
        wait(self._links, max(longest_s - rest_s, 0.0), wake_fd)
        self._pauses.note_wait(began, time.monotonic(), max(longest_s, rest_s))

    def turn(self) -> None:
        began = time.monotonic()
        count = self._receive(began)
        if self._started:
            self._decide()
            self._publish()
        if count:
            self._counters.latency.observe(time.monotonic() - began)
        for link in self._links:
            link.maintain()
        if self._subscribing and all(link.settled for link in self._links):
            self._subscribed()
        self._pacing.note_done(time.monotonic())

    def close(self) -> None:
        """Finish what was read, say `stopped`, and leave the rest queued at the broker."""
        deadline = time.monotonic() + GOODBYE_S
        with suppress(DisconnectedError):
            if self._started:
                self._commit()
                self.publisher.check_states()
                self._flush(deadline)
                self.publisher.retain(self._status, "stopped")
                self._flush(deadline + 1)
        for link in self._links:
            link.close(orderly=self.publisher.idle)

    def abort(self) -> None:
        for link in self._links:
            link.close(orderly=False)

    def _receive(self, began: float) -> int:
        urgent = self._links[0].read(BURST_BYTES)
        behind = len(urgent) >= BEHIND
        rest = self._links[1].read(MIN_SHARE_BYTES if behind else 8 * MIN_SHARE_BYTES)
        # With one link up, its messages come before the other is accepted.
        if not self._started and (urgent or rest or self._links[0].accepted):
            self._start()
        unread = [
            self._commits.received(place, messages, began) or self._links[place].wire.has_more
            for place, messages in enumerate((urgent, rest))
        ]
        if any(unread):
            self._pacing.hurry(began)
        now, route = self._now(), self._router.route
        for message in (*urgent, *rest):
            route(message, now)
        if not unread[0]:  # however many there were: a busy gateway that keeps up holds no timer
            self._pauses.note_kept_up(time.monotonic())
        self._pacing.note_read(len(urgent) + len(rest), began)
        return len(urgent) + len(rest)

    def _now(self) -> float:
        """The time for the engines, whose timers are first told of any that they must not count."""
        now, monotonic = time.time(), time.monotonic()
        step_s, busy_s = now - monotonic - self._clock_offset_s, self._pauses.take_busy_s(monotonic)
        self._clock_offset_s += step_s
        if abs(step_s) > CLOCK_STEP_S:
            log.warning("this machine's clock jumped by %.0f s", step_s)
            self._pipelines.excuse(now, step_s)
            self._router.excuse(now, step_s)
        elif busy_s and self._started:
            self._pipelines.excuse(now, busy_s=busy_s)
            if busy_s > BURST_S / 2:  # not for an overload, which a flood may be the cause of
                self._router.excuse(now, busy_s)
        return now

    def _start(self) -> None:
        now, self._started = time.time(), True
        away_s = now - self._pipelines.polled
        self._router.excuse(now, away_s if math.isfinite(away_s) else 0.0)
        self._pipelines.excuse(now, min(away_s, 0.0))  # a clock with no battery may be behind
        self._subscribe()

    def _subscribe(self) -> None:
        wanted = self._router.subscriptions()
        before = self._pipelines.subscriptions or [[], []]
        for link, filters, old in zip(self._links, wanted, before, strict=True):
            link.subscribe(filters, stale=set(old) - set(filters))
        both = [sorted({*new, *old}) for new, old in zip(wanted, before, strict=True)]
        self._pipelines.note_subscriptions(both)
        self._subscribing = True

    def _subscribed(self) -> None:
        self._pipelines.note_subscriptions(self._router.subscriptions())
        self._subscribing = False
        if not self.online:
            self.online = True
            self.publisher.retain(self._status, "online")
            log.info("online at %r", self._config.mqtt)

    def _decide(self) -> None:
        pipelines, now = self._pipelines, time.monotonic()
        if pipelines.dirty:
            self._commits.dirtied(now)
        if now < min(self._pacing.run_due(), self._commits.due()) and not pipelines.pressing:
            return
        pipelines.poll(self._now())
        self._pacing.note_run()
        if pipelines.urgent or time.monotonic() >= self._commits.due():
            self._commit()

    def _commit(self) -> None:
        self._pipelines.commit()
        self._commits.committed(time.monotonic())
        for link in self._links:
            link.acknowledge()

    def _publish(self) -> None:
        if self._router.take_home_assistant_start():
            self.publisher.start_over(self._config)
        self.publisher.pump()
        for topic, payload in self._router.traces.messages(time.time()):
            self._links[1].offer(topic, payload)
        for topic, payload in take_score_messages(self._pipelines.engines, self._config.topics):
            self._links[1].offer(topic, payload)

    def _flush(self, deadline: float) -> None:
        link = self._links[0]
        while not self.publisher.idle and time.monotonic() < deadline:
            self.publisher.pump()
            wait([link], 0.05)
            link.read(BURST_BYTES)  # for the confirmations; samples go unacknowledged
            link.maintain()
