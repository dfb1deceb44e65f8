import numpy as np
import pytest
import torch

from sensegate.core.samples import Samples
from sensegate_export.papers.jin_wu.fitting import HALF, fit_line, train
from sensegate_export.papers.jin_wu.networks import NETWORKS, PaperNetwork, SelfAttention
from sensegate_export.papers.jin_wu.profile import BINS, KILOMETRES, average_profile, binned
from sensegate_export.papers.jin_wu.report import first_profile


def run(speed_at, cadence=180.0):
    distance = np.arange(2.5, 5400, 5)
    speed = speed_at(distance) + np.zeros_like(distance)
    channels = {"distance": distance, "speed": speed, "cadence": np.full(len(speed), cadence)}
    return Samples(channels, t=0.0, rate_hz=1.0)


def test_bins_hold_pace_stride_and_cadence_of_the_first_5_km():
    bins = binned(run(lambda m: np.select([m < 50, m < 100, m < 5000], [0.0, 3.0, 4.0], 9.0)))
    assert bins.shape == (3, BINS)
    assert np.isnan(bins[:, 0]).all()
    assert bins[:, 1] == pytest.approx([1000 / 3, 1.0, 180])
    assert bins[:, -1] == pytest.approx([250, 4 / 3, 180])


def test_runs_are_averaged_and_divided_by_the_mean():
    slowing = run(lambda m: 1000 / (200 + m / 25))
    pace = average_profile([slowing, run(lambda m: 1000 / 300)])["pace"]
    km = KILOMETRES[15:-15] + 0.025  # a filter of even length moves every curve by half a bin
    assert pace[15:-15] == pytest.approx((250 + 20 * km) / 300, abs=1e-4)


def test_missing_bins_come_from_other_runs_or_their_neighbours():
    runs = [run(lambda m, end=end: 3.0 * ((m < 1000) | (m > end))) for end in (1200, 2000)]
    for curve in average_profile(runs).values():
        assert curve == pytest.approx(np.ones(BINS))


def test_attention_is_equations_1_and_2():
    torch.manual_seed(0)
    layer, a = SelfAttention(4), torch.randn(1, 6, 4)
    query, key, value = (
        a[0].numpy() @ w.T for w in np.split(layer.projections.weight.data.numpy(), 3)
    )
    weights = np.exp(query @ key.T)
    expected = weights / weights.sum(axis=1, keepdims=True) @ value
    assert layer(a)[0].detach().numpy() == pytest.approx(expected, abs=1e-5)


def test_the_line_sees_the_test_half_only_when_fine_tuned():
    x = np.linspace(0.9, 1.1, BINS)
    fit = fit_line(x, np.where(np.arange(BINS) < HALF, 2 - x, 3 - x))
    assert fit.trained == pytest.approx(2 - x)
    assert fit.fine_tuned == pytest.approx(3 - x)


@pytest.fixture(scope="module")
def profile(data):
    return first_profile(data)


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_learns_pace_from_real_strides(profile, name):
    stride, pace = profile["stride"][:HALF], profile["pace"][:HALF]
    torch.manual_seed(0)
    network = PaperNetwork(name, stride)
    train(network, stride, pace, 400, name)
    fitted = network(torch.tensor(stride).float().view(5, 10, 1)).detach().numpy().ravel()
    assert np.mean((fitted - pace) ** 2) < 0.25 * pace.var()
