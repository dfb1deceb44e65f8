"""The shipped fall model, through the engine, on real people it never trained on."""

import numpy as np
import pytest

from sensegate import Samples, load_bundle
from sensegate.core.playback import play
from sensegate_export.datasets.fallalld import read_fallalld
from sensegate_export.datasets.umafall import read_umafall
from sensegate_export.shipped.fall import help_calls, trials
from sensegate_export.shipped.fall.corrections import Wearer, repeat
from sensegate_export.shipped.fall.memory import carried_state
from sensegate_export.shipped.fall.people import PEOPLE, read_part
from sensegate_export.shipped.fall.scoring import Group


@pytest.fixture(scope="module")
def bundle():
    return load_bundle("fall")


@pytest.fixture(scope="module")
def staged(data):
    return trials.trials_of(read_fallalld(data, ["S03", "S09"]))


@pytest.fixture(scope="module")
def falls(staged):
    return [trials.cropped(fall, 6, 10) for fall in trials.falls_of(staged)]


@pytest.fixture(scope="module")
def life(data):
    return trials.trials_of(read_part(data, "exam", "test") + read_part(data, "wisdm", "test"))


def test_nobody_is_in_two_parts():
    for parts in PEOPLE.values():
        everyone = [person for part in parts.values() for person in part]
        assert len(everyone) == len(set(everyone))


def test_falls_are_found_once_and_in_time(bundle, falls):
    tally = trials.tally_model(bundle, falls, chunk_s=0.1)
    assert tally.recall >= 0.85
    assert tally.false_alarms <= 1
    assert np.median(tally.delays_s) <= 3.2
    assert max(tally.delays_s) <= 10


def test_falls_of_another_laboratory_and_sensor(bundle, data):
    assert trials.tally_model(bundle, trials.trials_of(read_umafall(data))).f1 >= 0.92


def test_false_alarms_on_wrists_that_clip(bundle, life):
    assert trials.tally_model(bundle, life).per_hour <= 0.25


def test_false_alarms_and_calls_on_ordinary_full_range_wrists(bundle, data):
    recordings = read_part(data, "dsads", "test") + read_part(data, "pebble", "test")
    ordinary = [*filter(trials.is_ordinary, trials.trials_of(recordings))]
    group = Group(ordinary, trials.play_trials(bundle, ordinary))
    assert group.tally.per_hour <= 0.5
    assert group.count("needs_help") / group.tally.hours <= 0.15


@pytest.mark.parametrize(
    ("dataset", "placement", "floor"),
    [
        ("fallalld", "neck", 0.9),
        ("erciyes", "waist", 0.9),
        ("erciyes", "chest", 0.8),
        ("erciyes", "thigh", 0.8),
    ],
)
def test_falls_from_the_body(bundle, data, dataset, placement, floor):
    falls = trials.falls_of(trials.trials_of(read_part(data, dataset, "test", placement)))
    assert trials.tally_model(bundle, falls, placement=placement).recall >= floor


@pytest.mark.parametrize("aftermath", [help_calls.lying_still, help_calls.struggling])
def test_those_who_stay_down_get_help(bundle, falls, aftermath):
    down = help_calls.staying_down(falls, aftermath)
    assert help_calls.helped(bundle, down) >= 0.85 * len(down)


@pytest.mark.parametrize(
    ("change", "floor"),
    [
        (lambda fall: trials.degraded(fall, 20, 4), 0.8),
        (lambda fall: trials.cropped(fall, 2, 5), 0.75),
        (lambda fall: trials.cropped(fall, 6, 0.3), 0.8),
    ],
    ids=["cheap sensor", "young stream", "watch breaks"],
)
def test_falls_under_hardship(bundle, falls, change, floor):
    assert trials.tally_model(bundle, [change(fall) for fall in falls]).recall >= floor


def test_starting_or_stopping_in_mid_movement_is_no_fall(bundle, staged):
    clapping_walking_jogging = ("A002", "A020", "A022", "A024", "A025")
    cuts = [
        trial.having(trial.samples[start : start + 1300])
        for trial in staged
        if trial.recording.activity in clapping_walking_jogging
        for start in range(1000, 3000, 310)
    ]
    assert len(cuts) > 200
    assert trials.tally_model(bundle, cuts).false_alarms == 0


def test_mounting_and_sign_change_nothing(bundle, falls):
    samples = falls[0].samples
    mirror = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    mirror *= -np.linalg.det(mirror)
    turned = Samples(dict(zip("xyz", (samples.values @ mirror).T, strict=True)), t=samples.t)
    played = play(bundle, {"as worn": samples, "turned": turned})
    assert played["as worn"].y.max() > 0.5
    np.testing.assert_allclose(played["turned"].y, played["as worn"].y, atol=1e-4)


def test_attention_points_at_the_impact(bundle, falls):
    events = [event for one in trials.play_trials(bundle, falls) for event in one.events]
    offsets_s = [e.details["attention_t"][0] - e.t for e in events if e.event_type == "fall"]
    assert np.mean(np.abs(offsets_s) < 1) > 0.8


def test_hours_of_state_change_nothing(bundle, life, falls):
    found, change = carried_state(bundle, life[0], falls)
    assert found.value == pytest.approx(found.baseline_value, abs=0.03)
    assert change.value < 0.03


def test_five_corrections_halve_a_habit_and_spare_the_falls(bundle, staged, falls):
    others = [trials.Trial(one.recording, 10.0) for one in trials.others_of(staged)]
    others = [trials.cropped(one, 5, 9) for one in others]
    peaks = [played.y.max() for played in trials.play_trials(bundle, others)]
    rng = np.random.default_rng(0)
    habit = [repeat(others[np.argmax(peaks)].samples, rng) for _ in range(40)]
    taught, untaught = Wearer(bundle, corrects=True), Wearer(bundle)
    for samples in habit:
        taught.wear(samples)
        untaught.wear(samples)
    assert untaught.repeated() >= 6
    assert taught.repeated() <= untaught.repeated() / 2
    found, possible = (sum(one.wear(fall.samples) for fall in falls) for one in (taught, untaught))
    assert possible - found <= 0.02 * len(falls)
