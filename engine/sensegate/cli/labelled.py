"""What the commands on labelled recordings share: reading them, logging and printing scores."""

import logging
import sys
from collections.abc import Collection, Mapping
from typing import Literal

import msgspec

from sensegate.cli.progress import reading_bar
from sensegate.errors import SensegateError
from sensegate.formats.model_file import is_yaml
from sensegate.logs import printable
from sensegate.model.manifest import Manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation.metrics import format_score
from sensegate_export.labelled.folder import Labelled, LabelledFolder, read_folder
from sensegate_export.training.config import read_config

Part = Literal["test", "validation", "train"]

log = logging.getLogger("sensegate_export")


class _AboveTheBar(logging.Handler):
    """A bar takes over `sys.stderr` while it shows, so look that up for each line."""

    def emit(self, record: logging.LogRecord) -> None:
        warning = "warning: " * (record.levelno >= logging.WARNING)
        print(printable(warning + record.getMessage()), file=sys.stderr)


def start_log() -> None:
    log.setLevel(logging.INFO)
    log.handlers = [_AboveTheBar()]


def read_with_progress(source: LabelledFolder, task: str, channels: Collection[str]) -> Labelled:
    with reading_bar() as show:
        return read_folder(source, task, show, channels)


def read_recordings(
    source: LabelledFolder, part: Part | None, manifest: Manifest
) -> tuple[list[Recording], str]:
    """The recordings to score, and what to call them."""
    path, task = source.folder, manifest.task
    classes = manifest.outputs if task == "multiclass" else ()
    if source.positive and task != "binary":
        raise SensegateError(f"--positive is for a binary model, and this one is {task}")
    if not is_yaml(path):
        if part:
            raise SensegateError("--part needs a training config, which says how to split")
        source = msgspec.structs.replace(source, classes=classes)
        return read_with_progress(source, task, manifest.channels).recordings, path.resolve().name
    if source != LabelledFolder(folder=path):
        raise SensegateError(f"{path} says how to read the recordings: set that under its `data`")
    config, _ = read_config(path)
    if config.task != task:
        raise SensegateError(f"{path} is for a {config.task} task, but the model is {task}")
    data = read_with_progress(config.data, task, manifest.channels)
    if data.classes != classes:
        raise SensegateError(f"{path} has the classes {data.classes}, but the model {classes}")
    part = part or "test"
    recordings: list[Recording] = getattr(config.parts(data.recordings), part)
    if not recordings:
        raise SensegateError(f"{path} has no {part} part: name another with --part")
    return recordings, f"the {part} part of {path.name}"


def print_scores(scores: Mapping[str, float], as_json: bool) -> None:
    if as_json:
        print(msgspec.json.encode(scores).decode())
        return
    for name, value in scores.items():
        print(f"{name:<22} {format_score(value):>9}")
