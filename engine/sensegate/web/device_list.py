"""The overview's list of devices: searched, filtered, the worst first, and a page at a time."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from sensegate.core.wear import LOW_BATTERY
from sensegate.pipelines.live_traces import Key
from sensegate.web.incidents import KnownIncident
from sensegate.web.mirror import Mirror, MirroredDevice

PAGE = 50
# The filters and their labels, the worst first. A device can be in several.
GROUPS = {
    "alarm": "Alarm",
    "going_on": "Answered, not over",
    "fault": "Fault",
    "silent": "Silent",
    "unknown": "Unknown",
    "paused": "Paused or off",
    "battery": "Low battery",
    "ok": "OK",
}


class DeviceRow(NamedTuple):
    device: MirroredDevice
    wearer: str | None
    health: str  # fault, silent, unknown or ok
    age_s: float | None  # of its latest message
    alarms: list[KnownIncident]  # the open ones, the most urgent first
    going_on: bool  # its last alarm has not been seen to end, though it may have been answered

    @property
    def name(self) -> str:
        return self.wearer or self.device.id

    @property
    def cause(self) -> str | None:
        state = self.device.state
        return state.cause if state and self.health in ("fault", "silent") else None

    @property
    def low_battery(self) -> bool:
        state = self.device.state
        if not state or state.battery is None or state.charging:
            return False
        return state.battery <= max(LOW_BATTERY)

    @property
    def groups(self) -> list[str]:
        state = self.device.state
        member = {
            "alarm": self.alarms,
            "going_on": self.going_on and not self.alarms,
            self.health: self.health != "ok",
            "paused": state and (state.paused_until or state.off_body),
            "battery": self.low_battery,
        }
        return [group for group, belongs in member.items() if belongs] or ["ok"]


class DeviceList(NamedTuple):
    rows: list[DeviceRow]
    total: int  # that match the search
    counts: Counter[str]  # of those, by group
    page: int
    pages: int


def device_rows(mirror: Mirror, keys: Iterable[Key], now: float) -> list[DeviceRow]:
    """The worst first."""
    trusted_since = mirror.trusted_since(now)

    def row(key: Key) -> DeviceRow:
        device = mirror.device(key)
        incidents, down = mirror.incidents.of(key), device.state and device.state.down
        alarms = [incident for incident in incidents if incident.open]
        return DeviceRow(
            device,
            mirror.wearers.get(key),
            _health(device) if device.listed >= trusted_since else "unknown",
            None if device.arrived is None else now - device.arrived,
            sorted(alarms, key=lambda incident: (incident.urgency, incident.alarm.t)),
            any(incident.going_on for incident in incidents) if down is None else bool(down),
        )

    return sorted(map(row, keys), key=_place)


def list_devices(mirror: Mirror, search: str, group: str, page: int, now: float) -> DeviceList:
    keys = [key for key in mirror.device_keys() if matches(search, key, mirror.name(key))]
    found = device_rows(mirror, keys, now)
    counts = Counter(group for row in found for group in row.groups)
    rows = [row for row in found if not group or group in row.groups]
    pages = max(math.ceil(len(rows) / PAGE), 1)
    page = min(max(page, 1), pages)
    return DeviceList(rows[(page - 1) * PAGE : page * PAGE], len(found), counts, page, pages)


def matches(search: str, key: Key, name: str) -> bool:
    """Whether each word is in the wearer's name or the device's, whatever its case and accents."""
    return all(word in _folded(f"{name} {key[0]}/{key[1]}") for word in _folded(search).split())


def _health(device: MirroredDevice) -> str:
    """A new device starts as `ok`, even if all that came was a command or one sample."""
    state = device.state
    if state and state.health in ("fault", "silent"):
        return state.health
    watched = state and state.health == "ok" and device.arrived is not None and state.coverage != 0
    return "ok" if watched else "unknown"


def _place(row: DeviceRow) -> tuple[int, bool, str, str]:
    rank = min(list(GROUPS).index(group) for group in row.groups)
    return rank, not row.wearer, row.device.pipeline, _natural(row.name)


@lru_cache(maxsize=1 << 15)
def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@lru_cache(maxsize=1 << 15)
def _natural(name: str) -> str:
    """Puts room-9 before room-10. Ends with the name itself, so that no two names tie."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), _folded(name)) + f"\0{name}"
