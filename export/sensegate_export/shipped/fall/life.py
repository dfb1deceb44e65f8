"""Unbroken half minutes of ordinary life on the wrist, at about their natural frequency.

Stitched streams favour hard blows. In real life mild gestures far outnumber those, and what comes
before and after a gesture is more of the same activity.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from sensegate.core.samples import Array
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.fall import synthetic
from sensegate_export.shipped.fall.people import Source
from sensegate_export.shipped.fall.streams import STEPS, Stream, cumulative
from sensegate_export.shipped.fall.timing import TIMING
from sensegate_export.shipped.fall.variation import Clip, lose_steps, vary

_SHARES = {"wisdm": 0.42, "exam": 0.33, "pebble": 0.15, "dsads": 0.1}
_SECONDS = 1.3 * STEPS / TIMING.rate_hz  # enough for a stream at the quickest tempo
_STRIDE_S = 10
_BLOW_G = 0.5  # beyond gravity; a stretch with nothing as hard is left out


class Life:
    def __init__(self, sets: Mapping[Source, Sequence[Recording]]) -> None:
        self._stretches: list[Clip] = []
        odds: list[float] = []
        for dataset, share in _SHARES.items():
            found = [each for one in sets[Source(dataset)] for each in _stretches(Clip.of(one))]
            self._stretches += found
            odds += [share / len(found) for _ in found]
        self._odds = np.array(odds)
        self._hardness = np.zeros(len(odds))  # how much each has fooled the network lately

    def choose(self, count: int, rng: Generator) -> list[int]:
        """Stretches that fool the network come up more often."""
        odds = cumulative(self._odds * (1 + 12 * self._hardness))
        return [int(index) for index in odds.searchsorted(rng.random(count))]

    def stream(self, index: int, rng: Generator) -> Stream:
        clip = self._stretches[index]
        if rng.random() < 0.3:
            clip = Clip(clip.g[::-1], clip.rate_hz)
        x, _ = vary(clip, _SECONDS / 2, _SECONDS, _SECONDS, rng.uniform(0.9, 1.7), rng)
        x = x[rng.integers(len(x) - STEPS) :][:STEPS]
        if rng.random() < 0.3:
            x = synthetic.knock(x, int(np.linalg.norm(x[:-100], axis=1).argmax()), rng)
        x[lose_steps(STEPS, rng)] = np.nan
        return Stream(x, [], [], wrist=True)

    def note_peaks(self, indices: Sequence[int], logits: Array) -> None:
        self._hardness[indices] = (self._hardness[indices] + expit(logits + 1)) / 2


def _stretches(clip: Clip) -> list[Clip]:
    length, stride = round(_SECONDS * clip.rate_hz), round(_STRIDE_S * clip.rate_hz)
    blow = np.abs(np.linalg.norm(clip.g, axis=1) - 1) > _BLOW_G
    return [
        Clip(clip.g[start : start + length], clip.rate_hz)
        for start in range(0, len(clip.g) - length, stride)
        if blow[start : start + length].any()
    ]
