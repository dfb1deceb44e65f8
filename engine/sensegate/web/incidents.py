"""The incidents that the dashboard knows of. No I/O and no clock.

A broker can lose a retained state, or come back with an older one. So an incident only ever moves
forward, and an open one that a state leaves out is kept until the running gateway bears that out.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

from sensegate.core.events import CARE_EVENTS, Event
from sensegate.core.incidents import OPEN, TIMED, Answer, IncidentState, Stage
from sensegate.pipelines.live_traces import Key
from sensegate.storage.history import Verdict, verdict
from sensegate.web.messages import State, read_event

LINGER_S = 20.0  # an answered card keeps its place this long, so that no other slides into it

_URGENCY: dict[Stage, int] = {"needs_help": 0, "asking": 1, "waiting": 2}
_TEST, _NOT_OPEN = 3, 4


class KnownIncident(NamedTuple):
    id: str
    stage: Stage
    reason: str | None
    test: bool
    down: bool
    events: list[Event]  # oldest first
    answer_to: str
    answers: list[Answer]

    @classmethod
    def of(cls, state: IncidentState) -> Self:
        if not (events := [read_event(each) for each in state.events]):
            raise ValueError("an incident needs an event")
        head = state.id, state.stage, state.reason, state.test, state.down
        return cls(*head, events, state.answer_to, state.answers)

    @property
    def alarm(self) -> Event:
        """The event that opened it."""
        return self.events[0]

    @property
    def key(self) -> Key:
        return self.alarm.pipeline, self.alarm.device

    @property
    def open(self) -> bool:
        return self.stage in OPEN

    @property
    def verdict(self) -> Verdict:
        return verdict(self.stage, self.answers)

    @property
    def label(self) -> str:
        """What the answers say of it, even if it is still open."""
        return verdict("closed", self.answers).answer

    @property
    def sensed(self) -> bool:
        """Whether a detector raised it, and not a person's `sos` or `test`."""
        return self.alarm.event_type not in CARE_EVENTS

    @property
    def going_on(self) -> bool:
        """Whether a real alarm has yet to be seen to end, whatever has been answered."""
        return self.sensed and self.down and self.stage != "cancelled"

    @property
    def urgency(self) -> int:
        """The lower, the more urgent."""
        return _NOT_OPEN if not self.open else _TEST if self.test else _URGENCY[self.stage]

    @property
    def progress(self) -> tuple[int, float, bool]:
        """Grows with each change, so it tells which of two copies is the newer."""
        answered_t = max((answer.t for answer in self.answers), default=-math.inf)
        return len(self.events), answered_t, self.stage not in TIMED

    def has_event(self, event_id: str) -> bool:
        return any(event.id == event_id for event in self.events)


def incidents_in(state: State, key: Key) -> list[KnownIncident]:
    """Raises `ValueError` for any that the gateway can't have sent."""
    incidents = [KnownIncident.of(each) for each in state.incidents]
    if state.alarm and not incidents:  # retained by a release that had no incidents
        alarm = read_event(state.alarm)
        incidents = [KnownIncident(alarm.id, "asking", None, False, True, [alarm], alarm.id, [])]
    if any(incident.key != key for incident in incidents):
        raise ValueError("it holds another device's alarm")
    return incidents


class _Answered(NamedTuple):
    at: float
    urgency: int  # that it had while it was open


class KnownIncidents:
    def __init__(self) -> None:
        self._known: dict[Key, dict[str, KnownIncident]] = {}
        self._stated: dict[Key, dict[str, KnownIncident]] = {}  # by each device's latest state
        self._answered: dict[str, _Answered] = {}
        self.disputed: set[Key] = set()  # devices of which more is known than their state says

    def of(self, key: Key) -> list[KnownIncident]:
        return list(self._known.get(key, {}).values())

    def all(self) -> list[KnownIncident]:
        return [incident for each in self._known.values() for incident in each.values()]

    def open(self) -> list[KnownIncident]:
        """The most urgent first, and then the oldest, so that a new one displaces few."""
        return sorted((each for each in self.all() if each.open), key=self._place)

    def cards(self, now: float) -> list[KnownIncident]:
        """The open ones, those just answered, and those that may yet call for help."""
        self._answered = {id_: a for id_, a in self._answered.items() if now - a.at < LINGER_S}
        shown = [
            each
            for each in self.all()
            if each.open or each.id in self._answered or each.stage == "acknowledged"
        ]
        return sorted(shown, key=self._place)

    def hear_state(self, key: Key, incidents: list[KnownIncident], now: float) -> None:
        stated = {incident.id: incident for incident in incidents}
        if stated or key in self._known:
            self._stated[key] = stated
            kept = [each for each in self.of(key) if each.open or each.id in stated]
            self._keep(key, _newest([*kept, *incidents]), now)

    def recall(self, stored: Iterable[KnownIncident], now: float) -> None:
        """Add what the gateway's store says, while the gateway itself can't be heard."""
        for incident in stored:
            known = self._known.get(incident.key, {})
            if incident.open or incident.id in known:
                self._keep(incident.key, _newest([incident, *known.values()]), now)

    def forget_states(self) -> None:
        self._stated = {}
        self.disputed = set(self._known)

    def trust_state(self, key: Key, now: float) -> None:
        """The gateway has had time to publish this device's state again, so that is the truth."""
        self._keep(key, self._stated.get(key, {}), now)

    def _keep(self, key: Key, incidents: dict[str, KnownIncident], now: float) -> None:
        for old in self.of(key):
            if old.open and old.id in incidents and not incidents[old.id].open:
                self._answered[old.id] = _Answered(now, old.urgency)
        if incidents == self._stated.get(key, {}):
            self.disputed.discard(key)
        else:
            self.disputed.add(key)
        self._known[key] = incidents
        if not incidents:
            del self._known[key]
            self._stated.pop(key, None)

    def _place(self, incident: KnownIncident) -> tuple[int, float, str]:
        answered = None if incident.open else self._answered.get(incident.id)
        return (answered or incident).urgency, incident.alarm.t, incident.id


def _newest(copies: list[KnownIncident]) -> dict[str, KnownIncident]:
    """By id. Of two copies that are equally far along, the later in the list."""
    return {each.id: each for each in sorted(copies, key=lambda each: each.progress)}
