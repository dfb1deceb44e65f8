"""What routing and publishing need of whoever holds the engines: a pipelines, or a partition."""

from typing import Protocol

from sensegate.core.engine import Engine
from sensegate.core.events import Command
from sensegate.core.samples import Samples
from sensegate.pipelines.outbox import Outbox

Key = tuple[str, str]  # pipeline, device


class Pipelines(Protocol):
    engines: dict[str, Engine]
    outbox: Outbox

    def push(self, pipeline: str, device: str, samples: Samples, now: float) -> None: ...

    def command(self, pipeline: str, device: str, command: Command, now: float) -> None: ...

    def is_repeat(self, receipt: int, redelivered: bool) -> bool: ...
