"""A worker's config file: the gateway's, with a `fleet` section and only what can be shared out."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from sensegate.errors import SensegateError
from sensegate.formats.sources import Source
from sensegate.mqtt.broker import Broker, Port
from sensegate.pipelines.config import Config, read_config

FORMATS = ("native", "tasmota", "airgradient")  # whose device is a topic's level, as it stands

_GATEWAY_KEYS = ("workers", "history_days", "bluetooth")
_GATEWAY_MQTT_KEYS = ("host", "port", "embedded", "websocket_path", "client_id")
_LEVEL = re.compile(r"\+|[\w-]+")


class Node(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    host: Annotated[str, Meta(pattern=r"\A[\w.:-]+\Z")] = "127.0.0.1"
    port: Port = 4222
    mqtt_port: Port | None = None


class Fleet(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    nodes: Annotated[tuple[Node, ...], Meta(min_length=1)]
    partitions: Annotated[int, Meta(ge=1, le=256)]
    replicas: Annotated[int, Meta(ge=1, le=5)] = 3
    lease_s: Annotated[float, Meta(ge=1, le=60)] = 3.0
    save_every_s: Annotated[float, Meta(ge=1, le=600)] = 10.0
    log_hours: Annotated[float, Meta(ge=1, le=10_000)] = 6.0

    @property
    def beat_s(self) -> float:
        """How often a worker renews its leases, and looks at the others'."""
        return self.lease_s / 5


class FleetConfig(Config, frozen=True, kw_only=True):
    fleet: Fleet

    def brokers(self) -> list[Broker]:
        """Each node's MQTT listener."""
        return [replace(self.mqtt, host=n.host, port=n.mqtt_port) for n in self.fleet.nodes]

    def filters(self) -> list[str]:
        """All that devices and operators send to. In each, the one `+` is the device."""
        commands = {self.topics.command(name) for name in self.pipelines}
        return sorted(commands | {topic_filter for _, _, topic_filter in self.routes()})


def load_fleet(path: Path) -> FleetConfig:
    config = read_config(path, FleetConfig)
    if keys := _gateway_keys(config, path):
        hint = "; list hosts and ports under `fleet.nodes`" if "mqtt." in keys[0] else ""
        raise SensegateError(f"{path}: `{keys[0]}` is for a single gateway, not a fleet{hint}")
    if config.mqtt.protocol in (5, "5"):
        raise SensegateError(f"{path}: NATS speaks MQTT 3.1.1 only")
    for name, source, topic_filter in config.routes():
        if why := _obstacle(source, topic_filter):
            raise SensegateError(f"{path}: pipeline {name} can't be partitioned by device: {why}")
    return config


def _gateway_keys(config: Config, path: Path) -> list[str]:
    plain = Config(pipelines=config.pipelines)
    keys = [key for key in _GATEWAY_KEYS if getattr(config, key) != getattr(plain, key)]
    if config.state_dir != path.absolute().parent / plain.state_dir:
        keys.append("state_dir")
    for key in ("shadow", "publish_scores"):
        keys += [key for pipeline in config.pipelines.values() if getattr(pipeline, key)]
    return keys + [
        f"mqtt.{key}"
        for key in _GATEWAY_MQTT_KEYS
        if getattr(config.mqtt, key) != getattr(plain.mqtt, key)
    ]


def _obstacle(source: Source, topic_filter: str) -> str | None:
    """NATS sees only the topic, so one of its levels must be the device's id."""
    if isinstance(source.format, str):
        if source.format not in FORMATS:
            usable = ", ".join(FORMATS)
            return f"{source.format} has no one topic level as the id; use {usable} or a mapping"
    elif source.format.device:
        return "its mapping has a `device`; leave the id to the topic's +"
    if source.device:
        return "it has a fixed `device`; leave the id to the topic's +"
    levels = topic_filter.split("/")
    if levels.count("+") != 1 or not all(map(_LEVEL.fullmatch, levels)):
        return f"{topic_filter} must have one + for the id, and else only letters, digits, _ and -"
    return None
