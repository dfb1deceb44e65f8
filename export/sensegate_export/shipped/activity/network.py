"""Acceleration in the wearer's own frame, whatever the phone's axes and signs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sensegate.core.channels import GRAVITY
from sensegate_export.datasets.motionsense import CLASSES
from sensegate_export.networks import FrontEnd, Streaming

_SPAN = 48  # steps: about two strides
_REACH = 28  # older steps that the filters see
_POSTURES = 5
_MEMORY = 200  # steps of walking

GAIT_SIGNALS = 9
GAIT_STATE = {"acceleration": (3, _SPAN), "sway": (7, _SPAN)}


class Gait(NamedTuple):
    """Each tensor is [batch, channels, steps]."""

    signals: Tensor  # `GAIT_SIGNALS` of them, which no rotation or change of sign alters
    up: Tensor
    bounce: Tensor  # the recent mean size of the vertical acceleration, in g
    change: Tensor  # in acceleration since the step before, in g
    state: tuple[Tensor, Tensor]  # shaped as `GAIT_STATE`


def gait_of(x: Tensor, acceleration: Tensor, sway: Tensor) -> Gait:
    """`x [batch, steps, 3]` in the wearer's frame. Up is the mean acceleration. Two level
    directions are those in which the thigh's motion goes with the vertical bounce, and with its
    slope. Nothing here is learned.
    """
    now = x.transpose(1, 2).clamp(-4 * GRAVITY, 4 * GRAVITY) / GRAVITY  # [batch, 3, steps]
    history = torch.cat((acceleration, now), dim=2)
    up = _direction(_recent_mean(history), floor=1e-3)
    vertical = _dot(now, up)
    level = now - vertical * up
    change = now - history[..., _SPAN - 1 : -1]
    rise = _dot(change, up)

    swings = (level * (vertical - 1), level * rise, (vertical - 1).abs().clamp(max=0.4))
    sway = torch.cat((sway, torch.cat(swings, dim=1)), dim=2)
    *directions, bounce = torch.split(_recent_mean(sway), 3, dim=1)
    first, second = (_direction(part, floor=3e-3) for part in directions)
    before = history[..., _SPAN - 3 : -3]
    invariants = (
        vertical - 1,
        _length(now) - 1,
        _length(level),
        _length(change),
        _dot(level, first),
        _dot(level, second),
        _dot(first, second) / 2,
        _dot(level, before),
        _dot(level, change),
    )
    signals = (torch.cat(invariants, dim=1) * 0.8).tanh() * 3
    return Gait(signals, up, bounce, change, (history[..., -_SPAN:], sway[..., -_SPAN:]))


class BodyFrame(FrontEnd):
    """Learned filters over the gait's signals. Only `_posture` looks at the phone's own axes."""

    def __init__(self, filters: int = 48) -> None:
        super().__init__()
        self.filters = nn.Sequential(
            nn.Conv1d(GAIT_SIGNALS, 32, 5),
            nn.ReLU(),
            nn.Conv1d(32, 32, 3, dilation=3),
            nn.ReLU(),
            nn.Conv1d(32, filters, 4, dilation=6),
            nn.ReLU(),
        )
        self.width = filters + 1 + _POSTURES
        self.state_shapes = {**GAIT_STATE, "invariants": (GAIT_SIGNALS, _REACH), "upright": (9, 1)}

    def forward(self, x: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        gait = gait_of(x, *state[:2])
        recent = torch.cat((state[2], gait.signals), dim=2)
        posture, upright = _posture(gait.up, gait.bounce, state[3])
        stir = (_length(gait.change) + 0.02).log() / 2
        z = torch.cat((self.filters(recent), stir, posture), dim=1)
        return z.transpose(1, 2), *gait.state, recent[..., -_REACH:], upright


def _posture(up: Tensor, bounce: Tensor, upright: Tensor) -> tuple[Tensor, Tensor]:
    """What tells sitting from standing: how far up is from the phone's long axis, from its face,
    and from where it was while the wearer last walked.

    `upright` remembers that as an average of up's outer product, which has no sign.
    """
    outer = (up[:, :, None] * up[:, None]).flatten(1, 2)
    # Only a gait bounces this much for long. Fidgeting or a bus must not teach a seated angle.
    rate = ((bounce - 0.11) * 20).clamp(0, 1) / _MEMORY
    # An average that stands still at rest, summed in closed form.
    growth = rate.cumsum(dim=2).exp()
    memory = (upright + (outer * (1 - (-rate).exp()) * growth).cumsum(dim=2)) / growth
    filled = memory[:, 0:1] + memory[:, 4:5] + memory[:, 8:9]
    trust = ((filled - 0.15) * 6).clamp(0, 1)
    axis = memory / (filled + 1e-3)
    features = (
        _lean(up[:, 1:2].square()),
        (up[:, 2:3].abs() * 6 - 2).tanh() * 2,
        _lean(_dot(axis, outer)) * trust,
        _lean(axis[:, 4:5]) * trust,
        trust,
    )
    return torch.cat(features, dim=1), memory[..., -1:]


def _lean(cosine_squared: Tensor) -> Tensor:
    """An angle as a feature, finest around 30°, where standing ends and sitting begins."""
    return ((0.75 - cosine_squared) * 5).tanh() * 2


def activity_network() -> Streaming:
    return Streaming(BodyFrame(), len(CLASSES), window=40, hidden=48, lookahead=10, dropout=0.2)


def _recent_mean(history: Tensor) -> Tensor:
    """Over the span that ends with each new step, tapered by averaging twice."""
    once = functional.avg_pool1d(history, _SPAN // 2 + 1, stride=1)
    return functional.avg_pool1d(once, _SPAN // 2 + 1, stride=1)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=1, keepdim=True)


def _length(a: Tensor) -> Tensor:
    return _dot(a, a).sqrt()


def _direction(a: Tensor, floor: float) -> Tensor:
    """A unit vector, which fades where `a` is too short to point anywhere."""
    return a / (_length(a) + floor)
