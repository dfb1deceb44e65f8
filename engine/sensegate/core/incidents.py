"""What becomes of each alarm: the wearer is asked, and help is called if they stay down.

`TRANSITIONS` holds every change of stage. `docs/incidents.md` describes the stages.
"""

import math
from typing import Any, Literal

from msgspec import Struct

from sensegate.core.events import Command, Event
from sensegate.core.examples import Example
from sensegate.errors import RefusedError

Stage = Literal["muted", "asking", "waiting", "needs_help", "acknowledged", "cancelled", "closed"]
Trigger = Literal[
    "up",  # at the deadline, the wearer has been seen up and about
    "down",  # at the deadline, they are seen not to be
    "unseen",  # at the deadline, the device sends nothing to judge by
    "escalation",  # the detector raised a further alarm, such as `unresponsive`
    "sos",
    "confirm",  # `confirmed`, soon enough for the wearer to need help
    "acknowledge",
    "cancel",  # `ok` or `false_alarm`
]

_CALLS: dict[Trigger, Stage] = dict.fromkeys(("escalation", "sos", "confirm"), "needs_help")

# A trigger that a stage doesn't list leaves it as it is.
TRANSITIONS: dict[Stage, dict[Trigger, Stage]] = {
    "muted": {**_CALLS, "up": "closed", "down": "needs_help", "unseen": "needs_help"},
    "asking": {
        **_CALLS,
        "up": "waiting",
        "down": "needs_help",
        "unseen": "needs_help",
        "acknowledge": "acknowledged",
        "cancel": "cancelled",
    },
    "waiting": {**_CALLS, "acknowledge": "closed", "cancel": "cancelled"},
    "needs_help": {"acknowledge": "closed", "cancel": "cancelled"},
    # Someone knows of the alarm, so only new evidence calls for help.
    "acknowledged": {
        **_CALLS,
        "up": "closed",
        "down": "needs_help",
        "unseen": "closed",
        "cancel": "cancelled",
    },
    "cancelled": {"confirm": "needs_help"},
    "closed": {"escalation": "waiting", "cancel": "cancelled"},
}

OPEN: tuple[Stage, ...] = ("asking", "waiting", "needs_help")  # these want an answer
TIMED: tuple[Stage, ...] = ("muted", "asking", "acknowledged")  # these end at the deadline

MAX_OPEN = 32  # a device; past it, the oldest test or waiting incident lapses
MAX_ANSWERED = 8  # that can still be labelled
MAX_ANSWERS = 16  # an incident
SAME_ALARM_S = 3.0
CONFIRM_CALLS_FOR_S = 15 * 60.0  # later, `confirmed` only labels what happened


class Answer(Struct, frozen=True):
    command: str
    by: str | None
    t: float
    stale: bool = False  # its sender had not seen the call for help, so it cleared nothing


class IncidentState(Struct, frozen=True, kw_only=True):
    """An incident as the device's retained state shows it."""

    id: str
    stage: Stage
    reason: str | None = None
    test: bool = False
    down: bool = False
    events: list[dict[str, Any]]
    answer_to: str
    answers: list[Answer] = []

    @property
    def open(self) -> bool:
        return self.stage in OPEN


class Incident(Struct):
    events: list[Event]  # the alarm that opened it comes first
    stage: Stage
    deadline: float  # by the samples' clock; for a test, by the gateway's
    down: bool = True
    reason: str | None = None  # why help was called
    raised: int = 0  # the index of the event that last made it more urgent
    answered: int = 0  # how many of `events` an answer has covered
    answers: list[Answer] = []
    example: Example | None = None

    @property
    def id(self) -> str:
        return self.events[0].id

    @property
    def t(self) -> float:
        return self.events[0].t

    @property
    def test(self) -> bool:
        return bool(self.events[0].details.get("test"))

    def repeats(self, near: "Incident") -> bool:
        """Whether an alarm is a nearby one again. A hole or late samples can move its time."""
        own, other = self.events[0], near.events[0]
        # An alarm that was seen to end before this one began is another.
        may_be_same = "late" in own.details or "late" in other.details or near.down
        detected = self.example is not None and own.event_type == other.event_type
        return own.id == other.id or (detected and may_be_same)

    def unanswered(self) -> list[Event]:
        events = self.events[self.answered :] if self.stage in OPEN else []
        return [event for event in events if event.alarm]

    def follow_up(self, event_type: str, t: float, alarm: bool, **details: Any) -> Event:
        """An event of the same device that belongs to this incident."""
        first = self.events[0]
        details |= {"incident": first.id} | ({"test": True} if self.test else {})
        return Event(event_type, first.pipeline, first.device, t, first.model, details, alarm)

    def move(self, trigger: Trigger, t: float, reason: str = "") -> list[Event]:
        """Apply one row of the table. Gives the events of a call for help, if that makes one."""
        before = self.stage
        self.stage = TRANSITIONS[before].get(trigger, before)
        if self.stage == before or self.stage != "needs_help":
            return []
        self.reason, self.raised = reason, len(self.events)
        self.events.append(self.follow_up("needs_help", round(t, 3), True, reason=reason))
        return self.events[:] if before == "muted" else self.events[-1:]

    def answer(self, command: Command, now: float, age_s: float) -> list[Event]:
        """`age_s` is the time since the alarm."""
        stale = command.id in [event.id for event in self.events[: self.raised]]
        stale &= self.stage in OPEN
        before, calls = self.stage, []
        if not stale:
            calls = self.move(self._trigger(command, age_s), now, "confirmed")
            # Whoever confirms an alarm has answered it, unless they overrule an earlier answer.
            self.answered = len(self.events) - (len(calls) if before == "cancelled" else 0)
        answer = Answer(command.command, command.by, now, stale)
        self.answers = [*self.answers, answer][-MAX_ANSWERS:]
        said = {"command": command.command, "by": command.by, "stale": stale, "stage": self.stage}
        return [self.follow_up("answered", now, False, **said), *calls]

    def state(self) -> IncidentState:
        return IncidentState(
            id=self.id,
            stage=self.stage,
            reason=self.reason,
            test=self.test,
            down=self.down,
            events=[event.to_dict() for event in self.events],
            answer_to=self.events[self.raised].id,
            answers=self.answers,
        )

    def _trigger(self, command: Command, age_s: float) -> Trigger:
        if command.command in ("ok", "false_alarm"):
            return "cancel"
        if command.command != "confirmed":
            return "acknowledge"
        current = age_s < CONFIRM_CALLS_FOR_S and (self.down or self.stage in OPEN)
        # Confirming must never stop a call for help: the sender may be the one on the floor.
        return "confirm" if current or self.stage == "needs_help" else "acknowledge"


class Incidents(Struct):
    """One device's incidents, oldest first."""

    kept: list[Incident] = []

    @property
    def unfinished(self) -> bool:
        return any(each.stage in OPEN or each.stage in TIMED for each in self.kept)

    @property
    def has_deadline(self) -> bool:
        for each in self.kept:  # noqa: SIM110 - asked twice a message, and `any` costs four times this
            if each.stage in TIMED:
                return True
        return False

    def alarm(self) -> Event | None:
        """The newest alarm that nobody has answered. A test never hides a real one."""
        events = [event for each in reversed(self.kept) for event in reversed(each.unanswered())]
        return max(events, key=lambda e: (not e.details.get("test"), e.t), default=None)

    def states(self) -> list[IncidentState]:
        return [each.state() for each in self.kept if each.stage != "muted"]

    def open(self, incident: Incident) -> list[Event]:
        """Add an incident, unless its alarm is a known one found again. Gives what to publish."""
        near = [each for each in self.kept if abs(each.t - incident.t) < SAME_ALARM_S]
        if incident.stage == "muted" and near:
            return []
        if any(incident.repeats(each) and each.stage != "muted" for each in near):
            return []
        self._forget([each for each in near if each.stage == "muted"])
        lapsed = self._make_room(incident.t)
        self.kept.append(incident)
        return lapsed if incident.stage == "muted" else [*lapsed, incident.events[0]]

    def watched(self) -> list[Incident]:
        """The real incidents whose wearer has not been seen up since."""
        return [each for each in self.kept if each.down and not each.test]

    def next_deadline(self, test: bool) -> float:
        deadline = math.inf
        for each in self.kept:
            if each.stage in TIMED and each.deadline < deadline and each.test == test:
                deadline = each.deadline
        return deadline

    def expire(self, deadline: float, test: bool, seen: bool, reason: str) -> list[Event]:
        """End the wait of each incident with this deadline. `seen` if there were samples then."""
        due = [
            e for e in self.kept if e.stage in TIMED and (e.deadline, e.test) == (deadline, test)
        ]
        self._forget([each for each in due if each.stage == "muted" and not each.down])
        events = []
        for each in due:
            trigger: Trigger = "up" if not each.down else "down" if seen else "unseen"
            events += each.move(trigger, deadline, reason if seen else "silent")
        return events

    def find(self, event_id: str | None) -> Incident | None:
        """The incident that an event belongs to. With no id, the one that most wants an answer."""
        shown = [each for each in reversed(self.kept) if each.stage != "muted"]
        if event_id is None and (alarm := self.alarm()):
            event_id = alarm.id
        if event_id is None:
            return next((each for each in shown if each.stage in OPEN), None) or next(
                (each for each in shown if not each.test), None
            )
        for incident in shown:
            if any(event.id == event_id for event in incident.events):
                return incident
        raise RefusedError(
            "command",
            f"no open incident has the event {event_id[:32]!r}, "
            f"and none of the device's last {MAX_ANSWERED} answered ones",
        )

    def _make_room(self, t: float) -> list[Event]:
        answered = [each for each in self.kept if each.stage in ("cancelled", "closed")]
        self._forget(answered[:-MAX_ANSWERED])
        unfinished = [each for each in self.kept if each.stage in OPEN or each.stage in TIMED]
        if len(unfinished) < MAX_OPEN:
            return []
        least = min(unfinished, key=lambda each: (not each.test, each.stage != "waiting"))
        self._forget([least])
        return [least.follow_up("lapsed", t, False, stage="closed")] if least.stage in OPEN else []

    def _forget(self, incidents: list[Incident]) -> None:
        self.kept = [each for each in self.kept if not any(each is gone for gone in incidents)]
