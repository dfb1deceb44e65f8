"""The config's `bluetooth` key: the sensors that the gateway connects to itself."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sensegate.errors import RefusedError
from sensegate.formats.device_ids import check_device

Counts = Literal["auto", "steps", "strides"]


class BluetoothSensor(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    device: str  # pipeline/device, as in a topic
    sensor: Annotated[str, Meta(min_length=1, max_length=248)]  # its address, or its whole name
    counts: Counts = "auto"  # what a foot pod's cadence counts

    def __post_init__(self) -> None:
        if not all(self.key):
            raise ValueError(f"`device` is PIPELINE/DEVICE, such as fall/w1, not {self.device!r}")
        try:
            check_device(self.key[1])
        except RefusedError as error:
            raise ValueError(str(error)) from error

    @property
    def key(self) -> tuple[str, str]:
        """The pipeline and the device's id."""
        pipeline, _, device = self.device.partition("/")
        return pipeline, device


def check_sensors(sensors: Sequence[BluetoothSensor]) -> None:
    """Raises `ValueError` for a sensor that would need two connections."""
    seen = set()
    for each in sensors:
        if each.sensor.casefold() in seen:
            raise ValueError(f"the sensor {each.sensor} is named twice")
        seen.add(each.sensor.casefold())
