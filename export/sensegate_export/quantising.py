"""A bundle's large products in int8, at scales that are fixed in the file. Needs no PyTorch.

A scale taken from each batch would let one device's spike change another's answers. So only
products whose input lies in [-1, 1] by construction are converted: those of an LSTM's output.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from sensegate.errors import BundleError
from sensegate.model.bundle import Bundle
from sensegate_export.bundling import with_manifest

Weights = dict[str, NDArray[Any]]

# Without VNNI, x86 sums two products of a byte and a weight in 16 bits: 2 × 255 × 64 just fits.
_LARGEST_WEIGHT = 64
_BYTE_SCALE, _BYTE_ZERO = np.float32(1 / 127), np.uint8(128)  # for values in [-1, 1]
_SMALLEST_PRODUCT = 4096  # weights; below this, converting the input costs more than it saves
_GATES = ("Sigmoid", "Sigmoid", "Sigmoid", "Tanh")  # input, output, forget and cell
_REARRANGING = {"Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose"}
_CONTRIB = "com.microsoft"  # ONNX Runtime's own operators


def quantise(bundle: Bundle) -> Bundle:
    """The same manifest, inputs, outputs and state, all still float32."""
    model = onnx.load_model_from_string(bundle.onnx)
    opsets = {each.domain: each.version for each in model.opset_import}
    if opsets.get("", 0) < 13:
        raise BundleError("int8 needs a graph of ONNX opset 13 or later")
    weights = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    graph = _Builder("int8")
    products = _Products(graph, model)
    for node in model.graph.node:
        if _is_plain_lstm(node, weights):
            _lstm(graph, node, weights)
            products.bounded.update(node.output[:2])
        elif node.op_type == "MatMul" and products.gains(node.input[0], weights.get(node.input[1])):
            graph.add(
                "Identity", products.add(node.input[0], weights[node.input[1]]), out=node.output
            )
        else:
            graph.nodes.append(node)
            if node.op_type in _REARRANGING and node.input[0] in products.bounded:
                products.bounded.update(node.output)
    if not products.bounded:
        raise BundleError("nothing to quantise: the graph has no plain, forward float32 LSTM node")
    graph.replace(model.graph)
    if _CONTRIB not in opsets:
        model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
    return Bundle(with_manifest(model, bundle.manifest))


class _Builder:
    """Nodes and constants, whose new names begin with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._as_bytes: dict[str, str] = {}
        self._names = (f"{prefix}/{number}" for number in count())

    def name(self) -> str:
        return next(self._names)

    def add(self, op: str, *inputs: Any, out: Sequence[str] = (), **attributes: Any) -> str:
        """An input is a tensor's name, or a constant. Gives the first output's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        out = out or [self.name()]
        self.nodes.append(helper.make_node(op, names, out, **attributes))
        return out[0]

    def to_bytes(self, bounded: str) -> str:
        if bounded not in self._as_bytes:
            self._as_bytes[bounded] = self.add("QuantizeLinear", bounded, _BYTE_SCALE, _BYTE_ZERO)
        return self._as_bytes[bounded]

    def product(self, as_bytes: str, matrix: NDArray[Any], *bias: NDArray[Any]) -> str:
        """`matrix [inputs, outputs]` gets a scale for each column."""
        scales = np.abs(matrix).max(axis=0).clip(min=1e-20) / _LARGEST_WEIGHT
        whole = np.rint(matrix / scales).astype(np.int8)
        inputs = (as_bytes, whole, _BYTE_SCALE, scales, _BYTE_ZERO, np.int8(0), *bias)
        return self.add("MatMulIntegerToFloat", *inputs, domain=_CONTRIB)

    def replace(self, graph: onnx.GraphProto) -> None:
        """Put these nodes in place of the graph's, without whatever no output needs."""
        read = {each.name for each in (*graph.input, *graph.output)}
        nodes: list[NodeProto] = []
        for node in reversed(self.nodes):
            if read.intersection(filter(None, node.output)):
                nodes.insert(0, node)
                read |= _names_read([node])
        kept = [each for each in graph.initializer if each.name in read] + self.constants
        graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.name()))
        return self.constants[-1].name


class _Products:
    """Moves a product with a constant matrix back to the LSTM output that it depends on.

    For an LSTM's output H, [H, B] W is H W₁ + B W₂, and attention's (A H) W is A (H W).
    """

    def __init__(self, graph: _Builder, model: onnx.ModelProto) -> None:
        self.bounded: set[str] = set()  # an LSTM's outputs, in any arrangement
        self._graph = graph
        self._makers = {name: node for node in model.graph.node for name in node.output}
        inferred = onnx.shape_inference.infer_shapes(model).graph
        self._shapes = {  # an axis of unknown length has 0
            each.name: [axis.dim_value for axis in each.type.tensor_type.shape.dim]
            for each in (*inferred.input, *inferred.value_info, *inferred.output)
        }

    def gains(self, name: str, matrix: NDArray[Any] | None) -> bool:
        """Whether a large part of the tensor's product with `matrix` can be done in int8."""
        if matrix is None or matrix.ndim != 2 or matrix.size < _SMALLEST_PRODUCT:
            return False
        if name in self.bounded or self._attention(name):
            return True
        return any(self.gains(*part) for part in self._parts(name, matrix))

    def add(self, name: str, matrix: NDArray[Any]) -> str:
        """The nodes of that product. Gives its name."""
        graph = self._graph
        if not self.gains(name, matrix):
            return graph.add("MatMul", name, matrix)
        if name in self.bounded:
            return graph.product(graph.to_bytes(name), matrix)
        if attention := self._attention(name):
            weights, hidden = attention
            return graph.add("MatMul", weights, graph.product(graph.to_bytes(hidden), matrix))
        return graph.add("Sum", *(self.add(*part) for part in self._parts(name, matrix)))

    def _attention(self, name: str) -> Sequence[str]:
        """A and H, if the tensor is A H and has H's steps. With fewer, H W would be more work."""
        maker = self._makers.get(name)
        if maker and maker.op_type == "MatMul" and maker.input[1] in self.bounded:
            own, of_h = (self._shapes.get(each, [])[-2:] for each in (name, maker.input[1]))
            if own == of_h and len(own) == 2 and all(own):
                return tuple(maker.input)
        return ()

    def _parts(self, name: str, matrix: NDArray[Any]) -> list[tuple[str, NDArray[Any]]]:
        """Each tensor that was joined along the last axis, with its rows of `matrix`."""
        maker = self._makers.get(name)
        if not maker or maker.op_type != "Concat":
            return []
        widths = [(self._shapes.get(each) or [0])[-1] for each in maker.input]
        if not all(widths) or sum(widths) != len(matrix):  # unknown, or along another axis
            return []
        return list(zip(maker.input, np.split(matrix, np.cumsum(widths)[:-1]), strict=True))


def _names_read(nodes: Sequence[NodeProto]) -> set[str]:
    inner = (_names_read(each.g.node) for node in nodes for each in node.attribute)
    return {name for node in nodes for name in node.input}.union(*inner)


def _is_plain_lstm(node: NodeProto, weights: Weights) -> bool:
    if node.op_type != "LSTM":
        return False
    _, w, r, bias, lengths, _, _, peepholes = _padded(node.input, 8)
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    defaults = {"direction": b"forward", "input_forget": 0, "layout": 0}
    return (
        all(key == "hidden_size" or value == defaults.get(key) for key, value in settings.items())
        and all(name in weights and weights[name].dtype == np.float32 for name in (w, r, bias or w))
        and not (lengths or peepholes)
    )


def _padded(names: Sequence[str], length: int) -> list[str]:
    """ONNX leaves out optional names at the end, and writes the others as ""."""
    return [*names, *[""] * (length - len(names))]


def _lstm(graph: _Builder, node: NodeProto, weights: Weights) -> None:
    """As a Scan: unrolled steps would each pack their own copy of the weights, out of cache."""
    x, w, r, b, _, *initial = _padded(node.input, 7)[:7]
    width = weights[r].shape[-1]
    bias = weights.get(b, np.zeros(8 * width, np.float32)).reshape(2, -1).sum(axis=0)
    batch = graph.add("Gather", graph.add("Shape", x), [1])
    h, c = (
        graph.add("Squeeze", name, [0])
        if name
        else graph.add("ConstantOfShape", graph.add("Concat", batch, [width], axis=0))
        for name in initial
    )
    outputs = _, last_c, y = graph.name(), graph.name(), graph.name()
    body = _step(_Builder(graph.name()), weights[w][0], weights[r][0], bias)
    graph.add("Scan", graph.to_bytes(h), c, x, out=outputs, body=body, num_scan_inputs=1)
    last_h = graph.add("Gather", y, -1)
    for name, tensor, axis in zip(node.output, (y, last_h, last_c), (1, 0, 0), strict=False):
        if name:
            graph.add("Unsqueeze", tensor, [axis], out=[name])


def _step(step: _Builder, w: NDArray[Any], r: NDArray[Any], bias: NDArray[Any]) -> onnx.GraphProto:
    """(h, c, x) to (h, c, y), with h in bytes. `x` has no bound, so its product stays float32."""
    h, c, x = step.name(), step.name(), step.name()
    gates = []
    # A product for each gate saves the copy that splitting one would make.
    for op, *own in zip(_GATES, *(np.split(each, 4) for each in (w, r, bias)), strict=True):
        recurrent = step.product(h, own[1].T, own[2])
        gates.append(step.add(op, step.add("Gemm", x, own[0].T, recurrent)))
    admit, emit, keep, candidate = gates
    next_c = step.add("Add", step.add("Mul", keep, c), step.add("Mul", admit, candidate))
    y = step.add("Mul", emit, step.add("Tanh", next_c))
    types = (TensorProto.UINT8, TensorProto.FLOAT, TensorProto.FLOAT)
    inputs, outputs = (
        [helper.make_tensor_value_info(*each, None) for each in zip(names, types, strict=True)]
        for names in ((h, c, x), (step.to_bytes(y), next_c, y))
    )
    return helper.make_graph(step.nodes, "step", inputs, outputs, step.constants)
