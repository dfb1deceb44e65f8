"""Runs any graph as the engine expects: a hop of steps and a state in, answers and a state out."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensegate.model.graph import Graph, check_state_size
from sensegate.model.layouts import InputLayout, OutputLayout, output_layout
from sensegate.model.manifest import Manifest

Tensor = NDArray[np.float32]


class Hop(NamedTuple):
    y: Tensor  # [batch, hop, outputs]
    attention: Tensor | None  # [batch, window], for the hop's last step
    state: list[Tensor]  # each with the batch first


class Adapter:
    """The older steps of a sliding window are one more state tensor, after the graph's own."""

    def __init__(self, graph: Graph, manifest: Manifest, layout: InputLayout) -> None:
        self._graph, self._manifest, self.layout = graph, manifest, layout
        self._dtype = graph.float_type(manifest.input)
        self._output_names = manifest.output_names
        self._constants = lru_cache(maxsize=256)(self._make_constants)
        self._slots = [graph.state_slot(pair) for pair in manifest.state]
        self._overlap = max(layout.steps - manifest.hop, 0)
        self.state_shapes = [slot.shape for slot in self._slots]
        if self._overlap:
            self.state_shapes.append((self._overlap, len(manifest.features)))
        check_state_size(self.state_shapes)
        self.output: OutputLayout | None = None  # known after the first run, which is of one device
        self.unbatched: str | None = None  # why each device needs a call of its own
        if layout.frozen or any(slot.batch_axis is None for slot in self._slots):
            self.unbatched = "its batch is frozen at 1"

    def zero_state(self, batch: int) -> list[Tensor]:
        return [np.zeros((batch, *shape), np.float32) for shape in self.state_shapes]

    def run(self, x: Tensor, state: Sequence[Tensor]) -> Hop:
        return self.run_apart(x, state) if self.unbatched else self._call(x, state)

    def run_apart(self, x: Tensor, state: Sequence[Tensor]) -> Hop:
        """A call for each device."""
        rows = [slice(index, index + 1) for index in range(len(x))]
        hops = [self._call(x[row], [tensor[row] for tensor in state]) for row in rows]
        attention = [hop.attention for hop in hops if hop.attention is not None]
        return Hop(
            np.concatenate([hop.y for hop in hops]),
            np.concatenate(attention) if attention else None,
            [np.concatenate(parts) for parts in zip(*(hop.state for hop in hops), strict=True)],
        )

    def _call(self, x: Tensor, state: Sequence[Tensor]) -> Hop:
        manifest, batch = self._manifest, len(x)
        if self._overlap:
            x = np.concatenate((state[-1], x), axis=1)
        steps = self.layout.arrange(x[:, -self.layout.steps :]).astype(self._dtype, copy=False)
        feed = {manifest.input: steps, **self._constants(batch)}
        for slot, rows in zip(self._slots, state, strict=False):
            if slot.batch_axis != 0:
                rows = rows[0] if slot.batch_axis is None else np.moveaxis(rows, 0, slot.batch_axis)
            feed[slot.input] = rows.astype(slot.dtype, copy=False)

        y, *rest = self._graph.session.run(self._output_names, feed)

        attention = None
        if manifest.attention:
            attention = _single(rest.pop()).reshape(batch, -1, manifest.window)[:, -1]
        next_state = []
        for slot, rows in zip(self._slots, rest, strict=True):
            if slot.batch_axis != 0:
                rows = (
                    rows[None] if slot.batch_axis is None else np.moveaxis(rows, slot.batch_axis, 0)
                )
            next_state.append(_single(rows))
        if self._overlap:
            next_state.append(x[:, -self._overlap :])
        return Hop(self._answers(y, batch), attention, next_state)

    def _answers(self, y: Any, batch: int) -> Tensor:
        """The graph's output as [batch, hop, outputs], in probabilities if it is a classifier."""
        manifest = self._manifest
        if isinstance(y, list):  # scikit-learn's exporter gives each row as {class: probability}
            y = np.array([list(row.values()) for row in y])
        if self.output is None:
            self.output = output_layout(y.shape, self.layout, manifest)
        answers = _single(self.output.read(y, batch))
        if manifest.logits:
            exclusive = manifest.task == "multiclass" or len(manifest.outputs) == 2
            answers = _softmax(answers) if exclusive else _sigmoid(answers)
        if self.output.answers == 1:
            return answers.repeat(manifest.hop, axis=1)
        if (span := self.layout.steps // self.output.answers) > 1:
            answers = answers.repeat(span, axis=1)
        return answers[:, -manifest.hop :]

    def _make_constants(self, batch: int) -> dict[str, NDArray[Any]]:
        constants = self._manifest.constants.items()
        return {name: self._graph.constant(name, value, batch) for name, value in constants}


def _single(values: NDArray[Any]) -> Tensor:
    return values.astype(np.float32, copy=False)


@np.errstate(over="ignore")
def _sigmoid(logits: Tensor) -> Tensor:
    return _single(1 / (1 + np.exp(-logits)))


@np.errstate(invalid="ignore")  # the engine reports an answer that isn't finite
def _softmax(logits: Tensor) -> Tensor:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return _single(odds / odds.sum(axis=-1, keepdims=True))
