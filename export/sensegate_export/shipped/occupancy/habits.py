"""What a room learns of itself over its first days, with no labels: its own levels.

It keeps a histogram of its light and one of its CO2. Beside each bin of light, it keeps how much
sign of life there was at that level. So 30 lux can come to mean "in use" in one room, and
"daylight" in another.
"""

import torch
from torch import Tensor, nn

_MEMORY_STEPS = 7 * 1440.0
_PRIOR_STEPS = 30.0  # a level must be seen for about this long before its record counts
_LIGHT_BINS, _LIGHT_BIN = 24, 0.33  # in log lux
_AIR_BINS, _AIR_BIN = 10, 0.5  # in the logarithm of CO2 over the room's floor
_FAINT = 0.02  # signs are compared as ratios, down to this strength
SIGNS = 4  # of life: stale air, air that is getting staler, motion, and light that was switched on


class Habits(nn.Module):
    width = 4 * SIGNS + 6
    state_shapes = {  # noqa: RUF012
        "by_light": (_LIGHT_BINS, 1 + 2 * SIGNS),  # steps; then each sign's steps, and its sum
        "by_air": (_AIR_BINS,),
    }

    def forward(
        self, light: Tensor, air: Tensor, signs: Tensor, known: Tensor, *state: Tensor
    ) -> tuple[Tensor, ...]:
        """`light` and `air` are [batch, steps], and negative when absent. `signs` and whether each
        is `known` are [batch, steps, SIGNS]. Gives [batch, steps, width] and the next state."""
        in_light = _bins(light, _LIGHT_BINS, _LIGHT_BIN)
        in_air = _bins(air, _AIR_BINS, _AIR_BIN)
        noted = torch.cat((torch.ones_like(known[..., :1]), known, signs * known), dim=-1)
        darker = in_light.sum(dim=-1, keepdim=True) - in_light.cumsum(dim=-1) + in_light / 2
        brighter = in_light.cumsum(dim=-1) - in_light / 2
        ranges = torch.stack((in_light, darker, brighter), dim=2)

        by_light, by_air = state
        light_records, air_records = [], []
        for step in range(light.shape[1]):
            by_light = torch.addcmul(
                _fade(by_light), in_light[:, step, :, None], noted[:, step, None]
            )
            by_air = _fade(by_air) + in_air[:, step]
            light_records.append(ranges[:, step] @ by_light)
            air_records.append(by_air)
        records, air_counts = torch.stack(light_records, dim=1), torch.stack(air_records, dim=1)

        counts = records[..., 0]  # steps at this light, in darker light and in brighter
        fresher = ((air_counts.cumsum(dim=-1) - air_counts / 2) * in_air).sum(dim=-1, keepdim=True)
        air_total = air_counts.sum(dim=-1, keepdim=True) * in_air.sum(dim=-1, keepdim=True)
        light_total = counts[..., 1:].sum(dim=-1, keepdim=True)
        parts = (
            _signs_by_light(records),
            counts[..., :1] / (counts[..., :1] + 10 * _PRIOR_STEPS),
            ((counts[..., :1] + _PRIOR_STEPS) / (light_total + _PRIOR_STEPS)).log() / 2,
            *_ranks(counts[..., 1:2], light_total),
            *_ranks(fresher, air_total),
        )
        return torch.cat(parts, dim=-1), by_light, by_air


def _bins(level: Tensor, count: int, width: float) -> Tensor:
    """A reading's shares of its two nearest bins, [batch, steps, count]. None if it is absent."""
    place = torch.where(level < 0, -1.0, (level / width).clamp(max=count - 1))
    return (1 - (place[..., None] - torch.arange(count)).abs()).clamp(min=0)


def _fade(total: Tensor) -> Tensor:
    return total * (1 - 1 / _MEMORY_STEPS)


def _signs_by_light(records: Tensor) -> Tensor:
    """How much stronger than usual each sign has been at this light, in darker light and in
    brighter; then its usual strength. `records` is [batch, steps, 3, 1 + 2 * SIGNS]."""
    steps, sums = records[..., 1 : 1 + SIGNS], records[..., 1 + SIGNS :]
    usual = sums[:, :, 1:].sum(2, keepdim=True) / (steps[:, :, 1:].sum(2, keepdim=True) + 1)
    strength = (sums + _PRIOR_STEPS * usual) / (steps + _PRIOR_STEPS)
    ratios = ((strength + _FAINT) / (usual + _FAINT)).log()
    return torch.cat((ratios, (1 + usual / _FAINT).log() / 3), dim=2).flatten(2)


def _ranks(below: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
    """The share of the past that was below this reading, and the logarithm of that above it."""
    rank = (below + _PRIOR_STEPS) / (total + 2 * _PRIOR_STEPS)
    return 4 * rank - 2, (2.04 - 2 * rank).log() / 2
