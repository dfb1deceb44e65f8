"""Events that are ready to publish, until the broker confirms them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from sensegate.core.events import Event

MAX_EVENTS = 20_000  # past this, only alarms are taken


class Outbox:
    def __init__(self, stored: Iterable[Event] = ()) -> None:
        self.found: Counter[tuple[str, str]] = Counter()  # events, by pipeline and type
        self.shed = 0
        self._waiting = {event.id: event for event in stored}
        self._new: list[Event] = []
        self._confirmed: list[str] = []

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[Event]:
        return iter(list(self._waiting.values()))

    def __contains__(self, event: Event) -> bool:
        return event.id in self._waiting

    @property
    def has_new(self) -> bool:
        return bool(self._new)

    @property
    def has_confirmed(self) -> bool:
        return bool(self._confirmed)

    def add(self, events: Iterable[Event]) -> list[Event]:
        """Take the events that there is room for, and give those. The rest are counted as shed."""
        taken = []
        for event in events:
            self.found[event.pipeline, event.event_type] += 1
            if len(self) >= MAX_EVENTS and not event.alarm:
                self.shed += 1
            else:
                self._waiting[event.id] = event
                taken.append(event)
        self._new += taken
        return taken

    def confirm(self, event_id: str) -> None:
        if self._waiting.pop(event_id, None):
            self._confirmed.append(event_id)

    def take_new(self) -> list[Event]:
        """The events added since the last call, for the publisher."""
        new, self._new = self._new, []
        return new

    def take_confirmed(self) -> list[str]:
        """The ids confirmed since the last call, which a store can forget."""
        confirmed, self._confirmed = self._confirmed, []
        return confirmed
