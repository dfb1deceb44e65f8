"""The fall detector, behind a model that answers with the `score` channel it is sent."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensegate.core.detectors.fall_lessons import CLEAR_FALL, MAX_LESSONS
from sensegate.core.events import Command
from sensegate.errors import SensegateError
from tests.core.stories import BUNDLE, LOOKAHEAD, RATE_HZ, G, Story
from tests.toy import T0, Rig, toy


def send(rig, samples, cuts=()):
    edges = [0, *sorted(set(cuts)), len(samples)]
    for start, stop in pairwise(edges):
        rig.push(samples[start:stop], T0)


def run(story, cuts=(), **detector):
    rig = Rig(BUNDLE, detector=detector, trust_clock=True, reorder_s=0)
    send(rig, story.samples(), cuts)
    return rig


def told(rig):
    """The detector's own events. `test_incidents.py` has what the engine makes of them."""
    events = [e for e in rig.events if e.event_type in ("fall", "unresponsive", "got_up")]
    return [(event.event_type, round(event.t - T0, 2)) for event in events]


def test_a_fall_is_one_event_at_the_impact_with_its_peak_score():
    story = Story(15).fall(5, score=0.6)
    story.score[5 * RATE_HZ + LOOKAHEAD] = 0.95
    rig = run(story)
    assert told(rig) == [("fall", 5.0)]
    assert rig.events[0].details["score"] == pytest.approx(0.95)


def test_a_bounce_belongs_to_its_fall_but_a_second_fall_does_not():
    assert told(run(Story(20).fall(5).fall(6.6).fall(9))) == [("fall", 5.0), ("fall", 9.0)]


def test_a_score_that_stays_high_is_still_one_fall():
    story = Story(25).fall(5)
    story.score[5 * RATE_HZ + LOOKAHEAD :] = 0.9
    assert told(run(story)) == [("fall", 5.0)]


def test_rounding_does_not_choose_between_clipped_peaks():
    story = Story(15).fall(5)
    story.xyz[5 * RATE_HZ + 2] = story.xyz[5 * RATE_HZ] + 1e-4
    assert told(run(story)) == [("fall", 5.0)]


@pytest.mark.parametrize(
    ("detector", "found"),
    [
        ({"sensitivity": "low"}, 1),
        ({}, 2),
        ({"sensitivity": "high"}, 3),
        ({"sensitivity": "high", "threshold": 0.95}, 0),
    ],
)
def test_sensitivity_and_threshold(detector, found):
    story = Story(30).fall(5, 0.9).fall(12, 0.6).fall(19, 0.3)
    assert len(told(run(story, **detector))) == found


@pytest.mark.parametrize("detector", [{"sensitivity": "max"}, {"threshold": 1}, {"threshold": 0}])
def test_bad_settings_are_named(detector):
    with pytest.raises(SensegateError, match=next(iter(detector))):
        Rig(BUNDLE, detector=detector)


def test_a_model_without_acceleration_is_refused():
    with pytest.raises(SensegateError, match="x, y and z"):
        Rig(toy(task="binary"), detector={"kind": "fall"})


def test_stillness_escalates_once_and_getting_up_follows():
    rig = run(Story(100).fall(5).move(80, 100, (0, -G, 0)))
    assert told(rig) == [("fall", 5.0), ("unresponsive", 37.0), ("got_up", 84.0)]
    assert rig.events[2].details == {"fall_t": T0 + 5, "incident": rig.events[0].id}
    status = rig.engine.status("d")
    assert (status["down"], status["alarm"]["event_type"]) == (False, "unresponsive")


def test_a_twitch_only_delays_the_escalation():
    assert told(run(Story(60).fall(5).move(20.2, 20.8, (G, 0, 0))))[1] == ("unresponsive", 41.0)


def test_writhing_on_the_floor_is_neither_still_nor_up():
    rig = run(Story(90).fall(5).move(7, 60, (G, 0, 0)), unresponsive_after_s=10)
    assert told(rig) == [("fall", 5.0), ("unresponsive", 70.0)]


def test_walking_counts_as_up_however_the_arm_is_held():
    assert told(run(Story(60).fall(5).move(15, 25, (0, 0, G), hz=1.8)))[1:] == [("got_up", 19.0)]


def test_a_tremor_is_not_walking():
    assert told(run(Story(30).fall(5).move(10, 30, (0, 0, G), hz=5))) == [("fall", 5.0)]


def test_rocking_where_one_landed_is_not_walking():
    assert told(run(Story(30).fall(5).move(10, 30, (G, 0, 0), hz=1.5))) == [("fall", 5.0)]


@pytest.mark.parametrize(
    ("score", "placement", "up"),
    [(0.6, "wrist", True), (0.9, "wrist", False), (0.6, "neck", False)],
)
def test_carrying_on_counts_as_up_only_after_a_wrists_doubtful_alarm(score, placement, up):
    story = Story(30).fall(5, score).move(10, 30, (0, 0, G))
    assert ("got_up" in dict(told(run(story, placement=placement)))) == up


def test_a_placement_on_the_body_has_thresholds_of_its_own():
    story, body = Story(15).fall(5, 0.3), {"low": 0.4, "normal": 0.2, "high": 0.1}
    assert not told(run(story, body_thresholds=body))
    assert told(run(story, body_thresholds=body, placement="waist")) == [("fall", 5.0)]
    assert not told(run(story, placement="waist"))


@pytest.mark.parametrize(
    ("length_s", "blow_g", "found"), [(5.4, 4, True), (5.4, 1.2, False), (12, 4, False)]
)
def test_a_blow_that_ends_the_stream_needs_a_lower_score(length_s, blow_g, found):
    story = Story(length_s).fall(5, blow_g=blow_g, score=0)
    story.score[5 * RATE_HZ :] = 0.3
    rig = run(story, ending_odds=0.25)
    rig.finish()
    assert told(rig) == [("fall", 5.0)] * found


def test_the_watch_outlasts_a_gap():
    rig = run(Story(20).fall(5))
    send(rig, Story(30).samples(start=25))
    assert [kind for kind, _ in told(rig)] == ["fall", "unresponsive"]


EVENTFUL = Story(75).fall(5).move(10, 16, (0, -G, 0)).fall(20).fall(24).move(62, 75, (0, 0, G), 2)


@settings(max_examples=20)
@given(st.lists(st.integers(1, len(EVENTFUL.t) - 1), max_size=40))
def test_cutting_changes_nothing(cuts):
    whole = run(EVENTFUL)
    assert len(told(whole)) == 6
    assert run(EVENTFUL, cuts).events == whole.events


@settings(max_examples=30)
@given(st.integers(100, len(EVENTFUL.t) - 1))
def test_a_stall_repeats_and_loses_nothing(step):
    rig, samples = Rig(BUNDLE, trust_clock=True, reorder_s=0), EVENTFUL.samples()
    send(rig, samples[:step])
    rig.finish()
    send(rig, samples[step:])
    assert [kind for kind, _ in told(rig)] == [kind for kind, _ in told(run(EVENTFUL))]


class Pupil(Rig):
    """A device that is shown one movement at a time."""

    def __init__(self):
        super().__init__(BUNDLE, trust_clock=True, reorder_s=0)
        self.start = 0

    def alarms(self, score, **movement):
        before = len(told(self))
        self.start += 20
        send(self, Story(12).fall(5, score, **movement).samples(self.start))
        return "fall" in [kind for kind, _ in told(self)[before:]]

    def say(self, word):
        self.engine.command("d", Command(word))

    def learned(self):
        return self.engine.status("d")["learned"]


@pytest.fixture
def pupil():
    pupil = Pupil()
    assert pupil.alarms(0.9)
    pupil.say("false_alarm")
    return pupil


def test_a_false_alarm_mutes_its_like_and_nothing_else(pupil):
    assert not pupil.alarms(0.93, blow_g=4.3)
    assert pupil.alarms(0.6, blow_g=9, lands=(0, G, 0))
    assert pupil.learned() == {
        "false_alarms": 1,
        "confirmed": 0,
        "highest_threshold": pytest.approx(0.976, abs=1e-3),
    }


def test_no_number_of_lessons_mutes_a_clear_fall(pupil):
    for _ in range(MAX_LESSONS + 3):
        assert pupil.alarms(CLEAR_FALL + 0.001)
        pupil.say("false_alarm")
    assert pupil.learned()["false_alarms"] == MAX_LESSONS
    assert pupil.learned()["highest_threshold"] == CLEAR_FALL


@pytest.mark.parametrize("word", ["confirmed", "reset"])
def test_a_lesson_can_be_taken_back(pupil, word):
    pupil.say(word)
    assert pupil.learned()["false_alarms"] == 0
    assert pupil.alarms(0.6)


def test_a_confirmed_fall_protects_its_like(pupil):
    assert pupil.alarms(0.99, blow_g=5)
    pupil.say("confirmed")
    assert pupil.alarms(0.6, blow_g=5)
    assert not pupil.alarms(0.6)


def test_lessons_survive_a_restart(pupil):
    heir = Pupil()
    heir.engine.restore("d", pupil.engine.snapshot("d"))
    heir.start = pupil.start
    assert not heir.alarms(0.9)


def test_a_false_alarm_does_not_escalate(pupil):
    send(pupil, Story(60).samples(pupil.start + 12))
    assert [event.event_type for event in pupil.events] == ["fall", "answered"]
