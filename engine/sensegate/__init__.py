"""Streaming sensor inference. The names here are the public API; all else may change."""

from sensegate.core.engine import Engine
from sensegate.core.events import Command, Event
from sensegate.core.samples import Samples
from sensegate.core.scores import Scores
from sensegate.errors import BundleError, RefusedError, SensegateError
from sensegate.model.bundle import Bundle, load_bundle

__all__ = [
    "Bundle",
    "BundleError",
    "Command",
    "Engine",
    "Event",
    "RefusedError",
    "Samples",
    "Scores",
    "SensegateError",
    "load_bundle",
]
