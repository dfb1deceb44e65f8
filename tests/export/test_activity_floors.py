"""The shipped model, through the engine, on people that it was not trained on."""

import numpy as np
import pytest

from sensegate import Samples
from sensegate.core.playback import play
from sensegate.model.bundle import SHIPPED, load_bundle
from sensegate_export.datasets.motionsense import CLASSES, read_motionsense
from sensegate_export.shipped.activity.figures import (
    join,
    macro_f1,
    play_streams,
    slowed,
    turned,
    vary,
)
from sensegate_export.shipped.activity.people import TEST

ACTIVITY = load_bundle("activity")


@pytest.fixture(scope="module")
def people(data):
    return join(read_motionsense(data, TEST))


def test_macro_f1_is_on_target_and_as_stored(people):
    f1 = macro_f1(people, play_streams(ACTIVITY, people))
    assert f1 >= 0.92
    assert f1 == pytest.approx(ACTIVITY.manifest.scores["macro_f1_unseen_people"], abs=0.005)


def test_a_slow_phone_that_is_turned_in_the_pocket(people):
    varied = vary(vary(people, turned), slowed)
    assert macro_f1(varied, play_streams(ACTIVITY, varied)) >= 0.9


def test_the_sign_convention_makes_no_difference(people):
    ios = type(people["4"])(*(column[:6000] for column in people["4"]))
    played = play_streams(ACTIVITY, {"ios": ios, "android": ios._replace(xyz=-ios.xyz)})
    np.testing.assert_allclose(played["android"].y, played["ios"].y, atol=1e-4)


def test_a_bumpy_ride_is_sitting_and_stays_so(people):
    _, xyz, labels = people["8"]
    walk, seat = (xyz[labels == CLASSES.index(name)][500:1500] for name in ("walking", "sitting"))
    ride = seat.mean(axis=0) + np.random.default_rng(0).normal(0, 1.0, (3000, 3))
    day = Samples(dict(zip("xyz", np.vstack((walk, ride, seat)).T, strict=True)), rate_hz=50)
    events = play(ACTIVITY, {"d": day})["d"].events
    assert [event.details["activity"] for event in events] == ["walking", "sitting"]


def test_the_bundle_is_small_and_carries_its_card():
    assert (SHIPPED / "activity.onnx").stat().st_size < 1_000_000
    assert "MotionSense" in ACTIVITY.manifest.credit[0]
    assert set(ACTIVITY.manifest.card) == {"data", "split", "scores", "limits"}
