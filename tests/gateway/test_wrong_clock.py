"""The real daemon on a machine whose clock is wrong at the start, and is set later."""

import os
import time

import pytest

from tests.broker import until
from tests.command import sensegate
from tests.wrist import falling, send

# Python runs this before the daemon. It stands in for the system's clock, which a test can't set.
WRONG_CLOCK = """
import pathlib, time
true_time, error = time.time, pathlib.Path(__file__).with_name("error_s")
time.time = lambda: true_time() + float(error.read_text())
"""


@pytest.mark.parametrize("error_s", [-3 * 86400, 10 * 365 * 86400], ids=["behind", "ahead"])
def test_falls_are_found_before_and_after_the_clock_is_set(mosquitto, gateway, tmp_path, error_s):
    def set_error(seconds):
        (tmp_path / "draft").write_text(str(seconds))
        (tmp_path / "draft").replace(tmp_path / "error_s")

    def fall(start):
        before = len(client.events("fall"))
        send(client, "w1", falling(start))
        until(lambda: len(client.events("fall")) > before, "a fall")

    client, start = mosquitto.client("sensegate/#"), round(time.time()) - 45
    gateway.configure(mosquitto.port, {"fall": {"model": "fall", "silent_after_s": 600}}).start()
    fall(start)
    gateway.kill()
    (tmp_path / "sitecustomize.py").write_text(WRONG_CLOCK)
    set_error(error_s)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]).rstrip(os.pathsep)
    gateway.start(env=os.environ | {"PYTHONPATH": path})
    fall(start + 15)
    set_error(0)
    gateway.logs("clock jumped")
    fall(start + 30)
    gateway.stop()

    assert {event["event_type"] for event in client.events()} <= {"fall", "got_up", "needs_help"}
    assert client.json("sensegate/state/fall/w1")[-1]["health"] == "ok"
    stored = sensegate("history", gateway.config, "--type", "fall", "--json").stdout
    assert len(stored.splitlines()) == 3
    assert client.events("fall")[-1]["t"] == pytest.approx(start + 37, abs=8, rel=0)
