"""Sending a test alarm, and following it to the phones and back."""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from sensegate.core.events import Command
from sensegate.core.incidents import IncidentState
from sensegate.errors import SensegateError
from sensegate.mqtt.broker import Broker, connected
from sensegate.mqtt.listening import Heard, listen
from sensegate.mqtt.topics import Topics
from sensegate.pipelines.notified import Notified

DEFAULT_WAIT_S = 600.0
READY_S = 60.0  # for the gateway and notify, which may just be starting

_DELIVERED = {
    "ask": "{} was asked.",
    "note": "{} got a note.",
    "ring": "{} was rung. Tap a button on that phone.",
}


class _State(msgspec.Struct):
    incidents: list[IncidentState] = []


class _Progress:
    """What the retained topics say of the one test that `sender` asked for."""

    def __init__(self, topics: Topics, key: tuple[str, str]) -> None:
        self.sender = f"test-alarm {secrets.token_hex(2)}"
        self.incident: IncidentState | None = None
        self._statuses = {topics.status: "the gateway", topics.notify_status: "notify"}
        self._state, self._notified = topics.state(*key), topics.notified(*key)
        self.filters = {*self._statuses, self._state, self._notified}
        self.absent = set(self._statuses.values())
        self._told = Notified()

    def hear(self, heard: Heard) -> None:
        if name := self._statuses.get(heard.topic):
            (self.absent.discard if heard.payload == b"online" else self.absent.add)(name)
        elif heard.topic == self._notified:
            self._told = msgspec.json.decode(heard.payload, type=Notified)
        else:
            for incident in msgspec.json.decode(heard.payload, type=_State).incidents:
                if incident.events and incident.events[0].get("by") == self.sender:
                    self.incident = incident

    def lines(self) -> Iterator[str]:
        if not self.incident:
            return
        yield "The test alarm is raised. Leave the wearer's phone alone to hear the contacts rung."
        for each in self._told.incidents.get(self.incident.id, []):
            if each.delivered and each.kind in _DELIVERED:
                yield _DELIVERED[each.kind].format(each.to)
        yield from (f"Problem: {problem}." for problem in self._told.problems)
        for answer in self.incident.answers:
            yield f"{answer.by or 'Someone'} answered: {answer.command.replace('_', ' ')}."


def await_broker(broker: Broker) -> None:
    """For a gateway that is still starting its own. If it never comes, the test says why."""
    deadline = time.monotonic() + READY_S
    while time.monotonic() < deadline:
        with suppress(SensegateError), connected(broker):
            return
        time.sleep(0.25)


def run_test_alarm(
    broker: Broker, topics: Topics, key: tuple[str, str], wait_s: float
) -> Iterator[str]:
    """A line for each step. Raises unless it is answered in time, and leaves no phone ringing."""
    progress, shown = _Progress(topics, key), set[str]()
    deadline, sent, raised = time.monotonic() + READY_S, False, False
    for batch in listen(broker, progress.filters):
        for heard in batch:
            with suppress(ValueError):
                progress.hear(heard)
        yield from (line for line in progress.lines() if line not in shown)
        shown.update(progress.lines())
        if progress.incident and not progress.incident.open:
            return
        if not (sent or progress.absent):
            _send(broker, topics.command(*key), Command("test", by=progress.sender))
            deadline, sent = time.monotonic() + READY_S, True
        if progress.incident and not raised:
            deadline, raised = time.monotonic() + wait_s, True
        if time.monotonic() > deadline:
            break
    if progress.incident:
        cancel = Command("ok", progress.incident.answer_to, progress.sender)
        _send(broker, topics.command(*key), cancel)
        raise SensegateError("nobody answered the test, so it was cancelled")
    if sent:
        raise SensegateError("the gateway raised no alarm: may this login write commands?")
    raise SensegateError(
        f"{' and '.join(sorted(progress.absent))} did not come online: start `sensegate run`"
    )


def _send(broker: Broker, topic: str, command: Command) -> None:
    with connected(broker) as client:
        client.publish(topic, msgspec.json.encode(command), qos=1).wait_for_publish(READY_S)
