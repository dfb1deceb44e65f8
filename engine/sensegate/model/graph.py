"""An ONNX graph's declared inputs and outputs, checked against a manifest."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from sensegate.errors import BundleError
from sensegate.model.manifest import Manifest, StateTensor

MAX_STATE_VALUES = 1 << 22  # 16 MB a device

FLOAT_TYPES = {
    "tensor(float)": "float32",
    "tensor(double)": "float64",
    "tensor(float16)": "float16",
}

Sizes = list[int | None]  # None where the graph leaves an axis open


class StateSlot(NamedTuple):
    """Where one state tensor enters and leaves the graph."""

    input: str
    output: str
    dtype: str
    shape: tuple[int, ...]  # of one device's part
    batch_axis: int | None  # None if the graph has room for one device only


class Graph:
    """A loaded ONNX file."""

    def __init__(self, onnx: bytes) -> None:
        options = ort.SessionOptions()
        # More threads would spin between runs and burn idle CPU.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # failures arrive as exceptions
        try:
            self.session = ort.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise BundleError(f"not a usable ONNX file: {error}") from error
        self.inputs = {node.name: node for node in self.session.get_inputs()}
        self.outputs = {node.name: node for node in self.session.get_outputs()}
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map

    def check_names(self, manifest: Manifest) -> None:
        """Every input must be fed, and every output that the manifest names must exist."""
        fed = [manifest.input, *(pair.input for pair in manifest.state), *manifest.constants]
        for kind, names, nodes in (
            ("input", fed, self.inputs),
            ("output", manifest.output_names, self.outputs),
        ):
            for name in names:
                if name not in nodes:
                    raise BundleError(
                        f"the graph has no {kind} {name!r}; it has {', '.join(map(repr, nodes))}"
                    )
        for name in self.inputs:
            if fed.count(name) != 1:
                raise BundleError(
                    f"input {name!r} is {'fed twice' if name in fed else 'not fed'}: "
                    "name it once, as `input`, under `state` or under `constants`"
                )
        if manifest.attention:
            weighed = (sizes(self.outputs[manifest.attention]) or [None])[-1]
            if weighed not in (None, manifest.window):
                raise BundleError(
                    f"attention weighs {weighed} steps, but window is {manifest.window}"
                )

    def float_type(self, name: str) -> str:
        """The NumPy type of an input that takes samples or state."""
        declared = self.inputs[name].type
        if declared not in FLOAT_TYPES:
            raise BundleError(f"input {name!r} is {declared}, but samples and state are floats")
        return FLOAT_TYPES[declared]

    def state_slot(self, pair: StateTensor) -> StateSlot:
        shape, axis = self.state_sizes(pair.input, pair.output), pair.batch_axis
        declared, dtype = self.inputs[pair.input].shape, self.float_type(pair.input)
        if pair.shape is not None:
            return StateSlot(pair.input, pair.output, dtype, pair.shape, axis)
        if shape and axis >= len(shape):
            raise BundleError(f"state {pair.input!r} has shape {declared}, so no batch axis {axis}")
        open_axes = [index for index, size in enumerate(shape) if size is None]
        if len(open_axes) == 1 and open_axes != [axis]:
            raise BundleError(
                f"state {pair.input!r} has shape {declared}, so its batch axis isn't {axis}: "
                f"give it `batch_axis: {open_axes[0]}`"
            )
        if len(open_axes) > 1 or not shape:
            raise BundleError(
                f"the graph leaves the shape of state {pair.input!r} open ({declared}): "
                "give it `shape`, its sizes without the batch axis"
            )
        fixed = tuple(size for size in shape if size is not None)
        return StateSlot(pair.input, pair.output, dtype, fixed, axis if open_axes else None)

    def state_sizes(self, input_name: str, output_name: str) -> Sizes:
        """The input's sizes. Where it leaves several open, the output may say more."""
        before, after = sizes(self.inputs[input_name]), sizes(self.outputs[output_name])
        if before.count(None) > 1 and len(before) == len(after):
            return [one or other for one, other in zip(before, after, strict=True)]
        return before or after

    def constant(self, name: str, value: object, batch: int) -> NDArray[Any]:
        """A value in the type and shape of its input. One number fills the whole tensor."""
        node = self.inputs[name]
        dtype = FLOAT_TYPES.get(node.type, node.type.removeprefix("tensor(").removesuffix(")"))
        try:
            array = np.array(value, str if dtype == "string" else dtype)
            if array.dtype.kind in "biu" and array.tolist() != value:
                raise ValueError("it would be rounded")
            if not array.ndim:
                declared = enumerate(sizes(node))
                array = np.full([size or (1 if axis else batch) for axis, size in declared], array)
        except (TypeError, ValueError, OverflowError, MemoryError) as error:
            raise BundleError(f"constant {name!r} doesn't fit a {node.type}: {error}") from error
        return array


def sizes(node: ort.NodeArg) -> Sizes:
    """Empty for a scalar, and also where the graph doesn't even declare how many axes there are."""
    return [size if isinstance(size, int) and size > 0 else None for size in node.shape]


def check_state_size(shapes: list[tuple[int, ...]]) -> None:
    if (values := sum(map(prod, shapes))) > MAX_STATE_VALUES:
        raise BundleError(f"a device's state has {values} values; the limit is {MAX_STATE_VALUES}")
