"""A recording as one model's input. One that gives the model nothing is an error that says why."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.events import iso_time
from sensegate.core.playback import Played
from sensegate.core.settings import StreamSettings
from sensegate.errors import SensegateError
from sensegate.formats.recordings import SpooledSamples


def model_input(samples: SpooledSamples, settings: StreamSettings, path: Path) -> SpooledSamples:
    """The channels that the model reads, provided that they hold what it needs."""
    problems = {name: _problem(samples, name, settings) for name in settings.columns}
    features = settings.manifest.features
    needs_all = not settings.slow
    lacking = [f.name for f in features if problems[f.name] and (needs_all or not f.optional)]
    counts_steps = settings.derives_cadence and not any(problems[axis] for axis in AXES)
    if not counts_steps and all(problems[feature.name] for feature in features):
        lacking = [feature.name for feature in features]
    if present := [name for name in lacking if name in samples.channels]:
        raise SensegateError(f"{path}: {present[0]} {problems[present[0]]}")
    if lacking:
        raise SensegateError(
            f"{path} has no column for {', '.join(lacking)}; it has "
            f"{', '.join(samples.channels)}. --column CHANNEL=HEADER names another"
        )
    kept = [name for name in settings.used_channels if name in samples.channels]
    return replace(samples, columns={name: samples.columns[name] for name in kept})


def check_scored(device: str, samples: SpooledSamples, played: Played) -> None:
    if played.steps:
        return
    faults = [event.details for event in played.events if event.event_type == "fault"]
    if faults:
        advice = "; for a file, give its unit, as in --unit g" * (faults[0]["reason"] == "units")
        why = faults[0]["cause"] + advice
    else:
        why = f"its {len(samples)} samples over {_span_s(samples):g} s are too few"
    raise SensegateError(f"{device}: no sample reached the model: {why}")


def summary(device: str, samples: SpooledSamples) -> str:
    """For a recording that gave no event, so that it is clear what was judged."""
    return (
        f"{device}: no events in {len(samples)} samples of {', '.join(samples.channels)}, "
        f"over {_span_s(samples):.1f} s from {iso_time(samples.t.item(0))}"
    )


def _span_s(samples: SpooledSamples) -> float:
    return float(samples.t.item(len(samples) - 1) - samples.t.item(0))


def _problem(samples: SpooledSamples, name: str, settings: StreamSettings) -> str | None:
    """Why no value of a channel can reach the model."""
    values = samples.columns.get(name)
    if values is None or (first := (~np.isnan(values)).find()) is None:
        return "has no values"
    low, high = (limit[settings.columns.index(name)] for limit in (settings.low, settings.high))
    if ((values >= low) & (values <= high)).any():
        return None
    return (
        f"is always outside {low:g} to {high:g}, as in {values.item(first):g}; "
        f"name its unit with --column {name}=HEADER:UNIT"
    )
