import numpy as np
import pytest

from sensegate.core.resampling import onto_grid
from sensegate.model.manifest import Timing
from tests.toy import T0, Rig, toy

FAST = Timing(rate_hz=25)
SLOW = Timing(rate_hz=1 / 60, resampling="hold", max_gap_s=1800, hold_s=300)


def tone(rate_hz, tone_hz, jitter=0.0):
    t = np.arange(0, 10, 1 / rate_hz)
    t[1:] += np.random.default_rng(0).uniform(-jitter, jitter, len(t) - 1) / rate_hz
    [(step_t, x)] = onto_grid(T0 + t, np.sin(2 * np.pi * tone_hz * t)[:, None], FAST)
    return step_t[5:-5] - T0, x[5:-5, 0]


def test_input_at_the_models_rate_passes_unchanged():
    values = np.random.default_rng(0).normal(size=(200, 3))
    [(t, x)] = onto_grid(T0 + np.arange(200) / 25, values, FAST)
    np.testing.assert_allclose(x, values, atol=1e-4)
    np.testing.assert_allclose(t - T0, np.arange(200) / 25, atol=1e-6)


@pytest.mark.parametrize("jitter", [0.0, 0.3])
@pytest.mark.parametrize("rate_hz", [20, 26, 31.25, 50, 100, 238, 400])
def test_a_slow_motion_keeps_its_shape_and_time(rate_hz, jitter):
    t, x = tone(rate_hz, 2, jitter)
    np.testing.assert_allclose(x, np.sin(2 * np.pi * 2 * t), atol=0.12 if jitter else 0.06)


@pytest.mark.parametrize(("rate_hz", "tone_hz"), [(50, 24), (100, 26), (238, 49), (400, 101)])
def test_a_vibration_does_not_alias_into_motion(rate_hz, tone_hz):
    assert np.abs(tone(rate_hz, tone_hz)[1]).max() < 0.03


def test_a_short_gap_is_bridged_and_a_long_one_starts_a_new_stretch():
    t = np.concatenate([np.arange(0, 1, 0.02), np.arange(1.5, 2, 0.02), np.arange(5, 6, 0.02)])
    (first_t, first), (second_t, second) = onto_grid(t, t[:, None], FAST)
    np.testing.assert_allclose(first[2:-2, 0], first_t[2:-2], atol=0.03)
    assert second_t[0] == 5
    assert second.min() > 4.9


def test_a_slow_channel_is_held_up_to_its_age_limit():
    values = np.array([[1, 10], [2, np.nan], [3, np.nan]])
    [(t, x)] = onto_grid(np.array([0.0, 181, 420]), values, SLOW)
    assert t.tolist() == [0, 60, 120, 181, 240, 300, 360, 420]
    assert x[:, 0].tolist() == [1, 1, 1, 2, 2, 2, 2, 3]
    np.testing.assert_array_equal(x[:, 1], [10] * 6 + [np.nan] * 2)


@pytest.mark.parametrize("rate_hz", [10, 25, 100])
@pytest.mark.parametrize("optional", [True, False])
def test_the_steps_in_a_hole_are_absent_only_for_a_model_that_reads_that(rate_hz, optional):
    t = np.arange(10 * rate_hz) / rate_hz
    t = t[((t < 2.001) | (t > 3.999)) & ((t < 6.001) | (t > 6.199))]
    manifest = toy(optional=optional, max_gap_s=4).manifest
    [(step_t, x)] = onto_grid(T0 + t, t[:, None], manifest)
    absent = np.isnan(x[:, 0])
    assert np.flatnonzero(absent).tolist() == list(range(51, 100)) * optional
    np.testing.assert_allclose(x[~absent, 0], step_t[~absent] - T0, atol=0.3)


def test_a_slow_but_even_stream_has_no_holes():
    t = np.arange(0, 10, 0.5)
    [(_, x)] = onto_grid(T0 + t, t[:, None], toy(optional=True).manifest)
    assert np.isfinite(x[13:]).all()


@pytest.mark.parametrize("cut", range(1, 6))
def test_motion_between_two_steps_is_seen_at_the_next(cut):
    rig = Rig(toy(channels=("motion",), hop=1, rate_hz=1 / 60, resampling="hold"), reorder_s=0)
    t, motion = T0 + np.array([0.0, 10, 20, 60, 120, 180]), np.array([0.0, 1, 0, 0, 0, 1])
    for rows in (slice(cut), slice(cut, None)):
        rig.send(t[rows], t[rows][-1], motion=motion[rows])
    assert rig.y()[:, 0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(("away_s", "total"), [(3000, 4), (9000, 2)])
def test_a_gap_is_skipped_with_the_state_kept_for_as_long_as_the_model_asks(away_s, total):
    timing = {"rate_hz": 1 / 60, "resampling": "hold", "max_gap_s": 600, "keep_state_s": 6000}
    rig = Rig(toy(running_sum=True, hop=1, **timing), reorder_s=0)
    for t in T0 + np.array([0, 60, away_s, away_s + 60]):
        rig.send(t, t, a=1.0)
    assert (len(rig.y()), rig.y()[-1, 0]) == (4, total)


def motion_alone(**options):
    """Its answer counts the steps that had motion."""
    timing = {"rate_hz": 1 / 60, "resampling": "hold", "max_gap_s": 1200, "keep_state_s": 6000}
    return toy(channels=("motion",), running_sum=True, hop=1, task="binary", **timing, **options)


@pytest.mark.parametrize("next_report_s", [900, 3000])
def test_a_quiet_motion_sensors_room_is_decided_meanwhile_and_as_a_replay_would(next_report_s):
    bundle = motion_alone(silent_after_s=1200, detector={"kind": "presence", "on_dwell_s": 300})
    live, replay = Rig(bundle, reorder_s=0), Rig(bundle, reorder_s=0, trust_clock=True)
    live.send(T0, T0, motion=1.0)
    said_at = [s for s in range(10, next_report_s, 10) if live.poll(T0 + s)]
    assert said_at[0] == 360
    live.send(T0 + next_report_s, T0 + next_report_s, motion=0.0)
    replay.send(T0 + np.array([0.0, next_report_s]), T0, motion=np.array([1.0, 0.0]))
    assert live.events[0].event_type == "motion"
    assert [(e.event_type, e.t) for e in live.events] == [
        (e.event_type, e.t) for e in replay.events
    ]
    assert live.answers == replay.answers
    assert live.y()[-1, 0] == min(next_report_s, 1200) // 60
