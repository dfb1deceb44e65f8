import time

import numpy as np
import pytest

from sensegate_export.firmware.checking import compare
from tests.broker import until
from tests.excerpts import IMPACT_S, bundle, falls, hard_fall
from tests.firmware.link import with_rest


def test_the_fall_model_and_its_sender_fit_a_small_cortex_m4(cortex):
    flash, state, stack = cortex.footprint()
    assert flash <= 150_000 and state + stack <= 32_000


def test_real_falls_score_as_in_onnx_runtime_within_the_budget_of_instructions(cortex, data):
    xyz = np.concatenate([fall.select("xyz")[::4] for fall in falls(data)[:6]])
    t = (1 + np.arange(len(xyz)) * 4 / 238).round(6)
    hops, instructions = cortex.run(cortex.driver(), t, xyz)
    assert compare(bundle("fall"), t, xyz, hops).error < 1e-4
    assert max(np.frombuffer(hop.data, "<f4")[-1] for hop in hops) > 0.8
    assert 100_000 < instructions / np.ptp(t) <= 2_000_000


def test_the_emulators_count_is_of_instructions(cortex):
    (cortex.folder / "loop.c").write_text(
        "void count_from_here(void), count_to_here(void);\n"
        "int main(void) {\n"
        "    int turns = 500000;\n"
        "    count_from_here();\n"
        '    __asm__ volatile("1: subs %0, #1\\n bne 1b" : "+r"(turns));\n'
        "    count_to_here();\n"
        "}\n"
    )
    _, instructions = cortex.run(cortex.image("loop.c"), np.empty(0), np.empty((0, 3)))
    assert instructions == pytest.approx(1_000_000, abs=100)


def test_a_real_fall_on_the_emulated_sender_opens_an_incident(cortex, data, mosquitto, gateway):
    fall = hard_fall(data, start=0)
    t, xyz = with_rest(fall.t, fall.values, 60, 10)
    listener = mosquitto.client("sensegate/#")
    gateway.configure(mosquitto.port).start()
    start = round(time.time() - t[-1])
    messages, _ = cortex.run(cortex.driver("-DSENDER"), start + t, xyz)
    for message in messages:
        listener.publish("sensegate/in/fall/w1", message.data)

    def incidents():
        return (listener.json("sensegate/state/fall/w1") or [{}])[-1].get("incidents")

    (incident,) = until(incidents, "an incident")
    assert incident["events"][0]["event_type"] == "fall"
    assert incident["events"][0]["t"] == pytest.approx(start + 62 + IMPACT_S, abs=1)
    assert b"watched_s" in messages[0].data and len(messages) < 0.5 * np.ptp(t) / 0.8
