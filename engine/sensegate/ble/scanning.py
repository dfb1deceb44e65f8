"""List the sensors in range, and find the chosen ones."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from bleak import BleakScanner
from bleak.backends.device import BLEDevice
from bleak.backends.scanner import AdvertisementData
from bleak.uuids import normalize_uuid_16

from sensegate.errors import SensegateError

SEARCH_S = 5.0

_SERVICES = {
    normalize_uuid_16(0x1814): "speed and cadence",
    normalize_uuid_16(0x180D): "heart rate",
}
# These have no room in an advertisement for their service's id, so their names tell them.
_WEARABLES = ("Polar ", "Movesense", "Bangle.js")


class Nearby(NamedTuple):
    address: str
    name: str
    gives: list[str]
    rssi_dbm: int


async def scan(seconds: float) -> list[Nearby]:
    """The sensors of a kind that the bridge reads, the nearest first."""
    try:
        found = await BleakScanner.discover(seconds, return_adv=True)
    except Exception as error:  # each platform has its own errors
        raise SensegateError(
            f"can't use Bluetooth ({cause(error)}); check that this machine has an adapter, "
            "that it and its service are on, and that this user may use it"
        ) from error
    nearby = []
    for device, advert in found.values():
        name = _name(device, advert)
        gives = ["acceleration"] if name.startswith(_WEARABLES) else []
        gives += [text for uuid, text in _SERVICES.items() if uuid in advert.service_uuids]
        if gives:
            nearby.append(Nearby(device.address, name, gives, advert.rssi))
    return sorted(nearby, key=lambda sensor: -sensor.rssi_dbm)


class Finder:
    """One scan for all missing sensors, so that one left in a drawer never delays another."""

    def __init__(self) -> None:
        # BlueZ refuses a second scan, and may drop a connection that is made during one.
        self._radio = asyncio.Lock()
        self._missing: dict[str, BLEDevice | None] = {}

    @asynccontextmanager
    async def found(self, sensor: str) -> AsyncIterator[BLEDevice]:
        """A sensor by its address or name. Connect to it inside the block."""
        key = sensor.casefold()
        self._missing[key] = None
        try:
            while True:
                async with self._radio:
                    timed_out = not any(self._missing.values()) and not await self._search()
                    if device := self._missing[key]:
                        yield device
                        return
                if timed_out:
                    raise SensegateError("not found: it may be asleep, or connected to a phone")
        finally:
            del self._missing[key]

    async def _search(self) -> bool:
        return bool(await BleakScanner.find_device_by_filter(self._note, SEARCH_S))

    def _note(self, device: BLEDevice, advert: AdvertisementData) -> bool:
        keys = {device.address.casefold(), _name(device, advert).casefold()} & self._missing.keys()
        self._missing.update(dict.fromkeys(keys, device))
        return bool(keys)


def _name(device: BLEDevice, advert: AdvertisementData) -> str:
    return advert.local_name or device.name or ""


def cause(error: Exception) -> str:
    message = error.args[0] if error.args and isinstance(error.args[0], str) else str(error)
    return message or type(error).__name__
