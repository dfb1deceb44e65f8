import json

import numpy as np
import pytest

from sensegate.ble.reader import Prompt
from sensegate.ble.uplink import read_prompt
from sensegate.core.channels import GRAVITY
from tests.ble.scenes import eventually, play_scene, sensor
from tests.ble.watch import NODE, Watch
from tests.ble.wearables import Bangle
from tests.needs import need


@pytest.fixture
def start():
    need(NODE, "Node.js")
    watches = []

    def start(files=None, *, linked=True):
        watches.append(Watch(files))
        if linked:
            watches[-1].do(["acknowledge", True], ["link", True], ["time", 2])
            show(watches[-1])
        return watches[-1]

    yield start
    for watch in watches:
        watch.close()


def show(watch, **prompt):
    watch.do(["data", json.dumps({"prompt": Prompt(watched=True, **prompt)._asdict()}) + "\n"])


def still(start_s, end_s, *blows_s):
    t = np.arange(start_s * 25, end_s * 25) / 25
    return t, np.outer(np.where(np.isin(t, blows_s), 6, 1), [0, 0, GRAVITY])


def sent(text, kind):
    messages = [json.loads(line)[2] for line in text.splitlines()]
    return [message[1:] for message in messages if message[0] == kind]


def spans(text, kind):
    return np.array([message[:2] for message in sent(text, kind)]) / 1000


def test_a_still_wrist_sends_only_heartbeats(start):
    watch = start()
    text = watch.feel(*still(2, 100))
    beats = spans(text, "watched")
    assert not sent(text, "xyz") and beats[-1, 1] > 85 and np.diff(beats[:, 1]).max() < 15
    assert (watch.now["rateHz"], watch.now["pollMs"]) == (25, 40)
    assert watch.now["screen"][1:] == ["Hold button", "for help"]


def test_a_blow_sends_its_lead_in_and_no_heartbeat_vouches_for_it(start):
    text = start().feel(*still(2, 100, 41))
    chunks, beats = spans(text, "xyz"), spans(text, "watched")
    assert chunks[0, 0] < 41 - 7.5 and 41 + 13 < chunks[-1, 1] < 41 + 15
    assert chunks[1:, 0] - chunks[:-1, 1] == pytest.approx(0.04)
    assert ((beats[:, 1] <= 41) | (beats[:, 0] >= chunks[-1, 1])).all()
    assert (np.diff(beats[:, 1]) > 0).all()


def test_a_stuck_or_stalled_sensor_is_not_vouched_for(start):
    watch = start()
    beats = spans(watch.feel(*still(2, 50)) + watch.feel(*still(60, 1000)), "watched")
    assert not ((beats[:, 0] < 55) & (beats[:, 1] > 55)).any()
    assert beats[beats[:, 1] < 55, 1].max() > 49 and 880 < beats[-1, 1] < 905
    assert watch.now["screen"][1] == "NOT WATCHED"


def test_jogging_is_sent_only_as_it_ends(start):
    chunks = spans(start().feel(*still(2, 200, *range(20, 150))), "xyz")
    assert 140 < chunks[0, 0] < 142


def test_it_streams_and_buzzes_while_asking_and_a_press_answers(start):
    watch = start()
    watch.feel(*still(2, 10))
    show(watch, stream=True, asking="f1")
    assert spans(watch.feel(*still(10, 40)), "xyz")[-1, 1] > 39
    assert watch.now["screen"][0] == "Are you OK?" and watch.now["buzzes"] > 4
    text = watch.do(["button", True], ["time", 40.3], ["button", False], ["time", 45])
    assert (sent(text, "ok"), sent(text, "sos")) == ([["f1"]], [])


def test_a_held_button_calls_and_pressing_again_does_not_cancel_that(start):
    watch = start()
    assert not watch.do(["button", True], ["button", False])
    assert sent(watch.do(["button", True], ["time", 4.1], ["button", False]), "sos") == [[]]
    show(watch, calling="n1")
    assert not sent(watch.do(["button", True], ["button", False]), "ok")
    assert watch.now["screen"][0] == "Calling help" and not watch.now["files"]
    assert sent(watch.do(["time", 20], ["button", True], ["button", False]), "ok") == [["n1"]]


def test_a_call_that_is_let_go_too_soon_is_not_taken_for_ok(start):
    watch = start()
    show(watch, asking="f1")
    text = watch.do(["time", 20], ["button", True], ["time", 21.7], ["button", False], ["time", 25])
    assert (sent(text, "ok"), sent(text, "sos")) == ([], [])


def test_a_call_out_of_range_says_so_and_outlasts_a_reboot(start):
    watch = start()
    watch.do(["link", False], ["button", True], ["time", 12])
    assert watch.now["screen"][:2] == ["No help yet", "NOT WATCHED"]
    rebooted = start(watch.now["files"], linked=False)
    assert sent(rebooted.do(["acknowledge", True], ["link", True], ["time", 3]), "sos") == [[]]


def test_it_leaves_only_on_the_charger_and_restores_the_accelerometer(start):
    watch = start()
    watch.do(["touch"], ["data", "null\nnonsense\n"])
    assert not watch.now["launched"]
    assert sent(watch.do(["charge", True], ["touch"], ["kill"]), "battery") == [[64, True]]
    assert (watch.now["launched"], watch.now["rateHz"]) == (True, 12.5)


def test_a_blow_out_of_range_reaches_the_bridge_whole_and_in_its_place(start, monkeypatch):
    async def scene(radio, uplink):
        worn = Bangle(radio.device("Bangle.js 1"), start(linked=False))
        worn.feel(*still(0, 600, 500))
        await radio.add(worn)
        await worn.subscribed.wait()
        worn.do(["time", 603])
        await eventually(lambda: len(uplink.column("z")) > 100)
        await worn.sleep()
        await worn.wake()
        await worn.subscribed.wait()
        worn.do(["time", 606])
        await eventually(
            lambda: (
                len(uplink.having("watched_s")) > 1
                and uplink.having("watched_s")[-1].t > uplink.having("z")[-1].t[-1]
            )
        )
        uplink.shown = Prompt(True, True, "f1")
        await eventually(lambda: worn.watch.now["screen"][0] == "Are you OK?")
        worn.do(["button", True], ["button", False])
        await eventually(lambda: uplink.commands)

    # The watch's time is made to pass in jumps, which must not look like a clock being set.
    monkeypatch.setattr("sensegate.ble.clock._STEP_S", 100)
    uplink = play_scene(monkeypatch, scene, sensor("fall/ann", "Bangle.js 1"))
    t, z = np.concatenate([each.t for each in uplink.having("z")]), uplink.column("z")
    assert np.diff(t) == pytest.approx(0.04, abs=0.02) and 21 < np.ptp(t) < 24
    assert z.max() == pytest.approx(6 * GRAVITY, abs=0.01)
    assert uplink.having("battery")[0].t[0] - t[z.argmax()] == pytest.approx(103, abs=5)
    assert uplink.commands == [("ok", "f1")]


@pytest.mark.parametrize(
    ("stages", "flag", "prompt"),
    [
        (["cancelled"], "worn", Prompt()),
        ([], "wants_samples", Prompt(stream=True)),
        (["asking"], "wants_samples", Prompt(stream=True, asking="0")),
        (["closed", "waiting"], "worn", Prompt(asking="1")),
        (["needs_help"], "down", Prompt(stream=True, calling="0")),
    ],
)
def test_the_prompt_follows_the_state(stages, flag, prompt):
    incidents = [
        {"id": "a", "stage": stage, "events": [], "answer_to": str(index)}
        for index, stage in enumerate(stages)
    ]
    assert read_prompt(json.dumps({flag: True, "incidents": incidents}).encode()) == prompt
    assert read_prompt(b"") == Prompt()
