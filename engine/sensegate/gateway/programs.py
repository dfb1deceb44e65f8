"""Which programs a config asks the daemon to run beside itself."""

from pathlib import Path

from sensegate.gateway.children import Program
from sensegate.pipelines.config import Config


def programs(config_file: Path, config: Config) -> dict[str, Program]:
    """By the name that the log and `/health` use, in the order of starting."""
    wanted: dict[str, Program] = {}
    return wanted
