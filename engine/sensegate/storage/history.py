"""Reading a gateway's store from another process, whether or not the gateway is running."""

import csv
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO

import msgspec

from sensegate.core.events import iso_time
from sensegate.core.examples import Example
from sensegate.core.incidents import OPEN, TRANSITIONS, Answer, IncidentState, Stage
from sensegate.core.packing import unpack
from sensegate.errors import SensegateError
from sensegate.storage.store import FILE_NAME, Store

COLUMNS = ("id", "time", "t", "pipeline", "device", "event_type", "score", "model")
ANSWER_COLUMNS = ("answer", "answered_by", "answered_time")


class Verdict(NamedTuple):
    """What became of an alarm, and whose answer decided that."""

    answer: Literal["unanswered", "acknowledge", "confirmed", "false_alarm", "ok"]
    by: str | None = None
    t: float | None = None

    def columns(self) -> dict[str, str | None]:
        time = None if self.t is None else iso_time(self.t)
        return dict(zip(ANSWER_COLUMNS, (self.answer, self.by, time), strict=True))


@contextmanager
def reading(folder: Path) -> Iterator[Store]:
    if not (folder / FILE_NAME).exists():
        raise SensegateError(f"{folder} holds no store yet: the gateway makes it when it starts")
    try:
        with closing(Store(folder, read_only=True)) as store:
            yield store
    except sqlite3.Error as error:
        raise SensegateError(f"can't read {folder / FILE_NAME}: {error}") from error


def verdict(stage: Stage, answers: Sequence[Answer]) -> Verdict:
    """The latest answer that says whether the alarm was real, or else the latest of any kind."""
    counted = [each for each in answers if not each.stale]
    if stage in OPEN or not counted:
        return Verdict("unanswered")
    last = ([each for each in counted if each.command != "acknowledge"] or counted)[-1]
    return msgspec.convert((last.command, last.by, last.t), Verdict)


def stored_incident(store: Store, incident_id: str) -> IncidentState | None:
    """An incident, rebuilt from its events. None for an alarm from before incidents were stored.

    A deadline that passes quietly leaves no event, so `acknowledged` may have closed since.
    """
    rows = [(msgspec.json.decode(text), alarm) for text, alarm in store.incident(incident_id)]
    if not any("incident" in event for event, _ in rows) or rows[0][0]["id"] != incident_id:
        return None
    stage: Stage = "asking"
    events, answers, answer_to, reason, down = [rows[0][0]], [], incident_id, None, True
    for event, alarm in rows[1:]:
        if "stage" in event:  # `answered` or `lapsed`
            stage = event["stage"]
            answers += [msgspec.convert(event, Answer)] if "command" in event else []
            continue
        events.append(event)
        if event["event_type"] == "needs_help":
            stage, reason, answer_to = "needs_help", event["reason"], event["id"]
        elif not alarm:
            stage, down = TRANSITIONS[stage].get("up", stage), False
        elif stage not in OPEN:
            stage, answer_to = TRANSITIONS[stage].get("escalation", stage), event["id"]
    return IncidentState(
        id=incident_id,
        stage=stage,
        reason=reason,
        test=bool(events[0].get("test")),
        down=down,
        events=events,
        answer_to=answer_to,
        answers=answers,
    )


def stored_verdict(store: Store, alarm: Mapping[str, Any]) -> Verdict | None:
    """None if the store doesn't say: format 1 recorded labels, but no acknowledgements."""
    if incident := stored_incident(store, alarm.get("incident", alarm["id"])):
        return verdict(incident.stage, incident.answers)
    data = store.example(alarm["id"])
    if data is None or (confirmed := unpack(data, Example).confirmed) is None:
        return None
    return Verdict("confirmed" if confirmed else "false_alarm")


def with_verdicts(
    store: Store, payloads: Iterable[str]
) -> Iterator[tuple[dict[str, Any], Verdict | None]]:
    """Each event as it was published and, if it is an alarm, what became of it."""
    alarms = store.alarm_ids()
    for event in map(msgspec.json.decode, payloads):
        yield event, stored_verdict(store, event) if event["id"] in alarms else None


def write_events_csv(
    store: Store, payloads: Iterable[str], wearers: Mapping[tuple[str, str], str], file: TextIO
) -> None:
    """The fields that every event has, the rest as JSON in `details`, and each alarm's answer."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*COLUMNS, "details", "wearer", *ANSWER_COLUMNS])
    for event, outcome in with_verdicts(store, payloads):
        wearer = wearers.get((event["pipeline"], event["device"]))
        cells = [event.pop(name, None) for name in COLUMNS]
        details = msgspec.json.encode(event).decode() if event else None
        answer = outcome.columns().values() if outcome else [None] * len(ANSWER_COLUMNS)
        writer.writerow(map(_as_text, [*cells, details, wearer, *answer]))


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
