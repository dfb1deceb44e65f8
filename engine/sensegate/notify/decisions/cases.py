"""One incident, and all that has been done about it: who was asked, rung and told."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from sensegate.core.incidents import Answer, IncidentState
from sensegate.notify.decisions import wording
from sensegate.notify.decisions.messages import Circle, Notification, Person, Urgency, Words
from sensegate.pipelines.notified import Delivery, Kind

UNDELIVERED_S = 10.0  # a ring that a service hasn't taken by now no longer holds up the next
NEWS_S = 2 * 3600.0  # how long an answer is worth telling
TEST_RINGS_FOR_S = 3600.0

_CANCELS = ("ok", "false_alarm")


class Call(Struct):
    """Ringing the contacts in turn."""

    answer_to: str
    started: float
    turn: int = -1
    turn_ends: float = 0.0
    owed: list[str] = []  # whose ring has not been delivered yet
    rung_at: dict[str, float] = {}

    def advance(self, circle: Circle, now: float) -> None:
        if now >= self.turn_ends:
            self.turn += 1
            self.turn_ends = now + min(UNDELIVERED_S, circle.settings.next_contact_s)
            if (name := self._current(circle)) not in self.owed:
                self.owed.append(name)

    def reached(self, name: str, circle: Circle, now: float) -> None:
        self.rung_at[name] = now
        self.owed = [each for each in self.owed if each != name]
        if name == self._current(circle):
            self.turn_ends = now + circle.settings.next_contact_s

    def _current(self, circle: Circle) -> str:
        return circle.contacts[self.turn % len(circle.contacts)].name


class Tap(Struct):
    """An answer from a phone. It counts here at once, and is sent until the gateway shows it."""

    command: str
    by: str
    answer_to: str
    t: float
    after_t: float = 0.0  # of the gateway's newest answer when it came
    shown: bool = False
    tries: int = 0
    send_at: float = 0.0


class Case(Struct):
    incident: IncidentState
    listed: bool = True  # in the device's latest state
    unlisted_at: float = 0.0
    stranded: bool = False  # the gateway stopped while the wearer was being asked
    call: Call | None = None
    answered_at: float | None = None
    taps: list[Tap] = []
    sent: set[str] = set()
    deliveries: list[Delivery] = []

    def update(self, incident: IncidentState) -> None:
        """A broker that restarts can bring back an older state, which must undo no answer."""
        self.listed = True
        if _progress(incident) < _progress(self.incident):
            return
        self.incident = incident
        for tap in self.taps:
            tap.shown |= any(
                (each.command, each.by) == (tap.command, tap.by) and each.t > tap.after_t
                for each in incident.answers
            )

    def tap(self, command: str, by: str, answer_to: str, now: float) -> None:
        if not any((t.command, t.by, t.answer_to) == (command, by, answer_to) for t in self.taps):
            self.taps.append(Tap(command, by, answer_to, now, _progress(self.incident)[1]))

    def answer(self) -> Answer | None:
        """What ended the need for an answer, if anything has. A cancellation says the most."""
        incident = self.incident
        answers = [] if incident.open else [each for each in incident.answers if not each.stale]
        answers += [
            Answer(tap.command, tap.by, tap.t)
            for tap in self.taps
            if tap.answer_to == incident.answer_to and tap.command != "confirmed" and not tap.shown
        ]
        return max(reversed(answers), key=lambda each: each.command in _CANCELS, default=None)

    @property
    def open(self) -> bool:
        return self.incident.open and self.answer() is None

    def is_ringing(self, now: float) -> bool:
        incident, call = self.incident, self.call
        if incident.test and call and now - call.started > TEST_RINGS_FOR_S:
            return False
        stranded = incident.stage == "asking" and self.stranded
        return self.open and (incident.stage == "needs_help" or stranded)

    def advance(self, circle: Circle, now: float) -> None:
        if self.open:
            self.answered_at = None
        elif self.answered_at is None:
            self.answered_at = now
        if self.is_ringing(now):
            if self.call is None or self.call.answer_to != self.incident.answer_to:
                self.call = Call(self.incident.answer_to, now)
            self.call.advance(circle, now)

    def wanted(self, circle: Circle, now: float) -> Iterator[Notification]:
        """Every message that is due, apart from the quiet note."""
        if self.is_ringing(now):
            yield from self._ringing(circle)
        elif self.open and self.incident.stage == "asking" and circle.wearer:
            words = wording.question(circle.name, self.incident)
            yield from self._once("ask", "", circle.wearer, "urgent", words)
        elif self.answered_at is not None and now - self.answered_at < NEWS_S:
            yield from self._outcome(circle)

    def note(self, circle: Circle, others: int) -> Iterator[Notification]:
        """`others` counts the older cases that wait too, and get no note of their own."""
        words = wording.note(circle.name, self.incident, others)
        raised_again = self.incident.answer_to != self.incident.id
        for contact in circle.contacts:
            # Whoever was rung while the gateway was away must hear that the call is over.
            calm: Urgency = "normal" if self._was_told(contact, "ring") else "quiet"
            yield from self._once("note", "", contact, "urgent" if raised_again else calm, words)
        if circle.wearer:  # in case it could not be delivered in time
            words = wording.question(circle.name, self.incident)
            yield from self._once("ask", "", circle.wearer, "urgent", words)

    def record(self, message: Notification, delivered: bool, circle: Circle, now: float) -> None:
        assert message.kind
        to, kind = message.to, message.kind
        if delivered and message.key == self._key("ring", "turn", to) and self.call:
            self.call.reached(to.name, circle, now)
        elif delivered:
            self.sent.add(message.key)
        before = self._delivery(to, kind)
        count = before.delivered if before else 0
        first_t = before.t if before and (count or not delivered) else now
        after = Delivery(
            to=to.name,
            role=to.role,
            kind=kind,
            t=first_t,
            last_t=now,
            delivered=count + delivered,
            failing=not delivered,
        )
        others = [each for each in self.deliveries if each is not before]
        self.deliveries = sorted([*others, after], key=lambda each: each.t)

    def shown_deliveries(self, clock_offset_s: float) -> list[Delivery]:
        return [
            replace(
                each,
                t=round(each.t + clock_offset_s, 1),
                last_t=round(each.last_t + clock_offset_s, 1),
            )
            for each in self.deliveries
        ]

    def _ringing(self, circle: Circle) -> Iterator[Notification]:
        call, incident = self.call, self.incident
        if call is None:
            return
        # A tap on an older message clears nothing, so its sender needs today's buttons.
        late = {tap.by for tap in self.taps if tap.answer_to != incident.answer_to}
        late &= {tap.by for tap in self.taps if tap.t >= call.started}
        for contact in circle.contacts:
            rung = [name for name in call.rung_at if name != contact.name]
            words = wording.ring(circle.name, incident, rung)
            if contact.name in call.owed:
                key = self._key("ring", "turn", contact)
                yield Notification(
                    key, contact, "ring", words, "ring", call.rung_at.get(contact.name)
                )
            elif contact.name in late:
                yield from self._once("ring", "late", contact, "ring", wording.overtaken(words))
        if circle.wearer:
            words = wording.calling(incident)
            yield from self._once("ask", "calling", circle.wearer, "urgent", words)
            if circle.wearer.name in late:
                words = wording.overtaken(words)
                yield from self._once("ask", "late", circle.wearer, "urgent", words)

    def _outcome(self, circle: Circle) -> Iterator[Notification]:
        if not (answer := self.answer()):
            return
        words = wording.outcome(circle.name, self.incident, answer)
        topic = "over" if answer.command in _CANCELS else "taken"
        for person in circle.everyone:
            if person.name == answer.by:
                continue
            if self.call and (person.role == "wearer" or self._was_told(person, "ring")):
                yield from self._once("outcome", topic, person, "normal", words)
            elif self.call or self._was_told(person, "note"):
                yield from self._once("outcome", topic, person, "quiet", words)

    def _once(
        self, kind: Kind, topic: str, to: Person, urgency: Urgency, words: Words
    ) -> Iterator[Notification]:
        if (key := self._key(kind, topic, to)) not in self.sent:
            yield Notification(key, to, urgency, words, kind)

    def _key(self, kind: Kind, topic: str, to: Person) -> str:
        return f"{self.incident.answer_to} {kind} {topic} {to.name}"

    def _delivery(self, to: Person, kind: Kind) -> Delivery | None:
        return next((d for d in self.deliveries if (d.to, d.kind) == (to.name, kind)), None)

    def _was_told(self, person: Person, kind: Kind) -> bool:
        delivery = self._delivery(person, kind)
        return bool(delivery and delivery.delivered)


def _progress(incident: IncidentState) -> tuple[int, float]:
    """Greater for a later state of the same incident."""
    return len(incident.events), max((each.t for each in incident.answers), default=0.0)
