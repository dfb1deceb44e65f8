from urllib.parse import unquote

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from sensegate.errors import RefusedError
from sensegate.formats.device_ids import check_device, device_from_name
from sensegate.formats.sources import Source
from sensegate.formats.topic_filters import wildcards
from tests.formats.decoding import decoded, refusal


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"format": "zigbee"}, "use native, sensor-logger"),
        ({"topic": "$share/g/a"}, "needs them all, in order"),
        ({"topic": "a/#/b"}, "# comes last"),
        ({"topic": "a/w+"}, "whole level"),
        ({"topic": ""}, "empty"),
        ({"device": "a/b"}, "device id"),
        ({"format": {"channels": {}}}, "at least one channel"),
        ({"format": {"channels": {"x": "$.a"}}}, "like accel.x"),
        ({"format": {"channels": {"x": "a"}, "t": "a[0]"}}, "like accel.x"),
        ({"format": {"channels": {"x": "a"}, "rate": 0}}, "rate must be"),
        ({"format": {"channels": {"x": "a"}, "device": {}}}, "either a path or a level"),
        ({"format": {"channels": {"x": {"path": "a", "unit": "lux"}}}}, "use m/s2, g"),
        ({"format": {"channels": {"mine": {"path": "a", "unit": "g"}}}}, "give a scale"),
        ({"format": {"channels": {"x": {"path": "a", "scale": 0}}}}, "not zero"),
        ({"format": {"channels": {"x": {"path": "a", "units": "g"}}}}, "`units`"),
    ],
)
def test_bad_settings_are_explained(settings, words):
    with pytest.raises(msgspec.ValidationError, match=words):
        msgspec.convert(settings, Source)


def test_the_filter_is_the_given_one_or_the_formats_own():
    assert Source().topic_filter("s/in/fall") == "s/in/fall/+"
    assert Source(format="tasmota").topic_filter("s/in/fall") == "tele/+/SENSOR"
    assert Source(format="tasmota", topic="t/+").topic_filter("s/in/fall") == "t/+"


@pytest.mark.parametrize(
    ("source", "topic", "device"),
    [
        (Source(), "s/in/fall/50% Zoë", "50% Zoë"),
        (Source(topic="home/+/accel"), "home/w1/accel", "w1"),
        (Source(topic="home/w1"), "home/w1", "w1"),
        (Source(topic="home/#"), "home/east/w1", "east%2Fw1"),
        (Source(topic="home/#", device="office"), "home/..", "office"),
    ],
)
def test_the_topic_names_the_device(source, topic, device):
    assert list(decoded(source, topic, {"x": 1})) == [device]


@pytest.mark.parametrize(
    "name", ["", ".", "..", "a\\b", "a\nINFO b", "\x1b[2J", "a\u2028", "a" * 129, "語" * 81]
)
def test_unsafe_ids_are_refused(name):
    error = refusal(Source(), f"s/in/fall/{name}", {"x": 1})
    assert error.reason == "device"
    assert str(error).isprintable()


@given(st.text("ab /+#%2F\\.é\xa0\n", max_size=8) | st.text())
def test_a_name_gives_a_safe_id_that_no_other_name_gives(name):
    try:
        device = device_from_name(name)
    except RefusedError:
        assert name in ("", ".") or ".." in name or not name.isprintable() or len(name) > 42
    else:
        assert check_device(device) == device
        assert unquote(device) == name


@given(
    st.lists(st.sampled_from(["a", "b", "", "+"]), min_size=1, max_size=3),
    st.sampled_from([[], ["#"]]),
    st.lists(st.sampled_from(["a", "b", ""]), min_size=1, max_size=4),
)
def test_filters_match_as_pahos_do(patterns, tail, levels):
    topic_filter, topic = "/".join(patterns + tail), "/".join(levels)
    assert (wildcards(topic_filter, topic) is not None) == topic_matches_sub(topic_filter, topic)
