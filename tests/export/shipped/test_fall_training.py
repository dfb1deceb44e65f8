"""The parts of the fall recipe whose faults a trained model would hide."""

import logging

import numpy as np
import pytest
import torch

from sensegate import Samples, load_bundle
from sensegate_export.datasets.impacts import impact_labels
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.fall import building, people
from sensegate_export.shipped.fall.life import Life
from sensegate_export.shipped.fall.muon import Muon
from sensegate_export.shipped.fall.network import FallNetwork
from sensegate_export.shipped.fall.people import Source
from sensegate_export.shipped.fall.streams import STEPS, Stream, Streams
from sensegate_export.shipped.fall.targets import targets_of
from sensegate_export.shipped.fall.timing import EARLIEST, HOP, LATEST, LOOKAHEAD, MOMENT


def trial(blow_g):
    z = np.full(1000, 9.8)
    z[496:504] *= blow_g
    samples = Samples({"x": z * 0, "y": z * 0, "z": z}, t=0.0, rate_hz=50)
    if blow_g > 1:
        return Recording("trial", "S01", samples, impact_labels(samples), "fall")
    return Recording("trial", "S01", samples, np.zeros(len(z)), "standing")


def walk(seconds=45, bounce_g=0.8):
    z = 9.8 * (1 + bounce_g * np.sin(np.arange(seconds * 25) / 2))
    samples = Samples({"x": z * 0, "y": z * 0, "z": z}, t=0.0, rate_hz=25)
    return Recording("walk", "S01", samples, np.zeros(len(z)), "walking")


def fallen_at(step):
    x = np.tile([0, 0, 9.8], (STEPS, 1))
    x[step] *= 4
    return x


SETS = {Source("fallalld", place): [trial(5), trial(1)] for place in ("wrist", "neck")}


@pytest.fixture(scope="module")
def drawn():
    streams, rng = Streams(SETS), np.random.default_rng(0)
    return [streams.draw(rng) for _ in range(80)]


def test_labels_stay_on_the_impact_through_every_variation(drawn):
    around = [one.x[at - 3 : at + 4] for one in drawn for at in one.impacts if at > 3]
    blows = [np.linalg.norm(x, axis=1).max() for x in around if np.isfinite(x).all()]
    assert len(blows) > 20
    assert min(blows) > 15


def test_streams_have_holes_and_ends(drawn):
    absent = np.isnan([one.x[:, 0] for one in drawn])
    assert 0.2 < absent[:, :-LOOKAHEAD].any(axis=1).mean() < 0.6
    assert 0.15 < absent[:, -LOOKAHEAD:].all(axis=1).mean() < 0.5


def test_a_miss_costs_little_while_there_is_time_and_in_full_when_the_stream_ends():
    x = fallen_at(99)
    fallen, weight, _ = targets_of(Stream(x, [99], [], wrist=True))
    assert fallen.sum() == (LATEST - EARLIEST) // MOMENT + 1
    costs = weight[fallen == 1]
    assert costs[0] < 0.2 and costs[-1] == 1 and (np.diff(costs) >= 0).all()
    x[105:] = np.nan
    assert targets_of(Stream(x, [99], [], wrist=True)).weight[(105 + LOOKAHEAD) // MOMENT - 1] == 1


def test_a_soft_fall_and_one_with_recovery_are_still_falls_but_cost_less_to_miss():
    hard, soft, recovered = fallen_at(99), fallen_at(99), fallen_at(99)
    soft[99] /= 2.5
    recovered[160:] *= 1 + 0.4 * np.sin(np.arange(STEPS - 160))[:, None]
    full, *lesser = (targets_of(Stream(x, [99], [], wrist=True)) for x in (hard, soft, recovered))
    due = full.fallen == 1
    for targets in lesser:
        assert (targets.fallen == full.fallen).all()
        assert 0.3 < targets.weight[due].sum() / full.weight[due].sum() < 0.6


def test_ordinary_life_favours_the_stretches_that_fooled_the_network():
    still, brief = walk(bounce_g=0), walk(seconds=20)
    sets = {Source(name): [walk(), still, brief] for name in ("wisdm", "exam", "pebble", "dsads")}
    life, rng = Life(sets), np.random.default_rng(0)
    before = np.bincount(life.choose(500, rng))
    assert len(before) == len(sets)
    assert {life.stream(0, rng).x.shape for _ in range(30)} == {(STEPS, 3)}
    life.note_peaks([3], np.array([5.0]))
    assert life.choose(500, rng).count(3) > 3 * before[3]


@pytest.mark.parametrize("shape", [(3, 8), (8, 3)])
def test_muon_steps_about_as_far_along_a_weak_gradient_as_along_a_strong_one(shape):
    matrix = torch.zeros(shape, requires_grad=True)
    matrix.grad = torch.zeros(shape)
    matrix.grad[:3, :3] = torch.diag(torch.tensor([50.0, 1.0, -5.0]))
    Muon([matrix], weight_decay=0).step(learning_rate=1)
    downhill = -matrix.detach().diagonal() * matrix.grad.diagonal().sign()
    assert 0 < downhill.max() < 2 * downhill.min()


def test_training_chunks_and_engine_hops_give_the_same_answers(drawn):
    network = FallNetwork().eval()
    x = torch.tensor(drawn[0].x[None], dtype=torch.float32)
    x[:, 33:61] = torch.nan
    state, parts = network.zero_state(1), []
    for hop in x.split(HOP, dim=1):
        y, _, *state = network(hop, *state)
        parts.append(y)
    torch.testing.assert_close(torch.cat(parts, dim=1), network(x, *network.zero_state(1))[0])


def test_the_recipe_builds_the_shipped_design_without_learning_from_test_people(
    tmp_path, monkeypatch
):
    steps = []

    def read(data, dataset, part, placement="wrist"):
        steps.append(part)
        return [trial(5)] * (dataset in people.FALL_SETS) + [walk()] * (dataset != "erciyes")

    def train(streams, life, updates, train=building.training.train):
        steps.append("training")
        return train(streams, life, updates)

    monkeypatch.setattr(people, "read_part", read)
    monkeypatch.setattr(building, "read_part", read)
    monkeypatch.setattr(building.training, "train", train)
    # With pytest's handler on this logger, PyTorch describes every node that it traces.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
    built = load_bundle(building.build(tmp_path, tmp_path / "fall.onnx", updates=2))
    shipped = load_bundle("fall")
    assert set(steps[: steps.index("training")]) == {"train"}
    assert built.state_shapes == shipped.state_shapes
    assert set(built.metadata) == set(shipped.metadata)
    for field in ("features", "max_gap_s", "hop", "window", "lookahead", "detector", "card"):
        assert getattr(built.manifest, field) == getattr(shipped.manifest, field)
    assert set(built.manifest.scores) == set(shipped.manifest.scores)
