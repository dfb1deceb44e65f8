"""Reading a gateway's store from outside, while it runs or not."""

import csv
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TextIO

import msgspec

from sensegate.errors import SensegateError
from sensegate.storage.store import FILE_NAME, Store

COLUMNS = ("id", "time", "t", "pipeline", "device", "event_type", "score", "model")


@contextmanager
def reading(folder: Path) -> Iterator[Store]:
    if not (folder / FILE_NAME).exists():
        raise SensegateError(f"{folder} holds no store yet: the gateway makes it when it starts")
    try:
        with closing(Store(folder, read_only=True)) as store:
            yield store
    except sqlite3.Error as error:
        raise SensegateError(f"can't read {folder / FILE_NAME}: {error}") from error


def write_events_csv(payloads: Iterable[str], file: TextIO) -> None:
    """The fields that every event has, and the rest as JSON in `details`."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*COLUMNS, "details"])
    for payload in payloads:
        event = msgspec.json.decode(payload)
        cells = [_as_text(event.pop(name, "")) for name in COLUMNS]
        writer.writerow([*cells, msgspec.json.encode(event).decode() if event else ""])


def _as_text(cell: object) -> object:
    """A spreadsheet would run a device's name that starts like a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
