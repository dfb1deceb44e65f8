"""Does a model's state help? The same weights through the engine, with it kept and cleared."""

from collections.abc import Callable, Collection, Mapping

import msgspec
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.stats import t as student_t

from sensegate.core.samples import Array
from sensegate.model.bundle import Bundle
from sensegate.model.manifest import StateTensor
from sensegate_export.shipped import Figure

_RECURRENT = ("h", "c", "cache")  # the LSTM's and the attention's; the rest is the front end's

Measure = Callable[[Bundle], Array]  # a score for each person, run or day


def state_figures(
    bundle: Bundle, measure: Measure, name: str, windows_s: Mapping[str, float]
) -> list[Figure]:
    """The mean score, and how it changes when the network's state is cleared after each window.

    At the last window, the front end's state is cleared too. Intervals pair each unit with itself.
    """
    trials = {
        f"LSTM cleared every {title}": forgetful(bundle, every_s, _RECURRENT)
        for title, every_s in windows_s.items()
    }
    title, every_s = list(windows_s.items())[-1]
    everything = [tensor.input for tensor in bundle.manifest.state]
    trials[f"all state cleared every {title}"] = forgetful(bundle, every_s, everything)
    kept = measure(bundle)
    changes = [mean_figure(f"  change, {how}", measure(one) - kept) for how, one in trials.items()]
    return [mean_figure(f"State kept: {name}", kept), *changes]


def mean_figure(name: str, values: Array) -> Figure:
    """With Student's 95% interval."""
    mean, error = float(values.mean()), values.std(ddof=1) / np.sqrt(len(values))
    margin = float(student_t.ppf(0.975, len(values) - 1) * error)
    return Figure(name, mean, interval=(mean - margin, mean + margin))


def forgetful(bundle: Bundle, every_s: float, cleared: Collection[str]) -> Bundle:
    """The same graph, which also counts its hops and zeroes the `cleared` state at intervals."""
    manifest, model = bundle.manifest, onnx.load_model_from_string(bundle.onnx)
    graph, hops = model.graph, max(round(every_s * manifest.rate_hz / manifest.hop), 1)

    def constant(name: str, value: Array) -> str:
        graph.initializer.append(numpy_helper.from_array(value, f"forgetful.{name}"))
        return f"forgetful.{name}"

    def node(kind: str, inputs: list[str], output: str, **attributes: int) -> str:
        graph.node.append(helper.make_node(kind, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    count = node("Add", ["hops", constant("one", np.ones(1, np.float32))], "forgetful.count")
    node("Mod", [count, constant("period", np.full(1, hops, np.float32))], "next_hops", fmod=1)
    keep = node("Sign", ["next_hops"], "forgetful.keep")
    graph.input.append(helper.make_tensor_value_info("hops", TensorProto.FLOAT, ["batch", 1]))
    graph.output.append(helper.make_tensor_value_info("next_hops", TensorProto.FLOAT, ["batch", 1]))

    state, outputs = [], {output.name: output for output in graph.output}
    for tensor, shape in zip(manifest.state, bundle.state_shapes, strict=True):
        name = tensor.output
        if tensor.input in cleared:
            axes = constant(f"{name}.axes", np.array([-1] + [1] * len(shape)))
            mask = node("Reshape", [keep, axes], f"forgetful.{name}.keep")
            name = node("Mul", [name, mask], f"forgetful.{name}")
            outputs[tensor.output].name = name
        state.append(msgspec.structs.replace(tensor, output=name))
    state.append(StateTensor("hops", "next_hops"))
    return Bundle(model.SerializeToString(), msgspec.structs.replace(manifest, state=tuple(state)))
