"""Which of the wanted messages go out now: one at a time to each URL, the most urgent first."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import get_args

from sensegate.notify.decisions.messages import Notification, Urgency
from sensegate.notify.decisions.quota import Service, has_room

FIRST_RETRY_S = 1.0
LAST_RING_RETRY_S, LAST_RETRY_S = 20.0, 300.0
ATTEMPT_S = 60.0  # after which a service that has not answered has failed

_URGENCIES: tuple[Urgency, ...] = get_args(Urgency)


@dataclass(eq=False)
class Attempt:
    message: Notification
    record: Callable[[bool, float], None]
    started: float


@dataclass
class _Failure:
    why: str
    delay_s: float
    retry_at: float


class Dispatch:
    """`sent_at` holds when each server with limits took its recent messages. It is kept up here."""

    def __init__(self, services: Mapping[str, Service], sent_at: dict[str, list[float]]) -> None:
        self._services, self._sent_at = services, sent_at
        self._running: dict[str, Attempt] = {}  # by URL
        self._failures: dict[tuple[str, str], _Failure] = {}  # by URL and key

    @property
    def idle(self) -> bool:
        return not self._running

    def failure(self, message: Notification) -> str | None:
        """Why the last attempt at this message failed, if it did."""
        failure = self._failures.get((message.to.url, message.key))
        return failure.why if failure else None

    def start(
        self, wanted: Iterable[tuple[Notification, Callable[[bool, float], None]]], now: float
    ) -> list[Attempt]:
        for attempt in list(self._running.values()):
            if now - attempt.started > ATTEMPT_S:
                self.finish(attempt, f"no answer in {ATTEMPT_S:.0f} s", now)
        ranked = sorted(wanted, key=lambda each: _rank(each[0]))
        keys = {(message.to.url, message.key) for message, _ in ranked}
        self._failures = {key: each for key, each in self._failures.items() if key in keys}
        started = []
        for message, record in ranked:
            if self._may_start(message, now):
                started.append(Attempt(message, record, now))
                self._running[message.to.url] = started[-1]
                self._count(self._services[message.to.url], now)
        return started

    def finish(self, attempt: Attempt, failure: str | None, now: float) -> None:
        message, url = attempt.message, attempt.message.to.url
        if self._running.get(url) is attempt:
            del self._running[url]
        elif failure:
            return  # it has already been given up on
        attempt.record(failure is None, now)
        before = self._failures.pop((url, message.key), None)
        if failure:
            longest_s = LAST_RING_RETRY_S if message.urgency == "ring" else LAST_RETRY_S
            delay_s = min(2 * before.delay_s, longest_s) if before else FIRST_RETRY_S
            self._failures[url, message.key] = _Failure(failure, delay_s, now + delay_s)
            if attempt.started in (counted := self._sent_at.get(self._services[url].server, [])):
                counted.remove(attempt.started)

    def _may_start(self, message: Notification, now: float) -> bool:
        url = message.to.url
        failure, service = self._failures.get((url, message.key)), self._services[url]
        if url in self._running or (failure and now < failure.retry_at):
            return False
        return has_room(service.limits, self._sent_at.get(service.server, []), message, now)

    def _count(self, service: Service, now: float) -> None:
        if service.limits:
            kept_s = max(limit.seconds for limit in service.limits)
            recent = [t for t in self._sent_at.get(service.server, []) if now - t < kept_s]
            self._sent_at[service.server] = [*recent, now]


def _rank(message: Notification) -> tuple[int, float]:
    """Among rings, whoever has waited longest."""
    waited = -math.inf if message.last_rung_at is None else message.last_rung_at
    return _URGENCIES.index(message.urgency), waited
