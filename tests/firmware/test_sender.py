import ctypes
import json

import numpy as np
import pytest

from sensegate.ble.uplink import read_prompt
from sensegate.core.channels import GRAVITY
from sensegate.formats import binary
from sensegate_export.firmware.running import host_compiler
from tests.excerpts import IMPACT_S, bundle, hard_fall
from tests.firmware.link import CompiledSender, play_through, with_rest

REST_S = 100
BLOW_S = 2 + REST_S + IMPACT_S


@pytest.fixture(scope="module")
def program(fall):
    return fall.driver("-DSENDER")


@pytest.fixture(scope="module")
def falling(data):
    samples = hard_fall(data, start=0)
    return with_rest(samples.t, samples.values, REST_S, 60)


def resting(seconds, noise=0.03):
    t = 2 + np.arange(seconds * 50) / 50
    return t, np.random.default_rng(0).normal([0, 0, GRAVITY], noise, (len(t), 3))


def play(program, t, xyz, **options):
    return play_through(CompiledSender(program), bundle("fall"), t, xyz, **options)


def having(outcome, channel):
    return [each for each in outcome.messages if channel in each.channels]


def test_a_quiet_wearer_is_watched_on_heartbeats_alone(program):
    outcome = play(program, *resting(400))
    assert not having(outcome, "x") and not outcome.events
    assert outcome.status["health"] == "ok" and outcome.status["coverage"] > 0.9


def test_a_real_fall_is_sent_as_a_burst_that_goes_on_to_a_call_for_help(program, falling):
    outcome = play(program, *falling)
    assert outcome.times("fall") == [pytest.approx(BLOW_S, abs=1)]
    (call,) = [event for event in outcome.events if event.event_type == "needs_help"]
    assert call.details["reason"] != "silent" and not outcome.times("fault")
    t = np.concatenate([each.t for each in having(outcome, "x")])
    assert BLOW_S - 20 < t[0] < BLOW_S - 5 and t[-1] > BLOW_S + 60
    assert np.diff(t) == pytest.approx(0.04, abs=1e-5)
    assert max(each.t[0] for each in having(outcome, "watched_s")) < BLOW_S


def test_a_fall_soon_after_boot_is_dated_rightly(program, data):
    samples = hard_fall(data, start=0)
    outcome = play(program, *with_rest(samples.t, samples.values, 10, 10))
    assert outcome.times("fall") == [pytest.approx(12 + IMPACT_S, abs=1)]


def test_a_lost_burst_is_lost_coverage(program, falling):
    outcome = play(program, *falling, lost=lambda _, samples: "x" in samples.channels)
    assert not outcome.times("fall") and outcome.status["coverage"] < 0.95
    for beat in having(outcome, "watched_s"):
        assert not beat.t[0] - beat.values[0, 0] < BLOW_S < beat.t[0]


def test_a_stuck_sensor_is_not_vouched_for(program):
    assert play(program, *resting(1000, noise=0), turn_s=10).status["health"] == "silent"


def test_a_sensor_in_the_wrong_unit_streams_and_so_is_named(program):
    t, xyz = resting(30)
    faults = [e for e in play(program, t, xyz / GRAVITY).events if e.event_type == "fault"]
    assert [event.details["reason"] for event in faults] == ["units"]


def test_missing_samples_are_not_vouched_for(program):
    t, xyz = resting(120)
    kept = ((t < 40) | (t > 42)) & ((t < 70) | (t > 90))
    for beat in having(play(program, t[kept], xyz[kept]), "watched_s"):
        assert not any(beat.t[0] - beat.values[0, 0] < at < beat.t[0] for at in (41, 80))


class Prompt(ctypes.Structure):
    _fields_ = (
        ("bars", ctypes.c_float * 2),
        *((name, ctypes.c_bool) for name in ("stream", "asking", "calling")),
        ("answer_to", ctypes.c_char * 33),
    )


@pytest.fixture(scope="module")
def library(fall):
    """For calls that the driver doesn't make."""
    sources = [name for name in fall.library.files if name.endswith(".c")]
    fall.call(*host_compiler(), "-shared", "-fPIC", *sources, "-lm", "-o", "fall.so")
    return ctypes.CDLL(str(fall.folder / "fall.so"))


def test_a_fall_waits_in_the_outbox_through_a_long_outage(library, falling):
    sender, message = ctypes.create_string_buffer(1 << 16), ctypes.create_string_buffer(256)
    library.sensegate_fall_sender_start(sender)
    t, xyz = with_rest(*falling, 1, 1200)
    for t_us, row in zip((t * 1e6).astype(int).tolist(), xyz.tolist(), strict=True):
        library.sensegate_fall_sender_push(sender, ctypes.c_int64(t_us), (ctypes.c_float * 3)(*row))
    messages = []
    while size := library.sensegate_fall_sender_next(sender, message):
        messages.append(binary.decode(message.raw[:size]))
        library.sensegate_fall_sender_sent(sender)
    burst = np.concatenate([each.t for each in messages[1:-1]])
    assert messages[0].channels == messages[-1].channels == ("watched_s",)
    assert burst[0] < BLOW_S - 4 and burst[-1] > BLOW_S + 5 and messages[-1].t[0] > t[-1] - 20


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("flag", ["down", "wants_samples", "worn"])
@pytest.mark.parametrize(
    "stages", [[], ["asking"], ["needs_help", "asking"], ["cancelled", "waiting"]]
)
def test_the_c_reads_a_state_as_the_bridge_does(library, stages, flag, indent):
    decoys = [{"stage": "needs_help", "down": True, "by": '"}], "down": true, \\'}]
    incidents = [
        {"id": "a", "stage": stage, "down": True, "events": decoys, "answer_to": f"id{index}"}
        for index, stage in enumerate(stages)
    ]
    state = {"cause": "down", "alarm": decoys[0], "incidents": incidents, "down": False}
    state |= {"wants_samples": False, flag: True}
    payload, sender = (
        json.dumps(state, indent=indent).encode(),
        ctypes.create_string_buffer(1 << 16),
    )
    for size in range(len(payload) + 1):  # and none of its beginnings is read past its end
        library.sensegate_fall_sender_state(sender, payload, ctypes.c_size_t(size))
    found, expected = Prompt.from_buffer(sender), read_prompt(payload)
    assert found.stream == (flag != "worn")
    assert (found.stream, found.asking, found.calling, found.answer_to.decode()) == (
        expected.stream,
        bool(expected.asking),
        bool(expected.calling),
        expected.calling or expected.asking or "",
    )
