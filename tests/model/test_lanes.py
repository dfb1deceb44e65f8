"""A long stream that is run in lanes gets the answers of a run from its start."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensegate import load_bundle
from sensegate.model.hops import Batch, run_hops
from sensegate.model.lanes import LANE_HOPS, run_in_lanes
from tests.lstm_toy import lstm_toy
from tests.toy import toy

MODELS = {
    "forgets slowly": lambda: load_bundle("fall"),
    "forgets fast": lstm_toy,
    "never forgets": lambda: toy(running_sum=True),
}


def long_batch(bundle, hops):
    manifest, random = bundle.manifest, np.random.default_rng(0)
    shape = len(hops), hops[0] * manifest.hop, len(manifest.features)
    state = [rows + np.float32(0.1) for rows in bundle.zero_state(len(hops))]
    return Batch(random.normal(3, 4, shape).astype(np.float32), hops, state)


@pytest.mark.parametrize("model", MODELS)
def test_the_answers_and_the_last_state_are_those_of_one_run(model):
    bundle = MODELS[model]()
    batch = long_batch(bundle, [7 * LANE_HOPS + 5, 2 * LANE_HOPS, 3])
    found, wanted = run_in_lanes(bundle, batch), run_hops(bundle, batch)
    for row, hops in enumerate(batch.hops):
        steps = hops * bundle.manifest.hop
        assert_allclose(found.y[row, :steps], wanted.y[row, :steps], atol=1e-5)
        if bundle.manifest.attention:
            assert_allclose(found.attention[row, :hops], wanted.attention[row, :hops], atol=1e-5)
    for one, other in zip(found.state, wanted.state, strict=True):
        assert_allclose(one, other, atol=1e-4)


def test_the_fall_model_forgets_soon_enough_to_save_most_calls(monkeypatch):
    bundle, calls = load_bundle("fall"), []
    run = bundle.run
    monkeypatch.setattr(bundle, "run", lambda x, state: calls.append(len(x)) or run(x, state))
    run_in_lanes(bundle, long_batch(bundle, [16 * LANE_HOPS]))
    assert len(calls) <= 3 * LANE_HOPS
