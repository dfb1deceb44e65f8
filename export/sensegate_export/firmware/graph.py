"""A bundle's graph, fixed for one device, with the same inputs and outputs whatever its layout.

In: `x [steps, features]` and `state0`... Out: `y [answers, outputs]` and `next0`...
"""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

from sensegate.errors import SensegateError
from sensegate.model.adapter import Adapter
from sensegate.model.bundle import Bundle
from sensegate.model.graph import Graph
from sensegate.model.manifest import Manifest
from sensegate.model.trial import fit_adapter


class DeviceGraph(NamedTuple):
    model: onnx.ModelProto
    steps: int  # in `x`: a hop, or a window that slides
    answers: int  # in `y`: one for each step of the hop, or one for all
    state_sizes: list[int]


def device_graph(bundle: Bundle) -> DeviceGraph:
    manifest, declared = bundle.manifest, Graph(bundle.onnx)
    adapter = fit_adapter(declared, manifest)
    model = onnx.load_from_string(bundle.onnx)
    names = _rename(model)
    wrapper = _Wrapper(model.graph)
    for name, value in manifest.constants.items():
        constant = declared.constant(name, value, batch=1)
        model.graph.initializer.append(numpy_helper.from_array(constant, names[name]))

    layout, features = adapter.layout, len(manifest.features)
    x = wrapper.input("x", [layout.steps, features])
    if layout.order == "channels_first":
        x = wrapper.before("Transpose", x)
    wrapper.feed(x, [abs(size) for size in layout.shape], names[manifest.input])
    # scikit-learn's exporter ends by turning its table of probabilities into a map.
    tables = {
        node.output[0]: node.input[0] for node in model.graph.node if node.op_type == "ZipMap"
    }
    y = names[manifest.output]
    answers = _add_answers(wrapper, tables.get(y, y), adapter, manifest)
    sizes = []
    for index, slot in enumerate(map(declared.state_slot, manifest.state)):
        shape = list(slot.shape)
        if slot.batch_axis is not None:
            shape.insert(slot.batch_axis, 1)
        sizes.append(prod(shape))
        wrapper.feed(wrapper.input(f"state{index}", sizes[-1:]), shape, names[slot.input])
        wrapper.output(wrapper.as_float(names[slot.output], sizes[-1:]), f"next{index}", sizes[-1:])
    wrapper.finish()
    return DeviceGraph(_folded(model), layout.steps, answers, sizes)


def graphs_within(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """A graph, and the bodies of its branches and loops."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_within(attribute.g)


def _add_answers(wrapper: "_Wrapper", y: str, adapter: Adapter, manifest: Manifest) -> int:
    """What the engine does to a graph's output, as nodes. Gives how many answers a hop has."""
    assert adapter.output is not None
    given, outputs = adapter.output.answers, len(manifest.outputs)
    if adapter.output.order == "channels_first":
        y = wrapper.after("Transpose", wrapper.as_float(y, [outputs, given]))
    else:
        y = wrapper.as_float(y, [given, outputs])
    if manifest.logits:
        y = wrapper.after(
            "Softmax" if manifest.task == "multiclass" or outputs == 2 else "Sigmoid", y
        )
    answers = 1 if given == 1 else manifest.hop
    if given != 1:
        rows = np.arange(given).repeat(adapter.layout.steps // given)[-answers:]
        y = wrapper.after("Gather", y, wrapper.constant(rows))
    wrapper.output(y, "y", [answers, outputs])
    return answers


class _Wrapper:
    """Adds nodes before and after a graph, and replaces its inputs and outputs."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._types = {each.name: each.type.tensor_type.elem_type for each in graph.input}
        self._before: list[onnx.NodeProto] = []
        self._after: list[onnx.NodeProto] = []
        for field in ("input", "output", "value_info"):
            graph.ClearField(field)

    def input(self, name: str, shape: list[int]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def feed(self, source: str, shape: list[int], target: str) -> None:
        shaped = self.before("Reshape", source, self.constant(shape))
        self._before.append(helper.make_node("Cast", [shaped], [target], to=self._types[target]))

    def output(self, source: str, name: str, shape: list[int]) -> None:
        self._after.append(helper.make_node("Identity", [source], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def as_float(self, source: str, shape: list[int]) -> str:
        single = self.after("Cast", source, to=TensorProto.FLOAT)
        return self.after("Reshape", single, self.constant(shape))

    def constant(self, values: Any) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.array(values, np.int64), name))
        return name

    def before(self, operator: str, *inputs: str) -> str:
        self._before.append(helper.make_node(operator, inputs, [f"before{len(self._before)}"]))
        return str(self._before[-1].output[0])

    def after(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"after{len(self._after)}"
        self._after.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def finish(self) -> None:
        """Keep only the nodes that the new outputs need, which drops attention's."""
        needed, kept = {each.name for each in self._graph.output}, []
        for node in reversed([*self._before, *self._graph.node, *self._after]):
            if needed.intersection(node.output):
                kept.append(onnx.NodeProto.FromString(node.SerializeToString()))
                inner = graphs_within(onnx.GraphProto(node=[node]))
                needed.update(name for g in inner for n in g.node for name in n.input if name)
        self._graph.ClearField("node")
        self._graph.node.extend(reversed(kept))


def _rename(model: onnx.ModelProto) -> dict[str, str]:
    """Replace every name and note, since the compiler copies them into its C. Gives the map."""
    names = {"": ""}

    def new(name: str) -> str:
        return names.setdefault(name, f"t{len(names)}")

    for graph in graphs_within(model.graph):
        graph.name, graph.doc_string = "graph", ""
        values: list[Any] = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
        for value in values:
            value.name = new(value.name)
        for node in graph.node:
            node.name, node.doc_string = "", ""
            node.input[:], node.output[:] = map(new, list(node.input)), map(new, list(node.output))
    return names


def _folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """With every shape now fixed, ONNX Runtime can work out all that doesn't depend on a sample."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4
    model.ir_version = max(model.ir_version, 4)  # before which, each weight had to be an input too
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder) / "folded.onnx")
        try:
            ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise SensegateError(f"the graph can't be fixed for one device: {error}") from error
        folded = onnx.load(options.optimized_model_filepath)
    for node in (node for each in graphs_within(folded.graph) for node in each.node):
        # It writes out each default, and the compiler misreads a GRU's or an RNN's direction.
        if forward := [a for a in node.attribute if (a.name, a.s) == ("direction", b"forward")]:
            node.attribute.remove(forward[0])
    domains = {"", *(node.domain for each in graphs_within(folded.graph) for node in each.node)}
    opsets = [each for each in folded.opset_import if each.domain in domains]
    return helper.make_model(folded.graph, opset_imports=opsets, ir_version=folded.ir_version)
