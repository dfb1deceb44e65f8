"""Running statistics of one runner, kept as state. Nothing here is trained.

Everything is given relative to this runner's own averages, which is what lets a network that was
trained on two people serve a third.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sensegate.core.detectors.pace import BRISK_CADENCE, SHORTEST_STEP_M, STANDING_CADENCE

# The assumed values for a runner whose speed has not been measured yet.
_RUN_CADENCE, _RUN_STEP_M = 170.0, 0.97
_WALK_CADENCE, _WALK_STEP_M = 115.0, 0.72
_GAIT_CADENCE = 142.0
# Log step length against log cadence and against climb in m/s, and the variance of each regressor
# at which a runner's own slope counts as much as this one.
_PRIOR_SLOPES = (1.0, -0.4)
_PRIOR_VARIANCES = (0.008**2, 0.02**2)


class Average(nn.Module):
    """Exponential averages with no start-up bias, which stand still while there is no weight."""

    rates: Tensor

    def __init__(self, *spans_s: float) -> None:
        super().__init__()
        self.register_buffer("rates", 1 / torch.tensor(spans_s)[:, None], persistent=False)

    def shape(self, columns: int) -> tuple[int, int]:
        return len(self.rates), columns + 1

    def forward(self, values: Tensor, weight: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        """`values [batch, steps, columns]` and `weight [batch, steps, 1]` to the averages
        [batch, steps, spans, columns], how full each is [batch, steps, spans, 1], and the state."""
        rate = weight[:, :, None] * self.rates
        gained = rate * nn.functional.pad(values, (0, 1), value=1.0)[:, :, None]
        history = []
        for add, keep in zip(gained.unbind(1), (1 - rate).unbind(1), strict=True):
            state = torch.addcmul(add, keep, state)
            history.append(state)
        sums = torch.stack(history, dim=1)
        full = sums[..., -1:]
        return sums[..., :-1] / full.clamp(min=1e-6), full, state


class Trend(nn.Module):
    """A channel's recent level, and how far that is above its averages over longer spans."""

    def __init__(self, *spans_s: float) -> None:
        super().__init__()
        self.average, self.presence = Average(*spans_s), Average(8.0)
        self.shapes = self.average.shape(1), self.presence.shape(1)

    def forward(self, channel: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """`channel [batch, steps, 1]` to its level, its rises, whether it is live, and state."""
        absent = channel.isnan()
        present = (~absent).float()
        averages, _, levels = self.average(channel.masked_fill(absent, 0.0), present, state[0])
        share, _, shares = self.presence(present, torch.ones_like(present), state[1])
        live = (share[..., 0] > 0.1).float()
        level = averages[:, :, 0]
        return level, (level - averages[:, :, 1:, 0]) * live, live, levels, shares


class Recalled(NamedTuple):
    step: Tensor  # the log of the step length to expect, [batch, steps, 1]
    features: Tensor
    state: list[Tensor]


class Relation(nn.Module):
    """What step length went with what cadence, climb and heart rate while speed was known."""

    SPANS_S = (3.0, 15.0, 60.0, 300.0, 1500.0)
    WIDTH = 5 * len(SPANS_S) + 2 * 5 + 2

    def __init__(self) -> None:
        super().__init__()
        self.running, self.products = Average(*self.SPANS_S), Average(*self.SPANS_S[-2:])
        self.walking = Average(120.0)
        self.shapes = self.running.shape(5), self.products.shape(5), self.walking.shape(1)

    def forward(
        self, speed: Tensor, weight: Tensor, cadence: Tensor, effort: Tensor, *state: Tensor
    ) -> Recalled:
        """`effort` holds smoothed log cadence, climb, heart rate, and whether that is live."""
        run = torch.sigmoid((cadence - _GAIT_CADENCE) / 2)
        step = (speed * 60 / cadence).clamp(SHORTEST_STEP_M, 4.0).log()
        run_step = step - math.log(_RUN_STEP_M)
        # Walkers lengthen their step about as the root of cadence.
        walk_prior = math.log(_WALK_STEP_M) + 0.5 * (cadence / _WALK_CADENCE).log()
        tempo, climb = effort[..., :1], effort[..., 1:2]
        products = (tempo * tempo, tempo * climb, climb * climb, tempo * run_step, climb * run_step)

        ran, walked = weight * (run > 0.8), weight * (run < 0.2)
        means, full, running = self.running(torch.cat((run_step, effort), dim=-1), ran, state[0])
        moments, _, product_sums = self.products(torch.cat(products, dim=-1), ran, state[1])
        walk_mean, walk_full, walking = self.walking(step - walk_prior, walked, state[2])

        known = (full[:, :, 1:2] * 4).clamp(max=1.0)
        walk_known = (walk_full[..., 0] * 12).clamp(max=1.0)
        usual = means[:, :, 3:4, :1] * known
        departure = (effort[:, :, None, :2] - means[..., 1:3]) * known
        heart = _heart_departure(effort[:, :, None], means) * known
        slopes = _slopes(means[:, :, -2:], moments, full[:, :, -2:])
        effects = slopes * departure[:, :, -2:]
        spread = (moments[..., :1] - means[:, :, -2:, 1:2].square()).clamp(min=1e-6).log()

        by_span = (
            (means[..., :1] * known - usual) * 12,
            departure[..., :1] * 25,
            departure[..., 1:] * 8,
            heart / 15,
            full,
        )
        fitted = (effects * 12, (slopes / 2).tanh(), (spread + 8) / 3)
        features = [torch.cat(part, dim=-1).flatten(2) * run for part in (by_span, fitted)]
        expected = torch.lerp(
            walk_prior + walk_mean[..., 0] * walk_known, math.log(_RUN_STEP_M) + usual[..., 0], run
        )
        features += [run, walk_known]
        return Recalled(expected, torch.cat(features, dim=-1), [running, product_sums, walking])


def log_cadence(cadence: Tensor) -> Tensor:
    return (cadence.clamp(min=STANDING_CADENCE) / _RUN_CADENCE).log()


def believable(speed: Tensor, cadence: Tensor) -> Tensor:
    """Whether speed is present and plausible. On a treadmill, GPS gives almost zero."""
    too_low = (cadence >= BRISK_CADENCE) & (speed < cadence / 60 * SHORTEST_STEP_M)
    return ~(speed.isnan() | too_low)


def _heart_departure(effort: Tensor, means: Tensor) -> Tensor:
    """Heart rate above its average over the steps that had one."""
    share = means[..., 4:5]
    return (effort[..., 2:3] - means[..., 3:4] / share.clamp(min=0.1)) * effort[..., 3:4] * share


def _slopes(means: Tensor, moments: Tensor, full: Tensor) -> Tensor:
    """Ridge regression of log step length on log cadence and climb, [..., 2]."""
    step, tempo, climb = means[..., :3].chunk(3, dim=-1)
    products = (tempo * tempo, tempo * climb, climb * climb, tempo * step, climb * step)
    tt, tc, cc, ts, cs = ((moments - torch.cat(products, dim=-1)) * full.sqrt()).chunk(5, dim=-1)
    tt, ts = tt + _PRIOR_VARIANCES[0], ts + _PRIOR_VARIANCES[0] * _PRIOR_SLOPES[0]
    cc, cs = cc + _PRIOR_VARIANCES[1], cs + _PRIOR_VARIANCES[1] * _PRIOR_SLOPES[1]
    return torch.cat((ts * cc - cs * tc, cs * tt - ts * tc), dim=-1) / (tt * cc - tc * tc)
