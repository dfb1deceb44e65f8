import subprocess

import yaml

from tests.broker import free_port, until
from tests.command import SENSEGATE


def test_notify_finds_a_live_node_rings_and_answers(fleet, ntfy, tmp_path):
    document = yaml.safe_load(fleet.config.read_text())
    document["fleet"]["nodes"].insert(0, {"port": free_port(), "mqtt_port": free_port()})
    document["wearers"] = {"Ann": {"device": "fall/rung", "contacts": [ntfy.url("bob")]}}
    (config := tmp_path / "notify.yaml").write_text(yaml.safe_dump(document))
    operator = fleet.client("sensegate/event/fall/rung", "sensegate/status/notify", user="operator")
    operator.publish("sensegate/command/fall/rung", "sos")
    until(lambda: operator.events("needs_help"), "the call")

    with subprocess.Popen([*SENSEGATE, "notify", config]) as notify:
        try:
            ntfy.tap(ntfy.awaits("bob", "Ann needs help"), "I'm on it")
            assert until(lambda: operator.events("answered"))[0]["stage"] == "closed"
            assert b"online" in operator.payloads("sensegate/status/notify")
        finally:
            notify.terminate()
    assert notify.returncode == 0
