"""The file that `sensegate train` reads. docs/training.md describes each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from sensegate.core.channels import AXES
from sensegate.errors import SensegateError
from sensegate.formats.model_file import load_model
from sensegate.formats.yaml_file import read_yaml
from sensegate.model.bundle import Bundle, shipped_models
from sensegate.model.manifest import Feature, Seconds
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.folder import LabelledFolder
from sensegate_export.labelled.split import Parts, Split, split
from sensegate_export.training.schedule import Schedule

MAX_LOST = 0.02  # the share of real episodes that fine-tuning may lose


class NetworkSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    network: str = "streaming"
    hidden: Annotated[int, Meta(ge=2, le=1024)] = 48
    window: Annotated[int, Meta(ge=2, le=1000)] = 40
    hop: Annotated[int, Meta(ge=1)] | None = None
    lookahead: Annotated[int, Meta(ge=0, le=1000)] | None = None
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.1
    rotate_deg: Annotated[float, Meta(ge=0, le=180)] = 0.0
    rate_hz: Annotated[float, Meta(ge=1e-5, le=4000)] | None = None
    resampling: Literal["filter", "hold"] | None = None
    max_gap_s: Seconds | None = None

    def __post_init__(self) -> None:
        if self.hop and self.hop > self.window:
            raise ValueError(f"hop ({self.hop}) is longer than window ({self.window})")


class Config(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9_-]{0,25}\Z")]
    base: str | None = field(default=None, name="from")  # a model to fine-tune
    task: Literal["binary", "multiclass", "regression"] = "binary"
    features: Annotated[tuple[str | Feature, ...], Meta(max_length=256)] = ()
    data: LabelledFolder
    split: Split | None = None
    max_lost: Annotated[float, Meta(ge=0, le=1)] = MAX_LOST
    model: NetworkSettings = NetworkSettings()
    training: Schedule = Schedule()
    detector: dict[str, Any] = {}
    credit: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.base is None and not self.features:
            raise ValueError("give `features`, or a model to fine-tune as `from`")
        if self.base is not None and (self.model, self.training) != (NetworkSettings(), Schedule()):
            raise ValueError("`model` and `training` are for a new model, and don't go with `from`")
        names = self.channels
        if len(set(names)) < len(names):
            raise ValueError("a feature is named twice")
        if self.model.rotate_deg and not set(AXES) <= set(names):
            raise ValueError("`rotate_deg` needs the features x, y and z")
        if self.data.positive != () and self.task != "binary":
            raise ValueError("`positive` is for a binary task")
        if self.data.classes and self.task != "multiclass" and self.base is None:
            raise ValueError("`classes` is for a multiclass task")

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple((f if isinstance(f, str) else f.name).lower() for f in self.features)

    def parts(self, recordings: list[Recording]) -> Parts:
        """Fine-tuning holds nothing out unless it is told to, since answered alarms are few."""
        if self.base is not None and self.split is None:
            return Parts(recordings, [], [])
        return split(recordings, self.split or Split(), self.task)


def read_config(path: Path) -> tuple[Config, Bundle | None]:
    """The config, and the model that it starts from, whose task and features it then takes."""
    config, given = read_yaml(path, Config), read_yaml(path, dict[str, Any])
    if config.base is None:
        if "task" not in given:
            raise SensegateError(f"{path}: give `task`: binary, multiclass or regression")
        return config, None
    located = path.parent / Path(config.base).expanduser()
    base = load_model(config.base if config.base in shipped_models() else located)
    manifest = base.manifest
    if "task" in given and config.task != manifest.task:
        raise SensegateError(f"{path}: `task` is {config.task}, but {base.id} is {manifest.task}")
    if config.features and config.channels != manifest.channels:
        channels = ", ".join(manifest.channels)
        raise SensegateError(f"{path}: {base.id} reads {channels}; leave `features` out")
    if config.data.positive != () and manifest.task != "binary":
        raise SensegateError(f"{path}: `positive` is for a binary task")
    data = replace(config.data, classes=manifest.outputs if manifest.task == "multiclass" else ())
    return replace(config, task=manifest.task, features=manifest.features, data=data), base
