import logging
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from sensegate.cli.mqtt_user import MqttUser, as_user
from sensegate.cli.options import GatewayFile
from sensegate.errors import SensegateError
from sensegate.logs import start_logging
from sensegate.mqtt.embedded import is_loopback
from sensegate.pipelines.config import load_config
from sensegate.web.server import PASSWORD_VARIABLE, Dashboard
from sensegate.web.token import default_token_file, load_token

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
    token_file: Annotated[
        Path | None,
        typer.Option(
            help="Holds the token that is needed when there is no password. Made if missing.",
            show_default="~/.local/state/sensegate/web-token",
        ),
    ] = None,
    mqtt_user: MqttUser = None,
) -> None:
    """Serve the dashboard: see each device, see why an alarm fired, and answer it."""
    settings = as_user(load_config(config), mqtt_user)
    start_logging(settings.log_format)
    password = _read(password_file) if password_file else os.environ.get(PASSWORD_VARIABLE) or None
    if password is not None and token_file:
        raise SensegateError("a password replaces the token: give it or --token-file, not both")
    token = _token(token_file) if password is None else None
    names = allow_host or ()
    dashboard = Dashboard(settings, config, host, port, names=names, password=password, token=token)
    if not is_loopback(host):
        log.warning("this is plain HTTP: on a network that you don't trust, put TLS in front")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        print(f"The dashboard is at {dashboard.url}", flush=True)
        dashboard.serve()


def _token(file: Path | None) -> str | None:
    if file:
        return load_token(file)
    try:
        return load_token(default_token_file())
    except (OSError, RuntimeError) as error:  # a service's user may have no home folder
        log.warning("the token will change at each start (%s): give --token-file", error)
        return None


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except UnicodeError as error:
        raise SensegateError(f"{path} is not UTF-8 text") from error
