"""What the dashboard believes, given what it has heard and when."""

import json

import pytest

from sensegate.core.events import Event
from sensegate.pipelines.live_traces import Request
from sensegate.web import words
from sensegate.web.device_list import list_devices
from sensegate.web.mirror import ROSTER_TIMEOUT_S, VIEWER_TIMEOUT_S, Mirror

FALL = Event("fall", "fall", "w1", 1.8e9, "fall@1", {"score": 0.9})


def tell(mirror, topic, payload, now=0.0, retained=False):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    mirror.hear(f"home/gate/{topic}", data, retained, now)


def roster(mirror, *devices, **options):
    heard = [["fall", device, 1.0, 50.0] for device in devices]
    tell(mirror, "trace/roster", {"devices": heard}, **options)


def groups(mirror, now=0.0):
    return [(row.name, row.groups[0]) for row in list_devices(mirror, "", "", 1, now).rows]


@pytest.fixture
def mirror():
    mirror = Mirror("home/gate")
    mirror.note_viewer(0.0)
    mirror.connected(0.0)
    tell(mirror, "status", b"online")
    tell(mirror, "state/fall/w1", {"health": "ok", "down": False})
    return mirror


def test_retained_messages_alone_never_look_healthy(mirror):
    roster(mirror, "w1", retained=True)
    assert (mirror.link(0.0).level, groups(mirror)) == ("checking", [("w1", "unknown")])
    assert mirror.link(ROSTER_TIMEOUT_S + 1).title == "The gateway is not answering"


def test_health_lasts_only_while_rosters_come(mirror):
    roster(mirror, "w1")
    assert groups(mirror) == [("w1", "ok")]
    assert groups(mirror, ROSTER_TIMEOUT_S + 1) == [("w1", "unknown")]


def test_a_state_that_the_gateway_has_forgotten_is_unknown(mirror):
    roster(mirror, "w1")
    roster(mirror, now=60.0)
    assert (mirror.link(60.0).level, groups(mirror, 60.0)) == ("online", [("w1", "unknown")])


def test_a_device_that_has_sent_no_sample_is_not_ok(mirror):
    tell(mirror, "trace/roster", {"devices": [["fall", "w1", None, None]]})
    assert groups(mirror) == [("w1", "unknown")]


def test_a_state_that_never_came_is_fetched_again(mirror):
    roster(mirror, "w1", "w2")
    assert groups(mirror) == [("w2", "unknown"), ("w1", "ok")]
    assert mirror.missing_states() == ["home/gate/state/fall/w2"]


def test_the_worst_come_first_and_numbers_count(mirror):
    tell(mirror, "state/fall/w1", {"health": "silent", "alarm": FALL.to_dict()})
    for name, health in {"a10": "ok", "a9": "ok", "b": "silent", "c": "fault"}.items():
        tell(mirror, f"state/fall/{name}", {"health": health})
    tell(mirror, "state/fall/down", {"health": "ok", "down": True})
    roster(mirror, "w1", "a10", "a9", "b", "c", "down")
    assert [name for name, _ in groups(mirror)] == ["w1", "down", "c", "b", "a9", "a10"]
    [row] = list_devices(mirror, "", "alarm", 99, 0.0).rows
    assert row.groups == ["alarm", "silent"]


@pytest.mark.parametrize(
    "garbage",
    [
        b"\xff",
        {"health": 1},
        {"health": "ok", "alarm": {"t": 1}},
        {
            "health": "ok",
            "incidents": [{"id": "", "stage": "asking", "events": [], "answer_to": ""}],
        },
        {"health": "ok", "alarm": FALL.to_dict() | {"score": "high"}},
        {"health": "ok", "alarm": FALL.to_dict() | {"device": "w2"}},
    ],
)
def test_an_alarm_outlasts_garbage_and_a_reconnection(mirror, garbage):
    tell(mirror, "state/fall/w1", {"health": "ok", "alarm": FALL.to_dict()})
    with pytest.raises(ValueError):
        tell(mirror, "state/fall/w1", garbage)
    assert mirror.devices["fall", "w1"].state.health == "fault"
    mirror.connected(1.0)
    assert [incident.alarm for incident in mirror.incidents.open()] == [FALL]


def test_it_asks_only_for_what_someone_is_looking_at(mirror):
    key = ("fall", "w1")
    mirror.follow(key, 0.0)
    assert mirror.request(1.0) == Request((key,), (key,), models=True)
    tell(mirror, "trace/stream/fall/w1", {"steps": {"t": [1], "rows": [[0, 0, None]]}})
    assert mirror.request(1.0).trails == ()
    mirror.note_viewer(VIEWER_TIMEOUT_S)
    assert mirror.request(VIEWER_TIMEOUT_S + 1) == Request()
    assert mirror.request(2 * VIEWER_TIMEOUT_S + 1) is None


@pytest.mark.parametrize(
    ("rate_hz", "said"),
    [(49.99, "50 Hz"), (0.999, "1 Hz"), (0.2, "every 5 s"), (1 / 300, "every 5 min"), (None, "–")],
)
def test_rates_are_in_a_persons_words(rate_hz, said):
    assert words.rate(rate_hz) == said


def test_a_wearer_whom_notify_has_not_loaded_does_not_look_looked_after(mirror):
    mirror.wearers = {("fall", "w1"): "Ann", ("fall", "w2"): "Bea"}
    tell(mirror, "status/notify", b"online")
    tell(mirror, "status/notify/fall/w1", {})
    assert mirror.problems(("fall", "w1")) == mirror.problems(("fall", "other")) == []
    assert "nobody will be rung" in mirror.problems(("fall", "w2"))[0]
