"""An incident in a carer's words: its headline, how things stand, and its story."""

from typing import NamedTuple

from sensegate.core.events import Event
from sensegate.core.incidents import Answer
from sensegate.pipelines.notified import Delivery, Notified
from sensegate.web import words
from sensegate.web.device_list import DeviceRow
from sensegate.web.incidents import KnownIncident

# What `notify` did, and what it failed to do.
_DELIVERIES = {
    "ask": ("Asked {} if they are OK", "Could not reach {} to ask if they are OK"),
    "note": ("Sent {} a quiet note", "Could not send {} a note"),
    "ring": ("Rang {}", "Could not ring {}"),
    "outcome": ("Told {} who answered", "Could not tell {} who answered"),
}


class StoryLine(NamedTuple):
    """One line of an incident's story."""

    t: float
    title: str
    detail: str = ""
    urgent: bool = False


def tone(incident: KnownIncident) -> str:
    """The name of its card's colour."""
    if not incident.open:
        return "answered"
    return "test" if incident.test else incident.stage


def around_name(incident: KnownIncident) -> tuple[str, str]:
    """The words of its headline that come before the wearer's name, and after it."""
    if tone(incident) == "needs_help":
        return "", " needs help"
    return f"{words.title(incident.alarm)}: ", ""


def sounds(alarms: list[KnownIncident]) -> dict[str, str]:
    """Each open alarm's tune, by the id that changes when the alarm gets worse."""
    return {each.answer_to: "urgent" if each.stage == "needs_help" else "gentle" for each in alarms}


def standing(incident: KnownIncident) -> str:
    """Where it has got to."""
    if not incident.open:
        answer, by, _ = incident.verdict
        return "Closed." if answer == "unanswered" else f"{words.answer(answer, by)}."
    if incident.test:
        called = incident.stage == "needs_help"
        return "Only a test. " + ("It is calling for help." if called else "It will call for help.")
    if incident.stage == "needs_help" and incident.reason == "down":
        return "They did not answer."  # `condition` says whether they are still down
    if incident.stage == "needs_help":
        return f"{words.help_reason(incident.reason)}."
    return "Nobody has answered yet." if incident.stage == "asking" else "It needs an answer."


def condition(incident: KnownIncident, row: DeviceRow) -> str:
    """What the sensor says now. Nothing for an alarm that a person raised."""
    state = row.device.state
    if not (incident.going_on or (incident.sensed and incident.open)):
        return ""
    if row.health != "ok" or state is None:
        return "The sensor can't tell what is happening now."
    if state.down is None:
        return "It is still going on." if incident.down else "It seems to have ended."
    if state.down:
        return "They have not got up." if incident.down else "They got up, but are down again."
    return "They seem to be up and about."


def caution(incident: KnownIncident, row: DeviceRow) -> str:
    """What a reader might otherwise get wrong."""
    if incident.stage == "acknowledged" and incident.going_on and row.health == "ok":
        return "Help will still be called if this goes on."
    if incident.open and incident.answers and (last := incident.answers[-1]).stale:
        by = f" from {last.by}" if last.by else ""
        return f"An answer{by} was for the earlier alarm, so the call for help stands."
    return ""


def calls(incident: KnownIncident, notified: Notified | None) -> str:
    """Who has been rung or, until someone has, asked."""
    deliveries = _deliveries(incident, notified)
    shown = [each for each in deliveries if each.kind == "ring"] or deliveries
    return " ".join(f"{_delivery(each)}." for each in shown if each.kind != "outcome")


def story(incident: KnownIncident, notified: Notified | None) -> list[StoryLine]:
    """Its events, answers and messages, oldest first."""
    entries = [  # causes first, since an answer and the call for help that it makes share a time
        *map(_answer_entry, incident.answers),
        *map(_event_entry, incident.events[1:]),
        *(
            StoryLine(each.t, _delivery(each), urgent=each.failing)
            for each in _deliveries(incident, notified)
        ),
    ]
    entries.sort(key=lambda entry: entry.t)
    return [_event_entry(incident.alarm), *entries]


def _event_entry(event: Event) -> StoryLine:
    return StoryLine(event.t, words.title(event), words.detail(event), event.alarm)


def _answer_entry(answer: Answer) -> StoryLine:
    return StoryLine(
        answer.t, words.answer(answer.command, answer.by), words.STALE if answer.stale else ""
    )


def _deliveries(incident: KnownIncident, notified: Notified | None) -> list[Delivery]:
    return notified.incidents.get(incident.id, []) if notified else []


def _delivery(delivery: Delivery) -> str:
    done, failed = _DELIVERIES[delivery.kind]
    if not delivery.delivered:
        return (failed if delivery.failing else "Trying to reach {}").format(delivery.to)
    repeated = delivery.kind == "ring" and delivery.delivered > 1
    times = f" {delivery.delivered} times" if repeated else ""
    return done.format(delivery.to) + times + (", but the last try failed" * delivery.failing)
