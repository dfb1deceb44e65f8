"""Trial runs at load. A graph can declare too little, or shapes that it doesn't keep."""

import numpy as np

from sensegate.errors import BundleError
from sensegate.model.adapter import Adapter, Hop, Tensor
from sensegate.model.graph import Graph
from sensegate.model.layouts import input_layouts
from sensegate.model.manifest import Manifest

MIXES_DEVICES = "its answer for one device depends on the others in the batch"

_TOLERANCE = 1e-3


def fit_adapter(graph: Graph, manifest: Manifest) -> Adapter:
    """An adapter for the first layout in which the graph runs."""
    graph.check_names(manifest)
    errors = []
    for layout in input_layouts(graph, manifest):
        adapter = Adapter(graph, manifest, layout)
        try:
            _try(adapter, manifest)
        except _RunError as error:
            errors.append(error)
        else:
            return adapter
    raise errors[0]


class _RunError(BundleError):
    """ONNX Runtime failed on this input, and might not on another layout."""


def _try(adapter: Adapter, manifest: Manifest) -> None:
    noise = np.random.default_rng(0).random((manifest.hop, len(manifest.features)))
    # The last trial device is loud, to show whether it disturbs the others.
    x = np.array([np.ones_like(noise), noise, 1 - noise, 30 * noise], np.float32)
    try:
        apart = adapter.run_apart(x, adapter.zero_state(len(x)))
    except BundleError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        shape = [abs(size) for size in adapter.layout.shape]
        raise _RunError(f"the graph fails on an input of shape {shape}: {error}") from error
    _check_shapes(apart, adapter, manifest)
    if manifest.task != "regression":
        _check_probabilities(apart.y[:-1], manifest)
    adapter.unbatched = adapter.unbatched or _batch_trouble(adapter, x, apart)


def _check_shapes(hop: Hop, adapter: Adapter, manifest: Manifest) -> None:
    if hop.y.shape[1] != manifest.hop:
        raise BundleError(
            f"the graph answers for {hop.y.shape[1]} steps, but hop is {manifest.hop}"
        )
    for pair, rows, shape in zip(manifest.state, hop.state, adapter.state_shapes, strict=False):
        if rows.shape != (len(hop.y), *shape):
            raise BundleError(
                f"a device's state leaves {pair.output!r} with shape {list(rows.shape[1:])}, "
                f"but enters {pair.input!r} with {list(shape)}"
            )


def _check_probabilities(y: Tensor, manifest: Manifest) -> None:
    # Noise may lie outside a model's domain, so only the device that sends ones must get a number.
    if np.isnan(y[0]).any():
        raise BundleError(f"output {manifest.output!r} is NaN for an input of ones")
    low, high = np.nanmin(y), np.nanmax(y)
    if low < -_TOLERANCE or high > 1 + _TOLERANCE:
        raise BundleError(
            f"output {manifest.output!r} gave {low:.3g} to {high:.3g}, but probabilities lie "
            "from 0 to 1. If these are logits, set `logits: true`"
        )


def _batch_trouble(adapter: Adapter, x: Tensor, apart: Hop) -> str | None:
    """Why devices can't share a call, if they can't."""
    try:
        together = adapter.run(x, adapter.zero_state(len(x)))
    except Exception:  # noqa: BLE001 - it ran for each device alone
        return "it fails on a batch of more than 1"
    for one, other in zip((apart.y, *apart.state), (together.y, *together.state), strict=True):
        margin = _TOLERANCE * np.abs(one[np.isfinite(one)]).max(initial=1.0)
        if one.shape != other.shape or not np.allclose(one, other, 0, margin, equal_nan=True):
            return MIXES_DEVICES
    return None
