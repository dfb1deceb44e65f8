"""What each maker's protocol implements, and what it is given to publish through."""

from typing import ClassVar, NamedTuple, Protocol

from bleak import BleakClient

from sensegate.core.channels import AXES
from sensegate.core.samples import Array, Samples

BATTERY_EVERY_S = 60.0


class Prompt(NamedTuple):
    """What a watch should do and show for its device's incidents."""

    watched: bool = False  # the gateway is online, and can be reached
    stream: bool = False  # the gateway needs every sample
    asking: str | None = None  # ask "Are you OK?", and name this id in the answer
    calling: str | None = None  # the contacts are being called; `ok` with this id stops that


class Device(Protocol):
    """One device of one pipeline, as a sensor sees it."""

    def note(self, news: str) -> None:
        """Log something about the sensor, once."""

    def publish(self, samples: Samples) -> None: ...

    def command(self, command: str, event_id: str | None) -> None: ...

    def prompt(self) -> Prompt: ...


class Reader:
    """One protocol of one sensor. It outlasts a connection, and so does what it has learned.

    `RefusedError` from `read` skips that notification. Any other error ends the connection.
    """

    gives: ClassVar[str]  # for the log
    notifying: ClassVar[tuple[str, ...]]  # the characteristics to subscribe to
    quiet_s: ClassVar[float] = 30.0  # a link with no notification for this long is dead
    if_quiet: ClassVar[str] = "gone quiet"

    def __init__(self, device: Device) -> None:
        self.device = device

    async def start(self, client: BleakClient) -> None:
        """Called on each connection, once subscribed."""

    async def read(self, client: BleakClient, uuid: str, data: bytes, arrived: float) -> None:
        """Take a notification that came at the Unix time `arrived`."""
        raise NotImplementedError

    async def tick(self, client: BleakClient) -> None:
        """Called a few times a second while connected."""


def acceleration(t: Array, xyz: Array) -> Samples:
    """From Unix times [samples] and m/s² [samples, 3], rounded to keep their JSON short."""
    return Samples(dict(zip(AXES, xyz.T.round(3), strict=True)), t=t.round(4))
