import numpy as np

from sensegate import Samples
from sensegate.demo.devices import FALL_AT_S, wrist_story
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.fall.links import ROWS, link_figures
from sensegate_export.shipped.fall.trials import Trial
from tests import excerpts


def test_a_link_that_loses_no_sample_loses_no_plain_fall():
    t = np.arange(0, 15, 0.02)
    xyz = wrist_story(t, np.random.default_rng(0))
    samples = Samples(dict(zip("xyz", xyz.T, strict=True)), t=t)
    trial = Trial(Recording(name="simulated", subject="none", samples=samples), FALL_AT_S)
    figures = link_figures(excerpts.bundle("fall"), [trial])
    assert len(figures) == len(ROWS)
    assert [figure.value for figure in figures[2:-1]] == [0] * 7
