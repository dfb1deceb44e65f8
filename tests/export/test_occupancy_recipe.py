import msgspec
import numpy as np
import torch

from sensegate.core.events import Event
from sensegate.core.samples import Samples
from sensegate.model.bundle import load_bundle
from sensegate_export.datasets.recording import Recording
from sensegate_export.shipped.occupancy import augment, building, figures, training, trials
from sensegate_export.shipped.occupancy.front import Baselines
from sensegate_export.shipped.occupancy.rooms import CO2, HUMIDITY, LIGHT, ROOMS, read_rooms
from sensegate_export.shipped.occupancy.simulation import DAY, simulate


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
    np.testing.assert_allclose(describe(x + np.array([7, -10, 0, 0])), describe(x), atol=0.01)


def test_the_front_end_stays_bounded_at_the_limits_of_each_channel():
    extremes = np.array([[-40, 0, 0, 100], [60, 100, 200_000, 40_000], [np.nan] * 4])
    z = describe(extremes[np.random.default_rng(0).integers(3, size=300)])
    assert np.abs(z).max() < 10


def test_simulated_people_raise_co2_and_light():
    rng = np.random.default_rng(0)
    x, labels = map(np.concatenate, zip(*(simulate(rng, DAY) for _ in range(40)), strict=True))
    assert 0.15 < labels.mean() < 0.4
    assert np.median(x[labels == 1, CO2]) > np.median(x[labels == 0, CO2]) + 50
    assert np.median(x[labels == 1, LIGHT]) > 2 * np.median(x[labels == 0, LIGHT])
    assert 0 < x[:, HUMIDITY].min() < x[:, HUMIDITY].max() < 100


def test_augmented_reports_never_come_from_the_future():
    rng = np.random.default_rng(0)
    x = np.tile(1000.0 * np.arange(1, 61)[:, None], 4)
    assert not any((augment.report(rng, x) > x + 1)[:, :CO2].any() for _ in range(200))


def test_stray_co2_is_mostly_for_lit_rooms_and_a_sleepers_room_loses_its_light():
    rng, labels = np.random.default_rng(0), np.repeat([0.0, 1.0], 50)
    dark = np.tile([21.0, 40, 0, 500], (100, 1))
    lit = dark + np.outer(labels, [0, 0, 300, 0])
    darks, lits = ([augment.favour_light(rng, x, labels) for _ in range(50)] for x in (dark, lit))
    assert all(np.isnan(x[:, LIGHT]).all() for x in darks)
    assert all(np.array_equal(x[:, LIGHT], lit[:, LIGHT]) for x in lits)
    strays = [sum(x[:, CO2].max() > 500 for x in drawn) for drawn in (darks, lits)]
    assert strays[0] < 10 < 20 < strays[1]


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


def test_no_fold_trains_on_the_room_that_judges_it(monkeypatch, tmp_path):
    monkeypatch.setattr(building, "tune", lambda _, rooms, _schedule: set(rooms))
    monkeypatch.setattr(building, "export", lambda trained_on, *_: trained_on)
    monkeypatch.setattr(building, "try_room", lambda trained_on, judge, _: (trained_on, judge))
    monkeypatch.setattr(building, "fold_scores", lambda _, folds: folds)
    rooms = {"a": "a", "b": "b", "c": "c"}
    folds = building.leave_each_out(None, rooms, rooms, tmp_path)
    assert list(folds.values()) == [({"b", "c"}, "a"), ({"a", "c"}, "b"), ({"a", "b"}, "c")]


def test_training_is_seeded_and_leaves_the_pretrained_network_alone(monkeypatch):
    monkeypatch.setattr(training, "_SERIES", 3)
    monkeypatch.setattr(training, "_STEPS", 96)
    brief = msgspec.structs.replace(training.TUNING, epochs=1)
    rooms = {"a": [simulate(np.random.default_rng(0), 300)]}
    pretrained = training.pretrain(brief)
    first, second = (training.tune(pretrained, rooms, brief) for _ in range(2))
    assert torch.equal(first.lstm.weight_ih_l0, second.lstm.weight_ih_l0)
    assert torch.equal(pretrained.lstm.weight_ih_l0, training.pretrain(brief).lstm.weight_ih_l0)
    assert not torch.equal(first.lstm.weight_ih_l0, pretrained.lstm.weight_ih_l0)
