"""The watch over one wearer: findings, commands and timers in; incidents and their events out."""

import math
from typing import Any

from msgspec import Struct, field, to_builtins

from sensegate.core.detectors.base import Trace
from sensegate.core.events import Command, Event, Finding, Sender
from sensegate.core.examples import Example
from sensegate.core.incidents import OPEN, TIMED, Incident, Incidents, Stage
from sensegate.core.settings import StreamSettings
from sensegate.core.wear import Wear, WearReport

DEFAULT_PAUSE_S = 3600.0
# A deadline is met in the samples. If they stop, a timer meets it this much later than they would.
OVERDUE_S = 5.0
SEEN_WITHIN_S = 5.0  # of a deadline: with no step this recent, the device counts as silent


class Context(Struct, gc=False):
    """What a wearer's watch needs to know of the stream that it belongs to."""

    sender: Sender
    settings: StreamSettings
    heard: float  # when the stream's newest sample arrived, by the gateway's clock
    lag_s: float  # from the samples' clock to the gateway's


class Care(Struct):
    incidents: Incidents = field(default_factory=Incidents)
    wear: Wear = field(default_factory=Wear)
    paused_until: float | None = None
    unwatched_since: float | None = None
    unwatched_cause: str = ""
    unwatched: bool = False  # for long enough to have been reported
    commanded_at: float = -math.inf

    @property
    def precious(self) -> bool:
        return self.incidents.unfinished or self.paused_until is not None

    @property
    def has_timers(self) -> bool:
        return bool(
            self.incidents.has_deadline or self.paused_until or self.unwatched_since is not None
        )

    def status(self) -> dict[str, Any]:
        alarm, wear = self.incidents.alarm(), self.wear
        return {
            "alarm": alarm.to_dict() if alarm else None,
            "incidents": to_builtins(self.incidents.states()),
            "wants_samples": any(each.stage in TIMED for each in self.incidents.kept),
            "paused_until": self.paused_until,
            "unwatched": self.unwatched,
            "battery": wear.battery,
            "charging": wear.charging,
            "worn": wear.worn,
        }

    def follow(self, findings: list[Finding], trace: Trace, context: Context) -> list[Event]:
        """The events of a detector's findings, and of the deadlines that its answers passed."""
        events = []
        for finding in findings:
            events += self._reach(finding.decided, trace, context)
            events += self._take(finding, trace, context)
        if self.incidents.has_deadline and len(trace.y):
            events += self._reach(trace.t.item(trace.first + len(trace.y) - 1), trace, context)
        return events

    def follow_late(
        self, findings: list[Finding], trace: Trace, context: Context
    ) -> tuple[list[Event], bool]:
        """The events of findings in late samples, and whether they hold the newest alarm.

        What follows an alarm counts only then: the live stream knows better of any other.
        """
        events, is_newest = [], False
        for finding in findings:
            role, known = context.settings.roles.get(finding.event_type), self.incidents.kept[:]
            if role in (None, "alarm") or is_newest:
                events += self._take(finding, trace, context)
            if role == "alarm":
                opened = any(all(new is not old for old in known) for new in self.incidents.kept)
                is_newest = opened and all(each.t < finding.t for each in known if each.example)
        return events, is_newest

    def command(self, command: Command, now: float, context: Context) -> list[Event]:
        """Any command but `reset`."""
        # An event's id comes from its time, so two commands of one burst must not share it.
        now = float(now)
        if 0 <= self.commanded_at - round(now, 3) < 1:
            now = self.commanded_at + 0.001
        now = self.commanded_at = round(now, 3)
        sender = context.sender
        match command.command:
            case "pause":
                self.paused_until = now + (command.seconds or DEFAULT_PAUSE_S)
                return [sender.event("paused", now, until=self.paused_until, by=command.by)]
            case "resume":
                return self._resume(now, sender) if self.paused_until else []
            case "test":
                alarm = sender.alarm("test", now, test=True, by=command.by)
                deadline = now + context.settings.detector.help_after_s
                return self.incidents.open(Incident([alarm], "asking", deadline))
            case "sos":
                return self._sos(command, now, sender)
        incident = self.incidents.find(command.id)
        if incident is None:
            return []
        events = incident.answer(command, now, now - context.lag_s - incident.t)
        if command.command == "ok" and incident.stage == "cancelled" and not incident.test:
            for other in self.incidents.watched():  # the wearer is well, whatever came before
                other.down &= other.t >= incident.t
        return events

    def report(self, report: WearReport, now: float, sender: Sender) -> list[Event]:
        findings = self.wear.update(report, now)
        if report.charging and self.wear.off_body:
            # Someone had to plug it in. Coming off the wrist proves nothing: a fall can do that.
            for incident in self.incidents.watched():
                incident.down = False
        return [sender.event(each.event_type, each.t, **each.details) for each in findings]

    def note_watching(self, health: str, now: float) -> None:
        """Start or end the spell in which an alarm would be missed."""
        if self.wear.off_body:
            self.unwatched_cause = "charging" if self.wear.charging else "not_worn"
        else:
            self.unwatched_cause = "" if health == "ok" else health
        if not self.unwatched_cause:
            self.unwatched_since, self.unwatched = None, False
        elif self.unwatched_since is None:
            self.unwatched_since = now

    def due(self, context: Context) -> float:
        """When `fire` next has something to do, by the gateway's clock."""
        return min(self._timers(context))

    def fire(self, context: Context) -> list[Event]:
        """Act on the earliest timer."""
        timers, settings, sender = self._timers(context), context.settings, context.sender
        overdue, test_ends, pause_ends, _ = timers
        due = min(timers)
        if due == overdue:
            deadline = self.incidents.next_deadline(test=False)
            # A slow sensor is quiet between two reports, so its last one still stands.
            reason = settings.detector.help_reason
            return self.incidents.expire(deadline, False, settings.slow, reason)
        if due == test_ends:
            return self.incidents.expire(due, True, True, "unanswered")
        if due == pause_ends:
            return self._resume(due, sender)
        self.unwatched, since = True, round(float(self.unwatched_since or 0.0), 3)
        return [sender.event("unwatched", due, since=since, cause=self.unwatched_cause)]

    def shift(self, clock_step_s: float) -> None:
        """The gateway's clock has jumped, and its timers go with it."""
        self.wear.off_body_at += clock_step_s
        if self.paused_until:
            self.paused_until += clock_step_s
        if self.unwatched_since is not None:
            self.unwatched_since += clock_step_s
        for incident in self.incidents.kept:
            incident.deadline += clock_step_s if incident.test else 0.0

    def _timers(self, context: Context) -> tuple[float, float, float, float]:
        settings, since = context.settings, self.unwatched_since
        overdue = self.incidents.next_deadline(test=False) + context.lag_s
        if overdue < math.inf:  # the cap is for a clock that went back
            overdue = min(overdue, context.heard + settings.detector.help_after_s)
        counting = since is not None and not self.unwatched
        return (
            overdue + settings.answer_delay_s + OVERDUE_S,
            self.incidents.next_deadline(test=True),
            self.paused_until or math.inf,
            (since or 0.0) + settings.detector.unwatched_after_s if counting else math.inf,
        )

    def _reach(self, t: float, trace: Trace, context: Context) -> list[Event]:
        """The model has answered up to `t`: meet each deadline before it."""
        settings, events = context.settings, []
        for incident in self.incidents.watched():
            if incident.stage in TIMED and t < incident.t - settings.detector.help_after_s:
                incident.deadline = min(incident.deadline, t)  # the clock went back
        while (deadline := self.incidents.next_deadline(test=False)) < t:
            before = int(trace.t.searchsorted(deadline, "right")) - 1
            seen = settings.slow or (before >= 0 and trace.t[before] > deadline - SEEN_WITHIN_S)
            reason = settings.detector.help_reason
            events += self.incidents.expire(deadline, False, bool(seen), reason)
        return events

    def _take(self, finding: Finding, trace: Trace, context: Context) -> list[Event]:
        role = context.settings.roles.get(finding.event_type)
        t, watched = round(float(finding.t), 3), self.incidents.watched()
        if role == "alarm":
            return self._open(finding, trace, context)
        standing = [each for each in watched if each.stage != "cancelled"]
        if role == "escalation":
            return self._escalate(standing[-1], finding) if standing else []
        shown = [each for each in standing if each.stage != "muted"]
        event = context.sender.event(finding.event_type, t, **finding.details)
        if role == "all_clear":
            for incident in watched:
                incident.down = False
            if shown:
                event = shown[-1].follow_up(finding.event_type, t, False, **finding.details)
            for incident in shown:
                incident.events.append(event)
        return [] if finding.muted and not shown else [event]

    def _open(self, finding: Finding, trace: Trace, context: Context) -> list[Event]:
        if self.paused_until:
            return []
        alarm = context.sender.alarm(finding.event_type, finding.t, **finding.details)
        # An alarm that took long to find still leaves the wearer some time to answer.
        wait_s = context.settings.detector.help_after_s
        deadline = max(alarm.t + wait_s, float(finding.decided) + wait_s / 2)
        stage: Stage = "muted" if finding.muted else "asking"
        down = not self.wear.is_put_down(context.heard)
        example = Example.around(alarm, finding, trace)
        return self.incidents.open(Incident([alarm], stage, deadline, down, example=example))

    def _escalate(self, incident: Incident, finding: Finding) -> list[Event]:
        t, before = round(float(finding.t), 3), incident.stage
        event = incident.follow_up(finding.event_type, t, True, **finding.details)
        incident.events.append(event)
        calls = incident.move("escalation", t, finding.event_type)
        if before not in OPEN and not calls:
            incident.raised = len(incident.events) - 1
        return calls if before == "muted" else [event, *calls]

    def _sos(self, command: Command, now: float, sender: Sender) -> list[Event]:
        """Escalate the alarm that the wearer is being asked about, or else raise one."""
        real = [each for each in self.incidents.kept if not each.test]
        live = [each for each in real if each.stage in ("asking", "needs_help")]
        if live and live[-1].stage == "needs_help" and live[-1].reason == "sos":
            return []  # a button that is pressed again and again rings once
        if live and live[-1].stage == "asking":
            return live[-1].move("sos", now, "sos")
        incident = Incident([sender.alarm("sos", now, by=command.by)], "asking", now, down=False)
        return self.incidents.open(incident) + incident.move("sos", now, "sos")

    def _resume(self, t: float, sender: Sender) -> list[Event]:
        self.paused_until = None
        return [sender.event("resumed", t)]
