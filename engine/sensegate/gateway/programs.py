"""Which programs a config asks the daemon to run beside itself."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from sensegate.gateway.children import Program, subcommand
from sensegate.pipelines.config import Config


def programs(config_file: Path, config: Config) -> dict[str, Program]:
    """By the name that the log and `/health` use, in the order of starting.

    Raises for settings that a program would refuse, since it could then only fail over and over.
    """
    wanted: dict[str, Program] = {}
    if config.wearers and not config.notify.standalone:
        from sensegate.notify.services import destinations  # Apprise is slow to import

        destinations(config.wearers)
        notify = subcommand("notify", config_file, (config.wearers, config.notify))
        argv = [*notify.argv, "--gateway-pid", str(os.getpid())]
        wanted["notify"] = notify._replace(argv=argv, outlives_crash=True)
    if config.bluetooth:
        models = [config.pipelines[each.key[0]].model for each in config.bluetooth]
        wanted["ble"] = subcommand("ble", config_file, (config.bluetooth, models))
    if shadows := config.shadows():
        argv = [sys.executable, "-P", "-m", "sensegate.shadow", str(config_file)]
        files = [_modified(each.model) for each in shadows.values()]
        wanted["shadow"] = Program(argv, (shadows, files, config.history_days), essential=False)
    return wanted


def _modified(model: str) -> float | None:
    """So that a reload picks up a model that was written over."""
    with suppress(OSError):
        return Path(model).stat().st_mtime
    return None
