"""What one wearer's answers teach: a higher bar for movements like their false alarms."""

import math
from typing import Any

import numpy as np
from msgspec import Struct

from sensegate.core.channels import GRAVITY
from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor
from sensegate.model.manifest import Manifest

CLEAR_FALL = 0.98  # no lesson mutes a score above this
MAX_LESSONS = 20

_MARGIN = 1.5  # in logits: how far above a false alarm's score its like must reach
_ALIKE, _UNLIKE = 0.38, 0.62  # distances between signatures
_EDGES_S = (-3.0, -1.6, -0.8, -0.2, 0.2, 0.8, 1.6, 2.4)  # from the impact


class Lesson(Struct):
    t: float  # of the alarm
    movement: list[float]  # its signature
    score: float
    confirmed: bool


class Lessons(Struct):
    kept: list[Lesson] = []  # oldest first

    def add(self, t: float, movement: Array, score: float, confirmed: bool) -> None:
        """A second answer to the same alarm replaces the first."""
        others = [lesson for lesson in self.kept if lesson.t != t]
        self.kept = [*others, Lesson(t, movement.tolist(), score, confirmed)][-MAX_LESSONS:]

    def threshold(self, movement: Array, base: float) -> float:
        """The score that this movement must pass: from `base` up to `CLEAR_FALL`."""
        distances = [_distance(movement, lesson.movement) for lesson in self.kept]
        if self.kept[int(np.argmin(distances))].confirmed:
            return base
        likeness = np.interp(distances, (_ALIKE, _UNLIKE), (1, 0))
        return self._raised(base, likeness.tolist())

    def summary(self, base: float) -> dict[str, Any]:
        confirmed = sum(lesson.confirmed for lesson in self.kept)
        return {
            "false_alarms": len(self.kept) - confirmed,
            "confirmed": confirmed,
            "highest_threshold": round(self._raised(base, [1.0] * len(self.kept)), 5),
        }

    def _raised(self, base: float, likeness: list[float]) -> float:
        rises = [
            share * (_logit(lesson.score) + _MARGIN - _logit(base))
            for lesson, share in zip(self.kept, likeness, strict=True)
            if not lesson.confirmed
        ]
        if not rises:
            return base
        raised = 1 / (1 + math.exp(-_logit(base) - max(rises)))
        return max(min(raised, CLEAR_FALL), base)


def signature(x: Tensor, impact: int, manifest: Manifest) -> Array:
    """How hard the wrist moved, and how it was held, in each span around an impact.

    The factors make a repeat of one movement the nearest. NaN for a span that the stream doesn't
    cover. Only steps that a decision and its stored example both have are used.
    """
    seen = x[: impact + manifest.lookahead + 1, :3]
    edges = (impact + np.round(np.array(_EDGES_S) * manifest.rate_hz)).astype(int).clip(0)
    rows = np.full((len(edges) - 1, 5), np.nan)
    for row, start, stop in zip(rows, edges, edges[1:], strict=False):
        g = seen[start:stop].astype(np.float64) / GRAVITY
        g = g[~np.isnan(g).any(axis=1)]
        if len(g) > 1:
            posture = g.mean(axis=0)
            row[:3] = posture / max(float(np.linalg.norm(posture)), 0.5)
            row[3] = 1.15 * math.log(0.05 + math.sqrt(g.var(axis=0).sum()))
            row[4] = 3 * math.log(0.05 + np.linalg.norm(g, axis=1).max())
    return rows.ravel()


def _distance(a: Array, b: list[float]) -> float:
    squares = (a - b) ** 2
    known = squares[~np.isnan(squares)]
    # Too little in common to call them alike: a stream that ends at the impact is never muted.
    return math.sqrt(known.mean()) if len(known) > 0.7 * len(a) else math.inf


def _logit(p: float) -> float:
    p = min(max(p, 1e-6), 1 - 1e-6)
    return math.log(p / (1 - p))
