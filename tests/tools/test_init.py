"""`sensegate init`, and the README's way from a clone to a ringing phone."""

import re
import shlex
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import paho.mqtt.client as mqtt
import pytest

from sensegate import SensegateError
from sensegate.notify.services import destinations
from sensegate.pipelines.config import load_config
from sensegate.tools.init import plan as planning
from sensegate.tools.init.files import write_home
from tests import excerpts, senders
from tests.broker import PATIENCE_S, Client, find_mosquitto, until
from tests.command import SENSEGATE, sensegate
from tests.docs import ROOT, blocks
from tests.needs import need

NOWHERE = "http://127.0.0.1:1"


def make_home(folder, wearers=("Ann",), sensors=("watch",), contacts=("Bob",), **changes):
    choices = {"ntfy": NOWHERE, "ping": None, "lan": False} | changes
    plan = planning.make_plan(folder, wearers, sensors, contacts, **choices)
    write_home(plan, lambda config: destinations(load_config(config).wearers))
    return plan


def shown(text, label):
    return re.search(rf"(?m)^  {label}: (\S+)", text)[1]


@pytest.fixture
def started(tmp_path):
    """Starts a command of the README in `tmp_path`. Gives the process, and its output's file."""
    processes = []

    def start(line, answers=""):
        program, *arguments = shlex.split(line, comments=True)
        assert program == ".venv/bin/sensegate"
        output = tmp_path / f"{arguments[0]}.txt"
        with output.open("w") as file:
            pipes = {"stdin": subprocess.PIPE, "stdout": file, "stderr": subprocess.STDOUT}
            process = subprocess.Popen([*SENSEGATE, *arguments], cwd=tmp_path, text=True, **pipes)
        processes.append(process)
        process.stdin.write(answers)
        process.stdin.close()
        return process, output

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_the_readmes_five_commands_ring_a_phone(data, ntfy, started, tmp_path):
    need(find_mosquitto(), "Mosquitto")
    *installing, init, run = blocks(ROOT / "README.md", "sh")[0].splitlines()
    # These three need root and the network. `tests/cli/test_install.py` tries the installation.
    assert [shlex.split(line, comments=True) for line in installing] == [
        ["sudo", "apt", "install", "mosquitto", "python3-venv"],
        ["python3", "-m", "venv", ".venv"],
        [".venv/bin/pip", "install", ".[web,ble]"],
    ]
    answers = ["Ann", "", "Bob, Carol", "Bob", "Carol", "", "", "n", ntfy.address, "", "y"]
    process, output = started(init, "".join(f"{each}\n" for each in answers))
    until(lambda: "send a test alarm?" in output.read_text() or process.poll() is not None)
    setup = (tmp_path / "home/SETUP.txt").read_text()
    assert setup in output.read_text() and "one name at a time" in output.read_text()
    ann, bob = shown(setup, "Ann"), shown(setup, "Bob")
    ntfy.tap(ntfy.awaits(ann, "TEST: Ann, are you OK?"), "I need help")
    ntfy.tap(ntfy.awaits(bob, "TEST: Ann needs help"), "I'm on it")
    assert process.wait(PATIENCE_S) == 0, output.read_text()
    assert "Bob was rung" in output.read_text()
    assert "Bob answered: acknowledge." in output.read_text()

    # The watch, set up as the instructions say, and a fall that nobody answers.
    process, output = started(run)
    until(lambda: "online at" in output.read_text(), "the gateway")
    watch = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, transport="websockets")
    watch.username_pw_set(shown(setup, "User name"), shown(setup, "Password"))
    watch.connect(shown(setup, "Broker").rstrip("."), int(shown(setup, "Port")))
    watch.loop_start()
    until(watch.is_connected, "the watch to log in")
    for _, payload in senders.sensor_logger(excerpts.hard_fall(data), platform="watch"):
        watch.publish(shown(setup, "Topic"), payload, qos=1).wait_for_publish(PATIENCE_S)
    watch.publish("sensegate/command/fall/w1-watch", "false_alarm", qos=1)  # not its to send
    until(lambda: [m for m in ntfy.messages(bob) if m["title"] == "Ann needs help"], "Bob's ring")
    watch.disconnect()
    watch.loop_stop()

    password = re.search(r"operator, password (\S+)", setup)[1]
    port = load_config(tmp_path / "home/gateway.yaml").mqtt.port
    operator = Client(port, "sensegate/#", login=("operator", password))
    operator.publish("sensegate/command/fall/w1-watch", {"command": "acknowledge", "by": "Dan"})
    ntfy.awaits(bob, "Dan is dealing with it")
    operator.close()
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == 0
    assert not {ann, bob, password} & set(re.findall(r"[\w-]+", output.read_text()))


def test_flags_ask_nothing_and_a_home_is_never_overwritten(tmp_path):
    people = ["--wearer", "Zoë O'Neil: #1", "--wearer", "Bob", "--contact", "Bob"]
    people += ["--contact", "no=json://127.0.0.1:1/hook?a=b"]
    sensors = ["--sensor", "Bluetooth=A0:9E:1A:00:00:01", "--sensor", "phone"]
    arguments = ["init", tmp_path / "h", *people, *sensors, "--ntfy", NOWHERE, "--ping", NOWHERE]
    sensegate(*arguments, stdin=subprocess.DEVNULL)
    config = load_config(tmp_path / "h/gateway.yaml")
    assert {name: [c.name for c in w.named_contacts()] for name, w in config.wearers.items()} == {
        "Zoë O'Neil: #1": ["Bob", "no"],
        "Bob": ["no"],
    }
    assert config.wearers["Bob"].contacts[0].url == "json://127.0.0.1:1/hook?a=b"
    assert config.wearers["Bob"].ask == config.wearers["Zoë O'Neil: #1"].contacts[0].url
    assert (config.bluetooth[0].device, config.notify.ping) == ("fall/w1", NOWHERE)
    assert "0.0.0.0" not in (tmp_path / "h/broker/mosquitto.conf").read_text()

    before = (tmp_path / "h/gateway.yaml").read_text()
    assert "is in use" in sensegate(*arguments, code=2).stderr
    assert (tmp_path / "h/gateway.yaml").read_text() == before


def test_each_home_has_secrets_of_its_own_that_only_its_owner_can_read(tmp_path):
    one, other = make_home(tmp_path / "one", lan=True), make_home(tmp_path / "other")
    assert one.contacts[0].topic != other.contacts[0].topic
    assert one.wearers[0].password != other.wearers[0].password
    for path in (one.folder, *one.folder.rglob("*")):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path
    assert (one.folder / "broker/mosquitto.conf").read_text().count(" 0.0.0.0\n") == 2


def test_systemd_accepts_the_units_wherever_the_home_is(tmp_path):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    units = sorted(make_home(tmp_path / "Ann 100% home").folder.glob("*.service"))
    assert [each.name for each in units] == ["sensegate-web.service", "sensegate.service"]
    assert not any("network-online" in each.read_text() for each in units)
    installed = [Path(shutil.copy(each, tmp_path)) for each in units]
    done = subprocess.run(["systemd-analyze", "verify", *installed], capture_output=True, text=True)
    assert (done.returncode, "sensegate" in done.stderr) == (0, False), done.stderr


@pytest.mark.parametrize("typed", ["ntfy.example", " https://NTFY.example/ "])
def test_a_server_is_taken_as_people_type_it(typed):
    assert planning.ntfy_server(typed) == "https://ntfy.example"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"ntfy": "https://ntfy.example/s3cret"}, "with no topic or login"),
        ({"ntfy": "https://ntfy.example:s3cret"}, "with no topic or login"),
        ({"contacts": ["ntfys://ntfy.example/s3cret"]}, "or NAME=URL"),
        ({"contacts": ["Bob=nfty://s3cret"]}, "can't use the URL"),
        ({"contacts": ["Bob", "Bob"]}, "the same name"),
        ({"contacts": ["Ann"]}, "needs `contacts`"),
        ({"sensors": ["bluetooth"]}, "bluetooth=ADDRESS"),
        ({"sensors": ["watch", "phone"]}, "one sensor for each"),
        ({"ping": "s3cret"}, "ping"),
    ],
)
def test_a_mistake_is_explained_and_leaves_no_file(tmp_path, changes, words):
    with pytest.raises(SensegateError, match=words) as refusal:
        make_home(tmp_path, **changes)
    assert "s3cret" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []
