"""All of notify's decisions behind one object. `now` is in seconds, and never goes back."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct, field

from sensegate.core.events import Command
from sensegate.notify.decisions import buttons, wording
from sensegate.notify.decisions.dispatch import Attempt, Dispatch
from sensegate.notify.decisions.messages import Circle, Notification, Person
from sensegate.notify.decisions.quota import Service
from sensegate.notify.decisions.troubles import Trouble
from sensegate.notify.decisions.wearer_watch import Wanted, WearerMemory, WearerWatch, told_by
from sensegate.pipelines.notified import Notified
from sensegate.pipelines.wearers import Wearer

CATCH_UP_S = 10.0  # at a start, the longest wait to learn what was answered meanwhile
STRANDED_S = 30.0  # without a gateway, after which its verdict on an alarm is not waited for
QUIET_GATEWAY_S = 60.0  # a gateway publishes more often, so an `online` with nothing since is old
AFTER_CRASH_S = 3600.0  # how long a message other than a ring is then tried
TAPS_KEPT_S = 2 * 86400.0  # longer than the replies that a server is asked for

_STATUSES = {"offline": "the gateway has died", "stopped": "the gateway has been stopped"}


class SharedMemory(Struct):
    """What outlasts a restart and is no one wearer's. The field names are the stored format."""

    secret: str  # signs the buttons
    gateway: Trouble = field(default_factory=Trouble)
    sent_at: dict[str, list[float]] = {}
    taps: dict[str, float] = {}  # by the reply's id, since a server gives old ones again
    worn_by: dict[str, str] = {}  # by device, to know its wearer after the config changes


class _Report(Struct):
    unheard_wearers: list[str] = []


class Notifier:
    def __init__(
        self,
        wearers: Mapping[str, Wearer],
        services: Mapping[str, Service],
        outage_after_s: float,
        shared: SharedMemory,
        memories: Mapping[str, WearerMemory],
        now: float,
        former: Iterable[tuple[str, Wearer]] = (),
    ) -> None:
        """`former` are wearers with a device that has left the config while it had an alarm."""
        self.shared = shared
        self.watches = {
            wearer.device: WearerWatch(Circle.of(name, wearer), memories[wearer.device])
            for name, wearer in wearers.items()
        } | {
            wearer.device: WearerWatch(Circle.of(name, wearer), memories[wearer.device], False)
            for name, wearer in former
        }
        shared.worn_by = {device: watch.circle.name for device, watch in self.watches.items()}
        self._services, self._outage_after_s, self._started = services, outage_after_s, now
        self._dispatch = Dispatch(services, shared.sent_at)
        self._broker_trouble: str | None = "notify has not reached the broker yet"
        self._status = ""
        self._gateway_heard = self._gateway_up_at = now
        self._crashed_at, self._replies_read = math.inf, False
        self._wanted: dict[str | None, list[Wanted]] = {}  # by device

    @property
    def idle(self) -> bool:
        return self._dispatch.idle

    @property
    def _crashed(self) -> bool:
        return self._crashed_at < math.inf

    def connected(self, now: float) -> None:
        self._broker_trouble, self._status, self._gateway_heard = None, "", now

    def disconnected(self, why: str) -> None:
        self._broker_trouble = why

    def hear_status(self, status: str) -> None:
        self._status = status

    def hear_report(self, payload: bytes) -> None:
        with suppress(ValueError, RecursionError):
            unheard = set(msgspec.json.decode(payload, type=_Report).unheard_wearers)
            for device, watch in self.watches.items():
                watch.unknown_to_gateway = device in unheard

    def hear_gateway(self, now: float) -> None:
        """Call this for each message from the gateway. Retained ones come only on connecting."""
        self._gateway_heard = now

    def gateway_crashed(self, now: float) -> None:
        """Whatever restarts it may end notify at any moment, so nothing is waited for."""
        self._crashed_at, self._replies_read = now, True
        self.shared.gateway.report(now)

    def has_someone_to_tell(self, now: float) -> bool:
        """After a crash: whether a call is unanswered, or a message has yet to be delivered."""
        undelivered = any(
            message.urgency != "quiet" for wanted in self._wanted.values() for message, _ in wanted
        )
        calling = any(watch.is_calling(now) or watch.memory.sos for watch in self.watches.values())
        return calling or (undelivered and now - self._crashed_at < AFTER_CRASH_S)

    def replies_read(self) -> None:
        """The taps that came while notify was down have all been handed over."""
        self._replies_read = True

    def hear_reply(self, reply_id: str, token: str, now: float) -> str | None:
        """Gives the name of whoever tapped, unless the reply is forged or already known."""
        if reply_id in self.shared.taps:
            return None
        for device, watch in self.watches.items():
            for person in watch.circle.everyone:
                if button := buttons.verified(self.shared.secret, device, person.name, token):
                    recent = {k: t for k, t in self.shared.taps.items() if now - t < TAPS_KEPT_S}
                    self.shared.taps = recent | {reply_id: now}
                    watch.tap(button, person.name, now)
                    return person.name
        return None

    def due(self, now: float) -> list[Attempt]:
        """The messages to send now. Hand each back to `finish`."""
        outage = self._outage(now)
        if outage is None:
            self._gateway_up_at = now
        catching_up = now - self._started < CATCH_UP_S and not self._crashed
        # What was bad before notify stopped may have been mended since.
        known = outage is None or not catching_up
        self.shared.gateway.observe(bool(outage) if known else None, self._outage_after_s, now)
        self._wanted = {None: [*told_by(self.shared.gateway, self._about_gateway(outage, now))]}
        stranded = self._crashed or now - self._gateway_up_at >= STRANDED_S
        for device, watch in self.watches.items():
            if catching_up and not self._is_up_to_date(watch):
                continue
            watch.advance(outage is None, stranded, now)
            self._wanted[device] = [*watch.wanted(now)]
        return self._dispatch.start(
            (
                (self._addressed(message, device), record)
                for device, wanted in self._wanted.items()
                for message, record in wanted
                if message.urgency != "quiet" or message.to.quiet_notes
            ),
            now,
        )

    def finish(self, attempt: Attempt, failure: str | None, now: float) -> None:
        self._dispatch.finish(attempt, failure, now)

    def commands(self, now: float) -> list[tuple[str, Command]]:
        """The answers to publish now, each with its device."""
        if self._outage(now):
            return []
        return [(d, each) for d, watch in self.watches.items() for each in watch.commands(now)]

    def notified(self, device: str, clock_offset_s: float) -> Notified:
        """`clock_offset_s` turns `now` into Unix time."""
        watch = self.watches[device]
        problems = [f"{to.name} can't be reached: {why}" for to, why in self._failing(device)]
        return Notified(
            incidents=watch.deliveries(clock_offset_s),
            problems=[*dict.fromkeys([*problems, *watch.problems()])],
        )

    def is_healthy(self, now: float) -> bool | None:
        """Whether an alarm would reach someone. None in an outage that is too short to report."""
        if self.shared.gateway.reported:
            return False
        if self._outage(now):
            return None
        return not any(
            set(watch.circle.contacts) <= {person for person, _ in self._failing(device)}
            for device, watch in self.watches.items()
        )

    def _is_up_to_date(self, watch: WearerWatch) -> bool:
        remembered = any(
            case.sent or case.call for case in watch.memory.cases.values() if case.open
        )
        return watch.heard and (self._replies_read or not remembered)

    def _failing(self, device: str) -> Iterator[tuple[Person, str]]:
        for message, _ in self._wanted.get(device, []):
            if why := self._dispatch.failure(message):
                yield message.to, why

    def _outage(self, now: float) -> str | None:
        """Why no alarm can come, if none can."""
        if self._crashed:
            return "the gateway has crashed. If it comes back, another message will say so"
        if self._broker_trouble:
            return self._broker_trouble
        if self._status == "online":
            quiet = now - self._gateway_heard > QUIET_GATEWAY_S
            return "the gateway has stopped publishing" if quiet else None
        return _STATUSES.get(self._status, "the broker has no word of a working gateway")

    def _about_gateway(self, outage: str | None, now: float) -> Iterator[Notification]:
        trouble = self.shared.gateway
        if not (trouble.reported or trouble.told):
            return
        # A contact hears only of their own wearers.
        people: dict[str, tuple[Person, list[str]]] = {}
        waiting = {each.circle.name for each in self.watches.values() if each.is_calling(now)}
        for watch in self.watches.values():
            for contact in watch.circle.contacts if watch.in_use else ():
                people.setdefault(contact.url, (contact, []))[1].append(watch.circle.name)
        for contact, names in people.values():
            if outage:
                words = wording.outage(names, outage, [n for n in names if n in waiting])
                yield from trouble.warnings("gateway", [contact], "urgent", words, now)
            yield from trouble.all_clears("gateway", [contact], wording.outage_over(names), now)

    def _addressed(self, message: Notification, device: str | None) -> Notification:
        words, secret = message.words, self.shared.secret
        if not (device and words.buttons):
            return message
        if self._services[message.to.url].has_buttons:
            signed = (buttons.sign(secret, device, message.to.name, b) for b in words.buttons)
            return message._replace(words=words._replace(buttons=tuple(signed)))
        body = f"{words.body}\n{words.without_buttons}"
        return message._replace(words=words._replace(body=body, buttons=()))
