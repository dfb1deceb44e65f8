"""The config that reads what was heard."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from sensegate.core.channels import AXES
from sensegate.errors import RefusedError
from sensegate.formats.device_ids import device_from_name
from sensegate.formats.mapping import Mapping
from sensegate.formats.rival_sensors import rank_sender
from sensegate.formats.sources import Source
from sensegate.formats.topic_filters import wildcards
from sensegate.mqtt.broker import PASSWORD_VARIABLE, Broker
from sensegate.mqtt.topics import Topics
from sensegate.tools.doctor import measuring
from sensegate.tools.doctor.recognising import FormatTrial

# A shipped model is suggested for a topic that has all the channels of one of its sets.
_NEEDS: dict[str, list[set[str]]] = {
    "fall": [set(AXES)],
    "activity": [set(AXES)],
    "pace": [{"cadence"}, {"speed"}, {"stride"}],
    "occupancy": [{"co2"}, {"light"}, {"temperature"}, {"humidity"}, {"motion"}],
}

Document = dict[str, Any]


def prescribe(
    broker: Broker, prefix: str, trials: dict[str, FormatTrial], heard: Collection[str]
) -> Document | None:
    """None if no shipped model has a use for any topic. `heard` also has the unread topics."""
    feeds: defaultdict[str, dict[str, FormatTrial]] = defaultdict(dict)
    for topic, trial in trials.items():
        for model in _models(topic, trial, prefix):
            feeds[model][topic] = trial
    pipelines: Document = {}
    for model, topics in feeds.items():
        sources = _sources(topics, Topics(prefix).samples_root(model), heard)
        where = sources[0] if len(sources) == 1 else {"sources": sources}
        pipelines[model] = {"model": model, **where}
    if not pipelines:
        return None
    head = {"mqtt": _mqtt(broker), "state_dir": "state"}
    return head | ({} if prefix == "sensegate" else {"prefix": prefix}) | {"pipelines": pipelines}


def _models(topic: str, trial: FormatTrial, prefix: str) -> list[str]:
    """The shipped models to feed. A native topic may have chosen one already."""
    channels = trial.channels
    models = [model for model, sets in _NEEDS.items() if any(need <= channels for need in sets)]
    if len(models) > 1 and "occupancy" in models:
        if channels.isdisjoint(("co2", "humidity")):
            models.remove("occupancy")  # a wearable's thermometer says nothing of a room
        elif (measuring.rate_hz(trial.arrivals) or 0.0) < 1:
            models = ["occupancy"]  # nor does a room tag's accelerometer of a wearer
    chosen = (wildcards(Topics(prefix).samples(), topic) or [""])[0]
    return [chosen] if chosen in models else models


def _sources(
    trials: dict[str, FormatTrial], native_root: str, heard: Collection[str]
) -> list[Document]:
    """One source for all the topics that are read alike, as far as a filter can say so."""
    groups: defaultdict[str, dict[str, Source]] = defaultdict(dict)
    names = _distinct_names(trials)
    for topic in sorted(trials, key=lambda topic: rank_sender(0, topic)):  # the better sensor first
        source = trials[topic].source
        wide = source.topic_filter(native_root)
        if wildcards(wide, topic) is None:
            wide = _for_any_device(topic, trials[topic])
        groups[wide][topic] = replace(source, device=names.get(topic, source.device))
    sources = []
    for wide, group in groups.items():
        first, *others = group.values()
        alike = not first.device and all(each == first for each in others)
        if alike and wide == first.topic_filter(native_root):
            sources.append(first)
        elif alike and (others or _is_named(first)) and _matches_only(wide, group, heard):
            sources.append(replace(first, topic=wide))
        else:
            sources += [replace(source, topic=topic) for topic, source in group.items()]
    return [_stated(source) for source in sources]


def _for_any_device(topic: str, trial: FormatTrial) -> str:
    """The topic with + for the level that names its device, so that the next device is read too."""
    levels = topic.split("/")
    named = [index for index, level in enumerate(levels) if level in trial.devices]
    if named and len(levels) > 1:
        levels[named[-1]] = "+"
    return "/".join(levels)


def _is_named(source: Source) -> bool:
    return isinstance(source.format, Mapping) and source.format.device is not None


def _matches_only(topic_filter: str, own: Collection[str], heard: Collection[str]) -> bool:
    return all(topic in own or wildcards(topic_filter, topic) is None for topic in heard)


def _distinct_names(trials: dict[str, FormatTrial]) -> dict[str, str]:
    """`ann/left` and `bob/left` would both be the device `left`: name them by where they differ."""
    by_device: defaultdict[str, list[list[str]]] = defaultdict(list)
    for topic, trial in trials.items():
        levels = topic.split("/")
        if list(trial.devices) == levels[-1:]:
            by_device[levels[-1]].append(levels)
    names = {}
    for namesakes in (each for each in by_device.values() if len(each) > 1):
        shared = set(namesakes[0]).intersection(*namesakes)
        for levels in namesakes:
            own = [level for level in levels if level not in shared] or levels
            with suppress(RefusedError):
                names["/".join(levels)] = device_from_name("/".join(own))
    return names


def _mqtt(broker: Broker) -> Document:
    if broker.password:  # people paste configs into forums
        broker = replace(broker, password=None, password_env=PASSWORD_VARIABLE)
    return {"host": broker.host, "port": broker.tcp_port} | _stated(broker)


def _stated(settings: msgspec.Struct) -> Document:
    """The fields that differ from their defaults, as plain values."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, msgspec.Struct):
            return _stated(value) or True  # TLS with nothing to add
        return msgspec.to_builtins(value, enc_hook=str)

    fields = ((field, getattr(settings, field.name)) for field in msgspec.structs.fields(settings))
    return {field.name: plain(value) for field, value in fields if value != field.default}
