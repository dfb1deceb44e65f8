"""What to publish, and where, for a gateway that has no devices yet."""

import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from sensegate.pipelines.config import Config
from sensegate.pipelines.live_traces import Model

_TYPICAL = {
    "z": 9.8,
    "temperature": 21.4,
    "humidity": 44,
    "light": 310,
    "co2": 640,
    "cadence": 170,
    "stride": 1.1,
    "speed": 3.1,
    "heart_rate": 150,
}


class Inlet(NamedTuple):
    pipeline: str
    topic: str
    format: str
    model: Model | None
    command: str | None  # one that publishes a sample


def inlets(config: Config, models: Mapping[str, Model]) -> Iterator[Inlet]:
    for name, source, topic in config.routes():
        model = models.get(name)
        form = source.format if isinstance(source.format, str) else "mapped"
        command = _command(config, topic, model) if model and form == "native" else None
        yield Inlet(name, topic, form, model, command)


def _command(config: Config, topic_filter: str, model: Model) -> str:
    topic = topic_filter.replace("+", "my-device").replace("#", "my-device")
    sample = {name: _TYPICAL.get(name, 0) for name in model.manifest.channels}
    broker = ["-h", config.mqtt.host, "-p", str(config.mqtt.tcp_port)]
    message = ["-t", topic, "-m", msgspec.json.encode(sample).decode()]
    return shlex.join(["mosquitto_pub", *broker, *message])
