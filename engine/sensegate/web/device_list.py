"""The overview's list of devices: judged, counted, the worst first, and a page at a time."""

import math
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from sensegate.web.mirror import Device, Mirror

PAGE = 50
GROUPS = ("alarm", "fault", "silent", "unknown", "ok")  # in the order of the list


class Row(NamedTuple):
    device: Device
    health: str  # fault, silent, unknown or ok
    age_s: float | None

    @property
    def group(self) -> str:
        return "alarm" if self.device.alarm else self.health

    @property
    def cause(self) -> str | None:
        state = self.device.state
        return state.cause if state and self.health in ("fault", "silent") else None


class DeviceList(NamedTuple):
    rows: list[Row]
    counts: Counter[str]  # by group, of those that match the search
    page: int
    pages: int


def judge(device: Device, listed_since: float, now: float) -> Row:
    health = device.state.health if device.state and device.listed >= listed_since else "unknown"
    age_s = None if device.arrived is None else now - device.arrived
    return Row(device, health if health in GROUPS[1:] else "unknown", age_s)


def list_devices(mirror: Mirror, search: str, group: str, page: int, now: float) -> DeviceList:
    words, listed_since = search.casefold().split(), mirror.listed_since(now)
    rows = [
        judge(device, listed_since, now)
        for device in mirror.devices.values()
        if all(word in f"{device.pipeline}/{device.name}".casefold() for word in words)
    ]
    counts = Counter(row.group for row in rows)
    rows = sorted((row for row in rows if group in ("", row.group)), key=_place)
    pages = max(math.ceil(len(rows) / PAGE), 1)
    page = min(max(page, 1), pages)
    return DeviceList(rows[(page - 1) * PAGE : page * PAGE], counts, page, pages)


def _place(row: Row) -> tuple[int, str, str]:
    device = row.device
    down = device.state and device.state.down  # even once acknowledged, that comes before faults
    rank = 2 * GROUPS.index(row.group)
    return min(rank, 1) if down else rank, device.pipeline, _natural(device.name)


@lru_cache(maxsize=1 << 15)
def _natural(name: str) -> str:
    """Puts room-9 before room-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name.casefold())
