"""`sensegate ble`: Bluetooth wearables, foot pods and heart rate straps, to the native topics."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from sensegate.ble.bridge import Wants, bridge
from sensegate.ble.scanning import scan
from sensegate.ble.uplink import MqttUplink, Uplink
from sensegate.cli.options import publish_root
from sensegate.errors import SensegateError
from sensegate.formats.device_ids import check_device
from sensegate.formats.model_file import load_model
from sensegate.logs import printable, start_logging
from sensegate.model.bundle import shipped_models
from sensegate.mqtt.broker import Broker, connected
from sensegate.mqtt.topics import Topics
from sensegate.pipelines.bluetooth import BluetoothSensor, Counts, check_sensors
from sensegate.pipelines.config import load_config


def command(
    sensors: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SENSOR",
            help="An address or name. It feeds the device `runner`; DEVICE=SENSOR names another. "
            "Or a gateway's config file, to bridge the sensors under its `bluetooth`.",
        ),
    ] = None,
    publish: Annotated[
        str | None, typer.Option(metavar="URL", help="The broker. Without it, samples are printed.")
    ] = None,
    pipeline: Annotated[
        str, typer.Option(help="The pipeline to feed: `fall` for a wearable's acceleration.")
    ] = "pace",
    prefix: Annotated[str, typer.Option(help="The topic prefix.")] = "sensegate",
    counts: Annotated[
        Counts, typer.Option(help="What pods count: both feet's steps, or one foot's strides.")
    ] = "auto",
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="How long to scan.")] = 5.0,
) -> None:
    """Bridge Bluetooth wearables, foot pods and straps to MQTT. With no SENSOR, list them."""
    if not sensors:
        if publish:
            raise SensegateError("name the sensors to bridge; `sensegate ble` alone lists them")
        _list(seconds)
    elif len(sensors) == 1 and _is_config(Path(sensors[0])):
        if publish:
            raise SensegateError("a config names its own broker, so leave out --publish")
        _bridge_config(Path(sensors[0]))
    else:
        publish_root(prefix, pipeline)
        chosen = _sensors(sensors, pipeline, counts)
        uplink = Uplink(Topics(prefix))
        if publish:
            broker = Broker.from_url(publish)
            with connected(broker):  # someone at a terminal wants to hear of a wrong URL now
                uplink = MqttUplink(Topics(prefix), broker, (each.key for each in chosen))
        start_logging("text")
        wants = _wants(pipeline) if pipeline in shipped_models() else "both"
        _run(bridge(chosen, {pipeline: wants}, uplink))


def _is_config(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") or path.is_file()


def _bridge_config(path: Path) -> None:
    config = load_config(path)
    if not config.bluetooth:
        raise SensegateError(f"{path} names no sensor under `bluetooth`")
    start_logging(config.log_format)
    keys = [each.key for each in config.bluetooth]
    wants = {name: _wants(config.pipelines[name].model) for name in dict(keys)}
    _run(bridge(config.bluetooth, wants, MqttUplink(config.topics, config.mqtt, keys)))


def _wants(model: str) -> Wants:
    return "acceleration" if "x" in load_model(model).manifest.channels else "running"


def _list(seconds: float) -> None:
    print(f"Scanning for {seconds:g} s", file=sys.stderr)
    nearby = asyncio.run(scan(seconds))
    for address, name, gives, rssi_dbm in nearby:
        print(f"{address}  {rssi_dbm:4} dBm  {printable(name):24}  {', '.join(gives)}")
    found = (
        "To bridge yours: sensegate ble ADDRESS... --publish mqtt://HOST, "
        "with --pipeline fall for acceleration"
    )
    none = "None found. Wear or move a sensor to wake it, and disconnect it from any phone."
    print(found if nearby else none, file=sys.stderr)


def _sensors(texts: list[str], pipeline: str, counts: Counts) -> list[BluetoothSensor]:
    sensors = []
    try:
        for text in texts:
            name, address = text.split("=", 1) if "=" in text else ("runner", text)
            if not address:
                raise SensegateError(f"{text!r} names no sensor")
            device = f"{pipeline}/{check_device(name)}"
            sensors.append(BluetoothSensor(device=device, sensor=address, counts=counts))
        check_sensors(sensors)
    except ValueError as error:
        raise SensegateError(str(error)) from error
    return sensors


def _run(work: Coroutine[None, None, None]) -> None:
    async def until_stopped() -> None:
        # A sensor that isn't disconnected stays tied to this machine, and hidden from scans.
        task = asyncio.create_task(work)
        with suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await task

    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(until_stopped())
