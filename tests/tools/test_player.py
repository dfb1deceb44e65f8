"""A recording that is sent faster than it was made."""

import numpy as np
import pytest

from sensegate import Engine, Samples, load_bundle
from sensegate.tools.player import timetable
from tests.wrist import falling, joined

NOW = 1_798_200_000.3


def recording(start):
    values = joined(falling(0)).values
    return Samples(dict(zip("xyz", values.T, strict=True)), t=start + np.arange(len(values)) / 50)


@pytest.mark.parametrize("speed", [0, 1, 2, 10])
def test_a_recording_with_no_dates_is_not_dated_ahead(speed):
    engine, events = Engine(load_bundle("fall")), []
    for due_s, _, message in timetable("topic", recording(0.0), speed, NOW):
        now = NOW + (due_s / speed if speed else 0.0)
        engine.push("a", message, now)
        events += engine.poll(now)
    [fall] = events + engine.finish()
    assert fall.event_type == "fall"
    assert fall.t == pytest.approx(now - 7, abs=1.2)  # it comes 7 s before the recording ends


def test_dates_are_sent_as_they_are():
    [(_, _, first), *_] = timetable("topic", recording(1.5e9), 10, NOW)
    assert first.t[0] == 1.5e9
