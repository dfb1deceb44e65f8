"""The argument shared by the commands that listen to a broker."""

from pathlib import Path
from typing import Annotated

import typer

from sensegate.mqtt.broker import Broker
from sensegate.pipelines.config import Config, load_config

Target = Annotated[
    str,
    typer.Argument(
        metavar="BROKER_OR_CONFIG",
        help="A URL such as mqtt://user@host:1883, or a gateway's YAML config.",
    ),
]


def open_target(target: str) -> tuple[Broker, Config | None]:
    if "://" not in target and (target.endswith((".yaml", ".yml")) or Path(target).is_file()):
        config = load_config(Path(target))
        return config.mqtt, config
    return Broker.from_url(target), None
