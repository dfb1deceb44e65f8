"""A config and its training recordings, to the manifest of the bundle that will be made."""

import logging

import numpy as np
from msgspec.structs import replace

from sensegate.core.channels import AXES, CHANNELS, limits
from sensegate.core.detectors import configure
from sensegate.core.faults import gravity_fault
from sensegate.core.samples import Array, Samples
from sensegate.errors import SensegateError
from sensegate.model.manifest import Feature, Manifest
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.spelling import listed
from sensegate_export.training.config import Config

log = logging.getLogger(__name__)

_WAVEFORM_HZ = 5.0
_HOP_S = 0.4
_ENOUGH_SAMPLES = 30  # to show a recording's rate
_GLITCHES = 0.05  # the share of impossible values that is put down to a bad sensor


def plan_manifest(
    config: Config, recordings: list[Recording], classes: tuple[str, ...]
) -> Manifest:
    model = config.model
    features = tuple(_feature(given, recordings) for given in config.features)
    found_hz = _slowest_rate_hz(recordings)
    rate_hz = model.rate_hz or found_hz
    optional = any(feature.optional for feature in features)
    resampling = model.resampling or ("hold" if optional or rate_hz < _WAVEFORM_HZ else "filter")
    if optional and resampling == "filter":
        raise SensegateError("optional features need `resampling: hold`")
    if not 1e-5 <= rate_hz <= 4000 or rate_hz > 20 * found_hz:
        raise SensegateError(
            f"a model of {rate_hz:g} Hz doesn't suit recordings of {found_hz:g} Hz: "
            "check `rate_hz`, and that their times are in seconds"
        )
    short_hop = min(max(round(_HOP_S * rate_hz), 1), model.window)
    streaming = model.network == "streaming"
    # One step of a waveform says little, and a stream's first answer is an event.
    lookahead = short_hop if streaming and resampling == "filter" else 0
    manifest = Manifest(
        name=config.name,
        task=config.task,
        network=model.network,
        features=features,
        outputs=classes or (config.name,),
        window=model.window,
        hop=model.hop or (short_hop if streaming else model.window),
        lookahead=lookahead if model.lookahead is None else model.lookahead,
        rate_hz=rate_hz,
        resampling=resampling,
        max_gap_s=model.max_gap_s,
        min_rate_hz=min(rate_hz, found_hz) / 2 if resampling == "filter" else 0.0,
        gravity=resampling == "filter" and _shows_gravity(config, features, recordings),
        detector=config.detector,
        credit=config.credit,
    )
    configure(manifest, {})  # a bad setting should stop the work now, and not after training
    return manifest


def _feature(given: str | Feature, recordings: list[Recording]) -> Feature:
    feature = Feature(given) if isinstance(given, str) else given
    name = feature.name.lower()
    unit = feature.unit or (CHANNELS[name].unit if name in CHANNELS else "")
    feature = replace(feature, name=name, unit=unit)
    values = np.concatenate([each.samples.column(name) for each in recordings])
    values = values[np.isfinite(values)]
    if not len(values):
        found = listed({channel for each in recordings for channel in each.samples.channels})
        raise SensegateError(f"no training recording has the feature {name!r}, only {found}")
    low, high = limits(feature)
    outside = float(np.mean((values < low) | (values > high)))
    problem = f"{outside:.2%} of {name!r} is outside {low:g} to {high:g} {unit}".rstrip()
    if outside > _GLITCHES and not feature.limits and name in CHANNELS:
        log.warning("%s: the limits are widened, but check its unit", problem)
        low, high = (
            min(low, values.min() - np.ptp(values)),
            max(high, values.max() + np.ptp(values)),
        )
        return replace(feature, limits=(float(low), float(high)))
    if outside:
        log.warning("%s, and counts as absent", problem)
    return feature


def _slowest_rate_hz(recordings: list[Recording]) -> float:
    """The usual rate of the slowest recording, so that the model expects nothing that one lacks."""
    spacings = [np.diff(np.unique(_pacing_stamps(each.samples))) for each in recordings]
    periods = []
    enough = min(max(map(len, spacings)), _ENOUGH_SAMPLES)
    for spacing in (each for each in spacings if len(each) >= max(enough, 1)):
        # A mean, since rounded stamps skew a median; of the usual spacings, since gaps skew it.
        periods.append(spacing[spacing <= 3 * np.percentile(spacing, 90, method="lower")].mean())
    if not periods:
        raise SensegateError("no training recording has samples at two different times")
    rate_hz = 1 / float(max(periods))
    # A sensor is set to a round rate or a round period, and jitter hides that.
    rounded = (float(f"{rate_hz:.2g}"), 1 / float(f"{1 / rate_hz:.2g}"), float(f"{rate_hz:.4g}"))
    return next(near for near in rounded if abs(near / rate_hz - 1) < 0.003)


def _pacing_stamps(samples: Samples) -> Array:
    """The accelerometer's, if there is one: a gyroscope's between them don't double the rate."""
    said = ~np.isnan(samples.select(AXES)).any(axis=1)
    return samples.stamps()[said] if said.any() else samples.stamps()


def _shows_gravity(
    config: Config, features: tuple[Feature, ...], recordings: list[Recording]
) -> bool:
    """Whether the engine may take a device that shows none to be at fault."""
    if not set(AXES) <= {feature.name for feature in features}:
        return False
    shown = True
    for recording in recordings:
        xyz = recording.samples.select(AXES)
        xyz = xyz[(np.abs(xyz) <= CHANNELS["x"].high).all(axis=1)]
        if len(xyz) and (fault := gravity_fault(xyz)):
            if fault.reason == "units" and config.data.unit is None:
                raise SensegateError(f"{recording.name!r}: {fault.cause}; set `unit` to g or m/s2")
            shown = False
    return shown
