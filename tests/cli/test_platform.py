"""What every command does about the machine that it runs on."""

import subprocess
import sys
import time

import pytest

from sensegate.formats.recordings import write_csv
from tests.broker import until
from tests.command import SENSEGATE, sensegate
from tests.wrist import falling, joined, send


@pytest.mark.parametrize("command", ["run", "demo", "fleet"])
def test_without_posix_a_daemon_says_so_in_one_line(command):
    script = "import sys; sys.modules['fcntl'] = None; from sensegate.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, command], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert "needs a POSIX system" in line
    assert done.returncode == 2


def test_all_that_holds_a_persons_movements_is_private(mosquitto, gateway, tmp_path):
    out, recording, lax = tmp_path / "out", tmp_path / "wrist.csv", {"umask": 0}
    write_csv(recording, joined(falling(0)))
    gateway.configure(mosquitto.port).start(**lax)
    client = mosquitto.client("sensegate/event/#")
    command = [*SENSEGATE, "record", gateway.config, "--out", out / "live", "--seconds", "1"]
    with subprocess.Popen(command, **lax) as recorder:
        until(lambda: send(client, "w1", falling(time.time(), 1)) or recorder.poll() is not None)
    send(client, "w2", falling(time.time()))
    until(lambda: client.events("fall"))
    client.publish("sensegate/command/fall/w2", "false_alarm")
    until(lambda: client.events("answered"))
    sensegate("examples", gateway.config, "--out", out / "examples", **lax)
    outputs = ["--plot", out / "plot.png", "--scores", out / "scores.csv"]
    sensegate("replay", recording, "--model", "fall", *outputs, **lax)
    assert {path.name for path in out.iterdir()} == {"live", "examples", "plot.png", "scores.csv"}
    written = [out, *out.rglob("*"), gateway.state, *gateway.state.rglob("*")]
    assert [path for path in written if path.stat().st_mode & 0o077] == []
