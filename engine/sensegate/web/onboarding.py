"""How to add a device to each pipeline: where to publish, and a command to try it with."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sensegate.pipelines.config import Config
from sensegate.pipelines.live_traces import LoadedModel
from sensegate.web.mirror import Mirror


class SampleSource(NamedTuple):
    pipeline: str
    topic: str
    format: str
    model: LoadedModel | None
    in_use: bool  # its pipeline has a device
    command: str | None  # sends a simulated device's samples


def sample_sources(config: Config, config_file: Path, mirror: Mirror) -> Iterator[SampleSource]:
    in_use = {pipeline for pipeline, _ in mirror.devices}
    # By its whole path, since a new terminal may not have this Python environment on its PATH.
    simulate = [sys.executable, "-m", "sensegate", "simulate", str(config_file.absolute())]
    for route in config.routes():
        name, form = route.pipeline, route.source.format
        open_to_all = route.takes_any_native_device and config.pipelines[name].allow is None
        yield SampleSource(
            name,
            route.topic_filter,
            form if isinstance(form, str) else "mapped",
            mirror.models.get(name),
            name in in_use,
            shlex.join([*simulate, name]) if open_to_all else None,
        )
