"""Pipelines that the config no longer has. Their alarms still stand, and can be answered."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from sensegate.core.engine import Engine
from sensegate.core.events import Event
from sensegate.core.incidents import OPEN
from sensegate.core.packing import unpack
from sensegate.errors import RefusedError
from sensegate.model.bundle import load_bundle

_MODELS = {"presence": "occupancy", "pace": "pace", "activity": "activity"}  # by kind of detector

_shipped = cache(load_bundle)


class _Header(Struct):
    kind: str = ""


def stand_in(pipeline: str, snapshot: bytes | None = None) -> Engine:
    """An engine to hold a retired pipeline's streams, since its own model may be gone."""
    try:
        kind = unpack(snapshot, _Header).kind if snapshot else ""
    except msgspec.DecodeError as error:
        raise RefusedError("snapshot", f"damaged snapshot: {error}") from error
    return Engine(_shipped(_MODELS.get(kind, "fall")), pipeline=pipeline)


def is_of_incident(event: Event) -> bool:
    return event.alarm or "incident" in event.details


def retired_state(engine: Engine, device: str) -> dict[str, Any]:
    cause = f"the pipeline {engine.pipeline} is no longer in the config, so nothing is watched"
    return engine.status(device) | {"health": "fault", "cause": cause, "coverage": 0.0}


def awaits_answer(state: dict[str, Any]) -> bool:
    return any(incident["stage"] in OPEN for incident in state["incidents"])
