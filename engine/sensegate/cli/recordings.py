"""A recording as one model's input. One that gives the model nothing is an error that says why."""

from pathlib import Path

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.events import iso_time
from sensegate.core.playback import Played
from sensegate.core.samples import Samples
from sensegate.core.settings import StreamSettings
from sensegate.errors import SensegateError


def model_input(samples: Samples, settings: StreamSettings, path: Path) -> Samples:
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
    channels = {name: samples.column(name) for name in kept}
    return Samples(channels, t=samples.t, rate_hz=samples.rate_hz)


def check_scored(device: str, samples: Samples, played: Played) -> None:
    if len(played.t):
        return
    t = samples.stamps()
    faults = [event.details for event in played.events if event.event_type == "fault"]
    if faults:
        advice = "; for a file, give its unit, as in --unit g" * (faults[0]["reason"] == "units")
        why = faults[0]["cause"] + advice
    else:
        why = f"its {len(t)} samples over {t[-1] - t[0]:g} s are too few"
    raise SensegateError(f"{device}: no sample reached the model: {why}")


def summary(device: str, samples: Samples) -> str:
    """For a recording that gave no event, so that it is clear what was judged."""
    t = samples.stamps()
    return (
        f"{device}: no events in {len(t)} samples of {', '.join(samples.channels)}, "
        f"over {t[-1] - t[0]:.1f} s from {iso_time(float(t[0]))}"
    )


def _problem(samples: Samples, name: str, settings: StreamSettings) -> str | None:
    """Why no value of a channel can reach the model."""
    values = samples.column(name)
    values = values[~np.isnan(values)]
    if not len(values):
        return "has no values"
    low, high = (limit[settings.columns.index(name)] for limit in (settings.low, settings.high))
    if ((low <= values) & (values <= high)).any():
        return None
    return (
        f"is always outside {low:g} to {high:g}, as in {values[0]:g}; "
        f"name its unit with --column {name}=HEADER:UNIT"
    )
