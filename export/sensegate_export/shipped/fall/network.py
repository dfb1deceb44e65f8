"""The `streaming` network behind a front end that can't tell how the sensor is turned."""

import torch
from torch import Tensor, nn

from sensegate.core.channels import GRAVITY
from sensegate_export.networks import FrontEnd, Network, Streaming
from sensegate_export.shipped.fall.timing import HOP, LOOKAHEAD, MOMENT, WINDOW

# Mean acceleration between two ages, in moments. Over half a second or more, it is the posture.
_MEANS = {
    "now": (0, 1),
    "last": (1, 2),
    "posture": (0, 3),
    "1 s ago": (3, 7),
    "2 s ago": (7, 12),
    "3 s ago": (12, 18),
    "5 s ago": (18, 28),
    "7 s ago": (28, 40),
    "9 s ago": (40, 54),
}
_PAST = max(oldest for _, oldest in _MEANS.values()) - 1  # moments whose means are remembered
_STEPS = [f"step {index}" for index in range(MOMENT)]
_ANGLES = [
    *((step, mean) for step in _STEPS for mean in ("posture", "1 s ago")),
    *(("now", mean) for mean in ("last", "2 s ago")),
    *(("posture", mean) for mean in _MEANS if mean.endswith("ago")),
]
_DIRECTED = [*_STEPS, *_MEANS]  # the vectors whose directions are compared
_VECTORS = len(_DIRECTED) + 2 * MOMENT
MEASURES = _VECTORS + len(_ANGLES) + 2 * MOMENT
_NOISE_G = 0.05  # smaller changes say which sensor it is, not what the wearer does


class Invariants(nn.Module):
    """Lengths of, and angles between, filtered accelerations: a row of them for each moment.

    No rotation or mirroring of the axes changes them. An absent step counts as zero, and is
    flagged. Steps must come in whole hops.
    """

    filters: Tensor
    averaging: Tensor
    left: Tensor
    right: Tensor
    signs: Tensor
    gain: Tensor
    offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        pairs = torch.tensor([[*map(_DIRECTED.index, pair)] for pair in _ANGLES])
        # As products, since ONNX Runtime gathers along the last axis slowly.
        left, right = (torch.eye(_VECTORS)[:, indices] for indices in pairs.T)
        changes = torch.arange(_VECTORS) >= len(_DIRECTED)
        constants = {
            "filters": _filters() / GRAVITY,
            "averaging": _averaging(),
            "left": left,
            "right": right,
            "signs": torch.tensor([[-2.0, -2.0, -2.0, 2.0]]),
            "gain": torch.where(changes, 0.5, 1.0),
            "offset": torch.where(changes, 2.0, 0.0),
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, x: Tensor, means: Tensor, last: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`x [batch, steps, 3]` to `[batch, moments, measures]`, of about unit size.

        The state is the latest moments' `means [batch, 3, past]` and the `last [batch, 3, 1]` step.
        """
        x = x.transpose(1, 2)
        absent = x.isnan()
        steps = x.masked_fill(absent, 0.0)
        if steps.shape[2] == HOP:
            rows = torch.cat((means, last, steps), dim=2)
            means = torch.cat((means[:, :, HOP // MOMENT :], steps @ self.averaging), dim=2)
        else:
            hops = torch.unflatten(steps, 2, (-1, HOP))
            means = torch.cat((means, (hops @ self.averaging).flatten(2)), dim=2)
            past = means.unfold(2, _PAST, HOP // MOMENT)[:, :, :-1]
            rows = torch.cat((past, torch.cat((last, steps), dim=2).unfold(2, 1 + HOP, HOP)), dim=3)
            means = means[:, :, -_PAST:]
        vectors = (rows @ self.filters).view(-1, 3, steps.shape[2] // MOMENT, _VECTORS)
        flags = torch.unflatten(absent[:, :1].float(), 2, (-1, MOMENT))
        measures = torch.cat((*self._measure(vectors), flags), dim=3).squeeze(1)
        return measures, means, steps[:, :, -1:]

    def _measure(self, vectors: Tensor) -> tuple[Tensor, ...]:
        """`[batch, 3, moments, vectors]` in g, to several `[batch, 1, moments, measures]`."""
        squares = (vectors * vectors).sum(dim=1, keepdim=True)
        padded = squares + _NOISE_G**2
        lengths = padded.sqrt()
        # With its own length as a fourth axis, a vector that is absent shows no turn.
        directions = torch.cat((vectors, squares.sqrt()), dim=1) / lengths
        products = (directions @ self.left) * (directions @ self.right)
        turns = (self.signs @ products.flatten(2)).view(-1, 1, *products.shape[2:])
        sizes = padded.log() * self.gain + self.offset
        return lengths[..., :MOMENT] - 1, sizes.clamp(min=-3.0), turns


def _averaging() -> Tensor:
    """[a hop's steps, its moments]"""
    return torch.eye(HOP // MOMENT).repeat_interleave(MOMENT, dim=0) / MOMENT


def _filters() -> Tensor:
    """[past means + the step before + a hop's steps, the hop's moments × vectors]"""
    inputs = torch.eye(_PAST + 1 + HOP)
    all_means = torch.cat((inputs[:_PAST], _averaging().T @ inputs[-HOP:]))
    vectors = []
    for moment in range(HOP // MOMENT):
        with_previous = inputs[_PAST + moment * MOMENT :][: 1 + MOMENT]
        steps, by_age = with_previous[1:], all_means[: _PAST + moment + 1].flip(0)
        means = {name: by_age[slice(*ages)].mean(dim=0) for name, ages in _MEANS.items()}
        changes = with_previous.diff(dim=0), steps - means["posture"]
        vectors += [steps, torch.stack([*means.values()]), *changes]
    return torch.cat(vectors).T.contiguous()


class _Mix(FrontEnd):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.width = hidden * 2 // 3
        self.layers = nn.Sequential(
            nn.Linear(MEASURES, hidden * 4 // 3),
            nn.ReLU(),
            nn.Linear(hidden * 4 // 3, self.width),
            nn.LayerNorm(self.width),
        )

    def forward(self, measures: Tensor) -> tuple[Tensor]:
        return (self.layers(measures),)


class FallNetwork(Network):
    """A `Streaming` network over moments. The default width fits a microcontroller."""

    window, lookahead, optional = WINDOW, LOOKAHEAD, (0, 1, 2)

    def __init__(self, hidden: int = 48) -> None:
        super().__init__()
        self.invariants = Invariants()
        self.judge = Streaming(
            _Mix(hidden), 1, window=WINDOW // MOMENT, hidden=hidden, attention_width=hidden // 3
        )
        self.state_shapes = {"means": (3, _PAST), "last": (3, 1), **self.judge.state_shapes}

    def forward(self, x: Tensor, means: Tensor, last: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        measures, means, last = self.invariants(x, means, last)
        y, attention, *rest = self.judge(measures, *state)
        return _each_step(y, 1.0), _each_step(attention, 1 / MOMENT), means, last, *rest


def _each_step(values: Tensor, share: float) -> Tensor:
    """[batch, moments] or [batch, moments, 1] to steps, which each get that share of it."""
    columns = values if values.dim() == 3 else values[:, :, None]
    spread = columns @ torch.full((1, MOMENT), share)
    return spread.view(-1, values.shape[1] * MOMENT, *values.shape[2:])
