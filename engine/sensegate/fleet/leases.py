"""One small record a partition, changed only by compare-and-set: who holds it, and where it is."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from sensegate.errors import SensegateError

BUCKET = "sensegate-leases"
FORMAT = 1  # of everything that a fleet stores, but for the snapshots, which have their own
STALE_S = 10.0

T = TypeVar("T")


class Position(Struct, frozen=True, order=True):
    """An entry of a log. By time first, which holds even if the log has been made anew."""

    time: float = 0.0
    seq: int = 0


class Checkpoint(Struct, frozen=True):
    """Where to find the streams as they were at `position`."""

    position: Position
    key: str
    pieces: int
    crc: int


class LeaseRecord(Struct, frozen=True):
    format: int = FORMAT
    owner: str | None = None
    devices: int = 0
    published: Position = Position()  # the broker has confirmed every event up to here
    checkpoint: Checkpoint | None = None


class Found(NamedTuple):
    record: LeaseRecord
    revision: int


class _Versioned(Struct):
    format: int


class _Layout(_Versioned):
    partitions: int


class FencedError(Exception):
    """Another worker has the partition now."""


class Lease:
    """Its first `write` is the claim. Each one succeeds only if nobody else has written since."""

    def __init__(
        self, bucket: KeyValue, partition: int, found: Found, owner: str, lease_s: float
    ) -> None:
        self.partition, self.record = partition, replace(found.record, owner=owner)
        self._bucket, self._revision = bucket, found.revision
        self._lease_s, self._written = lease_s, -math.inf
        self._turn = asyncio.Lock()

    @property
    def fresh(self) -> bool:
        """Whether the others must still be waiting, since they count from a later moment."""
        return time.monotonic() - self._written < self._lease_s

    async def write(self, **changes: Any) -> None:
        async with self._turn:
            began = time.monotonic()
            try:
                await self._update(changes)
            except KeyWrongLastSequenceError:
                # A write of our own may have gone through after we gave up on its answer.
                found = await read(self._bucket, self.partition)
                if found.record.owner != self.record.owner:
                    self._written = -math.inf
                    raise FencedError(found.record.owner) from None
                self.record, self._revision = found
                await self._update(changes)
            self._written = began

    async def _update(self, changes: dict[str, Any]) -> None:
        record = replace(self.record, **changes)
        key, value = _key(self.partition), msgspec.json.encode(record)
        self._revision = await self._bucket.update(key, value, last=self._revision)
        self.record = record


async def read(bucket: KeyValue, partition: int) -> Found:
    try:
        entry = await bucket.get(_key(partition))
    except KeyNotFoundError as error:  # a deleted key still has a revision
        return Found(LeaseRecord(), error.entry.revision if error.entry else 0)
    return Found(_decode(entry.value, LeaseRecord), entry.revision or 0)


async def survey(bucket: KeyValue, partitions: int) -> list[Found]:
    return await asyncio.gather(*(read(bucket, number) for number in range(partitions)))


def is_online(records: list[LeaseRecord], now: float) -> bool:
    """Whether every device's events are out, up to a moment ago, and someone is still at work."""
    current = all(now - record.published.time < STALE_S for record in records)
    return current and any(record.owner for record in records)


async def fix_layout(bucket: KeyValue, partitions: int) -> None:
    with suppress(KeyWrongLastSequenceError):
        await bucket.create("layout", msgspec.json.encode(_Layout(FORMAT, partitions)))
    await check_layout(bucket, partitions)


async def check_layout(bucket: KeyValue, partitions: int) -> None:
    """Another count would part devices from their state and their alarms."""
    stored = _decode((await bucket.get("layout")).value, _Layout).partitions
    if stored != partitions:
        raise SensegateError(f"this fleet was made with {stored} partitions, not {partitions}")


def _key(partition: int) -> str:
    return f"partition.{partition}"


def _decode(value: bytes | None, schema: type[T]) -> T:
    try:
        if (found := msgspec.json.decode(value or b"", type=_Versioned).format) > FORMAT:
            raise SensegateError(f"the fleet's format {found} needs a newer sensegate")
        return msgspec.json.decode(value or b"", type=schema)
    except msgspec.DecodeError as error:
        raise SensegateError(f"the bucket {BUCKET} has a damaged record: {error}") from error
