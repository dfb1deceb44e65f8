import msgspec
import numpy as np
import pytest
import torch

from sensegate.core.events import Event
from sensegate.core.samples import Samples
from sensegate.model.bundle import load_bundle
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.occupancy import (
    augment,
    examples,
    figures,
    training,
    trials,
)
from sensegate_export.shipped.occupancy.drills import DRILLS
from sensegate_export.shipped.occupancy.front import Baselines
from sensegate_export.shipped.occupancy.habits import Habits
from sensegate_export.shipped.occupancy.rooms import CO2, HUMIDITY, LIGHT, ROOMS, read_rooms
from sensegate_export.shipped.occupancy.simulation import DAY, simulate
from sensegate_export.training.lanes import Series


def describe(x, cuts=()):
    front = Baselines()
    state, parts = front.zero_state(1), []
    for part in np.split(np.asarray(x, np.float32), cuts):
        z, *state = front(torch.tensor(part)[None], *state)
        parts.append(z[0].numpy())
    return np.concatenate(parts)


def room(name, light, labels):
    samples = Samples({"light": light}, t=60.0 * np.arange(len(light)))
    return Recording(name, name, samples, np.array(labels, float))


def test_the_front_end_does_not_depend_on_how_steps_are_cut():
    x, _ = simulate(np.random.default_rng(0), 200)
    x[50:90, LIGHT] = x[:120, CO2] = np.nan
    np.testing.assert_allclose(describe(x, [1, 2, 70, 121]), describe(x), atol=1e-5)


def test_the_front_end_ignores_how_warm_and_damp_a_room_usually_is():
    x, _ = simulate(np.random.default_rng(1), 200)
    np.testing.assert_allclose(describe(x + np.array([7, -10, 0, 0, 0])), describe(x), atol=0.01)


def test_the_front_end_stays_bounded_at_the_limits_of_each_channel():
    extremes = np.array([[-40, 0, 0, 100, 0], [60, 100, 200_000, 40_000, 1], [np.nan] * 5])
    z = describe(extremes[np.random.default_rng(0).integers(3, size=300)])
    assert np.abs(z).max() < 10


def test_a_room_learns_which_of_its_light_levels_goes_with_stale_air():
    def evidence(used_lux, idle_lux):
        """What the front end says of 30 lux in fresh air, after two days."""
        hour = np.arange(2 * DAY) // 60 % 24
        used, idle = (hour >= 8) & (hour < 12), (hour >= 14) & (hour < 18)
        x = np.full((2 * DAY, 5), np.nan)
        x[:, LIGHT], x[:, CO2] = used_lux * used + idle_lux * idle, 420 + 400 * used
        x[-1, LIGHT] = 30
        return describe(x)[-1, -Habits.width]

    assert evidence(used_lux=30, idle_lux=300) > 1 > 0 > evidence(used_lux=300, idle_lux=30)


def test_simulated_people_raise_co2_and_light():
    rng = np.random.default_rng(0)
    x, labels = map(np.concatenate, zip(*(simulate(rng, DAY) for _ in range(40)), strict=True))
    assert 0.15 < labels.mean() < 0.4
    assert np.median(x[labels == 1, CO2]) > np.median(x[labels == 0, CO2]) + 50
    assert np.median(x[labels == 1, LIGHT]) > 2 * np.median(x[labels == 0, LIGHT])
    assert 0 < x[:, HUMIDITY].min() < x[:, HUMIDITY].max() < 100


def test_augmented_reports_never_come_from_the_future():
    rng = np.random.default_rng(0)
    x = np.tile(1000.0 * np.arange(1, 61)[:, None], 5)
    assert not any((augment.report(rng, x) > x + 1)[:, :CO2].any() for _ in range(200))


def test_stray_co2_is_mostly_for_rooms_whose_light_tells():
    rng, labels = np.random.default_rng(0), np.repeat([0.0, 1.0], 50)
    dark = np.tile([21.0, 40, 0, 500, 0], (100, 1))
    lit = dark + np.outer(labels, [0, 0, 300, 0, 0])
    darks, lits = ([augment.mislead(rng, x, labels) for _ in range(100)] for x in (dark, lit))
    strays = [sum(x[:, CO2].max() > 500 for x in drawn) for drawn in (darks, lits)]
    assert strays[0] < 15 < 30 < strays[1]


def test_thinning_keeps_every_occupied_step_and_the_weight_of_the_empty_ones():
    labels = (np.arange(200 * DAY) % DAY < 100) * 1.0
    whole = Series(labels[:, None], labels, np.ones(len(labels)))
    thin = examples._thinned(np.random.default_rng(0), whole, lux=0 * labels)
    assert len(thin.x) < len(labels) / 2
    assert thin.labels.sum() == labels.sum()
    assert thin.weights.sum() == pytest.approx(len(labels), rel=0.05)


def test_a_dwell_and_the_wait_for_a_report_count_against_the_model():
    manifest = load_bundle("occupancy").manifest
    slow = msgspec.structs.replace(manifest, detector={"on_dwell_s": 120, "off_dwell_s": 0})
    said = [("vacant", 0), ("occupied", 60), ("vacant", 360)]
    events = [Event(event_type, "p", "d", t, "m") for event_type, t in said]
    recording = room("a", [0] * 9, [0, 0, 1, 1, 1, 1, 0, 0, np.nan])
    outcome = trials.judge(recording, *trials.decisions(slow, events, np.arange(0, 600, 120)))
    assert outcome == trials.Outcome(accuracy=0.75, balanced_accuracy=0.75, flapping=1.0)


def test_a_left_out_room_has_no_say_in_its_baseline(monkeypatch):
    monkeypatch.setattr(figures, "SETUPS", {"light": trials.SETUPS["light_only"]})
    labels = [0] * 6 + [1] * 4
    bright = room("bright", [100] * 6 + [450] * 4, labels)
    rooms = {"bright": [bright], "dim": [room("dim", [0] * 6 + [26] * 4, labels)]}
    folds = {name: {"light": trials.Outcome(1, 1, 1)} for name in rooms}
    assert figures.fold_scores(rooms, folds)["baseline.light.dim"] == 0.5


def test_the_uci_tests_are_not_among_the_training_rooms(data):
    rooms = read_rooms(data)
    assert tuple(rooms) == ROOMS
    assert [recording.name for recording in rooms["uci-office"]] == ["train"]


def test_no_fold_trains_on_the_room_that_judges_it(monkeypatch):
    monkeypatch.setattr(training, "tune", lambda _, pool, _schedule: set(pool.real))
    folds = training.tune_without_each(None, training.Pool([], dict.fromkeys("abc"), []))
    assert dict(folds) == {"a": {"b", "c"}, "b": {"a", "c"}, "c": {"a", "b"}}


@pytest.mark.parametrize("drill", DRILLS)
def test_a_drill_has_a_label_for_each_step_and_leaves_out_some_sensor(drill):
    x, labels = drill(np.random.default_rng(0))
    assert len(x) == len(labels) > 100
    assert set(labels) <= {0, 1}
    assert 0 < np.isnan(x).all(axis=0).sum() < 5


def test_training_is_seeded_and_leaves_the_pretrained_network_alone(monkeypatch):
    for count in ("_EXAMPLES", "_SIMULATED", "_VARIATIONS"):
        monkeypatch.setattr(training, count, 4)
    monkeypatch.setattr(examples, "_STEPS", 96)
    monkeypatch.setattr(examples, "_COLD_STARTS", {48: 1})
    monkeypatch.setattr(examples, "DRILLS", {})
    brief = msgspec.structs.replace(training.TUNING, epochs=1)
    rooms = {"a": [simulate(np.random.default_rng(0), 300)]}
    pretrained = training.pretrain(brief)
    first, second = (training.tune(pretrained, training.draw_pool(rooms), brief) for _ in range(2))
    assert torch.equal(first.lstm.weight_ih_l0, second.lstm.weight_ih_l0)
    assert torch.equal(pretrained.lstm.weight_ih_l0, training.pretrain(brief).lstm.weight_ih_l0)
    assert not torch.equal(first.lstm.weight_ih_l0, pretrained.lstm.weight_ih_l0)
