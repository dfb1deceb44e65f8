"""`sensegate ble`: Bluetooth foot pods and heart rate straps, to the native topics."""

import asyncio
import signal
import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from sensegate.ble.bridge import Publish, Sensor, bridge, scan
from sensegate.ble.measurements import Counts
from sensegate.cli.options import publish_root
from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.device_ids import check_device
from sensegate.formats.native import encode
from sensegate.logs import printable, start_logging
from sensegate.mqtt.broker import Broker, connected


def command(
    sensors: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SENSOR",
            help="An address or name. It feeds the device `runner`; DEVICE=SENSOR names another.",
        ),
    ] = None,
    publish: Annotated[
        str | None, typer.Option(metavar="URL", help="The broker. Without it, samples are printed.")
    ] = None,
    pipeline: Annotated[str, typer.Option(help="The pipeline to feed.")] = "pace",
    prefix: Annotated[str, typer.Option(help="The topic prefix.")] = "sensegate",
    counts: Annotated[
        Counts, typer.Option(help="What pods count: both feet's steps, or one foot's strides.")
    ] = "auto",
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="How long to scan.")] = 5.0,
) -> None:
    """Bridge Bluetooth foot pods and heart rate straps to MQTT. With no SENSOR, list them."""
    if not sensors:
        if publish:
            raise SensegateError("name the sensors to bridge; `sensegate ble` alone lists them")
        _list(seconds)
        return
    chosen = [_sensor(text) for text in sensors]
    if len({sensor.address.casefold() for sensor in chosen}) < len(chosen):
        raise SensegateError("a sensor is named twice")
    root = publish_root(prefix, pipeline)
    start_logging("text")
    with ExitStack() as stack:
        client = stack.enter_context(connected(Broker.from_url(publish))) if publish else None

        def send(device: str, samples: Samples) -> None:
            if client:  # while the broker is away, paho keeps these and reconnects
                client.publish(f"{root}/{device}", encode(samples), qos=1)
            else:
                print(f"{root}/{device}", encode(samples).decode(), flush=True)

        with suppress(asyncio.CancelledError, KeyboardInterrupt):
            asyncio.run(_until_stopped(chosen, send, counts))


def _list(seconds: float) -> None:
    print(f"Scanning for {seconds:g} s", file=sys.stderr)
    nearby = asyncio.run(scan(seconds))
    for address, name, gives, rssi_dbm in nearby:
        print(f"{address}  {rssi_dbm:4} dBm  {printable(name):20}  {', '.join(gives)}")
    found = "To bridge yours: sensegate ble ADDRESS... --publish mqtt://HOST"
    none = "None found. Move a pod or put on a strap to wake it, and disconnect it from any watch."
    print(found if nearby else none, file=sys.stderr)


def _sensor(text: str) -> Sensor:
    device, address = text.split("=", 1) if "=" in text else ("runner", text)
    if not address:
        raise SensegateError(f"{text!r} names no sensor")
    return Sensor(check_device(device), address)


async def _until_stopped(sensors: list[Sensor], publish: Publish, counts: Counts) -> None:
    # A sensor that isn't disconnected stays tied to this machine, and hidden from scans.
    task = asyncio.create_task(bridge(sensors, publish, counts))
    with suppress(NotImplementedError):  # Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    await task
