"""The public names for a package that adds a payload format or a detector."""

from sensegate.core.detectors.base import Detector, DetectorSettings, Trace
from sensegate.core.events import Finding
from sensegate.formats.message import Message, Reading
from sensegate.formats.presets import Preset

__all__ = ["Detector", "DetectorSettings", "Finding", "Message", "Preset", "Reading", "Trace"]
