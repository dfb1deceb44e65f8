"""Stay connected to the chosen sensors, and pass each notification to its protocol's reader."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Literal

from bleak import BleakClient
from bleak.exc import BleakError
from bleak.uuids import normalize_uuid_16

from sensegate.ble.bangle import Bangle
from sensegate.ble.movesense import Movesense
from sensegate.ble.polar import Polar
from sensegate.ble.reader import BATTERY_EVERY_S, Prompt, Reader
from sensegate.ble.running import FootPodReader, StrapReader
from sensegate.ble.scanning import Finder, cause, scan
from sensegate.ble.uplink import Uplink
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError, SensegateError
from sensegate.pipelines.bluetooth import BluetoothSensor

log = logging.getLogger(__name__)

RETRY_S = 1.0
TICK_S = 0.25
REQUEST_S = 30.0  # for a sensor to answer; the first may include pairing

_BATTERY_LEVEL = normalize_uuid_16(0x2A19)

# A Polar gives both, and a pipeline refuses the messages that its model can't use.
Wants = Literal["acceleration", "running", "both"]
_Notification = tuple[str, bytes, float]  # its characteristic, its value, and when it arrived


async def bridge(
    sensors: Sequence[BluetoothSensor], wants: Mapping[str, Wants], uplink: Uplink
) -> None:
    """Publish until cancelled, through any loss of a link. `wants` is by pipeline."""
    await scan(0)  # with no adapter, fail now rather than retry for ever
    finder = Finder()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(uplink.run())
        for sensor in sensors:
            tasks.create_task(_Link(sensor, wants[sensor.key[0]], uplink, finder).keep())


class _Link:
    """One sensor. To its readers, it is the `Device`."""

    def __init__(self, sensor: BluetoothSensor, wants: Wants, uplink: Uplink, finder: Finder):
        self._sensor, self._uplink, self._finder = sensor, uplink, finder
        self._readers: list[Reader] = []
        if wants != "running":
            self._readers += [Polar(self), Movesense(self), Bangle(self)]
        if wants != "acceleration":
            self._readers += [FootPodReader(self, sensor.counts), StrapReader(self)]
        self._said: set[str] = set()
        self._delivering = False

    def publish(self, samples: Samples) -> None:
        self._delivering |= not {"battery", "charging"}.issuperset(samples.channels)
        self._uplink.publish(self._sensor.key, samples)

    def command(self, command: str, event_id: str | None) -> None:
        self._uplink.command(self._sensor.key, command, event_id)

    def prompt(self) -> Prompt:
        return self._uplink.prompt(self._sensor.key)

    def note(self, news: str, level: int = logging.WARNING) -> None:
        """Once until it has worked again, so that a sensor in a drawer doesn't fill the log."""
        if news not in self._said and len(self._said) < 20:
            self._said.add(news)
            log.log(level, "%s: %s", self._sensor.sensor, news)

    async def keep(self) -> None:
        while not _cancelled():
            self._delivering = False
            try:
                await self._connect_and_listen()
            except Exception as error:  # noqa: BLE001 - no failure of a radio may end the bridge
                if self._delivering:
                    self._said.clear()
                self.note(f"{cause(error)}; trying again")
            if not self._delivering:  # each moment after a good link is lost costs samples
                await asyncio.sleep(RETRY_S)

    async def _connect_and_listen(self) -> None:
        inbox: asyncio.Queue[_Notification | None] = asyncio.Queue()

        def notified(uuid: str, _: object, data: bytearray) -> None:
            inbox.put_nowait((uuid, bytes(data), time.time()))

        async with AsyncExitStack() as stack:
            async with self._finder.found(self._sensor.sensor) as found:
                client = BleakClient(found, lambda _: inbox.put_nowait(None))
                await stack.enter_async_context(client)
            readers = self._offered(client)
            async with asyncio.timeout(REQUEST_S):
                for reader in readers:
                    for uuid in reader.notifying:
                        await client.start_notify(uuid, partial(notified, uuid))
                    await reader.start(client)
            gives = " and ".join(reader.gives for reader in readers)
            self.note(f"connected, with {gives} for {self._sensor.device}", logging.INFO)
            await self._listen(client, readers, inbox)

    def _offered(self, client: BleakClient) -> list[Reader]:
        has = client.services.get_characteristic
        readers = [reader for reader in self._readers if all(map(has, reader.notifying))]
        if not readers:
            raise SensegateError(
                f"it sends nothing that the pipeline {self._sensor.key[0]} can use: `pace` takes "
                "foot pods and straps, and `fall` a Polar, a Movesense or a Bangle.js"
            )
        return readers

    async def _listen(
        self, client: BleakClient, readers: list[Reader], inbox: asyncio.Queue[_Notification | None]
    ) -> None:
        by_uuid = {uuid: reader for reader in readers for uuid in reader.notifying}
        heard = battery_due = time.monotonic()
        while not _cancelled():
            notification: _Notification | tuple[()] | None = ()
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_S):
                    notification = await inbox.get()
            if notification is None:
                raise SensegateError("disconnected")
            async with asyncio.timeout(REQUEST_S):
                if notification:
                    heard = time.monotonic()
                    await self._read(client, by_uuid[notification[0]], notification)
                elif time.monotonic() - heard > readers[0].quiet_s:
                    raise SensegateError(readers[0].if_quiet)
                if not inbox.empty():
                    continue  # what has arrived comes first, since a request fails on a lost link
                for reader in readers:
                    await reader.tick(client)
                if time.monotonic() >= battery_due:
                    battery_due = time.monotonic() + BATTERY_EVERY_S
                    await self._read_battery(client)

    async def _read(self, client: BleakClient, reader: Reader, notification: _Notification) -> None:
        try:
            await reader.read(client, *notification)
        except RefusedError as error:
            self.note(f"ignored: {error}")

    async def _read_battery(self, client: BleakClient) -> None:
        if client.services.get_characteristic(_BATTERY_LEVEL):
            with suppress(BleakError):  # some allow it only once paired, and stream without that
                if level := await client.read_gatt_char(_BATTERY_LEVEL):
                    self.publish(Samples({"battery": level[0]}, t=time.time()))


def _cancelled() -> bool:
    """A stack may swallow the cancellation, or hide it behind a failure in its clean-up."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
