"""Takes out of a CO2 reading the jumps that no air can make: spikes, restarts, recalibrations."""

import torch
from torch import Tensor, nn

_FASTEST_PPM_A_STEP = 50.0  # beyond the room's own usual changes
_USUAL_SPAN = 8.0
_FADE_SPAN = 2000.0  # steps, so that wrongly removed changes don't add up


class WithoutJumps(nn.Module):
    state_shapes = {"jumps": (4,)}  # noqa: RUF012

    def forward(self, ppm: Tensor, present: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`ppm` and `present` are [batch, steps]. Gives the steadier `ppm`, and the next state."""
        offset, last, held, usual = state.unbind(1)  # `held`: steps since the reading changed
        offsets = []
        for reading, there in zip(ppm.unbind(1), present.unbind(1), strict=True):
            change, held = (reading - last) * there * last.sign(), held + 1
            jumped = change.abs() > _FASTEST_PPM_A_STEP * held + 4 * usual
            offset = offset * (1 - 1 / _FADE_SPAN) + change * jumped
            usual = usual + (change.abs().clamp(max=4 * _FASTEST_PPM_A_STEP) - usual) / _USUAL_SPAN
            last, held = torch.where(there > 0, reading, last), held * (change == 0)
            offsets.append(offset)
        steadier = (ppm - torch.stack(offsets, dim=1)) * present
        return steadier, torch.stack((offset, last, held, usual), dim=1)
