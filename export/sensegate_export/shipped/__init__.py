"""How each shipped model is trained and measured. Each is a package here, named after it."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle

MODELS = ("fall", "occupancy", "pace", "activity")


@dataclass(frozen=True)
class Figure:
    """One measurement of a model, beside what a simple method gets on the same recordings."""

    measure: str
    value: float
    baseline: str = ""
    baseline_value: float | None = None
    target: float | None = None
    lower_is_better: bool = False
    at_build: bool = False  # needs training, so it is read from the bundle and not measured again
    interval: tuple[float, float] | None = None  # with 95% confidence

    @property
    def met(self) -> bool | None:
        """Whether the value reaches its target; None without one."""
        if self.target is None:
            return None
        return bool(
            self.value <= self.target if self.lower_is_better else self.value >= self.target
        )


class ShippedModel(Protocol):
    """What a shipped model's package offers. `data` is the folder of public recordings."""

    def build(self, data: Path, out: Path) -> Path:
        """Train from a fixed seed, and write the bundle to the file `out`."""

    def score(self, data: Path, bundle: Bundle) -> list[Figure]:
        """Measure through the engine, at the default settings. Needs no torch."""


def recipe(model: str) -> ShippedModel:
    if model not in MODELS:
        raise SensegateError(f"{model!r} is not a shipped model; choose from {', '.join(MODELS)}")
    return cast(ShippedModel, import_module(f"{__name__}.{model}"))
