"""A quick set of the histories that `python -m benchmarks.links` runs by the thousand."""

import pytest

from tests import link_histories


@pytest.mark.parametrize("seed", range(0, 100, 2))
def test_a_gateway_over_a_bad_link_with_pauses_and_crashes(tmp_path, seed):
    link_histories.check_gateway(seed, tmp_path)


@pytest.mark.parametrize("seed", range(1, 100, 2))
def test_a_partition_over_a_bad_link_with_pauses_and_crashes(seed):
    link_histories.check_partition(seed)


def test_the_quick_set_has_every_trouble_and_both_outages():
    stories = [link_histories.history(seed) for seed in range(100)]
    assert len({name for story in stories for name in story.troubles}) == 10
    assert {crashes for story in stories for _, _, crashes in story.outages} == {True, False}
