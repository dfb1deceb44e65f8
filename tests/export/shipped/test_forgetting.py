import numpy as np
import pytest

from sensegate import load_bundle
from sensegate_export.shipped.forgetting import forgetful, mean_figure, state_figures
from tests.toy import T0, Rig, toy


def sums(bundle):
    rig = Rig(bundle, reorder_s=0)
    rig.send(T0 + np.arange(6.0), T0 + 5, a=np.ones(6))
    return rig.y()[:, 0].tolist()


def test_only_the_named_state_is_cleared_and_only_when_due():
    counter = toy(running_sum=True, hop=1, rate_hz=1, resampling="hold")
    assert sums(forgetful(counter, 3, ["total"])) == [1, 2, 3, 1, 2, 3]
    assert sums(forgetful(counter, 3, ["h"])) == [1, 2, 3, 4, 5, 6]


def test_the_interval_is_students():
    assert mean_figure("", np.array([1.0, 2, 3])).interval == pytest.approx((-0.484, 4.484), 1e-3)


@pytest.mark.parametrize("model", ["occupancy", "pace", "activity"])
def test_each_shipped_model_has_the_state_that_is_cleared(model):
    def filled(bundle):
        """How many of the state's tensors hold something after a hop."""
        manifest = bundle.manifest
        x = np.full((2, manifest.hop, len(manifest.features)), 500, np.float32)
        state = bundle.run(x, bundle.zero_state(2)).state
        return np.full(2, sum(rows.any() for rows in state))

    kept, lstm, everything = state_figures(load_bundle(model), filled, "", {"hop": 0})
    assert (lstm.value, everything.value) == (-3, -kept.value)
