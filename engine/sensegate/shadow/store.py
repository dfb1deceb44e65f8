"""A shadow's events, and the stretches that it scored, in a file apart from the gateway's store."""

import hashlib
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sensegate.core.engine import Engine
from sensegate.core.events import Event
from sensegate.errors import SensegateError

FORMAT = 1
FILE_NAME = "shadow.db"
MAX_EVENTS = 1_000_000

_SCHEMA = f"""
BEGIN;
CREATE TABLE events (run TEXT, device TEXT, t REAL, stored REAL, payload TEXT);
CREATE TABLE spans (run TEXT, device TEXT, start REAL, end REAL, stored REAL);
CREATE INDEX events_by_device ON events (run, device, t);
CREATE INDEX events_by_age ON events (stored);
CREATE INDEX spans_by_device ON spans (run, device, end);
CREATE INDEX spans_by_age ON spans (stored);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Span(NamedTuple):
    """A stretch of a device's time that the shadow scored."""

    pipeline: str
    device: str
    start: float
    end: float
    reach_s: float  # it continues a span that ended up to this long before


def run_name(engine: Engine) -> str:
    """Keeps the results of one pipeline, model and detector apart from those of earlier tries."""
    detector = hashlib.sha256(msgspec.json.encode(engine.settings.detector)).hexdigest()[:8]
    return f"{engine.pipeline} {engine.bundle.id} {detector}"


class ShadowStore:
    def __init__(self, folder: Path) -> None:
        path = folder / FILE_NAME
        if not path.exists():
            path.touch(mode=0o600)  # it holds health data
        self._db = sqlite3.connect(path)
        [(version,)] = self._db.execute("PRAGMA user_version")
        if version > FORMAT:
            self._db.close()
            raise SensegateError(f"{path} has format {version}, and needs a newer sensegate")
        self._db.execute("PRAGMA journal_mode = WAL")
        # Commits don't wait for the disk, where they would queue ahead of the gateway's.
        self._db.execute("PRAGMA synchronous = NORMAL")
        if not version:
            self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add(
        self, runs: Mapping[str, str], events: Iterable[Event], spans: Iterable[Span], now: float
    ) -> None:
        """`runs` has each pipeline's `run_name`."""
        with self._db as db:
            rows = [(runs[e.pipeline], e.device, e.t, now, e.to_json()) for e in events]
            db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
            for span in spans:
                values = span._asdict() | {"run": runs[span.pipeline], "now": now}
                extended = db.execute(
                    """UPDATE spans SET end = max(end, :end), stored = :now WHERE run = :run
                       AND device = :device AND end >= :start - :reach_s AND start <= :start""",
                    values,
                )
                if not extended.rowcount:
                    db.execute(
                        "INSERT INTO spans VALUES (:run, :device, :start, :end, :now)", values
                    )

    def oldest(self) -> float | None:
        """When the oldest row was stored."""
        query = "SELECT min(stored) FROM (SELECT stored FROM events UNION SELECT stored FROM spans)"
        stored: float | None = self._db.execute(query).fetchone()[0]
        return stored

    def prune(self, stored_before: float) -> None:
        with self._db as db:
            query = "SELECT stored FROM events WHERE rowid = (SELECT max(rowid) FROM events) - ?"
            before = max([stored_before, *(t for (t,) in db.execute(query, (MAX_EVENTS,)))])
            db.execute("DELETE FROM events WHERE stored < ?", (before,))
            db.execute("DELETE FROM spans WHERE stored < ?", (before,))
            # Where its events are gone, the shadow must not seem to have missed them.
            db.execute("UPDATE spans SET start = ?1 WHERE start < ?1 AND end > ?1", (before,))

    def spans(self, run: str) -> dict[str, list[tuple[float, float]]]:
        """Each device's starts and ends, in order and with no overlap."""
        found: dict[str, list[tuple[float, float]]] = {}
        query = "SELECT device, start, end FROM spans WHERE run = ? ORDER BY device, start"
        for device, start, end in self._db.execute(query, (run,)):
            spans = found.setdefault(device, [])
            if spans and start <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        return found

    def events(self, run: str, device: str) -> list[dict[str, Any]]:
        """As they would have been published, oldest first."""
        query = "SELECT payload FROM events WHERE run = ? AND device = ? ORDER BY t, rowid"
        return [msgspec.json.decode(text) for (text,) in self._db.execute(query, (run, device))]
