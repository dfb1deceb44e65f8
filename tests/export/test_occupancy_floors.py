"""The shipped model, through the engine: floors on real rooms, and sense in made-up ones."""

from itertools import combinations

import numpy as np
import pytest

from sensegate.core.playback import play
from sensegate.core.samples import Samples
from sensegate.model.bundle import SHIPPED, load_bundle
from sensegate_export.datasets.rooms import read_uci_occupancy
from sensegate_export.shipped.occupancy.figures import uci_figures
from sensegate_export.shipped.occupancy.rooms import CHANNELS
from sensegate_export.shipped.occupancy.trials import SETUPS, Setup, try_room

START = 1_798_200_000.0


@pytest.fixture(scope="module")
def bundle():
    return load_bundle("occupancy")


def changes(bundle, minute, **channels):
    """Each event's type and minute."""
    channels = {name: np.broadcast_to(values, minute.shape) for name, values in channels.items()}
    events = play(bundle, {"room": Samples(channels, t=START + 60 * minute)})["room"].events
    return [(event.event_type, (event.t - START) / 60) for event in events]


def visit(minute, comes, goes, rise_ppm=500):
    """Whether someone is in, and the CO2 that they add at two air changes an hour."""

    def since(start):
        return 1 - np.exp(-(minute - start).clip(min=0) / 30)

    return (minute >= comes) & (minute < goes), rise_ppm * (since(comes) - since(goes))


def test_the_uci_tests_keep_their_floors_and_match_the_stored_scores(data, bundle):
    measured = {key: figure.value for key, figure in uci_figures(data, bundle).items()}
    assert measured["uci_test1.accuracy"] > 0.965
    assert measured["uci_test2.accuracy"] > 0.92  # short of its target; see the model's card
    assert measured == pytest.approx(
        {key: bundle.manifest.scores[key] for key in measured}, abs=5e-3
    )


def test_the_build_found_it_better_than_a_threshold_in_unseen_rooms(bundle):
    scores = bundle.manifest.scores
    for setup, floor in (("light", 0.865), ("no_light", 0.79)):
        key = f"{setup}.balanced_accuracy"
        assert scores[key] > max(floor, scores[f"baseline.{key}"])
        assert scores[f"{setup}.flapping"] <= 2


def test_each_subset_of_sensors_keeps_its_floor_on_unseen_days(data, bundle):
    subsets = [subset for n in (1, 2, 3, 4) for subset in combinations(CHANNELS[:4], n)]
    setups = {"+".join(subset): Setup("", subset, subset[0]) for subset in subsets}
    del setups["humidity"]  # alone, it is no better than chance
    setups["slow"] = SETUPS["slow"]
    outcomes = try_room(bundle, [read_uci_occupancy(data)["test1"]], setups)
    for key, outcome in outcomes.items():
        given = setups[key].channels
        floor = 0.96 if "light" in given else 0.92 if "co2" in given else 0.79
        assert outcome.balanced_accuracy > floor, key
        assert outcome.flapping <= 2, key


@pytest.mark.parametrize("every_s", [10, 60, 600])
@pytest.mark.parametrize(("lux", "empty_ppm"), [(26, 410), (450, 450), (1500, 700)])
def test_a_visit_is_one_pair_of_events_whatever_the_levels_and_rate(
    bundle, every_s, lux, empty_ppm
):
    minute = np.arange(0, 420, every_s / 60)
    inside, breath = visit(minute, 120, 300)
    found = changes(bundle, minute, light=lux * inside, co2=empty_ppm + breath)
    assert [event for event, _ in found] == ["vacant", "occupied", "vacant"]
    assert 120 <= found[1][1] <= 122
    assert 300 <= found[2][1] <= 330


@pytest.mark.parametrize(("light", "vacant_by"), [({}, 645), ({"light": 0}, 660)])
def test_someone_asleep_in_the_dark_is_found(bundle, light, vacant_by):
    minute = np.arange(800.0)
    found = changes(bundle, minute, co2=450 + visit(minute, 120, 600, 900)[1], **light)
    assert [event for event, _ in found] == ["vacant", "occupied", "vacant"]
    assert 120 <= found[1][1] <= 130
    assert 600 <= found[2][1] <= vacant_by


def test_daylight_alone_is_nobody_once_a_dawn_has_been_seen(bundle):
    minute = np.arange(0, 3 * 1440.0, 5)
    daylight = 500 * np.sin((minute / 1440 - 0.25) * 2 * np.pi).clip(min=0)
    co2 = np.random.default_rng(0).normal(430, 4, len(minute))
    event, at = changes(bundle, minute, light=daylight, co2=co2)[-1]
    assert event == "vacant"
    assert at < 420  # the first sun rises at 360


def test_a_cold_start_in_a_full_room_says_so_at_once(bundle):
    minute = np.arange(120.0)
    co2 = np.random.default_rng(0).normal(950, 8, len(minute))
    assert changes(bundle, minute, light=450, co2=co2) == [("occupied", 0)]


def empty_room(minute):
    return np.random.default_rng(0).normal(450, 4, len(minute))


def warm_up(co2, start):
    co2[start : start + 5] = 0
    co2[start + 5 : start + 8] *= (0.4, 0.7, 0.9)


def spike(co2, start):
    co2[start] += 1500


def recalibrate(co2, start):
    co2[start:] += 120


def drop_out(co2, start):
    co2[start : start + 200] = np.nan


@pytest.mark.parametrize("others", [{"temperature": 21.0}, {"temperature": 21.0, "light": 0.0}])
@pytest.mark.parametrize(
    ("trouble", "start"),
    [(warm_up, 0), (warm_up, 300), (spike, 300), (recalibrate, 300), (drop_out, 300)],
)
def test_a_co2_sensors_troubles_are_nobody(bundle, trouble, start, others):
    minute = np.arange(700.0)
    trouble(co2 := empty_room(minute), start)
    assert "occupied" not in dict(changes(bundle, minute, co2=co2, **others))


def test_motion_is_someone_at_once_and_the_air_shows_that_they_sit_on(bundle):
    minute = np.arange(600.0)
    motion = np.isin(minute, [200, 201, 203, 398, 400]) * 1.0
    co2 = empty_room(minute) + visit(minute, 200, 400)[1]
    found = changes(bundle, minute, motion=motion, co2=co2)
    assert [event for event, _ in found] == ["vacant", "occupied", "vacant"]
    assert found[1][1] <= 201
    assert 400 <= found[2][1] <= 440


def test_the_bundle_is_small_and_carries_its_card(bundle):
    assert (SHIPPED / "occupancy.onnx").stat().st_size < 1_000_000
    assert len(bundle.manifest.credit) == 4
    assert set(bundle.manifest.card) == {"data", "split", "limits"}
