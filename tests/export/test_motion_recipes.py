"""What the pace and activity networks and their training data must keep true."""

import numpy as np
import pytest
import torch

from sensegate_export.datasets.motionsense import CLASSES, read_motionsense
from sensegate_export.shipped.activity.augment import stitch
from sensegate_export.shipped.activity.network import activity_network
from sensegate_export.shipped.pace.augment import SPEED, augmented_run
from sensegate_export.shipped.pace.network import PaceNetwork

RUN = np.array([172, 3.0, np.nan, 150, 40]) * np.random.default_rng(0).normal(1, 0.02, (900, 5))
WALK = np.random.default_rng(0).normal([0, 9.8, 0], 3, (120, 3))


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (PaceNetwork, np.where(np.outer(np.arange(120) > 60, np.eye(5)[SPEED]), np.nan, RUN[:120])),
        (activity_network, WALK),
    ],
)
@torch.no_grad()
def test_training_chunks_and_live_hops_give_the_same_answers(make, steps):
    torch.manual_seed(0)
    network, x = make().eval(), torch.tensor(steps, dtype=torch.float32)[None]
    state, parts = network.zero_state(1), []
    whole = network(x, *state)[0]
    for hop in x.split(7, dim=1):
        y, _, *state = network(hop, *state)
        parts.append(y)
    torch.testing.assert_close(torch.cat(parts, dim=1), whole, atol=1e-4, rtol=0)


def test_a_speed_is_a_label_only_where_it_is_hidden():
    for seed in range(10):
        x, labels, _ = augmented_run(RUN, np.random.default_rng(seed))
        labelled = np.isfinite(labels)
        assert labelled.any()
        assert np.isnan(x[labelled, SPEED]).all()


def test_stitched_steps_keep_their_labels(data):
    x, labels, _ = stitch(read_motionsense(data, ["1"]), 20_000, np.random.default_rng(0))
    stir = {name: np.linalg.norm(x[labels == i], axis=1).std() for i, name in enumerate(CLASSES)}
    assert max(stir["sitting"], stir["standing"]) < 0.5 < stir["walking"] < stir["jogging"]
