"""The front end: each reading, set against what is usual in this room."""

import torch
from torch import Tensor

from sensegate_export.networks.front import FrontEnd
from sensegate_export.shipped.occupancy.habits import Habits
from sensegate_export.shipped.occupancy.jumps import WithoutJumps
from sensegate_export.shipped.occupancy.rooms import CHANNELS, CO2, LIGHT, MOTION

_SPANS = (1.25, 4.0, 12.0, 40.0, 150.0, 1440.0)  # steps that each running average remembers
_EXTREME_SPAN = 2000.0  # steps over which a floor or a ceiling drifts back
_NOTICEABLE = (0.05, 0.3, 0.05, 8.0, 0.1)  # a small change in °C, %, log lux, ppm and motion
_SWITCHED = 0.2  # a step in log lux that suggests a switch, and not the sky
_LONGEST_UNCHANGED = 1440.0  # steps
_OUTDOOR_PPM = 420.0
_LOWEST_PPM = 280.0  # no air has less, but a sensor that is warming up may say so


class Baselines(FrontEnd):
    """Running averages, extremes and roughness of each channel, and the lamps' share of light.

    It has no weights, so training computes it once for each series.
    """

    spans: Tensor
    noticeable: Tensor
    is_light: Tensor
    lowest: Tensor

    def __init__(self) -> None:
        super().__init__()
        channels, spans = len(CHANNELS), len(_SPANS)
        self.optional = tuple(range(channels))
        self.width = channels * (spans + 7) + 8 + Habits.width
        self.habits, self.without_jumps = Habits(), WithoutJumps()
        self.state_shapes = {
            "seen": (spans, channels),  # how much of each span had readings
            "average": (spans, channels),
            "roughness": (spans, channels),
            "floor": (channels,),
            "ceiling": (channels,),
            "lamp": (1,),  # lux
            "motion": (2,),  # the last report, and one more than the steps since it changed
            **Habits.state_shapes,
            **WithoutJumps.state_shapes,
        }
        self.register_buffer("spans", torch.tensor(_SPANS)[:, None], persistent=False)
        self.register_buffer("noticeable", torch.tensor(_NOTICEABLE), persistent=False)
        self.register_buffer("is_light", torch.arange(channels) == LIGHT, persistent=False)
        lowest = torch.where(torch.arange(channels) == CO2, _LOWEST_PPM, -torch.inf)
        self.register_buffer("lowest", lowest, persistent=False)

    def forward(self, x: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        state, (by_light, by_air, jumps) = state[:-3], state[-3:]
        absent = x.isnan() | (x < self.lowest)
        x, present = x.masked_fill(absent, 0.0), 1 - absent.float()
        level = torch.where(self.is_light, (1 + x.clamp(min=0)).log(), x)
        ppm, jumps = self.without_jumps(x[..., CO2], present[..., CO2], jumps)
        level = torch.cat((level[..., :CO2], ppm[..., None], level[..., CO2 + 1 :]), dim=-1)
        history = []
        for step_level, step_present in zip(level.unbind(1), present.unbind(1), strict=True):
            state = self._advance(step_level, step_present, *state)
            history.append(state)
        tracks = [torch.stack(track, dim=1) for track in zip(*history, strict=True)]
        learned, *habits = self.habits(*_signs_of_life(level, present, *tracks), by_light, by_air)
        return (
            torch.cat((self._describe(level, present, *tracks), learned), -1),
            *state,
            *habits,
            jumps,
        )

    def _advance(self, level: Tensor, present: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """One step: `level` and `present` are [batch, channels]."""
        seen, average, roughness, floor, ceiling, lamp, motion = state
        seen = seen + (present[:, None] - seen) / self.spans
        # Dividing by `seen` makes a young average the mean of the readings so far.
        gain = present[:, None] / (self.spans * seen).clamp(min=1.0)
        moved = average + gain * (level[:, None] - average)
        surprise = (level - moved[:, 0]) * _SPANS[0] / (_SPANS[0] - 1)
        roughness = roughness + gain * (surprise.abs()[:, None] - roughness)

        smooth, first = moved[:, 1], gain[:, -1] > 0.75
        drift = torch.where(first, 1.0, present / _EXTREME_SPAN)
        floor = torch.minimum(floor + drift * (smooth - floor), smooth)
        ceiling = torch.maximum(ceiling + drift * (smooth - ceiling), smooth)

        light, step = level[:, LIGHT, None], surprise[:, LIGHT, None] * present[:, LIGHT, None]
        abrupt = 1 - 1 / (1 + (step / _SWITCHED).square().square())
        lamp = lamp + abrupt * (light.exp() - (light - step).exp())
        lamp = torch.minimum(lamp.clamp(min=0), light.exp())
        motion = _follow_motion(level[:, MOTION], present[:, MOTION], motion)
        return seen, moved, roughness, floor, ceiling, lamp, motion

    def _describe(self, level: Tensor, present: Tensor, *tracks: Tensor) -> Tensor:
        """The network's input, [batch, steps, width]. An absent channel gives zeros."""
        seen, average, roughness, floor, ceiling, lamp, motion = tracks
        ladder = torch.cat((level[:, :, None], average), dim=2)
        # The quick averages lie close together, so their differences are magnified.
        slopes = (ladder[:, :, :-1] - ladder[:, :, 1:]) * (0.6 + 7 / self.spans)
        extremes = torch.stack((level - floor, ceiling - level), dim=2) / 2
        changes = torch.cat((slopes, extremes, 4 * roughness[:, :, 2::2]), dim=2) / self.noticeable
        ages = (1.5 * seen[:, :, 3::2]).clamp(max=1.0)
        each = torch.cat((_compress(changes) / 2, ages, torch.ones_like(ages[:, :, :1])), dim=2)

        light, co2 = level[..., LIGHT, None], level[..., CO2, None]
        lit = torch.cat((light / 4, (light.exp() / 300).tanh(), lamp / (light.exp() + 3)), dim=-1)
        moving, unchanged = motion[..., :1], (1 + motion[..., 1:]).log() / 3
        stale_air = _compress((co2 - _OUTDOOR_PPM) / 150)
        parts = (
            (each * present[:, :, None]).flatten(2),
            lit * present[..., LIGHT, None],
            stale_air * present[..., CO2, None],
            2 * moving,
            unchanged.sign(),
            unchanged * moving,
            unchanged * (1 - moving),
        )
        return torch.cat(parts, dim=-1)


def _follow_motion(level: Tensor, present: Tensor, motion: Tensor) -> Tensor:
    """Many motion sensors report only changes, so their last word is kept while they are absent."""
    last, unchanged = motion.unbind(1)
    moving = torch.where(present > 0, level, last)
    unchanged = unchanged * (moving == last) + (unchanged + present).sign()
    return torch.stack((moving, unchanged.clamp(max=_LONGEST_UNCHANGED)), dim=1)


def _signs_of_life(level: Tensor, present: Tensor, *tracks: Tensor) -> tuple[Tensor, ...]:
    """The arguments of `Habits`."""
    _, average, _, floor, _, lamp, motion = tracks
    excess = (average[:, :, 1, CO2] - floor[..., CO2]).clamp(min=0)
    rise = (average[:, :, 1, CO2] - average[:, :, 3, CO2]).clamp(min=0)
    switched = lamp[..., 0] / (level[..., LIGHT].exp() + 3)
    signs = torch.stack((excess / (excess + 80), rise / (rise + 25), motion[..., 0], switched), -1)
    has_co2, has_motion = present[..., CO2], motion[..., 1].sign()
    known = torch.stack((has_co2, has_co2, has_motion, present[..., LIGHT]), dim=-1)
    air = torch.where(present[..., CO2] > 0, (1 + excess / 10).log(), -1.0)
    return level[..., LIGHT] + present[..., LIGHT] - 1, air, signs, known


def _compress(value: Tensor) -> Tensor:
    """Linear near zero and logarithmic beyond, so that a cupboard and a hall share one scale."""
    return value.sign() * (1 + value.abs()).log()
