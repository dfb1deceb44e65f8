"""A graph's last dense layers, which are all that fine-tuning changes. Needs no PyTorch.

They are found in the ONNX graph itself, so any network that ends in dense layers will do. All that
lies before them stays as it is, and with it the state and the attention.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from msgspec.structs import replace
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from sensegate.core.playback import play
from sensegate.core.samples import Array
from sensegate.errors import BundleError
from sensegate.model.bundle import Bundle, Tensor
from sensegate.model.manifest import Manifest
from sensegate_export.bundling import with_manifest
from sensegate_export.datasets.recording import Recording

_FEATURES = "sensegate_head_input"
_PLAYED_AT_ONCE = 64  # recordings; each step's features are kept only for these
_ACTIVATIONS = ("Relu", "Tanh")


class NoHeadError(BundleError):
    """The graph doesn't end in a way that can be fine-tuned."""


class Layer(NamedTuple):
    weight: NDArray[Any]  # [inputs, outputs]
    bias: NDArray[Any] | None  # [outputs]


class _Place(NamedTuple):
    """Where a layer is in the graph."""

    product: NodeProto  # a MatMul or a Gemm
    bias: tuple[NodeProto, int] | None  # the node that reads it, and which of its inputs it is

    @property
    def transposed(self) -> bool:
        return any(each.name == "transB" and each.i for each in self.product.attribute)


class Head:
    """The last layer, and the one before if only a ReLU or tanh lies between them."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._model = onnx.load_model_from_string(bundle.onnx)
        graph = self._model.graph
        self._weights = {each.name: each for each in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._places = [self._last_place()]
        self.activation = "Relu"  # between the layers, if there are two
        readers = Counter(name for node in graph.node for name in node.input)
        readers.update(each.name for each in graph.output)
        between = self._makers.get(self._places[0].product.input[0])
        private = between and readers[between.output[0]] == readers[between.input[0]] == 1
        if between and private and between.op_type in _ACTIVATIONS:
            earlier = self._place(between.input[0])
            self._places, self.activation = (
                [*filter(None, [earlier]), *self._places],
                between.op_type,
            )
        self.layers = [self._layer(place) for place in self._places]
        self.width = len(self.layers[0].weight)

    def logits(self, features: Tensor, layers: Sequence[Layer] | None = None) -> Tensor:
        """[steps, width] to [steps, outputs], before any sigmoid or softmax."""
        values = features
        for index, (weight, bias) in enumerate(layers or self.layers):
            if index:
                values = np.maximum(values, 0) if self.activation == "Relu" else np.tanh(values)
            values = values @ weight + (0 if bias is None else bias)
        return values

    def features(self, recordings: Sequence[Recording]) -> Iterator[tuple[Array, Tensor]]:
        """For each recording, the times that the engine answers for and the head's input there."""
        tapped = self._tapped()
        for start in range(0, len(recordings), _PLAYED_AT_ONCE):
            some = recordings[start : start + _PLAYED_AT_ONCE]
            played = play(tapped, {str(n): each.samples for n, each in enumerate(some)})
            yield from ((each.t, each.y) for each in played.values())

    def rebuilt(self, layers: Sequence[Layer], manifest: Manifest) -> bytes:
        """The bundle with other weights in these layers."""
        twin = Head(self.bundle)
        for index, (place, layer) in enumerate(zip(twin._places, layers, strict=True)):
            weight = layer.weight.T if place.transposed else layer.weight
            twin._set(place.product, 1, weight, f"weight{index}")
            if place.bias and layer.bias is not None:
                twin._set(*place.bias, layer.bias, f"bias{index}")
        return with_manifest(twin._model, manifest)

    def _set(self, node: NodeProto, index: int, values: NDArray[Any], label: str) -> None:
        graph, name = self._model.graph, node.input[index]
        if sum(list(each.input).count(name) for each in graph.node) > 1:  # exporters share equals
            name = node.input[index] = f"sensegate_tuned_{label}"
            self._weights[name] = graph.initializer.add()
        self._weights[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))

    def _last_place(self) -> _Place:
        """Walk back from the output, past whatever only rescales or rearranges it."""
        manifest, name = self.bundle.manifest, self.bundle.manifest.output
        while node := self._makers.get(name):
            if place := self._place(name):
                inputs, outputs = self._layer(place).weight.shape
                if inputs > 1 and outputs == len(manifest.outputs):
                    return place
            computed = [each for each in node.input if each and each not in self._weights]
            if not computed or (len(computed) > 1 and node.op_type not in ("Reshape", "Expand")):
                break
            name = computed[0]
        raise NoHeadError(
            "this model can't be fine-tuned: its output doesn't come from one dense layer "
            "of float32 weights"
        )

    def _place(self, name: str) -> _Place | None:
        """The dense layer whose result has this name, if there is one."""
        node, bias = self._makers.get(name), None
        if node and node.op_type == "Add":
            for index in (0, 1):
                if self._rank(node.input[index]) == 1:
                    bias, node = (node, index), self._makers.get(node.input[1 - index])
                    break
        if not node or node.op_type not in ("MatMul", "Gemm") or self._rank(node.input[1]) != 2:
            return None
        if len(node.input) > 2:
            if bias or self._rank(node.input[2]) != 1:
                return None
            bias = node, 2
        return _Place(node, bias)

    def _rank(self, name: str) -> int | None:
        weights = self._weights.get(name)
        return len(weights.dims) if weights and weights.data_type == TensorProto.FLOAT else None

    def _layer(self, place: _Place) -> Layer:
        weight = numpy_helper.to_array(self._weights[place.product.input[1]])
        bias = None
        if place.bias:
            node, index = place.bias
            bias = numpy_helper.to_array(self._weights[node.input[index]])
        return Layer(weight.T if place.transposed else weight, bias)

    def _tapped(self) -> Bundle:
        """The same model, but answering with the head's input."""
        model, manifest = onnx.load_model_from_string(self.bundle.onnx), self.bundle.manifest
        source = self._places[0].product.input[0]
        model.graph.node.append(helper.make_node("Identity", [source], [_FEATURES]))
        model.graph.output.append(helper.make_tensor_value_info(_FEATURES, TensorProto.FLOAT, None))
        manifest = replace(
            manifest,
            task="regression",
            output=_FEATURES,
            outputs=tuple(map(str, range(self.width))),
            attention=None,
            sliding=bool(manifest.sliding),
            logits=False,
            detector={"every_s": 1e7},
        )
        try:
            return Bundle(model.SerializeToString(), manifest)
        except BundleError as error:
            raise NoHeadError(f"this model can't be fine-tuned: {error}") from error
