"""What a bundle says about itself: versioned JSON in the ONNX file's metadata."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from sensegate.errors import BundleError

METADATA_KEY = "sensegate.manifest"
FORMAT = 2

Seconds = Annotated[float, Meta(gt=0, le=1e7)]
Steps = Annotated[int, Meta(ge=1, le=1_000_000)]
Rate = Annotated[float, Meta(ge=1e-5, le=48_000)]
Layout = Literal["channels_last", "channels_first", "steps_first"]


class Feature(Struct, frozen=True, forbid_unknown_fields=True):
    """One column of the model's input, named after the channel that feeds it."""

    name: str
    unit: str = ""
    optional: bool = False  # the graph reads NaN as "absent"
    limits: tuple[float, float] | None = None  # default: those of the standard channel


class StateTensor(Struct, frozen=True, forbid_unknown_fields=True):
    """A graph output that is fed back to an input at the next hop. It starts at zero."""

    input: str
    output: str
    batch_axis: Annotated[int, Meta(ge=0)] = 0
    shape: tuple[Steps, ...] | None = None  # without the batch axis; if the graph leaves it open


class Timing(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How a device's samples become steps on the model's grid."""

    rate_hz: Rate
    resampling: Literal["filter", "hold"] = "filter"
    max_gap_s: Seconds | None = None
    keep_state_s: Seconds | None = None  # a gap up to this is skipped, and the state is kept
    hold_s: Seconds | None = None  # how long a slow channel's value lasts; default `gap_s`
    silent_after_s: Seconds | None = None
    min_rate_hz: Annotated[float, Meta(ge=0)] = 0.0
    gravity: bool = False  # x, y and z must show it, or the device is at fault

    @property
    def gap_s(self) -> float:
        """The longest gap that is bridged. A longer one resets the state, unless it is kept."""
        return self.max_gap_s or max(1.0, 15 / self.rate_hz)

    @property
    def silence_s(self) -> float:
        """How long without a usable sample makes a device silent."""
        return max(self.silent_after_s or 30.0, self.gap_s)


class Manifest(Timing, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """All that the engine needs to run a graph, and the card that says how good it is.

    To the engine, a model maps `x [batch, hop, features]` and its state to
    `y [batch, hop, outputs]`, where `y[:, i]` answers for the step `lookahead` before `x[:, i]`.
    The last row of `attention [batch, ..., window]` weighs the `window` steps that end with the
    hop. The fields from `input` to `logits` say how the graph differs from that.
    """

    format: int = FORMAT
    name: Annotated[str, Meta(pattern=r"\A[\w.-]{1,64}\Z")]
    task: Literal["binary", "multiclass", "regression"]
    network: str = ""
    features: Annotated[tuple[Feature, ...], Meta(min_length=1)]
    outputs: Annotated[tuple[str, ...], Meta(min_length=1)]
    window: Steps
    hop: Steps
    lookahead: Annotated[int, Meta(ge=0, le=10_000)] = 0
    input: str = "x"
    output: str = "y"
    attention: str | None = None
    state: tuple[StateTensor, ...] = ()
    constants: dict[str, Any] = {}  # inputs that never change
    layout: Layout | None = None  # the order of the input's axes; by default, what its shape shows
    sliding: bool | None = None  # each call takes the latest `window` steps; default as `layout`
    logits: bool = False  # the engine adds the sigmoid or softmax
    detector: dict[str, Any] = {}  # `kind` and its settings; the task implies a default kind
    scores: dict[str, float] = {}
    credit: tuple[str, ...] = ()
    card: dict[str, str] = {}  # prose by heading: data, split, limits

    def __post_init__(self) -> None:
        if len(set(self.channels)) < len(self.features):
            raise ValueError("a feature is named twice")
        if self.logits and self.task == "regression":
            raise ValueError("`logits` is for a binary or multiclass task")

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @property
    def output_names(self) -> list[str]:
        """The graph's outputs that are read: the answers, the state, and then any attention."""
        attention = [self.attention] if self.attention else []
        return [self.output, *(pair.output for pair in self.state), *attention]

    @property
    def warm_up_steps(self) -> int:
        """A stream's first steps, which get no answer because their window is partly padding.

        A model with state of its own is built to start from zeros, and has none.
        """
        if self.state or not self.sliding:
            return 0
        return (self.window - 1) // self.hop * self.hop


class _Versioned(Struct):
    format: int


def parse_manifest(text: str) -> Manifest:
    try:
        # The version is read first, so that a newer file isn't blamed for its new keys.
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise BundleError(f"bundle format {version} needs a newer sensegate")
        return migrate(msgspec.json.decode(text, type=Manifest))
    except msgspec.DecodeError as error:
        raise BundleError(f"bad manifest: {error}") from error


def migrate(manifest: Manifest) -> Manifest:
    """The same model in today's format, with each default that has since changed written out."""
    if manifest.format >= FORMAT:
        return manifest
    detector = manifest.detector
    if detector.get("kind", "presence" if manifest.task == "binary" else None) == "presence":
        names = {"on_event": "occupied", "off_event": "vacant", "state_field": "occupied"}
        detector = names | detector
    return msgspec.structs.replace(manifest, format=FORMAT, sliding=False, detector=detector)
