from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec import field

from sensegate.errors import SensegateError
from sensegate.fleet.config import load_fleet
from sensegate.formats.yaml_file import read_yaml
from sensegate.logs import start_logging
from sensegate.mqtt.broker import Broker
from sensegate.notify.process import run
from sensegate.pipelines.config import Config, Pipeline, read_config

WearersFile = Annotated[
    Path, typer.Argument(help="A gateway's or a fleet's YAML file, or just `mqtt` and `wearers`.")
]


class _WithoutPipelines(Config, frozen=True, kw_only=True):
    pipelines: dict[str, Pipeline] = field(default_factory=dict)


def command(
    config: WearersFile,
    gateway_pid: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Ask wearers and ring their contacts. `run` starts this itself: use it on another machine."""
    settings, brokers = load_wearers(config)
    start_logging(settings.log_format)
    run(settings, brokers, gateway_pid)


def load_wearers(path: Path) -> tuple[Config, list[Broker]]:
    """A config that has `wearers`, and each broker that serves them."""
    config: Config
    if "fleet" in read_yaml(path, dict[str, Any]):
        config = fleet = load_fleet(path)
        brokers = fleet.brokers()
    else:
        config = read_config(path, _WithoutPipelines)
        brokers = [config.mqtt]
    if not config.wearers:
        raise SensegateError(f"{path} has no `wearers`, so there is nobody to tell")
    config.mqtt.check()
    return config, brokers
