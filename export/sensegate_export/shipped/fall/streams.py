"""Endless training streams, stitched from varied falls and varied everyday moments."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from sensegate.core.channels import GRAVITY
from sensegate.core.samples import Array
from sensegate_export.datasets.impacts import FALL_WITH_RECOVERY, impact_time
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.fall import synthetic
from sensegate_export.shipped.fall.people import Source
from sensegate_export.shipped.fall.timing import EARLIEST, LATEST, LOOKAHEAD, MOMENT, TIMING
from sensegate_export.shipped.fall.variation import (
    Clip,
    isolate,
    lead_into,
    lose_steps,
    random_axis,
    rotate,
    vary,
)

STEPS = 750  # of a stream

_WRIST_SHARE = 0.75  # of stitched streams; the rest are from the neck, waist, chest and thigh
_FALL_SHARE = 0.3  # of a stream's pieces
# How often a data set gives the fall, or the everyday moment, among those from its placement.
_FALL_ODDS = {"fallalld": 1.0, "bits2": 0.55, "erciyes": 0.4}
_OTHER_ODDS = {
    "fallalld": 1.0, "bits2": 0.35, "wisdm": 0.65, "exam": 0.85, "dsads": 0.4, "pebble": 0.2,
    "motionsense": 0.25,
}  # fmt: skip
_BLOCK_S = 3.0


class Movement(NamedTuple):
    clip: Clip
    at_s: float  # its hardest blow
    gets_up: bool = False


class Stream(NamedTuple):
    x: Array  # [STEPS, 3], NaN where absent
    impacts: list[int]  # the step of each fall
    others: list[tuple[int, int]]  # the step of each everyday movement, and its index in `Pool`
    wrist: bool


class Pool:
    """The movements from one kind of placement, and the odds of drawing each."""

    def __init__(self, sets: Mapping[Source, Sequence[Recording]]) -> None:
        self.falls: list[Movement] = []
        self.others: list[Movement] = []
        fall_odds, other_odds = [], []
        for source, recordings in sets.items():
            if falls := [fall for one in recordings if (fall := _fall_in(one))]:
                clarity = np.array([_clarity(fall) for fall in falls])
                fall_odds.append(clarity / clarity.sum() * _FALL_ODDS[source.dataset])
                self.falls += falls
            if others := [other for one in recordings for other in _movements_in(one)]:
                movements, likeness = zip(*others, strict=True)
                other_odds.append(np.array(likeness) / sum(likeness) * _OTHER_ODDS[source.dataset])
                self.others += movements
        self._odds = np.concatenate(other_odds)
        self.hardness = np.zeros(len(self.others))  # how much each has fooled the network lately
        self._fall_odds = cumulative(np.concatenate(fall_odds))
        self.favour_hard_ones()

    def favour_hard_ones(self) -> None:
        self._other_odds = cumulative(self._odds * (1 + 12 * self.hardness))

    def draw_fall(self, rng: Generator) -> Movement:
        return self.falls[self._fall_odds.searchsorted(rng.random())]

    def draw_other(self, rng: Generator) -> int:
        return int(self._other_odds.searchsorted(rng.random()))


class Streams:
    def __init__(self, sets: Mapping[Source, Sequence[Recording]]) -> None:
        self._pools = {
            wrist: Pool({key: sets[key] for key in sets if (key.placement == "wrist") == wrist})
            for wrist in (True, False)
        }

    def draw(self, rng: Generator) -> Stream:
        """Built from the end backwards, so that the stream starts at a random point."""
        wrist, ends = bool(rng.random() < _WRIST_SHARE), rng.random() < 0.3
        pool, impacts, others = self._pools[wrist], [], []
        x = np.full((LOOKAHEAD if ends else 0, 3), np.nan)  # as the engine pads a stream's end
        while len(x) < STEPS:
            index = None if rng.random() < _FALL_SHARE else pool.draw_other(rng)
            cut_short = ends and len(x) == LOOKAHEAD
            after_s = 0.1 + 7 * rng.random() ** 2 if cut_short else None
            if index is None:
                piece, at = _fall(pool.draw_fall(rng), after_s, wrist, rng)
            else:
                piece, at = _other(pool.others[index], after_s, wrist, rng)
            if rng.random() < 0.2:
                piece = _fidget(piece, pool.others[rng.integers(len(pool.others))].clip, rng)
            # A few joins stay abrupt, as when a recorder was paused.
            if len(x) and not cut_short and rng.random() > 0.05:
                piece = lead_into(piece, x)
            x = np.concatenate((piece, x))
            if index is None:
                impacts.append(STEPS - len(x) + at)
            elif len(x) - at <= STEPS:
                others.append((STEPS - len(x) + at, index))
        x = x[-STEPS:]
        x[lose_steps(STEPS, rng)] = np.nan
        return Stream(x, impacts[::-1], others, wrist)

    def note_scores(self, streams: Sequence[Stream], logits: Array) -> None:
        """`logits [streams, moments]`. Movements that fool the network will come up more often."""
        for stream, row in zip(streams, logits, strict=True):
            hardness = self._pools[stream.wrist].hardness
            for at, index in stream.others:
                answers = row[(at + EARLIEST) // MOMENT : (at + LATEST) // MOMENT]
                if len(answers):
                    hardness[index] = (hardness[index] + expit(answers.max() + 1)) / 2
        for pool in self._pools.values():
            pool.favour_hard_ones()


def _fall(fall: Movement, after_s: float | None, wrist: bool, rng: Generator) -> tuple[Array, int]:
    whole = after_s is None
    after_s = after_s or (rng.uniform(3, 6) if rng.random() < 0.06 else rng.uniform(8.5, 10))
    vigour = rng.uniform(0.85 if wrist else 0.7, 1.3)
    x, at = vary(fall.clip, fall.at_s, rng.uniform(1.5, 6), after_s, vigour, rng)
    missing = at + round(after_s * TIMING.rate_hz) - len(x)
    if whole and missing > 0:  # the trial ended early, so its last second or two go on
        tail = x[-int(np.clip(len(x) - at - 30, 3, 50)) :]
        x = np.concatenate((x, np.pad(tail, ((0, missing), (0, 0)), "reflect")[len(tail) :]))
    if not fall.gets_up and rng.random() < 0.2:
        x = synthetic.struggle(x, at + int(rng.integers(15, 120)), rng, rng.uniform(0.03, 0.25))
    if rng.random() < 0.1:  # or a knock would prove that it was no fall
        x = synthetic.knock(x, max(at + int(rng.integers(-3, 4)), 0), rng)
    return x, at


def _other(
    other: Movement, after_s: float | None, wrist: bool, rng: Generator
) -> tuple[Array, int]:
    clip, at_s = other.clip, other.at_s
    if rng.random() < 0.25:  # backwards, an everyday movement is another one
        clip, at_s = Clip(clip.g[::-1], clip.rate_hz), clip.seconds - at_s
    before_s, after_s = rng.uniform(1.5, 4.5), after_s or rng.uniform(3, 8.5)
    x, at = vary(
        clip, max(at_s, 1.0), before_s, after_s, rng.uniform(0.85, 1.45 if wrist else 1.25), rng
    )
    at = min(at, len(x) - 1)
    if rng.random() < 0.22:
        x = isolate(x, at, rng)
    if wrist and rng.random() < 0.1:
        x = synthetic.swing(x, at, rng)
    if rng.random() < (0.2 if wrist else 0.1):
        x = synthetic.knock(x, at, rng)
    return x, at


def _fidget(x: Array, clip: Clip, rng: Generator) -> Array:
    """Add a little of another movement: staged fallers lie stiller than hurt people do."""
    rows = rng.integers(len(clip.g)) + np.arange(len(x)) * clip.rate_hz / TIMING.rate_hz
    g = clip.g[rows.astype(np.intp) % len(clip.g)]
    g = g - g.mean(axis=0)
    g *= min(1.0, rng.uniform(0.02, 0.12) / (g.std() + 1e-6))
    return x + rotate(g, random_axis(rng), 2.0) * GRAVITY


def _fall_in(recording: Recording) -> Movement | None:
    impact_s = impact_time(recording.samples, recording.labels)
    if impact_s is None or not recording.activity.startswith("fall"):
        return None
    clip = Clip.of(recording)
    if not 0.6 < impact_s < clip.seconds - 0.3:
        return None
    return Movement(clip, impact_s, recording.activity == FALL_WITH_RECOVERY)


def _movements_in(recording: Recording) -> list[tuple[Movement, float]]:
    """One for every few seconds of a recording with no fall, and how like a fall it is."""
    if recording.activity.startswith("fall"):
        return []
    clip = Clip.of(recording)
    block = min(round(_BLOCK_S * clip.rate_hz), len(clip.g))
    g = clip.g[: len(clip.g) // block * block].reshape(-1, block, 3)
    excess_g = np.abs(np.linalg.norm(g, axis=2) - 1)
    peaks_s = (excess_g.argmax(axis=1) + np.arange(len(g)) * block) / clip.rate_hz
    turn = np.linalg.norm(
        g[:, : block // 4].mean(axis=1) - g[:, -block // 4 :].mean(axis=1), axis=1
    )
    # A lone blow, or a change of posture, is more like a fall than one stride among many.
    likeness = excess_g.max(axis=1).clip(0.1, 1.8) ** 2 + 0.4 * turn**2
    likeness /= (0.25 + excess_g.mean(axis=1)) ** 1.5
    return [(Movement(clip, at_s), like) for at_s, like in zip(peaks_s, likeness, strict=True)]


def _clarity(fall: Movement) -> float:
    """Less for a soft landing, which can't be told from a gesture."""
    at, reach = round(fall.at_s * fall.clip.rate_hz), round(0.05 * fall.clip.rate_hz)
    blow_g = np.linalg.norm(fall.clip.g[at - reach : at + reach + 1], axis=1).mean()
    return float(np.interp(blow_g, (1.5, 2.8), (0.2, 1.0)))


def cumulative(weights: Array) -> Array:
    total: Array = weights.cumsum()
    return total / float(total[-1])
