"""The fall detector behind a model that waits when unsure, given its scores and attention."""

import numpy as np
import pytest
from msgspec.structs import replace

from sensegate.core.detectors.base import Trace
from sensegate.core.detectors.fall import FallDetector, FallSettings
from sensegate.core.events import Event
from sensegate.errors import SensegateError
from tests.core.stories import BUNDLE, LOOKAHEAD, RATE_HZ, G, Story
from tests.toy import Rig

HOP, WINDOW = 10, 240
MANIFEST = replace(BUNDLE.manifest, window=WINDOW, attention="attention")
SETTINGS = FallSettings(look_back_s=6.6)


def detect(story, answers, detector=None, settings=SETTINGS):
    """`answers` are (from, until, score, the time attended to), in seconds."""
    steps = len(story.t)
    y, attention = np.zeros((steps - LOOKAHEAD, 1)), np.zeros((steps // HOP, WINDOW))
    for start_s, stop_s, score, attended_s in answers:
        for step in range(round(start_s * RATE_HZ), round(stop_s * RATE_HZ)):
            hop = (step + LOOKAHEAD) // HOP
            y[step], attention[hop] = score, 0
            attention[hop, round(attended_s * RATE_HZ) - (hop + 1) * HOP] = 1
    trace = Trace(MANIFEST, story.t, story.xyz, y, 0, attention, 0)
    return (detector or FallDetector()).update(trace, settings)


def times(findings, event_type="fall"):
    return [round(each.t, 2) for each in findings if each.event_type == event_type]


def test_a_fall_reported_late_is_dated_at_its_impact_and_not_at_a_harder_knock():
    story = Story(24).fall(10)
    story.xyz[13 * RATE_HZ] *= 8
    (fall,) = detect(story, [(10, 15, 0.3, 10.2), (15, 16, 0.7, 10.2)])
    assert (fall.t, fall.decided_t) == pytest.approx((10, 15.44))


def test_a_score_that_wavers_about_the_threshold_is_one_fall():
    answers = [(10, 11, 0.6, 10), (12, 14, 0.6, 10), (15.5, 16.4, 0.6, 16)]
    assert times(detect(Story(24).fall(10), answers)) == [10]


def test_a_second_fall_is_found_while_the_score_is_still_high_from_the_first():
    story = Story(28).fall(10).fall(15, lands=(0, 0, G))
    assert times(detect(story, [(10, 15, 0.9, 10), (15, 21, 0.9, 15)])) == [10, 15]


def test_a_lesson_is_about_the_top_score_so_that_waiting_cannot_get_past_it():
    story, rising, detector = (
        Story(24).fall(10),
        [(10, 12, 0.55, 10), (12, 16, 0.9, 10)],
        FallDetector(),
    )
    (fall,) = detect(story, rising, detector)
    alarm = Event("fall", "fall", "d", fall.t, "model", fall.details)
    detector.feedback(alarm, story.t, story.xyz, False, MANIFEST)
    again = detect(story, rising, FallDetector(lessons=detector.lessons))
    assert [each.muted for each in again] == [True]


def test_a_score_that_grows_clear_wants_more_than_movement():
    story = Story(32).fall(10).move(12, 32, (0, 0, G))
    assert times(detect(story, [(10, 16, 0.6, 10)]), "got_up")
    assert not times(detect(story, [(10, 15, 0.6, 10), (15, 16, 0.95, 10)]), "got_up")


def test_a_hole_is_neither_stillness_nor_movement():
    story = Story(60).fall(10)
    story.xyz[7 * RATE_HZ : 8 * RATE_HZ] = story.xyz[20 * RATE_HZ + 1 : 23 * RATE_HZ + 1] = np.nan
    findings = detect(story, [(10, 16, 0.9, 10)])
    assert [(each.event_type, each.t) for each in findings] == [("fall", 10), ("unresponsive", 45)]


def test_getting_up_is_seen_through_holes():
    story = Story(40).fall(10).move(15, 40, (0, 0, G), hz=1.8)
    story.xyz[(story.t % 5 > 4) & (story.t > 11)] = np.nan
    assert times(detect(story, [(10, 16, 0.9, 10)]), "got_up")


def test_looking_back_needs_attention_that_reaches_so_far():
    with pytest.raises(SensegateError, match="look_back_s"):
        Rig(BUNDLE, detector={"look_back_s": 6})
