"""A real Mosquitto that grants every subscription, and then delivers only what its ACL allows."""

import time

from tests.broker import free_port, until
from tests.gateway_process import Gateway, get
from tests.wrist import send, standing

ACL = """
topic readwrite sensegate/status/#
topic readwrite sensegate/in/fall/#
topic readwrite sensegate/in/idle/#
topic readwrite sensegate/in/garbled/#
topic write sensegate/in/deaf/#
topic write sensegate/command/#
topic write sensegate/event/#
topic write sensegate/state/#
topic readwrite old/status/#
topic write old/in/#
"""


def test_each_pipeline_that_hears_nothing_is_reported_with_its_cause(mosquitto, gateway, tmp_path):
    acl, port = mosquitto.folder / "acl", free_port()
    acl.write_text(ACL)
    mosquitto.stop()
    mosquitto.settings += f"acl_file {acl}\n"
    mosquitto.start()
    names = ("fall", "idle", "garbled", "deaf", "locked")
    pipelines = {name: {"model": "fall", "silent_after_s": 3600} for name in names}
    pipelines["phone"] = {"model": "fall", "format": "sensor-logger"}
    old = Gateway(tmp_path / "old").configure(
        mosquitto.port, prefix="old", mqtt={"protocol": "3.1.1"}
    )
    try:
        old.start(wait=False)
        gateway.configure(mosquitto.port, pipelines, metrics={"port": port}).start()
        client = mosquitto.client("+/status/report")
        send(client, "w1", [standing(time.time() - 3)])

        def report(prefix="sensegate"):
            return (client.json(f"{prefix}/status/report") or [{"problems": []}])[-1]

        def garble():
            client.publish("sensegate/in/garbled/w1", "{")
            time.sleep(0.5)
            return len(report()["problems"]) == 5 and report()["pipelines"]["idle"]["hears_nothing"]

        until(garble, "five problems")
        assert (
            "ACL doesn't let the gateway read old/in/fall/+"
            in until(lambda: report("old")["problems"])[0]
        )
    finally:
        old.kill()
    causes = {name: each["hears_nothing"] for name, each in report()["pipelines"].items()}
    assert causes["fall"] is None
    assert "no device is sending" in causes["idle"]
    assert "are refused" in causes["garbled"]
    assert causes["deaf"] == "the broker's ACL doesn't let the gateway read sensegate/in/deaf/+"
    assert causes["locked"].startswith("either no device sends to sensegate/in/locked/+, or")
    assert causes["phone"].startswith("either no device sends to sensor-logger")
    status, said = get(port, "/health")
    assert status == 503
    assert "no alarm can be answered" in said
    assert "pipeline idle" not in said
    assert set(report()["refused"]) == {"json"}

    send(client, "w1", [standing(time.time() - 3)])
    client.publish("sensegate/in/garbled/w1", {"x": 0, "y": 0, "z": 9.8})
    until(lambda: len(report()["problems"]) == 4, "the first usable message to count")
