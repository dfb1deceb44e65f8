"""Acceleration from Polar's Measurement Data service. `polar-python` decodes its frames."""

import struct

import numpy as np
from bleak import BleakClient
from polar_python.constants import PmdControlOperationCode as Operation
from polar_python.constants import PmdControlPointErrorCode as Status
from polar_python.constants import PmdMeasurementType
from polar_python.constants import PmdSettingType as Setting
from polar_python.models import ACCData, MeasurementSettings, PmdDataFrame

from sensegate.ble.clock import SamplePeriod, SensorClock
from sensegate.ble.reader import Device, Reader, acceleration
from sensegate.core.channels import GRAVITY
from sensegate.core.samples import Samples
from sensegate.errors import RefusedError, SensegateError

CONTROL = "fb005c81-02e7-f387-1cad-8acd2d8df0c8"
DATA = "fb005c82-02e7-f387-1cad-8acd2d8df0c8"

_ACC = PmdMeasurementType.ACC
_RESPONSE, _STOPPED = 0xF0, 0x01  # the first byte from the control point
# Of each setting that a device lists, it is asked for the value nearest to these.
_WANTED = {Setting.SAMPLE_RATE: 50, Setting.RESOLUTION: 16, Setting.RANGE: 8, Setting.CHANNELS: 3}


class Polar(Reader):
    gives = "acceleration"
    notifying = (CONTROL, DATA)
    quiet_s = 15.0

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._clock = SensorClock()
        self._period = SamplePeriod(_WANTED[Setting.SAMPLE_RATE])
        self._factor: float | None = None  # a packed frame's scale, given as the stream starts
        self._stopped = False  # a stream that was left over, on this connection

    async def start(self, client: BleakClient) -> None:
        self._factor, self._stopped = None, False
        await client.write_gatt_char(CONTROL, bytes([Operation.GET, _ACC]), response=True)

    async def read(self, client: BleakClient, uuid: str, data: bytes, arrived: float) -> None:
        if uuid == DATA:
            if self._factor is not None and data[:1] == bytes([_ACC]):
                self._frame(data, self._factor, arrived)
        elif data[:1] == bytes([_STOPPED]) and _ACC in data[1:]:
            raise SensegateError("it stopped its stream, as it does on a charger")
        elif len(data) >= 4 and (data[0], data[2]) == (_RESPONSE, _ACC):
            request = self._next_request(data, arrived)
            if request:
                await client.write_gatt_char(CONTROL, request, response=True)

    def _next_request(self, response: bytes, arrived: float) -> bytes | None:
        """Get the settings, then start. A stream left over from a lost link is stopped first."""
        operation, status = response[1], response[3]
        if operation == Operation.STOP:
            return bytes([Operation.GET, _ACC])
        if status == Status.ERROR_ALREADY_IN_STATE and not self._stopped:
            self._stopped = True
            return bytes([Operation.STOP, _ACC])
        if status == Status.ERROR_DEVICE_IN_CHARGER:
            self.device.publish(Samples({"charging": 1}, t=arrived))
            raise SensegateError("it sends no acceleration while on its charger")
        if status != Status.SUCCESS:
            name = {each.value: each.name for each in Status}.get(status, status)
            raise SensegateError(f"it refused to send acceleration ({name})")
        # A response with no settings may end before the byte that says whether more follow.
        settings = MeasurementSettings.from_bytes(bytearray(response.ljust(5, b"\0"))).settings
        offered = {each.type: each.values for each in settings if each.values}
        if operation == Operation.GET:
            return self._start_request(offered)
        bits = offered.get(Setting.FACTOR)
        self._factor = struct.unpack("<f", struct.pack("<I", bits[0]))[0] if bits else 1.0
        self.device.publish(Samples({"charging": 0}, t=arrived))
        return None

    def _start_request(self, offered: dict[Setting, list[int]]) -> bytes:
        chosen = {
            setting: min(offered[setting], key=lambda value: abs(value - wanted))
            for setting, wanted in _WANTED.items()
            if setting in offered
        }
        if not chosen.get(Setting.SAMPLE_RATE):
            raise SensegateError("it lists no sample rate for acceleration")
        self._period = SamplePeriod(chosen[Setting.SAMPLE_RATE])
        settings = [MeasurementSettings.SettingType(key, [value]) for key, value in chosen.items()]
        return bytes(MeasurementSettings(_ACC, settings).to_bytes())

    def _frame(self, data: bytes, factor: float, arrived: float) -> None:
        try:
            frame = PmdDataFrame.from_bytes(bytearray(data), lambda _: factor)
            milli_g = np.array(ACCData.from_dataframe(frame).data, np.float64)
        except (ValueError, IndexError, OverflowError) as error:
            raise RefusedError("shape", f"a frame can't be decoded ({error})") from error
        if not len(milli_g):
            raise RefusedError("empty", "a frame holds no sample")
        last_s = frame.timestamp / 1e9
        self._clock.observe(last_s, arrived)
        ages_s = np.arange(len(milli_g))[::-1] * self._period.measure(last_s, len(milli_g))
        t = self._clock.unix(last_s) - ages_s
        self.device.publish(acceleration(t, milli_g * GRAVITY / 1000))
