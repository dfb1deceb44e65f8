"""What each message says. Times are in this machine's time zone, which a message names."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from sensegate.core.incidents import Answer, IncidentState
from sensegate.logs import printable
from sensegate.notify.decisions.messages import Button, Words

MAX_STORY_LINES = 8  # ntfy turns a message of over 4,096 bytes into an attachment
MAX_CAUSE_CHARACTERS = 300

SOS = Button("I need help", "sos")

_RAISED_BY_PEOPLE = {"sos": "asked for help", "test": "has a test alarm"}
_REASONS = {
    "down": "{name} has not got up, and has not answered.",
    "unanswered": "{name} has not answered.",
    "silent": "The device went silent afterwards, and {name} has not answered.",
    "unresponsive": "{name} is not moving.",
    "sos": "{name} called for help.",
    "confirmed": "The alarm was confirmed as real.",
}
_EVENTS = {"needs_help": "Help was called", "unresponsive": "No movement"}
_ANSWERS = {
    "acknowledge": "is dealing with it",
    "false_alarm": "says it was a false alarm",
    "ok": "says all is well",
    "confirmed": "says it is real",
}
_ELSEWHERE = "Answer on the dashboard or in Home Assistant."


def question(name: str, incident: IncidentState) -> Words:
    seen = "This is a test alarm, raised" if incident.test else f"Your {_sensed(incident)}"
    body = f"{seen} {_when(incident)}. If you don't answer, your contacts will be told."
    # `sos` would make a real alarm of a test.
    call = Button(SOS.label, "confirmed", incident.answer_to) if incident.test else SOS
    buttons = Button("I'm OK", "ok", incident.answer_to), call
    return Words(_title(incident, f"{name}, are you OK?"), body, buttons, _ELSEWHERE)


def calling(incident: IncidentState) -> Words:
    body = f"Your contacts are being rung about the alarm {_when(incident)}."
    buttons = (Button("I'm OK", "ok", incident.answer_to),)
    return Words(_title(incident, "Help is being called"), body, buttons, _ELSEWHERE)


def note(name: str, incident: IncidentState, others: int) -> Words:
    """For an alarm that wants an answer, but no help. `others` counts older ones like it."""
    raised_again = incident.answer_to != incident.id
    title = f"More on {name}'s alarm" if raised_again else f"{name} had an alarm, but seems fine"
    why = "It wants another answer." if raised_again else "Nobody answered, but it seems over."
    lines = [f"{_opening(name, incident)} {why}", *_story(incident)]
    if others:
        lines.append(f"Earlier alarms that are also unanswered: {others}.")
    buttons = _answers(incident, "Seen")
    return Words(_title(incident, title), "\n".join(lines), buttons, _ELSEWHERE)


def ring(name: str, incident: IncidentState, rung: Sequence[str]) -> Words:
    """`rung` names the other contacts who have been rung."""
    if incident.stage == "needs_help":
        why = _REASONS.get(incident.reason or "", _REASONS["unanswered"]).format(name=name)
    else:
        why = f"The gateway stopped before it could tell whether {name} is all right."
    opening = _opening(name, incident)
    lines = [opening if _alarm_type(incident) == "sos" else f"{opening} {why}", *_story(incident)]
    if rung:
        lines.append(f"No answer yet from {', '.join(rung)}.")
    return Words(
        _title(incident, f"{name} needs help"),
        "\n".join(lines),
        _answers(incident, "I'm on it"),
        f"{_ELSEWHERE} Until then, this repeats.",
    )


def outcome(name: str, incident: IncidentState, answer: Answer) -> Words:
    lines = [_opening(name, incident), *_story(incident), "Nobody else will be rung for it."]
    return Words(_title(incident, f"{name}'s alarm: {_said(answer)}"), "\n".join(lines))


def overtaken(words: Words) -> Words:
    """For someone who has just answered an older message."""
    return words._replace(body=f"Things have changed, so please answer again.\n{words.body}")


def outage(names: Sequence[str], cause: str, waiting: Sequence[str]) -> Words:
    """`waiting` names those whose call for help is unanswered, in case the ringing ends too."""
    body = "".join(f"{name} needs help, and nobody has answered yet.\n" for name in waiting)
    body += f"{_sentence(cause)} Until this is mended, no alarm is raised for {', '.join(names)}."
    return Words("sensegate is not working", body)


def outage_over(names: Sequence[str]) -> Words:
    return Words("sensegate is working again", f"Alarms are raised again for {', '.join(names)}.")


def unwatched(name: str, cause: str) -> Words:
    return Words(f"{name} is not being watched", f"{_sentence(cause)} An alarm would be missed.")


def watched_again(name: str) -> Words:
    return Words(f"{name} is being watched again", "The device is working.")


def battery_low(name: str, percent: float) -> Words:
    return Words(f"{name}'s device needs charging", f"Its battery is at {percent:.0f}%.")


def _title(incident: IncidentState, title: str) -> str:
    return f"TEST: {title}" if incident.test else title


def _answers(incident: IncidentState, acknowledge: str) -> tuple[Button, ...]:
    return (
        Button(acknowledge, "acknowledge", incident.answer_to),
        Button("False alarm", "false_alarm", incident.answer_to),
    )


def _alarm_type(incident: IncidentState) -> str:
    return str(incident.events[0]["event_type"])


def _opening(name: str, incident: IncidentState) -> str:
    if did := _RAISED_BY_PEOPLE.get(_alarm_type(incident)):
        return f"{name} {did} {_when(incident)}."
    return f"{name}'s {_sensed(incident)} {_when(incident)}."


def _sensed(incident: IncidentState) -> str:
    """In the detector's own word for its alarm."""
    return f"device detected a possible {_spoken(_alarm_type(incident))}"


def _when(incident: IncidentState) -> str:
    return f"{_local(incident.events[0]['t']):at %H:%M %Z on %a %d %b}"


def _story(incident: IncidentState) -> Iterator[str]:
    """What has happened since the alarm, oldest first."""
    happened = [(each["t"], _happening(each)) for each in incident.events[1:]]
    happened += [(each.t, _said(each)) for each in incident.answers if not each.stale]
    for t, what in sorted(happened, key=lambda each: each[0])[-MAX_STORY_LINES:]:
        yield f"{_local(t):%H:%M:%S} {what}"


def _happening(event: dict[str, Any]) -> str:
    return _EVENTS.get(event["event_type"]) or _spoken(event["event_type"]).capitalize()


def _said(answer: Answer) -> str:
    return f"{printable(answer.by or 'Someone')} {_ANSWERS.get(answer.command, 'answered')}"


def _spoken(event_type: str) -> str:
    return printable(event_type[:64]).replace("_", " ")


def _sentence(cause: str) -> str:
    return f"{cause[:1].upper()}{printable(cause[1:MAX_CAUSE_CHARACTERS]).rstrip('.')}."


def _local(t: float) -> datetime:
    return datetime.fromtimestamp(min(max(t, 0), 1e11), UTC).astimezone()
