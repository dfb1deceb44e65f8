"""The ways in which a graph may lay out its samples and its answers."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

from numpy.typing import NDArray

from sensegate.errors import BundleError
from sensegate.model.graph import Graph, Sizes, sizes
from sensegate.model.manifest import Layout, Manifest

# How [batch, steps, features] is transposed.
_AXES: dict[Layout, tuple[int, int, int]] = {
    "channels_last": (0, 1, 2),
    "channels_first": (0, 2, 1),
    "steps_first": (1, 0, 2),
}


class InputLayout(NamedTuple):
    order: Layout
    steps: int  # in one call: a hop, or a window that slides
    shape: tuple[int, ...]  # as the graph takes it, with -1 for the batch
    frozen: bool  # the graph declares a batch of 1

    def arrange(self, x: NDArray[Any]) -> NDArray[Any]:
        """From [batch, steps, features] to what the graph takes."""
        return x.transpose(_AXES[self.order]).reshape(self.shape)


class OutputLayout(NamedTuple):
    order: Layout
    answers: int  # in one call; they share its steps evenly

    def read(self, y: NDArray[Any], batch: int) -> NDArray[Any]:
        """From what the graph gives to [batch, answers, outputs]."""
        if self.order == "channels_last":
            return y.reshape(batch, self.answers, -1)
        if self.order == "channels_first":
            return y.reshape(batch, -1, self.answers).swapaxes(1, 2)
        return y.reshape(self.answers, batch, -1).swapaxes(0, 1)


def input_layouts(graph: Graph, manifest: Manifest) -> list[InputLayout]:
    """Each layout that agrees with the input's declared shape, the likeliest first."""
    node, features = graph.inputs[manifest.input], len(manifest.features)
    declared, lengths = sizes(node), _input_lengths(graph, manifest)
    # Steps before the batch is never assumed: a wrong `hop` could pass for it.
    orders: list[Layout] = (
        [manifest.layout] if manifest.layout else ["channels_last", "channels_first"]
    )
    for steps in lengths:
        layouts = [each for order in orders for each in _fitting(declared, order, steps, features)]
        if layouts and len(declared) == 2 and min(steps, features) > 1 and not manifest.layout:
            raise BundleError(
                f"input {node.name!r} has shape {node.shape}, with steps and features in one row: "
                "set `layout` to channels_last (x y z x y z) or channels_first (x x y y z z)"
            )
        if layouts:
            return layouts
    needed = " or ".join(str(["batch", steps, features]) for steps in lengths)
    raise BundleError(
        f"input {node.name!r} has shape {node.shape}, but the manifest's hop, window and features "
        f"need {needed} as {' or '.join(orders)}, with the batch open or 1"
    )


def output_layout(shape: tuple[int, ...], given: InputLayout, manifest: Manifest) -> OutputLayout:
    """The layout of the answers, from their shape for a batch of one."""
    outputs = len(manifest.outputs)
    if prod(shape) == outputs:
        return OutputLayout("channels_last", 1)
    if outputs == 1 and shape == (1, given.steps):
        return OutputLayout("channels_last", given.steps)
    if len(shape) == 3:
        for order in (given.order, "channels_last", "channels_first"):
            batch, answers, width = (shape[axis] for axis in _AXES[order])
            if (batch, width) == (1, outputs) and answers and given.steps % answers == 0:
                return OutputLayout(order, answers)
    raise BundleError(
        f"output {manifest.output!r} has shape {list(shape)} for one device, but `outputs` names "
        f"{outputs}, which needs [1, {outputs}] or [1, {given.steps}, {outputs}]"
    )


def _input_lengths(graph: Graph, manifest: Manifest) -> list[int]:
    """How many steps one call may take, the likeliest first."""
    hop, window = manifest.hop, manifest.window
    if manifest.sliding is not None:
        return [window if manifest.sliding else hop]
    if window <= hop:
        return [hop]
    # A graph that attends over the window, or carries state from step to step, remembers it.
    answers = sizes(graph.outputs[manifest.output])
    remembers = manifest.attention or (manifest.state and len(answers) == 3 and answers[1] != 1)
    return [hop, window] if remembers else [window, hop]


def _fitting(declared: Sizes, order: Layout, steps: int, features: int) -> Iterator[InputLayout]:
    """Axes of size 1 may be left out or added, and steps and features may share an axis."""
    batch_axis = _AXES[order].index(0)
    full = [features, steps] if order == "channels_first" else [steps, features]
    forms = [full, [size for size in full if size > 1]]
    if not batch_axis:
        forms.append([steps * features])
    for form in forms:
        shape = declared or [None] * (len(form) + 1)
        if batch_axis >= len(shape) or shape[batch_axis] not in (None, 1):
            continue
        axes = [axis for axis in range(len(shape)) if axis != batch_axis]
        if len(axes) > len(form):
            axes = [axis for axis in axes if shape[axis] != 1]
        if len(axes) == len(form):
            filled = dict(zip(axes, form, strict=True))
            if all(shape[axis] in (None, size) for axis, size in filled.items()):
                filled[batch_axis] = -1
                whole = tuple(filled.get(axis, 1) for axis in range(len(shape)))
                yield InputLayout(order, steps, whole, frozen=shape[batch_axis] == 1)
