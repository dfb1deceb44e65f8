import logging
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from sensegate.cli.options import GatewayFile
from sensegate.errors import SensegateError
from sensegate.logs import start_logging
from sensegate.mqtt import broker
from sensegate.mqtt.embedded import is_loopback
from sensegate.pipelines.config import load_config
from sensegate.web.server import PASSWORD_VARIABLE, Dashboard

log = logging.getLogger(__name__)


def command(
    config: GatewayFile,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback it needs a password.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8470,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that browsers reach it by. Repeatable."),
    ] = None,
    password_file: Annotated[
        Path | None, typer.Option(help=f"Holds the password; default: ${PASSWORD_VARIABLE}.")
    ] = None,
    mqtt_user: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help=f"Log in to the broker as this user, with ${broker.PASSWORD_VARIABLE}.",
        ),
    ] = None,
) -> None:
    """Serve the dashboard: see each device, see why an alarm fired, and answer it."""
    settings = load_config(config)
    if mqtt_user:
        settings = replace(settings, mqtt=_as_user(settings.mqtt, mqtt_user))
    start_logging(settings.log_format)
    password = _read(password_file) if password_file else os.environ.get(PASSWORD_VARIABLE) or None
    dashboard = Dashboard(settings, host, port, names=allow_host or (), password=password)
    if not is_loopback(host):
        log.warning("this is plain HTTP: on a network that you don't trust, put TLS in front")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(f"The dashboard is at {dashboard.url}", flush=True)
        dashboard.serve()


def _as_user(mqtt: broker.Broker, name: str) -> broker.Broker:
    """A broker's access list may well keep the gateway's own login from sending commands."""
    if not (password := os.environ.get(broker.PASSWORD_VARIABLE)):
        raise SensegateError(f"--mqtt-user needs its password in {broker.PASSWORD_VARIABLE}")
    return replace(mqtt, username=name, password=password, password_env=None, password_file=None)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except UnicodeError as error:
        raise SensegateError(f"{path} is not UTF-8 text") from error
