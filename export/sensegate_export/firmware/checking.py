"""Compare the C with the engine's own resampling and ONNX Runtime, over chained hops."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sensegate.core.channels import AXES, GRAVITY, limits
from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.manifest import Feature, Manifest
from sensegate_export.firmware.running import Record

TOLERANCE = 2e-3  # of a score; for a regression, of its largest value
_HOPS = 60
# A level and a spread at which a model does something, for channels whose limits are far wider.
_TYPICAL = {
    **dict.fromkeys(AXES, (GRAVITY / 3**0.5, 3.0)),
    "temperature": (22.0, 1.0),
    "humidity": (40.0, 5.0),
    "light": (300.0, 200.0),
    "co2": (800.0, 200.0),
    "cadence": (165.0, 8.0),
    "stride": (1.1, 0.1),
    "speed": (3.0, 0.4),
    "heart_rate": (150.0, 10.0),
    "altitude": (100.0, 2.0),
}


class Agreement(NamedTuple):
    hops: int
    error: float  # the largest, in the units of `TOLERANCE`


def made_up_signal(manifest: Manifest) -> tuple[Array, Array]:
    """Times [samples] and values [samples, features]: jittery, and with quiet and wild spells."""
    random = np.random.default_rng(0)
    steps = _HOPS * manifest.hop + manifest.window + manifest.lookahead
    per_step = 2.08 if manifest.resampling == "filter" else 1.0
    count = round(steps * per_step)
    t = (np.arange(count) + random.uniform(-0.2, 0.2, count)) / (manifest.rate_hz * per_step)
    spells = np.repeat(random.choice([0.02, 0.3, 1.0, 3.0], 24), count // 24 + 1)[:count]
    columns = [_column(each, spells * random.normal(size=count)) for each in manifest.features]
    for feature, column in zip(manifest.features, columns, strict=True):
        if feature.optional and manifest.resampling == "hold":
            column[random.integers(count // 4, count // 2) :][: count // 4] = np.nan
    values = np.column_stack(columns)
    reported = ~np.isnan(values).all(axis=1)
    return (1 + t[reported]).round(6), values[reported]


def _column(feature: Feature, noise: Array) -> Array:
    low, high = limits(feature)
    unknown = (0.0, 1.0) if high - low > 1e4 else ((low + high) / 2, (high - low) / 10)
    level, spread = _TYPICAL.get(feature.name, unknown)
    margin = 1e-3 * min(high - low, 1.0)  # or rounding to float32 could cross a limit
    return np.clip(level + spread * noise, low + margin, high - margin)


def compare(bundle: Bundle, t: Array, values: Array, hops: Sequence[Record]) -> Agreement:
    """`hops` are what the C made of one unbroken stream. Raises if they are not the engine's."""
    manifest = bundle.manifest
    expected = _answers(bundle, onto_grid(t, values, manifest)[0][1])
    skip = 4 * manifest.hop * len(manifest.features)
    # The engine's last steps are settled by the stream's end, which a device never sees.
    if not hops or not 0 <= len(expected) - len(hops) <= 3 // manifest.hop + 1:
        raise SensegateError(f"the C answered for {len(hops)} hops, not {len(expected)}")
    found = np.array([np.frombuffer(hop.data, "<f4", offset=skip) for hop in hops])
    expected = expected[: len(hops)]
    difference = found.reshape(len(hops), -1, len(manifest.outputs)) - expected
    size = max(float(np.abs(expected).max()), 1e-30) if manifest.task == "regression" else 1.0
    error = float(np.abs(difference).max()) / size
    if not error <= TOLERANCE:
        raise SensegateError(
            f"the C differs from ONNX Runtime by {error:.2g}, where {TOLERANCE} is allowed"
        )
    return Agreement(len(hops), error)


def _answers(bundle: Bundle, x: Tensor) -> Tensor:
    """[hops, hop, outputs], without those of a window that is not yet full."""
    manifest, state, answers = bundle.manifest, bundle.zero_state(1), []
    for end in range(manifest.hop, len(x) + 1, manifest.hop):
        y, _, state = bundle.run(x[None, end - manifest.hop : end], state)
        answers.append(y[0])
    return np.array(answers[manifest.warm_up_steps // manifest.hop :])
