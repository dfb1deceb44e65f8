"""The gateway's config file, and the engines that it asks for."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from sensegate.core.engine import Engine
from sensegate.errors import SensegateError
from sensegate.formats.model_file import load_model
from sensegate.formats.sources import Source, check_apart
from sensegate.formats.yaml_file import read_yaml
from sensegate.model.bundle import Bundle, shipped_models
from sensegate.model.manifest import Seconds
from sensegate.mqtt.broker import Broker, Port
from sensegate.mqtt.embedded import check_embedded
from sensegate.mqtt.topics import DEFAULT_PREFIX, Topics
from sensegate.pipelines.bluetooth import BluetoothSensor, check_sensors
from sensegate.pipelines.wearers import Notify, PersonName, Wearer, check_wearers

Name = Annotated[str, Meta(pattern=r"\A[\w-]{1,64}\Z")]
Prefix = Annotated[str, Meta(pattern=r"\A[\w-]+(/[\w-]+)*\Z", max_length=200)]


class Shadow(Struct, frozen=True, forbid_unknown_fields=True):
    """A second model for a pipeline's samples, whose events are only stored."""

    model: str
    detector: dict[str, Any] = field(default_factory=dict)


class Pipeline(Source, frozen=True, kw_only=True):
    """A model and where its samples come from: its own source fields, or a list of `sources`."""

    model: str
    sources: tuple[Source, ...] = ()
    detector: dict[str, Any] = field(default_factory=dict)
    allow: frozenset[str] | None = None
    max_devices: Annotated[int, Meta(ge=1, le=100_000)] = 10_000
    max_messages_per_s: Annotated[float, Meta(gt=0)] = 500.0  # from one device
    silent_after_s: Seconds | None = None
    evict_after_s: Seconds = 7 * 86400.0
    trust_clock: bool = False
    publish_scores: bool = False
    shadow: str | Shadow | None = None

    def __post_init__(self) -> None:
        Source.__post_init__(self)
        if self.sources and (self.topic or self.format != "native"):
            raise ValueError("with `sources`, put `topic` and `format` inside each source")
        check_apart(self.all_sources())

    def all_sources(self) -> list[Source]:
        return [replace(each, device=each.device or self.device) for each in self.sources] or [self]

    def shadow_pipeline(self) -> "Pipeline | None":
        """The same sources and limits, with the shadow's model and detector."""
        shadow = Shadow(self.shadow) if isinstance(self.shadow, str) else self.shadow
        if shadow is None:
            return None
        model, detector = shadow.model, shadow.detector
        return replace(self, model=model, detector=detector, publish_scores=False, shadow=None)


class Route(NamedTuple):
    pipeline: str
    source: Source
    topic_filter: str

    @property
    def takes_any_native_device(self) -> bool:
        """Whether a new device can join by sending native samples under a name of its choice."""
        named_by_topic = self.topic_filter.count("+") == 1 and "#" not in self.topic_filter
        return self.source.format == "native" and self.source.device is None and named_by_topic


class Metrics(Struct, frozen=True, forbid_unknown_fields=True):
    host: str = "127.0.0.1"
    port: Port = 9464


class Config(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pipelines: Annotated[dict[Name, Pipeline], Meta(min_length=1)]
    mqtt: Broker = field(default_factory=Broker)
    state_dir: Path = Path("state")
    prefix: Prefix = DEFAULT_PREFIX
    workers: Annotated[int, Meta(ge=1, le=64)] = 1
    history_days: Annotated[float, Meta(gt=0)] = 30.0
    home_assistant: bool | Prefix = False  # or its discovery prefix
    metrics: Metrics | None = None
    log_format: Literal["text", "json"] = "text"
    wearers: dict[PersonName, Wearer] = field(default_factory=dict)
    notify: Notify = field(default_factory=Notify)
    bluetooth: tuple[BluetoothSensor, ...] = ()

    def __post_init__(self) -> None:
        check_wearers(self.wearers)
        for name, wearer in self.wearers.items():
            self._check_device(f"{name} wears {wearer.device}", *wearer.key)
        check_sensors(self.bluetooth)
        for each in self.bluetooth:
            claim = f"the sensor {each.sensor} feeds {each.device}"
            self._check_device(claim, *each.key)
            filters = [route.topic_filter for route in self.routes()]
            if self.pipelines and self.topics.samples(each.key[0]) not in filters:
                raise ValueError(
                    f"{claim}, but that pipeline has no native source: "
                    "list its `sources`, with `{format: native}` among them"
                )

    def _check_device(self, claim: str, pipeline: str, device: str) -> None:
        if self.pipelines and pipeline not in self.pipelines:
            raise ValueError(f"{claim}, but the pipelines are {', '.join(self.pipelines)}")
        allowed = self.pipelines[pipeline].allow if self.pipelines else None
        if allowed is not None and device not in allowed:
            raise ValueError(f"{claim}, which `allow` leaves out")

    @property
    def topics(self) -> Topics:
        return Topics(self.prefix)

    @property
    def discovery_prefix(self) -> str | None:
        return "homeassistant" if self.home_assistant is True else self.home_assistant or None

    def shadows(self) -> dict[str, Pipeline]:
        """By the name of the pipeline that each one shadows."""
        shadows = {name: each.shadow_pipeline() for name, each in self.pipelines.items()}
        return {name: shadow for name, shadow in shadows.items() if shadow}

    def routes(self) -> list[Route]:
        """Each source of each pipeline, with the filter that it subscribes to."""
        return [
            Route(name, source, source.topic_filter(self.topics.samples_root(name)))
            for name, pipeline in self.pipelines.items()
            for source in pipeline.all_sources()
        ]


C = TypeVar("C", bound=Config)


def load_config(path: Path) -> Config:
    return read_config(path, Config)


def read_config(path: Path, schema: type[C]) -> C:
    config, folder = read_yaml(path, schema), path.absolute().parent
    check_embedded(config.mqtt)
    pipelines = {name: _beside(each, folder) for name, each in config.pipelines.items()}
    return replace(config, pipelines=pipelines, state_dir=folder / config.state_dir)


def build_engines(config: Config, load: Callable[[str], Bundle] = load_model) -> dict[str, Engine]:
    return {name: _engine(name, pipeline, load) for name, pipeline in config.pipelines.items()}


def _beside(pipeline: Pipeline, folder: Path) -> Pipeline:
    """With the paths of its models made absolute."""

    def located(model: str) -> str:
        return model if model in shipped_models() else str(folder / Path(model).expanduser())

    if shadow := pipeline.shadow_pipeline():
        pipeline = replace(pipeline, shadow=Shadow(located(shadow.model), shadow.detector))
    return replace(pipeline, model=located(pipeline.model))


def _engine(name: str, pipeline: Pipeline, load: Callable[[str], Bundle]) -> Engine:
    try:
        return Engine(
            load(pipeline.model),
            pipeline=name,
            detector=pipeline.detector,
            silent_after_s=pipeline.silent_after_s,
            evict_after_s=pipeline.evict_after_s,
            max_devices=pipeline.max_devices,
            trust_clock=pipeline.trust_clock,
            keep_scores=pipeline.publish_scores,
        )
    except SensegateError as error:
        raise SensegateError(f"pipeline {name}: {error}") from error
