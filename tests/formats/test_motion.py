import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sensegate.formats.mapping import Field, Mapping
from sensegate.formats.recordings import read_labelled, read_recording
from sensegate.formats.rival_sensors import GIVEN_UP_S, SensorChoice
from sensegate.formats.sources import Source
from tests.formats.decoding import NOW, decoded


@pytest.mark.parametrize(
    ("form", "topic", "payload", "motion"),
    [
        ("native", "a", {"co2": 640, "motion": True}, 1),
        ("native", "a", {"co2": 640, "motion": "who knows"}, None),
        ("zigbee2mqtt", "zigbee2mqtt/a", {"occupancy": True, "battery": 90}, 1),
        ("zigbee2mqtt", "zigbee2mqtt/a", {"presence": False}, 0),
        ("esphome", "a/binary_sensor/desk_pir/state", "ON", 1),
        ("esphome", "a/binary_sensor/motion/state", "OFF", 0),
        ("esphome", "a/binary_sensor/outdoor_motion/state", "ON", None),
        ("esphome", "a/switch/motion/state", "ON", None),
        ("tasmota", "tele/b/SENSOR", {"ZbReceived": {"0x1": {"Name": "a", "Occupancy": 1}}}, 1),
        ("senml", "a", [{"n": "motion", "vb": True}], 1),
        (Mapping(channels={"motion": "."}), "a", "ON", 1),
        (Mapping(channels={"motion": Field("n", "count")}), "a", {"n": 7}, 1),
    ],
)
def test_motion_in_each_format(form, topic, payload, motion):
    room = decoded(Source(format=form), topic, payload).get("a", {})
    assert room.get("motion", [None]) == [motion]


def test_a_room_has_motion_while_any_of_its_sensors_does():
    source, choice = Source(format="esphome"), SensorChoice()

    def motion(sensor, state, now=NOW):
        [part], _ = source.read(f"den/binary_sensor/{sensor}_motion/state", state, now)
        return choice.keep(part, 0, now, pytest.fail).values.item()

    said = [("door", b"ON"), ("desk", b"OFF"), ("desk", b"ON"), ("door", b"OFF"), ("desk", b"OFF")]
    assert [motion(*each) for each in said] == [1, 1, 1, 1, 0]
    assert (motion("door", b"ON"), motion("desk", b"OFF", NOW + GIVEN_UP_S)) == (1, 0)


@pytest.mark.parametrize(
    ("content", "motion"),
    [
        ("t,co2,motion\n0,640,true\n60,640,false\n", [1, 0]),
        ("t,co2,S6_PIR,S7_PIR\n0,640,3,0\n60,640,0,1\n", [1, 0]),
        ("t,co2,Occupancy,occupied,room_presence\n0,640,1,1,1\n60,640,0,0,0\n", [np.nan] * 2),
        ("t,_field,_value\n0,co2,640\n0,occupancy,1\n60,co2,640\n", [np.nan] * 2),
        (
            "entity_id,state,last_changed\nsensor.co2,640,2026-12-25T12:00Z\n"
            "binary_sensor.hall_occupancy,on,2026-12-25T12:00Z\n"
            "binary_sensor.hall_occupancy,off,2026-12-25T12:01Z\n",
            [1, 0],
        ),
    ],
    ids=["words", "counts", "labels", "a label's series", "Home Assistant"],
)
def test_motion_in_a_file_is_never_its_label(tmp_path, content, motion):
    (path := tmp_path / "room.csv").write_text(content)
    assert_array_equal(read_recording(path, wanted=["co2", "motion"]).column("motion"), motion)


def test_a_label_named_motion_is_no_channel(tmp_path):
    (path := tmp_path / "room.csv").write_text("t,co2,motion\n0,640,1\n")
    assert read_labelled(path, "motion")[0].channels == ("co2",)
