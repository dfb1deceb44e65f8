"""What the dashboard reads from the gateway's store. Each call blocks, so give it a thread."""

import io
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import IO, Annotated, Any, NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Meta, Struct

from sensegate.core.events import Event, event_id
from sensegate.core.examples import Example
from sensegate.core.packing import unpack
from sensegate.errors import SensegateError
from sensegate.storage.history import reading, write_events_csv
from sensegate.storage.store import Store
from sensegate.web.messages import decode_event

PAGE = 50


class Filter(Struct, frozen=True):
    """The history form. Its days are whole, in the browser's time zone."""

    pipeline: str | None = None
    device: str | None = None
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
            wanted.conditions()
        except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError) as error:
            raise SensegateError(f"this filter can't be read: {error}") from error
        return wanted

    def conditions(self) -> dict[str, Any]:
        return {
            "pipeline": self.pipeline,
            "device": self.device,
            "event_type": self.type,
            "since": self.since and self._midnight(self.since),
            "until": self.until and self._midnight(self.until + timedelta(days=1)),
        }

    def _midnight(self, day: date) -> float:
        return datetime.combine(day, time(), ZoneInfo(self.zone)).timestamp()


class Page(NamedTuple):
    events: list[Event]  # newest first
    answers: dict[str, bool | None]  # by a fall's id: whether it was confirmed
    older: int | None  # the `before` of the next page


class Story(NamedTuple):
    event: Event
    example: Example | None = None  # of the fall that it is, or that it followed


def read_page(folder: Path, wanted: Filter, size: int = PAGE) -> Page:
    with _reading(folder) as store:
        rows = store.latest(size + 1, before=wanted.before, **wanted.conditions())
        events = {event.id: event for event in (decode_event(row[1]) for row in rows[:size])}
        falls = {key: store.example(key) for key, e in events.items() if e.event_type == "fall"}
    answers = {key: unpack(data, Example).confirmed for key, data in falls.items() if data}
    return Page(list(events.values()), answers, rows[size - 1][0] if len(rows) > size else None)


def read_story(folder: Path, wanted_id: str) -> Story | None:
    with _reading(folder) as store:
        if data := store.example(wanted_id):
            example = unpack(data, Example)
            return Story(example.event, example)
        if not (rows := store.latest(1, id=wanted_id)):
            return None
        event = decode_event(rows[0][1])
        if (fall_t := event.details.get("fall_t")) is not None:
            data = store.example(event_id(event.pipeline, event.device, "fall", fall_t))
    return Story(event, unpack(data, Example) if data else None)


def export_csv(folder: Path, wanted: Filter) -> IO[bytes]:
    """To a file first: a slow download must not hold the store's log open and make it grow."""
    with _reading(folder) as store:
        text = io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="")  # noqa: SIM115
        write_events_csv(store, store.history(**wanted.conditions()), {}, text)
    text.seek(0)
    return text.detach()


@contextmanager
def _reading(folder: Path) -> Iterator[Store]:
    try:
        with reading(folder) as store:
            yield store
    except OSError as error:  # it is private to the gateway's user
        raise SensegateError(f"can't read {folder}: {error.strerror}") from error
