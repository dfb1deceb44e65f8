"""Events that the broker doesn't have yet."""

from collections import Counter
from collections.abc import Iterable

from sensegate.core.events import Event
from sensegate.core.outcome import ALARMS

MAX_EVENTS = 20_000


class Outbox:
    """An event is held until its commit, and then waits until the broker confirms it."""

    def __init__(self, stored: Iterable[Event]) -> None:
        self.held: dict[str, Event] = {}
        self.waiting = {event.id: event for event in stored}
        self.fresh = list(self.waiting)  # ids that the publisher has not yet picked up
        self.delivered: list[str] = []  # ids that the store can forget
        self.found: Counter[tuple[str, str]] = Counter()  # by pipeline and type
        self.shed = 0

    def __len__(self) -> int:
        return len(self.held) + len(self.waiting)

    def add(self, event: Event) -> None:
        self.found[event.pipeline, event.event_type] += 1
        if len(self) >= MAX_EVENTS and event.event_type not in ALARMS:
            self.shed += 1  # it is still in the history
        else:
            self.held[event.id] = event

    def release(self) -> None:
        self.waiting |= self.held
        self.fresh += self.held
        self.held, self.delivered = {}, []

    def confirm(self, event_id: str) -> None:
        if self.waiting.pop(event_id, None):
            self.delivered.append(event_id)
