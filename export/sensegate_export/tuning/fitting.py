"""New weights for a head: right on the user's steps, and no worse on those that it remembers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sensegate_export.tuning.head import Head, Layer
from sensegate_export.tuning.steps import HeadSteps

MAX_STEPS = 4000  # of the user's; the rest are those that the model already gets most clearly right


class Strength(NamedTuple):
    """Chosen on the fall model's validation people. `benchmarks/tuning.py` measures the result."""

    updates: int = 100
    learning_rate: float = 0.003
    margin: float = 3.0  # in logits, by which a step should clear the threshold
    rehearsal: float = 10.0  # the weight of losing margin on a remembered step
    anchoring: float = 30.0  # and of moving the weights, as a share of their size
    enough: float = 4.0  # a remembered step may lose any margin beyond this, in logits


STRENGTH = Strength()


def fit_head(
    head: Head,
    own: HeadSteps,
    remembered: HeadSteps | None,
    *,
    threshold: float,
    strength: Strength,
) -> list[Layer]:
    """A regression model's labels must be in the units of its last layer."""
    regression = head.bundle.manifest.task == "regression"
    first = [torch.tensor(each) for layer in head.layers for each in layer if each is not None]
    weights = [each.clone().requires_grad_() for each in first]
    shift = float(np.log(threshold / (1 - threshold)))

    def margins(steps: HeadSteps, values: Sequence[Tensor]) -> Tensor:
        logits, labels = _forward(head, values, steps), torch.from_numpy(steps.labels).float()
        return -(logits[:, 0] - labels).abs() if regression else _margins(logits, labels, shift)

    own = own.take(_informative(margins(own, first).numpy(), evenly=regression))
    mistakes = len(own.labels) if regression else int((margins(own, first) < 0).sum())
    before = margins(remembered, first).clamp(max=strength.enough) if remembered else None
    optimiser = torch.optim.Adam(weights, strength.learning_rate)
    for _ in range(strength.updates if mistakes else 0):
        now = margins(own, weights)
        loss = (-now if regression else functional.softplus(strength.margin - now)).sum() / mistakes
        if remembered and before is not None:
            lost = functional.relu(before - margins(remembered, weights))
            loss = loss + strength.rehearsal * lost.square().mean()
        moved = sum((new - old).square().sum() for new, old in zip(weights, first, strict=True))
        loss = loss + strength.anchoring * moved / sum(old.square().sum() for old in first)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    tuned = (each.detach().numpy() for each in weights)
    return [Layer(next(tuned), None if bias is None else next(tuned)) for _, bias in head.layers]


def _forward(head: Head, weights: Sequence[Tensor], steps: HeadSteps) -> Tensor:
    values, remaining = torch.from_numpy(steps.features), iter(weights)
    for index, layer in enumerate(head.layers):
        if index:
            values = values.relu() if head.activation == "Relu" else values.tanh()
        values = values @ next(remaining)
        if layer.bias is not None:
            values = values + next(remaining)
    return values


def _margins(logits: Tensor, labels: Tensor, shift: float) -> Tensor:
    """The log odds of each step's label, with a binary model's threshold moved to zero."""
    if logits.shape[1] == 1:
        logits = functional.pad(logits, (1, 0))
    chosen = functional.one_hot(labels.long(), logits.shape[1]).bool()
    odds = logits[chosen] - logits.masked_fill(chosen, -torch.inf).logsumexp(dim=1)
    return odds - shift * (2 * labels - 1)


def _informative(margins: np.ndarray, *, evenly: bool) -> np.typing.NDArray[np.intp]:
    """Every mistake's neighbourhood where mistakes are rare, and else an even sample."""
    order = margins.argsort(kind="stable")
    if not evenly:
        order = order[: max(MAX_STEPS, 4 * int((margins < 0).sum()))]
    return order[:: -(-len(order) // MAX_STEPS)]
