"""notify's process, with the real gateway, Mosquitto and ntfy."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
import yaml

from sensegate.formats.native import encode
from tests import excerpts
from tests.broker import PATIENCE_S, Client, free_port, until
from tests.command import SENSEGATE, sensegate
from tests.gateway_process import notifiers

ANN, BOB, CAROL = "ann-s3cret", "bob-s3cret", "carol-s3cret"
QUICK = {"fall": {"model": "fall", "detector": {"help_after_s": 5}}}


def wearers(ntfy, **settings):
    contacts = [{"name": "Bob", "url": ntfy.url(BOB)}, {"name": "Carol", "url": ntfy.url(CAROL)}]
    return {"Ann": {"device": "fall/w1", "ask": ntfy.url(ANN), "contacts": contacts} | settings}


def answers(client):
    states = client.json("sensegate/state/fall/w1")
    return [each["by"] for incident in states[-1]["incidents"] for each in incident["answers"]]


@pytest.fixture
def alone(tmp_path):
    """`sensegate notify` by itself, as on another machine."""
    processes = []

    def start(port, **settings):
        config = tmp_path / "notify.yaml"
        config.write_text(yaml.safe_dump({"mqtt": {"port": port}} | settings))
        with start.log.open("a") as log:
            processes.append(subprocess.Popen([*SENSEGATE, "notify", config], stderr=log))
        return processes[-1]

    start.log = tmp_path / "notify.log"
    yield start
    for process in processes:
        process.kill()
        process.wait()
    assert "Traceback" not in start.log.read_text()


@pytest.fixture
def pings():
    """A dead man's switch, which keeps the paths that it is asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", paths
        server.shutdown()


def test_an_unanswered_real_fall_rings_both_contacts_and_one_tap_stops_it(
    data, mosquitto, ntfy, gateway
):
    gateway.configure(mosquitto.port, QUICK, wearers=wearers(ntfy, next_contact_s=6)).start()
    client = mosquitto.client("sensegate/#")
    until(lambda: b"online" in client.payloads("sensegate/status/notify"), "notify")

    ntfy.stop()
    fall = excerpts.hard_fall(data, time.time())
    for first in range(0, len(fall), 60):
        message = fall[first : first + 60]
        time.sleep(max(message.t[-1] - time.time(), 0))
        client.publish("sensegate/in/fall/w1", encode(message))
    gateway.logs("could not tell Bob 'Ann needs help'")
    ntfy.start()
    ring = ntfy.awaits(BOB, "Ann needs help")
    assert (ring["priority"], "a possible fall" in ring["message"]) == (5, True)

    os.kill(*notifiers(gateway.config), signal.SIGKILL)
    gateway.logs("notify is connected", 2)
    gateway.kill()
    ntfy.awaits(BOB, "sensegate is not working")
    before = len(ntfy.messages(CAROL, "Ann needs help"))
    gateway.start()
    ring = until(lambda: ntfy.messages(CAROL, "Ann needs help")[before:], "Carol to be rung")[0]
    assert ntfy.tap(ring, "I'm on it").ok

    for topic in (ANN, BOB):
        ntfy.awaits(topic, "Carol is dealing with it")
    until(lambda: answers(client) == ["Carol"], "the gateway to take the answer")
    assert client.json("sensegate/state/fall/w1")[-1]["alarm"] is None

    # A later test alarm rings only after a turn of the old call would have come.
    rung = len(ntfy.messages(BOB, "needs help") + ntfy.messages(CAROL, "needs help"))
    gateway.stop()
    gateway.start()
    client.publish("sensegate/command/fall/w1", "test")
    ntfy.awaits(CAROL, "TEST: Ann needs help")
    everything = ntfy.messages(BOB, "needs help") + ntfy.messages(CAROL, "needs help")
    assert len([each for each in everything if "TEST" not in each["title"]]) == rung

    told = client.json("sensegate/status/notify/fall/w1")[-1]["incidents"]
    rings = [d for d in told[client.events("fall")[0]["id"]] if d["kind"] == "ring"]
    assert {each["to"] for each in rings if each["delivered"]} == {"Bob", "Carol"}
    gateway.stop()
    assert client.payloads("sensegate/status/notify")[-1] == b"stopped"
    assert "s3cret" not in gateway.log + str([each.payload for each in client.messages])


def test_alone_it_reports_a_dead_gateway_and_a_dead_broker_and_pings(
    mosquitto, ntfy, gateway, alone, pings
):
    address, paths = pings
    settings = {"wearers": wearers(ntfy), "notify": {"standalone": True}}
    gateway.configure(mosquitto.port, **settings).start()
    notify = {"outage_after_s": 2, "ping": f"{address}/s3cret?create=1"}
    alone(mosquitto.port, wearers=wearers(ntfy), notify=notify)
    until(lambda: paths and "is connected" in alone.log.read_text(), "a ping")
    assert paths[0] == "/s3cret?create=1"
    assert "notify" not in gateway.log

    gateway.kill()
    assert ntfy.awaits(BOB, "not working")["message"].startswith("The gateway has died.")
    until(lambda: paths[-1] == "/s3cret/fail?create=1", "a failing ping")
    gateway.start()
    ntfy.awaits(CAROL, "working again")
    mosquitto.stop()
    until(lambda: len(ntfy.messages(CAROL, "not working")) == 2, "word of the broker")
    mosquitto.start()
    assert "the broker at 127.0.0.1" in ntfy.messages(CAROL, "not working")[1]["message"]
    assert "s3cret" not in alone.log.read_text()


def test_a_call_rings_on_after_a_crash_and_notify_ends_once_it_is_answered(
    mosquitto, ntfy, gateway
):
    gateway.configure(mosquitto.port, wearers=wearers(ntfy, next_contact_s=1))
    gateway.start(stdout=subprocess.PIPE)
    client = mosquitto.client("sensegate/state/#")
    client.publish("sensegate/command/fall/w1", "sos")
    ntfy.awaits(BOB, "Ann needs help")
    gateway.kill()
    gateway.process.communicate(timeout=PATIENCE_S)  # as a script that restarts it might
    ntfy.awaits(CAROL, "not working")
    rung = len(ntfy.messages(CAROL, "Ann needs help"))
    ring = until(lambda: ntfy.messages(CAROL, "Ann needs help")[rung + 1 :], "two more rings")[0]
    ntfy.tap(ring, "I'm on it")
    ntfy.awaits(BOB, "Carol is dealing with it")
    until(lambda: not notifiers(gateway.config), "notify to end")
    gateway.start()
    assert until(lambda: answers(client)) == ["Carol"]


def test_a_gateway_that_ends_with_an_error_is_reported(mosquitto, ntfy, gateway):
    taken = {"port": mosquitto.port}
    gateway.configure(mosquitto.port, wearers=wearers(ntfy), metrics=taken).start(wait=False)
    assert gateway.process.wait(PATIENCE_S) == 2
    assert "has crashed" in ntfy.awaits(BOB, "not working")["message"]


def test_a_healthy_state_that_an_earlier_store_left_is_not_believed(mosquitto, ntfy, gateway):
    mosquitto.client().publish("sensegate/state/fall/w1", {"health": "ok"}, retain=True)
    gateway.configure(mosquitto.port, wearers=wearers(ntfy, blind_after_s=1)).start()
    assert "has not been heard from" in ntfy.awaits(BOB, "not being watched")["message"]


def test_services_that_never_answer_hold_up_nobody_else(mosquitto, ntfy, gateway):
    with socket.create_server(("127.0.0.1", 0), backlog=50) as mute:
        url = f"json://127.0.0.1:{mute.getsockname()[1]}/s3cret?rto=600&id="
        stuck = {f"W{n}": {"device": f"fall/{n}", "contacts": [f"{url}{n}"]} for n in range(40)}
        stuck |= wearers(ntfy, contacts=[url, ntfy.url(CAROL)], next_contact_s=1)
        gateway.configure(mosquitto.port, wearers=stuck).start()
        client = mosquitto.client()
        for device in (*range(40), "w1"):
            client.publish(f"sensegate/command/fall/{device}", "sos")
        ntfy.awaits(CAROL, "Ann needs help")
        assert "could not tell" not in gateway.log
        gateway.stop()


def test_on_a_server_with_logins_a_button_carries_none(mosquitto, ntfy, gateway):
    ntfy.stop()
    ntfy.settings |= {"auth-file": str(ntfy.folder / "auth.db"), "auth-default-access": "deny-all"}
    ntfy.start()
    ntfy.manage("user", "add", "--role=admin", "home", NTFY_PASSWORD="s3cret")
    ntfy.login = ("home", "s3cret")
    contacts = [ntfy.url("bob", "home:wrong-s3cret@"), ntfy.url("carol", "home:s3cret@")]
    ann = {"device": "fall/w1", "contacts": contacts, "next_contact_s": 1}
    gateway.configure(mosquitto.port, wearers={"Ann": ann}).start()
    client = mosquitto.client("sensegate/#")
    client.publish("sensegate/command/fall/w1", "sos")

    ring = ntfy.awaits("carol", "Ann needs help")
    assert "s3cret" not in json.dumps(ring) and "headers" not in ring["actions"][0]
    assert ntfy.tap(ring, "I'm on it").status_code == 403
    for words in (
        "Contact 1 can't be reached: the service answered HTTP 401",
        "let everyone write",
    ):
        until(lambda: words in str(client.json("sensegate/status/notify/+/+")), words)  # noqa: B023

    ntfy.manage("access", "everyone", "sensegate-answers-*", "write-only")
    forged = ring["actions"][0]["body"][:-4] + "0000"
    requests.post(ring["actions"][0]["url"], forged, timeout=PATIENCE_S).raise_for_status()
    assert ntfy.tap(ring, "False alarm").ok
    assert until(lambda: answers(client)) == ["Contact 2"]
    assert client.json("sensegate/state/fall/w1")[-1]["incidents"][0]["stage"] == "cancelled"
    gateway.stop()
    assert "s3cret" not in gateway.log + str([each.payload for each in client.messages])


def test_a_reload_changes_whom_it_rings_and_refuses_a_bad_url(ntfy, gateway, monkeypatch):
    monkeypatch.setenv("PATH", f"{gateway.config.parent}{os.pathsep}{os.environ['PATH']}")
    (mosquitto := gateway.config.with_name("mosquitto")).write_text("#!/bin/sh\nexit 3\n")
    mosquitto.chmod(0o755)  # so that the broker is amqtt, which no other test here uses

    def configure(url):
        ann = wearers(ntfy, contacts=[url], next_contact_s=2)
        return gateway.configure(port, mqtt={"embedded": True}, wearers=ann)

    port = free_port()
    configure(ntfy.url(BOB)).start()
    with closing(Client(port, "sensegate/state/#")) as client:
        client.publish("sensegate/command/fall/w1", "sos")
        old_ring = ntfy.awaits(BOB, "Ann needs help")
        configure("nfty://127.0.0.1/s3cret").signal(signal.SIGHUP)
        gateway.logs("not reloaded")
        configure(ntfy.url(CAROL)).signal(signal.SIGHUP)
        ntfy.awaits(CAROL, "Ann needs help")
        ntfy.tap(old_ring, "I'm on it")
        assert until(lambda: answers(client)) == ["Contact 1"]
    gateway.stop()
    assert len(ntfy.messages(ANN, "Help is being called")) == 1
    assert "s3cret" not in gateway.log and "crashed" not in gateway.log


def test_a_call_goes_on_when_its_pipeline_is_renamed(mosquitto, ntfy, gateway):
    only_bob = wearers(ntfy, contacts=[{"name": "Bob", "url": ntfy.url(BOB)}], next_contact_s=2)
    gateway.configure(mosquitto.port, wearers=only_bob).start()
    client = mosquitto.client("sensegate/#")
    client.publish("sensegate/command/fall/w1", "sos")
    ntfy.awaits(BOB, "Ann needs help")
    moved = wearers(ntfy, device="wrist/w1", next_contact_s=2)
    gateway.configure(mosquitto.port, {"wrist": {"model": "fall"}}, wearers=moved)
    gateway.signal(signal.SIGHUP)
    ntfy.awaits(CAROL, "Ann needs help")
    client.publish("sensegate/command/fall/w1", {"command": "acknowledge", "by": "Dan"})
    ntfy.awaits(BOB, "Dan")


def test_a_disk_that_fails_stops_no_ring(mosquitto, ntfy, gateway, tmp_path):
    (tmp_path / "a file").touch()
    notify = {"state_dir": str(tmp_path / "a file/notify")}
    gateway.configure(mosquitto.port, wearers=wearers(ntfy), notify=notify).start()
    client = mosquitto.client("sensegate/#")
    client.publish("sensegate/command/fall/w1", "sos")
    ntfy.tap(ntfy.awaits(BOB, "Ann needs help"), "I'm on it")
    assert until(lambda: answers(client)) == ["Bob"]
    assert "can't save" in client.json("sensegate/status/notify/+/+")[-1]["problems"][0]
    gateway.stop()


@pytest.mark.parametrize("command", ["check", "run", "notify"])
def test_a_url_that_apprise_cannot_use_is_refused_at_once_and_not_shown(gateway, command):
    ann = {"device": "fall/w1", "contacts": ["nfty://127.0.0.1/s3cret"]}
    gateway.configure(1, wearers={"Ann": ann})
    refusal = sensegate(command, gateway.config, code=2, timeout=PATIENCE_S).stderr
    assert "can't use the URL of Ann's contact" in refusal
    assert "s3cret" not in refusal


def test_a_test_alarm_that_nobody_answers_is_cancelled(mosquitto, ntfy, gateway):
    gateway.configure(mosquitto.port, wearers=wearers(ntfy)).start()
    assert "wearers: Ann" in sensegate("test-alarm", gateway.config, "Eve", code=2).stderr
    done = sensegate("test-alarm", gateway.config, "ann", "--wait", 4, code=2)
    assert "it was cancelled" in done.stderr
    client = mosquitto.client("sensegate/state/#")
    until(lambda: client.messages and answers(client), "the cancellation")
    gateway.stop()
