"""Detectors turn a model's scores into events. To add one, write a file and a line here."""

from collections.abc import Mapping
from typing import Any

import msgspec

from sensegate.core.detectors.activity import ActivityDetector
from sensegate.core.detectors.base import Detector, DetectorSettings
from sensegate.core.detectors.fall import FallDetector
from sensegate.core.detectors.pace import PaceDetector
from sensegate.core.detectors.presence import PresenceDetector
from sensegate.core.detectors.value import ValueDetector
from sensegate.errors import SensegateError
from sensegate.model.manifest import Manifest
from sensegate.plugins import Registry

_BUILT_IN: dict[str, type[Detector]] = {
    "fall": FallDetector,
    "presence": PresenceDetector,
    "activity": ActivityDetector,
    "pace": PaceDetector,
    "value": ValueDetector,
}
DETECTORS = Registry("sensegate.detectors", _BUILT_IN)

_BY_TASK = {"binary": "presence", "multiclass": "activity", "regression": "value"}


def configure(
    manifest: Manifest, overrides: Mapping[str, Any]
) -> tuple[str, type[Detector], DetectorSettings]:
    """The detector's kind, class and settings: the bundle's, under the user's own."""
    own_kind = manifest.detector.get("kind", _BY_TASK[manifest.task])
    kind = overrides.get("kind", own_kind)
    if not isinstance(kind, str) or kind not in DETECTORS:
        raise SensegateError(f"unknown detector kind {kind!r}: use {', '.join(DETECTORS)}")
    options = {**(manifest.detector if kind == own_kind else {}), **overrides}
    options.pop("kind", None)
    options = DETECTORS[kind].settings_type.defaults(manifest, options) | options
    try:
        settings = msgspec.convert(options, DETECTORS[kind].settings_type, strict=False)
    except msgspec.ValidationError as error:
        raise SensegateError(f"{kind} detector: {error}") from error
    settings.check(manifest)
    return kind, DETECTORS[kind], settings
