"""Which programs a config asks the daemon to run beside itself."""

from pathlib import Path

from sensegate.gateway.children import Program, subcommand
from sensegate.pipelines.config import Config


def programs(config_file: Path, config: Config) -> dict[str, Program]:
    """By the name that the log and `/health` use, in the order of starting."""
    wanted: dict[str, Program] = {}
    if config.bluetooth:
        models = [config.pipelines[each.key[0]].model for each in config.bluetooth]
        wanted["ble"] = subcommand("ble", config_file, (config.bluetooth, models))
    return wanted
