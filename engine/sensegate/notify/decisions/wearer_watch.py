"""One wearer: their device's retained state and their people's taps in, messages out."""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec
from msgspec import Struct, field

from sensegate.core.events import Command
from sensegate.core.incidents import IncidentState
from sensegate.core.wear import LOW_BATTERY, RECHARGED, is_off_body
from sensegate.notify.decisions import wording
from sensegate.notify.decisions.cases import NEWS_S, Case, Tap
from sensegate.notify.decisions.messages import Button, Circle, Notification, Urgency
from sensegate.notify.decisions.troubles import Trouble
from sensegate.pipelines.notified import Delivery

RESEND_S, MAX_RESEND_S = 10.0, 3600.0  # a command that the gateway's state doesn't show yet
SOS_PATIENCE_S = 10.0  # for the gateway to take a tap on "I need help"
UNTAKEN_TRIES = 3
MAX_UNLISTED = 64  # answered cases that the state no longer lists
MAX_STATE_BYTES = 1 << 20

# A message, and what to call with whether it was delivered, and when.
Wanted = tuple[Notification, Callable[[bool, float], None]]


class _Happening(Struct):
    id: str
    event_type: str
    t: float


class DeviceState(Struct, frozen=True):
    health: str
    cause: str | None = None
    incidents: list[IncidentState] = []
    paused_until: float | None = None
    battery: float | None = None
    charging: bool | None = None
    worn: bool | None = None
    unwatched: bool = False

    def __post_init__(self) -> None:
        for incident in self.incidents:
            if not msgspec.convert(incident.events, list[_Happening]):
                raise ValueError("an incident has no events")

    @property
    def off_body(self) -> bool:
        return is_off_body(self.charging, self.worn)


class WearerMemory(Struct):
    """What outlasts a restart. The field names are the stored format."""

    cases: dict[str, Case] = {}
    sos: Tap | None = None  # until the gateway shows it
    sensor: Trouble = field(default_factory=Trouble)
    battery: dict[int, Trouble] = {}  # by the level that is warned of


class WearerWatch:
    def __init__(self, circle: Circle, memory: WearerMemory, in_use: bool = True) -> None:
        self.circle, self.memory = circle, memory
        self.in_use = in_use  # otherwise only its incidents matter, and not its health
        self.heard = False  # whether the broker has given a state since notify started
        self.unknown_to_gateway = False  # so any state was retained for an earlier store
        self._retained: DeviceState | None = None
        self._no_state = f"the device {circle.settings.device} has not been heard from"

    @property
    def _state(self) -> DeviceState | None:
        return None if self.unknown_to_gateway else self._retained

    def hear(self, payload: bytes, now: float) -> None:
        """The device's retained state. It is empty once the gateway has forgotten the device."""
        self.heard, self._retained = True, None
        try:
            if len(payload) > MAX_STATE_BYTES:
                raise ValueError(f"it is over {MAX_STATE_BYTES} bytes")
            self._retained = msgspec.json.decode(payload, type=DeviceState) if payload else None
        except (ValueError, RecursionError) as error:
            self._no_state = f"the state of {self.circle.settings.device} can't be read: {error}"
        if self._retained:
            self._follow(self._retained.incidents, now)

    def tap(self, button: Button, by: str, now: float) -> None:
        cases = self.memory.cases.values()
        if button.command == "sos":
            if not any(each.open and each.incident.reason == "sos" for each in cases):
                self.memory.sos = self.memory.sos or Tap("sos", by, f"sos{now:.0f}", now)
            return
        for case in cases:
            if any(event["id"] == button.answer_to for event in case.incident.events):
                case.tap(button.command, by, button.answer_to, now)

    def advance(self, gateway_up: bool, stranded: bool, now: float) -> None:
        """`stranded` once the gateway has been away too long to wait for its verdicts."""
        self._stand_in_for_sos(now)
        for case in self.memory.cases.values():
            case.stranded |= stranded and case.incident.stage == "asking"
            case.advance(self.circle, now)
        self._forget(now)
        self._observe(gateway_up, now)

    def is_calling(self, now: float) -> bool:
        cases = self.memory.cases.values()
        return any(each.is_ringing(now) and not each.incident.test for each in cases)

    def wanted(self, now: float) -> Iterator[Wanted]:
        cases = list(self.memory.cases.values())
        waiting = [each for each in cases if each.incident.stage == "waiting" and each.open]
        for case in cases:
            messages = [*case.wanted(self.circle, now)]
            if case.listed and case.incident.stage == "waiting" and case.open:
                raised_again = case.incident.answer_to != case.incident.id
                if raised_again or case is waiting[-1]:
                    messages += case.note(self.circle, waiting.index(case))
            yield from ((each, partial(self._record, case, each)) for each in messages)
        if self.in_use:
            yield from told_by(self.memory.sensor, self._about_sensor(now))
            yield from self._about_battery(now)

    def commands(self, now: float) -> Iterator[Command]:
        for tap in self._pending():
            if now >= tap.send_at:
                tap.send_at = now + min(RESEND_S * 2 ** min(tap.tries, 20), MAX_RESEND_S)
                tap.tries += 1
                answer_to = None if tap.command == "sos" else tap.answer_to
                yield Command(tap.command, answer_to, tap.by)  # type: ignore[arg-type]

    def problems(self) -> Iterator[str]:
        for tap in self._pending():
            if tap.tries >= UNTAKEN_TRIES:
                yield (
                    f"the gateway has not taken {tap.by}'s answer: "
                    "check that the broker lets notify's login write commands"
                )

    def deliveries(self, clock_offset_s: float) -> dict[str, list[Delivery]]:
        return {
            incident_id: case.shown_deliveries(clock_offset_s)
            for incident_id, case in self.memory.cases.items()
            if case.deliveries
        }

    def _record(self, case: Case, message: Notification, delivered: bool, now: float) -> None:
        case.record(message, delivered, self.circle, now)

    def _follow(self, incidents: list[IncidentState], now: float) -> None:
        cases = self.memory.cases
        for incident in incidents:
            known = cases.get(incident.id)
            if incident.reason == "sos" and not (known and known.incident.reason == "sos"):
                self._hand_over_sos()
            cases.setdefault(incident.id, Case(incident)).update(incident)
        listed = {incident.id for incident in incidents}
        for incident_id, case in list(cases.items()):
            if case.listed and incident_id not in listed:
                case.listed, case.unlisted_at = False, now
                # The gateway drops an open incident only behind newer ones. With none, it has
                # lost its store or the state is an old one, and the ringing must go on.
                opened = case.incident.events[0]["t"]
                if case.open and any(each.events[0]["t"] > opened for each in incidents):
                    del cases[incident_id]

    def _stand_in_for_sos(self, now: float) -> None:
        """A wearer who taps for help gets it, even if the gateway can't open the incident."""
        sos, cases = self.memory.sos, self.memory.cases
        if sos is None or now - sos.t < SOS_PATIENCE_S:
            return
        event = {"id": sos.answer_to, "event_type": "sos", "t": sos.t}
        incident = IncidentState(
            id=sos.answer_to,
            stage="needs_help",
            reason="sos",
            events=[event],
            answer_to=sos.answer_to,
        )
        if not cases.setdefault(incident.id, Case(incident, False, now)).open:
            self.memory.sos = None

    def _hand_over_sos(self) -> None:
        if sos := self.memory.sos:
            self.memory.cases.pop(sos.answer_to, None)
            self.memory.sos = None

    def _pending(self) -> Iterator[Tap]:
        if self.memory.sos:
            yield self.memory.sos
        for case in self.memory.cases.values():
            yield from (tap for tap in case.taps if case.listed and not tap.shown)

    def _forget(self, now: float) -> None:
        cases = self.memory.cases
        done = [key for key, case in cases.items() if not (case.listed or case.is_ringing(now))]
        for place, key in enumerate(reversed(done)):
            last_change = max(cases[key].unlisted_at, cases[key].answered_at or 0.0)
            if place >= MAX_UNLISTED or now - last_change > NEWS_S:
                del cases[key]

    def _observe(self, gateway_up: bool, now: float) -> None:
        state, sensor = self._state, self.memory.sensor
        blind: bool | None = True
        if not gateway_up:
            blind = None  # no state can be trusted, and the gateway's absence is reported itself
        elif state and not state.unwatched:
            blind = None if state.off_body or state.paused_until else state.health != "ok"
        sensor.observe(blind, self.circle.settings.blind_after_s, now)
        if blind and state and state.unwatched:
            sensor.report(now)
        for level in LOW_BATTERY:
            low = None
            if gateway_up and state and state.battery is not None:
                if state.battery > level + RECHARGED:
                    low = False
                elif state.battery <= level and not state.charging:
                    low = True
            self.memory.battery.setdefault(int(level), Trouble()).observe(low, 0.0, now)

    def _about_sensor(self, now: float) -> Iterator[Notification]:
        circle, state, sensor = self.circle, self._state, self.memory.sensor
        subject = (
            f"{circle.settings.device} {'unwatched' if state and state.unwatched else 'blind'}"
        )
        urgency: Urgency = "urgent"
        if state is None:
            cause = self._no_state
        elif state.off_body:
            cause = f"the device has been {'on its charger' if state.charging else 'off'} for hours"
            urgency = "quiet" if state.charging else "normal"
        else:
            cause = f"the device is {'silent' if state.health == 'silent' else 'faulty'}"
            cause += f": {state.cause}" if state.cause else ""
        words = wording.unwatched(circle.name, cause)
        yield from sensor.warnings(subject, circle.everyone, urgency, words, now)
        words = wording.watched_again(circle.name)
        yield from sensor.all_clears(circle.settings.device, circle.everyone, words, now)

    def _about_battery(self, now: float) -> Iterator[Wanted]:
        circle, state = self.circle, self._state
        low = [level for level, trouble in self.memory.battery.items() if trouble.bad]
        # A silent device's last reading is old news, and its silence is reported.
        if low and state and state.battery is not None and state.health != "silent":
            trouble, words = (
                self.memory.battery[min(low)],
                wording.battery_low(circle.name, state.battery),
            )
            people = [each for each in (circle.wearer, circle.contacts[0]) if each]
            subject = f"{circle.settings.device} battery {min(low)}"
            yield from told_by(trouble, trouble.warnings(subject, people, "normal", words, now))


def told_by(trouble: Trouble, messages: Iterator[Notification]) -> Iterator[Wanted]:
    def record(message: Notification, delivered: bool, _now: float) -> None:
        if delivered:
            trouble.record(message)

    return ((message, partial(record, message)) for message in messages)
