"""What has become of a command that a page sent. No I/O and no clock.

It is worked out afresh at each refresh, from the gateway's state, so a page never goes on showing
a failure that has ended or a success that didn't happen.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sensegate.core.events import Command
from sensegate.core.incidents import Answer
from sensegate.pipelines.live_traces import Key
from sensegate.web import words
from sensegate.web.incidents import KnownIncident
from sensegate.web.mirror import Mirror

CONFIRM_TIMEOUT_S = 8.0  # for a gateway that is online
SHOWN_S = 8.0  # for an outcome that asks nothing more of the reader

_CONTROLLED = {
    "test": "A test alarm has started for {}.",
    "pause": "Alarms are paused for {}.",
    "resume": "Alarms are back on for {}.",
}


class CommandOutcome(NamedTuple):
    kind: Literal["sending", "done", "stale", "queued", "unconfirmed", "unsent"]
    text: str
    lasting: bool = False  # it is shown for as long as it holds


@dataclass
class Receipt:
    """Make it before the command is sent, since it notes how things stood."""

    mirror: Mirror
    key: Key
    command: Command
    waiting_since: float  # for a gateway that is online
    unsent: str | None = None  # why
    _shown: tuple[CommandOutcome | None, float] = field(default=(None, -math.inf), init=False)

    def __post_init__(self) -> None:
        incident = self._incident()
        self._answers_before = incident.answers if incident else []
        self._incidents_before = {each.id for each in self.mirror.incidents.of(self.key)}
        self._paused_before = self._paused_until()
        self._applied = False

    def message(self, now: float) -> CommandOutcome | None:
        """What a page should show now."""
        outcome = self.outcome(now)
        before, since = self._shown
        if before is None or (before.kind, before.lasting) != (outcome.kind, outcome.lasting):
            self._shown = outcome, (since := now)
        # The problem has ended, and the alarm's own card says how.
        if before and before.kind == outcome.kind and before.lasting and not outcome.lasting:
            self._shown = outcome, (since := -math.inf)
        return outcome if outcome.lasting or now - since < SHOWN_S else None

    def outcome(self, now: float) -> CommandOutcome:
        online = self.mirror.link(now).level == "online"
        if self.unsent:
            return CommandOutcome("unsent", f"Not sent: {self.unsent}.", lasting=not online)
        if outcome := self._answered() if self.command.id else self._controlled():
            return outcome
        name, incident = self.mirror.name(self.key), self._incident()
        if not online:
            self.waiting_since = now
            text = f"Not done yet for {name}: it is waiting for the gateway to come back."
            return CommandOutcome("queued", text, lasting=True)
        if now - self.waiting_since < CONFIRM_TIMEOUT_S:
            return CommandOutcome("sending", "Sending…", lasting=True)
        text = f"Not done for {name}: the gateway has not acted on it. Try again."
        return CommandOutcome("unconfirmed", text, lasting=bool(incident and incident.open))

    def _answered(self) -> CommandOutcome | None:
        incident = self._incident()
        if not (incident and (answer := self._own_answer(incident))):
            return None
        name = self.mirror.name(self.key)
        if answer.stale:
            text = (
                f"Not cleared: the alarm for {name} had got worse than this page showed. "
                "It still needs an answer."
            )
            return CommandOutcome("stale", text, lasting=incident.open)
        text = f"{words.ANSWERS[answer.command]}: {words.noun(incident.alarm)}, {name}."
        if incident.open:
            text += " The alarm stays open until someone acknowledges it."
        elif any(each.open for each in self.mirror.incidents.of(self.key)):
            text += f" Another alarm for {name} still needs an answer."
        return CommandOutcome("done", text)

    def _own_answer(self, incident: KnownIncident) -> Answer | None:
        sent = self.command.command, self.command.by
        new = (each for each in incident.answers if each not in self._answers_before)
        return next((each for each in new if (each.command, each.by) == sent), None)

    def _controlled(self) -> CommandOutcome | None:
        paused = self._paused_until()
        tests = {each.id for each in self.mirror.incidents.of(self.key) if each.test}
        self._applied |= {
            "test": bool(tests - self._incidents_before),
            "pause": paused not in (None, self._paused_before),
            "resume": paused is None and self.mirror.device(self.key).state is not None,
        }[self.command.command]
        text = _CONTROLLED[self.command.command].format(self.mirror.name(self.key))
        return CommandOutcome("done", text) if self._applied else None

    def _incident(self) -> KnownIncident | None:
        incidents = self.mirror.incidents.of(self.key) if self.command.id else []
        return next((each for each in incidents if each.has_event(self.command.id or "")), None)

    def _paused_until(self) -> float | None:
        state = self.mirror.device(self.key).state
        return state.paused_until if state else None
