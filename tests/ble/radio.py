"""Sensors on bumble's virtual link, and the two backends through which bleak reaches them."""

import asyncio
import struct
import uuid

import bleak
from bleak.backends.characteristic import BleakGATTCharacteristic
from bleak.backends.client import BaseBleakClient
from bleak.backends.scanner import AdvertisementData, BaseBleakScanner
from bleak.backends.service import BleakGATTService, BleakGATTServiceCollection
from bleak.exc import BleakError
from bleak.uuids import normalize_uuid_str
from bumble import gatt
from bumble.controller import Controller
from bumble.core import UUID, AdvertisingData
from bumble.device import Device, Peer
from bumble.hci import Address
from bumble.host import Host
from bumble.link import LocalLink
from bumble.transport.common import AsyncPipeSink

POD, STRAP, BATTERY = (0x1814, 0x2A53), (0x180D, 0x2A37), (0x180F, 0x2A19)


def running(speed, count, length_m=None, *, flags=0b100):
    """A Running Speed and Cadence measurement."""
    data = struct.pack("<BHB", flags | (length_m is not None), round(speed * 256), count)
    return data + (b"" if length_m is None else struct.pack("<H", round(length_m * 100)))


class Radio:
    def __init__(self, patch):
        self.link, self.count, self.central, self.scanning = LocalLink(), 0, None, False
        scanner = type("Scanner", (_Scanner,), {"radio": self})
        client = type("Client", (_Client,), {"radio": self})
        patch(bleak, "get_platform_scanner_backend_type", lambda: (scanner, "virtual"))
        patch(bleak, "get_platform_client_backend_type", lambda: (client, "virtual"))

    def device(self, name):
        self.count += 1
        controller = Controller(name, link=self.link)
        host = Host(controller, AsyncPipeSink(controller))
        return Device(name, Address(f"F0:00:00:00:00:{self.count:02X}"), host=host)

    async def sensor(self, name, kind):
        return await self.add(Standard(self.device(name), *kind))

    async def add(self, sensor):
        await sensor.device.power_on()
        await sensor.wake()
        return sensor

    async def switch_on(self):
        self.central = self.device("gateway")
        await self.central.power_on()


class Peripheral:
    advertised = ()  # 16-bit service ids

    def __init__(self, device):
        self.device, self.subscribed = device, asyncio.Event()
        self.address = device.random_address.to_string(False)

    def characteristic(self, uuid, properties, read=b"", write=None):
        value = gatt.CharacteristicValue(
            read=lambda _: read, write=write and (lambda _, data: write(bytes(data)))
        )
        properties = gatt.Characteristic.Properties.from_string(properties)
        return gatt.Characteristic(uuid, properties, "READABLE,WRITEABLE", value)

    def serve(self, service, *characteristics):
        """The last characteristic is the one that a reader subscribes to last."""
        characteristics[-1].on("subscription", lambda *_: self.subscribed.set())
        self.device.add_service(gatt.Service(service, characteristics))

    async def wake(self):
        advert = [(AdvertisingData.COMPLETE_LOCAL_NAME, self.device.name.encode())]
        if self.advertised:
            ids = b"".join(each.to_bytes(2, "little") for each in self.advertised)
            advert.append((AdvertisingData.COMPLETE_LIST_OF_16_BIT_SERVICE_CLASS_UUIDS, ids))
        await self.device.start_advertising(
            advertising_data=bytes(AdvertisingData(advert)),
            advertising_interval_min=20,
            advertising_interval_max=20,
        )

    async def sleep(self):
        self.subscribed.clear()
        for connection in list(self.device.connections.values()):
            await connection.disconnect()


class Standard(Peripheral):
    def __init__(self, device, service, measurement):
        super().__init__(device)
        self.advertised = (service,)
        self.measurement = self.characteristic(UUID.from_16_bits(measurement), "NOTIFY")
        self.serve(UUID.from_16_bits(service), self.measurement)

    async def send(self, *measurements):
        await self.subscribed.wait()
        for data in measurements:
            await asyncio.sleep(0.02)
            await self.device.notify_subscribers(self.measurement, data)
        await asyncio.sleep(0.02)


def _uuid(bumbles):
    data = bumbles.to_bytes()[::-1]
    return normalize_uuid_str(data.hex()) if len(data) == 2 else str(uuid.UUID(bytes=data))


class _Scanner(BaseBleakScanner):
    def __init__(self, callback, service_uuids, *_, **__):
        super().__init__(callback, service_uuids)

    async def start(self):
        if self.radio.central is None:
            raise BleakError("No Bluetooth adapters found.")
        if self.radio.scanning:
            raise BleakError("Operation already in progress")  # as BlueZ does
        self.radio.scanning = True
        self.radio.central.on("advertisement", self.heard)
        await self.radio.central.start_scanning(active=False)

    async def stop(self):
        self.radio.scanning = False
        self.radio.central.remove_listener("advertisement", self.heard)
        await self.radio.central.stop_scanning()

    def heard(self, advert):
        name = advert.data.get(AdvertisingData.COMPLETE_LOCAL_NAME)
        uuids = advert.data.get(AdvertisingData.COMPLETE_LIST_OF_16_BIT_SERVICE_CLASS_UUIDS)
        data = AdvertisementData(name, {}, {}, [*map(_uuid, uuids or [])], None, advert.rssi, ())
        address = advert.address.to_string(False)
        device = self.create_or_update_device(address, address, name, None, data)
        self.call_detection_callbacks(device, data)


class _Client(BaseBleakClient):
    mtu_size, is_connected = 23, False
    pair = unpair = stop_notify = None
    read_gatt_descriptor = write_gatt_descriptor = None

    async def connect(self, pair, **_):
        self.connection = await self.radio.central.connect(Address(self.address))
        self.is_connected = True
        self.connection.on("disconnection", self.lost)
        self.services = BleakGATTServiceCollection()
        peer = Peer(self.connection)
        await peer.request_mtu(517)  # as BlueZ does
        for found in await peer.discover_services():
            service = BleakGATTService(found, found.handle, _uuid(found.uuid))
            self.services.add_service(service)
            for it in await found.discover_characteristics():
                self.services.add_characteristic(
                    BleakGATTCharacteristic(
                        it, it.handle, _uuid(it.uuid), ["notify"], lambda: 20, service
                    )
                )

    def lost(self, _):
        self.is_connected = False
        if self._disconnected_callback:
            self._disconnected_callback()

    async def read_gatt_char(self, characteristic, **_):
        return bytearray(await self._request(characteristic.obj.read_value()))

    async def write_gatt_char(self, characteristic, data, response):
        await self._request(characteristic.obj.write_value(bytes(data), response))

    async def _request(self, request):
        """bumble cancels a request that a disconnection cuts short, where BlueZ fails it."""
        if not self.is_connected:
            request.close()
            raise BleakError("Not connected")
        try:
            return await request
        except asyncio.CancelledError:
            if asyncio.current_task().cancelling():
                raise
            raise BleakError("Not connected") from None

    async def disconnect(self):
        if self.is_connected:
            await self.connection.disconnect()

    async def start_notify(self, characteristic, callback, **_):
        await characteristic.obj.subscribe(lambda data: callback(bytearray(data)))
