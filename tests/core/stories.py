"""A wrist's story, for a model that answers with the `score` channel that it is sent."""

import numpy as np

from sensegate import Samples
from tests.toy import T0, toy

RATE_HZ = 25
LOOKAHEAD = 60
G = 9.8
BUNDLE = toy(
    channels=("x", "y", "z", "score"),
    hop=10,
    lookahead=LOOKAHEAD,
    task="binary",
    detector={"kind": "fall"},
)


class Story:
    """A wrist that hangs still, until things are made to happen to it."""

    def __init__(self, seconds):
        self.t = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
        self.xyz = np.tile([0.0, -G, 0.0], (len(self.t), 1))
        self.score = np.zeros(len(self.t))

    def fall(self, at, score=0.9, blow_g=4, lands=(G, 0, 0)):
        step = round(at * RATE_HZ)
        self.xyz[step:] = lands
        self.xyz[step] *= blow_g
        self.score[step - 10 + LOOKAHEAD : step + 25 + LOOKAHEAD] = score
        return self

    def move(self, start, stop, posture, hz=None):
        span = (self.t >= start) & (self.t < stop)
        noise = np.random.default_rng(0).normal(0, 0.15, span.sum())
        sway = 0.3 * np.sin(2 * np.pi * hz * self.t[span]) if hz else noise
        self.xyz[span] = np.outer(1 + sway, posture)
        return self

    def samples(self, start=0.0):
        channels = dict(zip("xyz", self.xyz.T, strict=True)) | {"score": self.score}
        return Samples(channels, t=T0 + start + self.t)
