"""The checkpoint file, from which training resumes. It holds only tensors and plain values."""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import torch

from sensegate.errors import SensegateError

FORMAT = 1


class Checkpoint(NamedTuple):
    recipe: str  # what the caller needs to build the network again
    history: list[tuple[Any, ...]]
    best: dict[str, Any]  # weights
    latest: dict[str, Any]
    optimiser: dict[str, Any]


def write_checkpoint(path: Path, progress: Checkpoint) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    torch.save({"format": FORMAT, **progress._asdict()}, partial)
    partial.replace(path)


def read_checkpoint(path: Path) -> Checkpoint:
    refusal = f"{path} is not a checkpoint of this version of `sensegate train`"
    with path.open("rb") as file:
        try:
            saved = torch.load(file, weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError) as error:
            raise SensegateError(refusal) from error
    if not isinstance(saved, dict) or saved.pop("format", None) != FORMAT:
        raise SensegateError(refusal)
    if set(saved) != set(Checkpoint._fields):
        raise SensegateError(refusal)
    return Checkpoint(**saved)
