"""`--mqtt-user`, for commands that read a gateway's config but need another login at the broker.

A broker's access list usually keeps the gateway's own login from sending commands or samples.
"""

import os
from typing import Annotated

import typer
from msgspec.structs import replace

from sensegate.errors import SensegateError
from sensegate.mqtt.broker import PASSWORD_VARIABLE
from sensegate.pipelines.config import Config

MqttUser = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help=f"Log in to the broker as this user, with ${PASSWORD_VARIABLE}."
    ),
]


def as_user(config: Config, name: str | None) -> Config:
    if not name:
        return config
    if not (password := os.environ.get(PASSWORD_VARIABLE)):
        raise SensegateError(f"--mqtt-user needs its password in {PASSWORD_VARIABLE}")
    login = {"username": name, "password": password, "password_env": None, "password_file": None}
    return replace(config, mqtt=replace(config.mqtt, **login))
