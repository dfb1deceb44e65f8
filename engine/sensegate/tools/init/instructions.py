"""What is left for a person to do: on each phone, on each sensor and on this machine."""

import shlex
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from sensegate.tools.init.plan import HomePlan, PlannedWearer


def instructions(plan: HomePlan) -> str:
    sections = [_phones(plan), *(_sensor(plan, each) for each in plan.wearers), _machine(plan)]
    return "\n".join("".join(f"{line}\n" for line in section) for section in sections)


def _phones(plan: HomePlan) -> Iterator[str]:
    people = dict.fromkeys([*(each.person for each in plan.wearers), *plan.contacts])
    yield "PHONES"
    if on_ntfy := [each for each in people if each.topic]:
        yield f"Install the ntfy app, and subscribe to the person's topic on {plan.ntfy}."
        yield "Whoever knows a topic can read its alarms and answer them, so keep it private."
        yield from (f"  {each.name}: {each.topic}" for each in on_ntfy)
        yield "On a contact's Android phone, let ntfy's Max priority override Do Not Disturb, and"
        yield "switch on Keep alerting for highest priority."
    yield from (
        f"{each.name} is told at the URL that you gave." for each in people if not each.topic
    )


def _sensor(plan: HomePlan, wearer: PlannedWearer) -> Iterator[str]:
    yield f"SENSOR: {wearer.person.name}"
    if wearer.kind == "bluetooth":
        yield f"The gateway connects to {wearer.address} by itself. It needs the `ble` extra, and"
        yield "docs/bluetooth.md says how to prepare each wearable. For one that is not worn on the"
        yield "wrist, such as a chest strap, set `placement`: see docs/models/fall.md."
        return
    if wearer.uses_sensor_logger:
        sensors = "Wrist Motion" if wearer.kind == "watch" else "Accelerometer and Gravity"
        yield f"In the Sensor Logger app, switch on {sensors} at 50 Hz or more, and on"
        yield "iOS also Standardise Units & Frames. Enable MQTT publishing with these settings and"
        yield "a batch period of a second or less. Then start a recording, on the phone."
    else:
        yield "Publish x, y and z with these settings, as docs/wire-format.md shows, or enter them"
        yield "in the example of docs/firmware.md. This login may also answer its own alarms."
    transport = "websockets" if wearer.uses_sensor_logger else "mqtt"
    if plan.lan:
        yield f"  Broker: {socket.gethostname().partition('.')[0]}.local, or this machine's address"
    else:
        yield "  Broker: 127.0.0.1. To let a device on your network in, change the listeners in"
        yield "          broker/mosquitto.conf to 0.0.0.0"
    yield f"  Port: {plan.ports[transport]} ({transport}, no TLS)"
    yield f"  User name: {wearer.login}"
    yield f"  Password: {wearer.password}"
    yield f"  Topic: {wearer.topic}"


def _machine(plan: HomePlan) -> Iterator[str]:
    script = Path(sys.executable).with_name("sensegate")
    sensegate = (
        _shown(script) if script.exists() else f"{_shown(Path(sys.executable))} -m sensegate"
    )
    config, folder, port = _shown(plan.config), _shown(plan.folder), plan.ports["dashboard"]
    yield "THIS MACHINE"
    yield "Start the gateway and the dashboard, now and at each boot:"
    yield f"  sudo cp {folder}/*.service /etc/systemd/system/"
    yield "  sudo systemctl enable --now sensegate sensegate-web"
    yield "Or by hand:"
    yield f"  {sensegate} run {config}"
    yield f"  {sensegate} web {config} --port {port} --token-file {folder}/web-token"
    yield f"The dashboard: http://127.0.0.1:{port}/?token={plan.dashboard_token}"
    yield f"A test alarm: {sensegate} test-alarm {config}"
    yield f"A client of your own: user operator, password {plan.passwords['operator']}"
    if not plan.ping:
        yield "Nobody will be told of a power cut until you set notify.ping: see docs/notify.md."
    yield "This is not a medical device, and it doesn't replace a monitored alarm."


def _shown(path: Path) -> str:
    return shlex.quote(str(path))
