"""What the dashboard reads from the gateway's store. Each call blocks, so give it a thread."""

import io
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import IO, Annotated, Any, NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Meta, Struct

from sensegate.core.events import Event
from sensegate.core.examples import Example
from sensegate.core.packing import unpack
from sensegate.errors import SensegateError
from sensegate.pipelines.live_traces import Key
from sensegate.storage import history
from sensegate.storage.history import Verdict
from sensegate.storage.store import Store
from sensegate.web.device_list import matches
from sensegate.web.incidents import KnownIncident
from sensegate.web.messages import decode_event

PAGE = 50
ANY_ALARM = "any alarm"  # a choice of event type. No real type has a space


class HistoryFilter(Struct, frozen=True):
    """The history form. Its days are whole, in the browser's time zone."""

    pipeline: str | None = None
    device: Annotated[str, Meta(max_length=200)] | None = None  # words to search for
    exact: bool = False  # `device` is a device's whole id
    type: str | None = None
    since: date | None = None
    until: date | None = None
    zone: str = "UTC"
    before: Annotated[int, Meta(ge=0, le=10**18)] | None = None  # where this page starts

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        given = {key: value.strip() for key, value in query.items() if value.strip()}
        try:
            wanted = msgspec.convert(given, cls, strict=False)
            wanted.conditions({})
        except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError) as error:
            raise SensegateError(f"this filter can't be read: {error}") from error
        return wanted

    def conditions(self, wearers: Mapping[Key, str]) -> dict[str, Any]:
        """Arguments for the store's queries."""
        search = None if self.exact else self.device
        return {
            "pipeline": self.pipeline,
            "device": self.device if self.exact else None,
            "chosen": search and (lambda *key: matches(search, key, wearers.get(key, ""))),
            "event_type": None if self.type == ANY_ALARM else self.type,
            "alarm": True if self.type == ANY_ALARM else None,
            "since": self.since and self._midnight(self.since),
            "until": self.until and self._midnight(self.until + timedelta(days=1)),
        }

    def _midnight(self, day: date) -> float:
        return datetime.combine(day, time(), ZoneInfo(self.zone)).timestamp()


class HistoryPage(NamedTuple):
    events: list[Event]  # newest first
    verdicts: dict[str, Verdict | None]  # by an alarm's id
    older: int | None  # the `before` of the next page


class EventRecord(NamedTuple):
    event: Event
    incident: KnownIncident | None = None  # that it belongs to
    example: Example | None = None  # the samples around that incident's alarm
    verdict: Verdict | None = None


def read_page(folder: Path, wanted: HistoryFilter, wearers: Mapping[Key, str]) -> HistoryPage:
    with _reading(folder) as store:
        rows = store.latest(PAGE + 1, before=wanted.before, **wanted.conditions(wearers))
        events = {event.id: event for event in (decode_event(*row[1:]) for row in rows[:PAGE])}
        verdicts = {
            event_id: history.stored_verdict(store, event.to_dict())
            for event_id, event in events.items()
            if event.alarm
        }
    older = rows[PAGE - 1][0] if len(rows) > PAGE else None
    return HistoryPage(list(events.values()), verdicts, older)


def read_events(folder: Path, key: Key, limit: int) -> list[Event]:
    """A device's latest events, in the order of storing."""
    with _reading(folder) as store:
        rows = store.latest(limit, pipeline=key[0], device=key[1])
    return [decode_event(*row[1:]) for row in reversed(rows)]


def read_record(folder: Path, event_id: str) -> EventRecord | None:
    with _reading(folder) as store:
        if data := store.example(event_id):  # a labelled one outlasts the history
            event = unpack(data, Example).event
        elif rows := store.latest(1, id=event_id):
            event = decode_event(*rows[0][1:])
        else:
            return None
        alarm_id = event.details.get("incident", event_id)
        incident, data = history.stored_incident(store, alarm_id), store.example(alarm_id)
        verdict = history.stored_verdict(store, event.to_dict())
    example = unpack(data, Example) if data else None
    return EventRecord(event, KnownIncident.of(incident) if incident else None, example, verdict)


def read_incidents(folder: Path, known_ids: Collection[str]) -> list[KnownIncident]:
    """Those that the store has as unfinished, and what it says of the `known_ids`."""
    with _reading(folder) as store:
        ids = {*store.unfinished_incidents(), *known_ids}
        states = [history.stored_incident(store, each) for each in ids]
    return [KnownIncident.of(state) for state in states if state]


def export_csv(folder: Path, wanted: HistoryFilter, wearers: Mapping[Key, str]) -> IO[bytes]:
    """To a file first: a slow download must not hold the store's log open and make it grow."""
    with _reading(folder) as store:
        text = io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="")  # noqa: SIM115
        history.write_events_csv(store, store.history(**wanted.conditions(wearers)), wearers, text)
    text.seek(0)
    return text.detach()


@contextmanager
def _reading(folder: Path) -> Iterator[Store]:
    try:
        with history.reading(folder) as store:
            yield store
    except OSError as error:  # it is private to the gateway's user
        raise SensegateError(f"can't read {folder}: {error.strerror}") from error
