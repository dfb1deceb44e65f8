"""The shipped Mosquitto config and ACL as they are, and each way of reaching a broker."""

import subprocess
import time

import pytest

from tests.broker import DEPLOY, free_port, until
from tests.wrist import falling, send


def restart(mosquitto, settings):
    mosquitto.stop()
    mosquitto.settings = settings
    mosquitto.start()


@pytest.fixture
def locked(mosquitto):
    passwords = mosquitto.folder / "passwords"
    passwords.write_text(
        "".join(f"{u}:{u}-secret\n" for u in ("sensegate", "operator", "w1", "w2"))
    )
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
    shipped = (DEPLOY / "sensegate.conf").read_text().replace("1883", str(mosquitto.port))
    shipped = shipped.replace("/etc/mosquitto/passwords", str(passwords))
    shipped = shipped.replace("/etc/mosquitto", str(DEPLOY))
    restart(mosquitto, f"{shipped}persistence_location {mosquitto.folder}/\n")
    return mosquitto


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Self-signed, so that each certificate is also its own authority."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("broker", "gateway"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {name}.key -out {name}.pem"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def listen_securely(mosquitto, keys, protocol="mqtt"):
    port = free_port()
    listener = (
        f"listener {port} 127.0.0.1\nprotocol {protocol}\nsocket_domain ipv4\n"
        f"require_certificate true\ncafile {keys}/gateway.pem\n"
        f"certfile {keys}/broker.pem\nkeyfile {keys}/broker.key\n"
    )
    restart(mosquitto, mosquitto.settings + listener)
    return port


def tls(keys, **changes):
    files = {"ca_file": "broker.pem", "cert_file": "gateway.pem", "key_file": "gateway.key"}
    return {key: str(keys / name) for key, name in (files | changes).items() if name}


def test_a_device_writes_only_its_own_topic_and_only_operators_command(locked, gateway):
    gateway.config.with_name("secret").write_text("sensegate-secret\n")
    login = {"username": "sensegate", "password_file": "secret"}
    gateway.configure(locked.port, mqtt=login, home_assistant=True).start()
    operator = locked.client(
        "sensegate/#", "homeassistant/#", login=("operator", "operator-secret")
    )
    w1, w2 = (locked.client("#", login=(name, f"{name}-secret")) for name in ("w1", "w2"))
    send(w2, "victim", falling(time.time()))
    w2.publish("sensegate/event/fall/victim", {"event_type": "fall"})
    send(w1, "w1", falling(time.time()))
    assert [fall["device"] for fall in until(lambda: operator.events("fall"))] == ["w1"]

    w1.publish("sensegate/command/fall/w1", "false_alarm")
    operator.publish("sensegate/command/fall/w1", "acknowledge")
    until(lambda: operator.json("sensegate/state/fall/w1")[-1]["alarm"] is None)
    assert operator.payloads("sensegate/command/#") == [b"acknowledge"]
    assert operator.payloads("sensegate/status") == [b"online"]
    assert operator.payloads("homeassistant/device/#")
    assert w1.messages == w2.messages == []
    assert "sensegate-secret" not in gateway.log


def test_the_gateways_login_lets_notify_ring_and_pass_on_an_answer(locked, gateway, ntfy):
    login = {"username": "sensegate", "password": "sensegate-secret"}
    wearers = {"Ann": {"device": "fall/w1", "contacts": [ntfy.url("bob")]}}
    gateway.configure(locked.port, mqtt=login, wearers=wearers).start()
    operator = locked.client("sensegate/#", login=("operator", "operator-secret"))
    operator.publish("sensegate/command/fall/w1", "sos")
    ntfy.tap(ntfy.awaits("bob", "Ann needs help"), "I'm on it")
    assert until(lambda: operator.events("answered"))[0]["by"] == "Contact 1"
    assert operator.payloads("sensegate/status/notify") == [b"online"]
    gateway.stop()


def test_a_wrong_password_is_explained_and_never_shown(locked, gateway):
    login = {"username": "sensegate", "password": "hunter2"}
    gateway.configure(locked.port, mqtt=login).start(wait=False)
    gateway.logs("refused the user name or password")
    gateway.stop()
    assert "hunter2" not in gateway.log


@pytest.mark.parametrize("protocol", ["mqtt", "websockets"])
def test_tls_with_a_client_certificate(mosquitto, gateway, keys, protocol):
    port = listen_securely(mosquitto, keys, protocol)
    transport = {"websocket_path": "/mqtt"} if protocol == "websockets" else {}
    gateway.configure(port, mqtt={"tls": tls(keys), **transport}).start()
    client = mosquitto.client("sensegate/#")
    send(client, "w1", falling(time.time(), rate_hz=400))
    until(lambda: client.events("fall"))
    gateway.stop()
    until(lambda: client.payloads("sensegate/status")[-1] == b"stopped")


@pytest.mark.parametrize(
    ("host", "changes", "words"),
    [
        ("127.0.0.1", {"ca_file": "gateway.pem"}, "certificate is not trusted"),
        ("localhost", {}, "certificate is not trusted"),
        ("127.0.0.1", {"cert_file": None, "key_file": None}, "certificate"),
    ],
    ids=["another authority", "another name", "no client certificate"],
)
def test_tls_is_verified(mosquitto, gateway, keys, host, changes, words):
    port = listen_securely(mosquitto, keys)
    gateway.configure(port, mqtt={"host": host, "tls": tls(keys, **changes)}).start(wait=False)
    gateway.logs(words)
    assert "online" not in gateway.log
