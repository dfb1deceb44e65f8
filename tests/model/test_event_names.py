"""A binary model's events and state are named after its output."""

import pytest

from sensegate import Samples
from tests.toy import T0, Rig, toy


def decided(output, detector=None, **fields):
    """The types of the on and off events, and the state's field."""
    rig = Rig(toy(channels=(output,), task="binary", **fields), detector=detector)
    rig.push(Samples({output: [1] * 10 + [0] * 20}, t=T0, rate_hz=25), T0)
    rig.finish()
    state = rig.engine.status("d")
    (field,) = {"occupied", "active"} & set(state)
    assert state[field] is False
    return *(event.event_type for event in rig.events), field


@pytest.mark.parametrize(
    ("output", "detector", "names"),
    [
        ("knock", {}, ("knock", "knock_ended", "active")),
        ("Door open?", {}, ("door_open", "door_open_ended", "active")),
        ("fault", {}, ("fault_detected", "fault_ended", "active")),
        ("1", {}, ("active", "active_ended", "active")),
        ("a" * 40, {}, ("a" * 26, "a" * 26 + "_ended", "active")),
        ("p", {"on_event": "seizure"}, ("seizure", "seizure_ended", "active")),
        ("p", {"on_event": "occupied"}, ("occupied", "vacant", "occupied")),
        ("occupied", {}, ("occupied", "vacant", "occupied")),
        ("occupied", {"on_event": "in_use"}, ("in_use", "vacant", "occupied")),
    ],
)
def test_names_come_from_the_output(output, detector, names):
    assert decided(output, detector) == names


def test_a_bundle_of_the_first_release_keeps_its_names():
    assert decided("knock", format=1) == ("occupied", "vacant", "occupied")
    trained = {"on_event": "jog", "off_event": "jog_ended"}
    assert decided("jog", trained, format=1) == ("jog", "jog_ended", "occupied")
