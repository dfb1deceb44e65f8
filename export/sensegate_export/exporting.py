"""A PyTorch module to a bundle, which is checked against it before anything is written."""

import copy
import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from torch import Tensor, nn

from sensegate.errors import BundleError
from sensegate.model.bundle import Bundle
from sensegate.model.manifest import Feature, Manifest, StateTensor
from sensegate_export.bundling import with_manifest, write_bundle
from sensegate_export.simplifying import replace_lstms, simplify

TOLERANCE = 1e-4
_BATCHES = (1, 2, 7)
_MIXED = "depends on the others in the batch (is the batch axis first?)"

_ACTIVATIONS = {"binary": nn.Sigmoid(), "multiclass": nn.Softmax(dim=-1)}


class _Graph(nn.Module):
    """A module with exactly a bundle's inputs and outputs."""

    def __init__(self, module: nn.Module, activation: nn.Module) -> None:
        super().__init__()
        self.module, self.activation = module, activation

    def forward(self, x: Tensor, state: list[Tensor]) -> list[Tensor]:
        outputs = self.module(x, *state)
        y, *rest = [outputs] if isinstance(outputs, Tensor) else outputs
        return [self.activation(y), *(tensor for tensor in rest if tensor is not None)]


def export_bundle(
    module: nn.Module,
    path: Path | str,
    *,
    state: Mapping[str, tuple[int, ...]] | None = None,
    logits: bool = True,
    example: NDArray[Any] | None = None,
    **fields: Any,
) -> Bundle:
    """Write `module` as a bundle whose manifest has `fields`, unless it then answers differently.

    `module(x, *state)` returns `y`, optionally attention, and the next state, all batch first.
    `state` gives the name and shape of one stream's tensors; a `Network` knows its own, and its
    `window` and `lookahead`. With `logits`, the task's sigmoid or softmax is added. The check
    draws on `example [steps, features]`, real input, or else on noise.
    """
    shapes = getattr(module, "state_shapes", {}) if state is None else state
    known = {key: getattr(module, key) for key in ("window", "lookahead") if hasattr(module, key)}
    pairs = tuple(StateTensor(name, f"next_{name}") for name in shapes)
    features = [Feature(each) if isinstance(each, str) else each for each in fields["features"]]
    fields["features"] = tuple(features)
    manifest = Manifest(**{"window": fields.get("hop"), **known, **fields, "state": pairs})
    activation = _ACTIVATIONS.get(manifest.task if logits else "", nn.Identity())
    graph = _Graph(copy.deepcopy(module), activation).eval()

    # An example batch of 1 would freeze the batch axis.
    x = torch.ones(2, manifest.hop, len(manifest.features))
    zeros = [torch.zeros(2, *shape) for shape in shapes.values()]
    with torch.no_grad():
        spare = len(graph(x, zeros)) - len(zeros) - 1
    if spare not in (0, 1):
        raise BundleError(f"the module must return y, attention if any, and {len(zeros)} states")
    manifest = replace(manifest, attention="attention" if spare else None)

    content = with_manifest(_trace(graph, x, zeros, manifest), manifest)
    _compare(graph, Bundle(content), example)
    return write_bundle(Path(path), content)


def _trace(graph: _Graph, x: Tensor, state: list[Tensor], manifest: Manifest) -> onnx.ModelProto:
    graph = copy.deepcopy(graph)
    replace_lstms(graph)
    batch = {0: torch.export.Dim.DYNAMIC}
    attention = [manifest.attention] if manifest.attention else []
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own insides
        program = torch.onnx.export(
            graph,
            (x, state),
            input_names=[manifest.input, *(pair.input for pair in manifest.state)],
            output_names=[manifest.output, *attention, *(pair.output for pair in manifest.state)],
            dynamic_shapes=(batch, [batch] * len(state)),
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    simplify(program.model)
    return program.model_proto


@torch.no_grad()
def _compare(graph: _Graph, bundle: Bundle, example: NDArray[Any] | None) -> None:
    """Run PyTorch and ONNX side by side, each with its own state, for over two windows."""
    if bundle.unbatched:
        raise BundleError(f"not exported: {bundle.unbatched}; is the batch axis first?")
    manifest = bundle.manifest
    hops = 2 * -(-manifest.window // manifest.hop) + 2
    for batch in _BATCHES:
        state = bundle.zero_state(batch)
        torch_state = [torch.tensor(rows) for rows in state]
        for x in np.split(_probe(manifest, example, batch, hops * manifest.hop), hops, axis=1):
            alone = bundle.run(x[-1:].copy(), [rows[-1:] for rows in state]).y
            y, attention, state = bundle.run(np.ascontiguousarray(x), state)
            _check_close(manifest.output, alone, torch.tensor(y[-1:]), _MIXED)
            torch_y, *torch_state = graph(torch.tensor(x), torch_state)
            _check_close(manifest.output, y, torch_y.reshape(batch, -1, y.shape[-1]))
            if attention is not None:
                weights = torch_state.pop(0).reshape(batch, -1, manifest.window)
                _check_close("attention", attention, weights[:, -1])
            for pair, rows, torch_rows in zip(manifest.state, state, torch_state, strict=True):
                _check_close(pair.output, rows, torch_rows)


def _probe(
    manifest: Manifest, example: NDArray[Any] | None, batch: int, steps: int
) -> NDArray[np.float32]:
    rng = np.random.default_rng(batch)
    if example is None:
        example = rng.normal(size=(batch * steps, len(manifest.features)))
    rows = rng.integers(len(example), size=(batch, 1)) + np.arange(steps)
    x: NDArray[np.float32] = example[rows % len(example)].astype(np.float32)
    optional = [feature.optional for feature in manifest.features]
    x[(rng.random(x.shape) < 0.2) & optional] = np.nan
    return x


def _check_close(
    name: str, found: NDArray[np.float32], wanted: Tensor, fault: str = "differs from PyTorch"
) -> None:
    # Relative above 1, since float32 can't hold a value in the thousands to 1e-4.
    scale = wanted.abs().max().clamp(min=1.0)
    error = ((torch.tensor(found) - wanted).abs().max() / scale).item()
    if np.isnan(error):
        raise BundleError(f"not exported: {name!r} is not finite; is an absent feature masked?")
    if error > TOLERANCE:
        raise BundleError(f"not exported: {name!r} {fault} by {error:.2g}, over {TOLERANCE:g}")
