"""The gateway's one SQLite file. It knows tables and transactions, and nothing of streams."""

import sqlite3
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from sensegate.core.events import Event
from sensegate.core.packing import unpack
from sensegate.errors import SensegateError

FORMAT = 2
FILE_NAME = "sensegate.db"
MAX_HISTORY = 1_000_000  # events, of which alarms and their answers are the last to go

_SCHEMA = f"""
BEGIN;
CREATE TABLE journal (seq INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE streams (pipeline TEXT, device TEXT, seq INTEGER NOT NULL, snapshot BLOB,
                      PRIMARY KEY (pipeline, device));
CREATE TABLE events (seq INTEGER PRIMARY KEY, id TEXT NOT NULL, pipeline TEXT NOT NULL,
                     device TEXT NOT NULL, event_type TEXT NOT NULL, t REAL NOT NULL,
                     stored REAL NOT NULL, payload TEXT NOT NULL,
                     alarm INTEGER NOT NULL DEFAULT 0, incident TEXT);
CREATE INDEX alarms ON events (id) WHERE alarm;
CREATE INDEX incidents ON events (incident) WHERE incident IS NOT NULL;
CREATE TABLE outbox (id TEXT PRIMARY KEY, event BLOB NOT NULL);
CREATE TABLE examples (id TEXT PRIMARY KEY, labelled INTEGER NOT NULL, example BLOB NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, note BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_ALARMS_IN_1 = ("fall", "unresponsive")  # format 1 knew its alarms by name
_UPGRADES = {
    1: f"""
    ALTER TABLE events ADD COLUMN alarm INTEGER NOT NULL DEFAULT 0;
    UPDATE events SET alarm = 1 WHERE event_type IN {_ALARMS_IN_1};
    DROP INDEX falls;
    CREATE INDEX alarms ON events (id) WHERE alarm;
    ALTER TABLE events ADD COLUMN incident TEXT;
    CREATE INDEX incidents ON events (incident) WHERE incident IS NOT NULL;
    """
}

_CONDITIONS = {
    **{name: f"{name} = :{name}" for name in ("id", "pipeline", "device", "event_type", "alarm")},
    "since": "t >= :since",
    "until": "t < :until",
    "before": "seq < :before",
}


class DamagedError(SensegateError):
    """The file is there, but some of it can't be trusted."""


class Stored(NamedTuple):
    """A stream as it was after journal entry `seq`. Without a snapshot, it had been evicted."""

    pipeline: str
    device: str
    seq: int
    snapshot: bytes | None


@dataclass
class Change:
    """What one transaction writes."""

    entry: tuple[int, bytes] | None = None
    streams: list[Stored] = field(default_factory=list)
    trim_through: int | None = None
    events: list[tuple[Event, float]] = field(default_factory=list)  # with the history's clock
    queued: dict[str, bytes] = field(default_factory=dict)
    whole_outbox: bool = False  # `queued` replaces what is there
    delivered: list[str] = field(default_factory=list)
    examples: list[tuple[str, bool, bytes]] = field(default_factory=list)  # id, labelled, data
    notes: dict[str, bytes] = field(default_factory=dict)


class Store:
    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self._path = folder / FILE_NAME
        self._db = _open_read_only(self._path) if read_only else _open(self._path)

    def close(self) -> None:
        self._db.close()

    def verify(self) -> None:
        [(verdict,)] = self._db.execute("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise DamagedError(" ".join(verdict.split()))

    def streams(self) -> list[tuple[str, str, int]]:
        """Each stored stream's pipeline, device and place in the journal, by place."""
        return self._db.execute("SELECT pipeline, device, seq FROM streams ORDER BY seq").fetchall()

    def snapshot(self, pipeline: str, device: str) -> bytes | None:
        query = "SELECT snapshot FROM streams WHERE pipeline = ? AND device = ?"
        [(sealed,)] = self._db.execute(query, (pipeline, device))
        return None if sealed is None else _unseal(sealed)

    def journal(self) -> Iterator[tuple[int, bytes]]:
        for seq, entry in self._db.execute("SELECT seq, entry FROM journal ORDER BY seq"):
            yield seq, _unseal(entry)

    def outbox(self) -> list[Event]:
        query = "SELECT event, id IN (SELECT id FROM events WHERE alarm) FROM outbox ORDER BY rowid"
        rows = [(unpack(_unseal(data), Event), alarm) for data, alarm in self._db.execute(query)]
        return [replace(event, alarm=True) if alarm else event for event, alarm in rows]

    def examples(self) -> list[bytes]:
        rows = self._db.execute("SELECT example FROM examples ORDER BY rowid")
        return [_unseal(example) for (example,) in rows]

    def example(self, event_id: str) -> bytes | None:
        row = self._db.execute("SELECT example FROM examples WHERE id = ?", (event_id,)).fetchone()
        return _unseal(row[0]) if row else None

    def note(self, name: str) -> bytes | None:
        row = self._db.execute("SELECT note FROM notes WHERE name = ?", (name,)).fetchone()
        return _unseal(row[0]) if row else None

    def history(self, **conditions: Any) -> Iterator[str]:
        """Events as published, oldest first. `_select` says what the conditions are."""
        rows = self._select("payload", "GROUP BY id ORDER BY t, seq", **conditions)
        return (payload for (payload,) in rows)

    def latest(self, limit: int, **conditions: Any) -> list[tuple[int, str, bool]]:
        """The last events to be stored, first: the row number, the event, and if it is an alarm."""
        rows = self._select("seq, payload, alarm", f"ORDER BY seq DESC LIMIT {limit}", **conditions)
        return [(seq, payload, bool(alarm)) for seq, payload, alarm in rows]

    def alarm_ids(self) -> set[str]:
        return {event_id for (event_id,) in self._db.execute("SELECT id FROM events WHERE alarm")}

    def incident(self, incident_id: str) -> list[tuple[str, bool]]:
        """An incident's events in the order that they happened, and whether each is an alarm."""
        # An alarm from format 1 has no `incident`, though the answers to it do.
        query = """SELECT payload, alarm FROM events WHERE incident = :id OR (alarm AND id = :id)
                   GROUP BY id ORDER BY min(seq)"""
        return [(text, bool(alarm)) for text, alarm in self._db.execute(query, {"id": incident_id})]

    def unfinished_incidents(self) -> list[str]:
        """The ids of those whose latest alarm or answer didn't end them."""
        query = """SELECT incident FROM (
                       SELECT incident, payload, max(seq) FROM events WHERE incident IS NOT NULL
                       AND (alarm OR event_type IN ('answered', 'lapsed')) GROUP BY incident)
                   WHERE coalesce(json_extract(payload, '$.stage'), '')
                       NOT IN ('closed', 'cancelled')"""
        return [incident_id for (incident_id,) in self._db.execute(query)]

    def _select(
        self,
        columns: str,
        order: str,
        *,
        chosen: Callable[[str, str], bool] | None = None,
        **values: object,
    ) -> sqlite3.Cursor:
        """`values` are those of `_CONDITIONS`. `chosen` is given each pipeline and device."""
        given = {name: value for name, value in values.items() if value is not None}
        conditions = [_CONDITIONS[name] for name in given]
        if chosen:
            self._db.create_function("chosen", 2, cache(chosen))
            conditions.append("chosen(pipeline, device)")
        where = " AND ".join(conditions) or "1"
        return self._db.execute(f"SELECT {columns} FROM events WHERE {where} {order}", given)

    def write(self, change: Change) -> None:
        """All of the change is on the disk when this returns, or none of it."""
        with self._db as db:
            if change.entry:
                seq, entry = change.entry
                db.execute("INSERT OR REPLACE INTO journal VALUES (?, ?)", (seq, _seal(entry)))
            db.executemany(
                "INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?)",
                [(*each[:3], each.snapshot and _seal(each.snapshot)) for each in change.streams],
            )
            if (through := change.trim_through) is not None:
                db.execute("DELETE FROM journal WHERE seq <= ?", (through,))
                db.execute("DELETE FROM streams WHERE snapshot IS NULL AND seq <= ?", (through,))
            db.executemany(
                "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [_history_row(event, stored) for event, stored in change.events],
            )
            if change.whole_outbox:
                db.execute("DELETE FROM outbox")
            db.executemany("DELETE FROM outbox WHERE id = ?", zip(change.delivered))
            db.executemany("REPLACE INTO outbox VALUES (?, ?)", _sealed(change.queued))
            db.executemany(
                "REPLACE INTO examples VALUES (?, ?, ?)",
                [(key, labelled, _seal(data)) for key, labelled, data in change.examples],
            )
            db.executemany("REPLACE INTO notes VALUES (?, ?)", _sealed(change.notes))

    def prune(self, stored_before: float) -> None:
        with self._db as db:
            # Rows are in the order of storing, so this reads little more than it deletes.
            db.execute(
                """DELETE FROM events WHERE seq < coalesce(
                       (SELECT seq FROM events WHERE stored >= ? ORDER BY seq LIMIT 1), 1e18)""",
                (stored_before,),
            )
            db.execute(
                """DELETE FROM events WHERE seq <= (SELECT max(seq) FROM events) - ?
                   AND NOT alarm AND incident IS NULL""",
                (MAX_HISTORY,),
            )
            db.execute(
                """DELETE FROM examples WHERE NOT labelled
                   AND id NOT IN (SELECT id FROM events WHERE alarm)"""
            )


def set_aside(folder: Path) -> Path:
    """Move the store's files into a new folder beside them."""
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    aside = Path(tempfile.mkdtemp(prefix=f"damaged-{stamp}-", dir=folder))
    for path in folder.glob(f"{FILE_NAME}*"):
        path.rename(aside / path.name)
    return aside


def is_damage(error: Exception) -> bool:
    """Whether the file is at fault, and not the disk's room or rights."""
    if isinstance(error, sqlite3.Error):
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
    return isinstance(error, DamagedError)


def _open(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)  # it holds health data
    db = sqlite3.connect(path, timeout=1.0)
    version = _version(db, path)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")  # an acknowledged message must outlast a power cut
    db.execute("PRAGMA secure_delete = OFF")  # some builds would write each freed page again
    db.execute("PRAGMA journal_size_limit = 16000000")
    if not version:
        db.executescript(_SCHEMA)
    for old in range(version or FORMAT, FORMAT):
        db.executescript(f"BEGIN; {_UPGRADES[old]} PRAGMA user_version = {old + 1}; COMMIT;")
    return db


def _open_read_only(path: Path) -> sqlite3.Connection:
    # Without a write-ahead log, even a reader would have to create one, unless told otherwise.
    log = path.with_name(f"{FILE_NAME}-wal")
    mode = "mode=ro" if log.exists() and log.stat().st_size else "mode=ro&immutable=1"
    db = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)
    if _version(db, path) == 1:  # a reader can't upgrade the file, so it upgrades its view of it
        added = f"event_type IN {_ALARMS_IN_1} AS alarm, NULL AS incident"
        db.execute(f"CREATE TEMP VIEW events AS SELECT *, {added} FROM main.events")
    return db


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        db.close()
        raise SensegateError(
            f"{path} has store format {version}, and this sensegate reads up to {FORMAT}: "
            "upgrade it, or use another state_dir"
        )
    return version


def _history_row(event: Event, stored: float) -> tuple[Any, ...]:
    address = event.id, event.pipeline, event.device, event.event_type
    return *address, event.t, stored, event.to_json(), event.alarm, event.details.get("incident")


def _seal(data: bytes) -> bytes:
    """SQLite checks its own structure, but would hand back a flipped bit in a value."""
    return zlib.crc32(data).to_bytes(4) + data


def _sealed(blobs: dict[str, bytes]) -> list[tuple[str, bytes]]:
    return [(key, _seal(blob)) for key, blob in blobs.items()]


def _unseal(sealed: object) -> bytes:
    if not isinstance(sealed, bytes) or _seal(sealed[4:]) != sealed:
        raise DamagedError("a stored value fails its checksum")
    return sealed[4:]
