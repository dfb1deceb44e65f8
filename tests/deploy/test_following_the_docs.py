"""The deployment page and then the phone's, line by line, against real Mosquitto.

/etc and /var are moved into a folder, and listeners to free loopback ports. What would install or
create a user is skipped, and the test does systemd's part.
"""

import os
import re
import shlex
import signal
import stat
import subprocess
from contextlib import closing

import pytest
import yaml

from sensegate.mqtt.broker import Broker, connected
from tests import excerpts, senders
from tests.broker import Client, Mosquitto, find_mosquitto, free_port, listening, until
from tests.command import SENSEGATE
from tests.docs import ROOT, blocks, config_in
from tests.gateway_process import get
from tests.needs import need

SKIPPED = re.compile(r"(?m)^(apt|python3|useradd|systemctl) .*$| -[og] (mosquitto|sensegate)")
TYPED = "typed secret"


class Machine:
    def __init__(self, root):
        self.root = root
        self.ports = {number: free_port() for number in (1883, 1884, 9001, 9464)}
        for folder in ("etc/mosquitto/conf.d", "etc/systemd/system", "var/lib"):
            (root / folder).mkdir(parents=True)

    def moved(self, text):
        text = text.replace("/run/credentials/sensegate.service/", "/etc/sensegate/")
        text = re.sub(r"(?m)^listener \d+$", r"\g<0> 127.0.0.1\nsocket_domain ipv4", text)
        text = re.sub(r"\b(1883|1884|9001|9464)\b", lambda m: str(self.ports[int(m[0])]), text)
        text = re.sub(r"(?<= )/(etc|var)/", rf"{self.root}\g<0>", text)
        return text.replace("/opt/sensegate/bin/sensegate", shlex.join(SENSEGATE))

    def shell(self, block):
        return subprocess.Popen(
            ["bash", "-ec", self.moved(SKIPPED.sub("", block))],
            cwd=ROOT,
            env=os.environ | {"SENSEGATE_MQTT_PASSWORD": TYPED},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def follow(self, block):
        with self.shell(block) as shell:
            said = shell.communicate(f"{TYPED}\n{TYPED}\n")[0]
        assert shell.returncode == 0, said

    def move_file(self, name):
        path = self.root / name
        path.write_text(self.moved(path.read_text()))
        return path


@pytest.fixture
def deployed(tmp_path, gateway):
    need(find_mosquitto(), "Mosquitto")
    machine, broker = Machine(tmp_path), Mosquitto(find_mosquitto(), tmp_path / "mosquitto")
    machine.follow(blocks("deploy.md", "sh")[0])
    included = machine.move_file("etc/mosquitto/conf.d/sensegate.conf").parent
    broker.port = machine.ports[1883]
    broker.settings = f"persistence true\npersistence_location {broker.folder}/\n"  # as Debian's
    broker.settings += f"include_dir {included}\n"
    gateway.config = machine.move_file("etc/sensegate/gateway.yaml")
    config = yaml.safe_load(gateway.config.read_text())
    config["mqtt"]["port"] = broker.port
    gateway.config.write_text(yaml.safe_dump(config))
    broker.start()
    with closing(broker):
        gateway.start()
        yield machine, broker, config


def test_a_phone_is_added_to_a_deployment(data, deployed, gateway):
    machine, broker, config = deployed
    let_in, check = blocks("how-to/phone.md", "sh")
    machine.follow(let_in)
    broker.stop()
    broker.start()
    gateway.logs("online at", 2)
    until(lambda: listening(machine.ports[9001]))
    tcp = Broker(port=machine.ports[1884], username="ann", password=TYPED)
    websockets = Broker(
        port=machine.ports[9001], username="ann", password=TYPED, websocket_path="/"
    )
    fall = excerpts.hard_fall(data)

    with connected(tcp) as phone, machine.shell(f"{check.strip()} --seconds 2") as doctor:
        batch = senders.sensor_logger(fall, "early")[0]
        until(lambda: phone.publish(*batch).wait_for_publish() or doctor.poll() is not None)
        assert "early" in doctor.stdout.read()

    config["pipelines"] |= config_in("how-to/phone.md")["pipelines"]
    gateway.config.write_text(yaml.safe_dump(config))
    gateway.signal(signal.SIGHUP)
    gateway.logs("INFO    reloaded")
    with closing(Client(broker.port, "sensegate/#", login=("operator", TYPED))) as carer:
        with connected(tcp) as phone:  # until the gateway has subscribed
            until(lambda: phone.publish(*batch).wait_for_publish() or carer.json("+/state/#"))
        for platform, way in (("ios", tcp), ("android", websockets), ("watch", websockets)):
            messages = senders.sensor_logger(fall, platform, platform)
            messages[5], messages[6] = messages[6], messages[5]  # the app's batches may cross
            before = len(carer.events("fall"))
            with connected(way) as phone:
                for topic, payload in messages:
                    phone.publish(topic, payload)
                until(lambda n=before: len(carer.events("fall")) > n, f"the fall on {platform}")
        falls = {each["device"]: each["t"] for each in carer.events("fall")}
    impact = pytest.approx(fall.t[0] + excerpts.IMPACT_S, abs=1, rel=0)
    assert falls == {"ios": impact, "android": impact, "watch-watch": impact}
    assert get(machine.ports[9464], "/health")[0] == 200
    for name in ("mosquitto/passwords", "sensegate/mqtt-password", "sensegate/gateway.yaml"):
        assert not (machine.root / "etc" / name).stat().st_mode & stat.S_IRWXO
