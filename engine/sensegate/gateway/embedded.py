"""The gateway's own broker: Mosquitto where it is installed, and otherwise amqtt."""

import json
import logging
import os
import shutil
import socket
import sys
import time
from pathlib import Path

from sensegate.errors import SensegateError
from sensegate.gateway.children import Children, Program
from sensegate.mqtt.broker import Broker
from sensegate.mqtt.embedded import HOUSEHOLD_SETTINGS, hash_password

NAME = "the embedded broker"
SETTINGS_VARIABLE = "SENSEGATE_EMBEDDED_BROKER"
START_TIMEOUT_S = 60.0

log = logging.getLogger(__name__)


def find_mosquitto() -> str | None:
    # Debian installs it in /usr/sbin, which is on root's path only.
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


def start_broker(broker: Broker, folder: Path, children: Children) -> None:
    """Returns once it listens. Mosquitto's config goes in `folder`."""
    _check_port_is_free(broker)
    mosquitto = find_mosquitto()
    if config := broker.embedded_config:
        if not mosquitto:
            raise SensegateError(f"{config} needs Mosquitto: install it (apt install mosquitto)")
        _start(Program([mosquitto, "-c", config], log_output=True), broker, children)
        return
    if mosquitto:
        try:
            _start(_mosquitto(mosquitto, broker, folder), broker, children)
        except (OSError, SensegateError) as error:  # a full disk, or a confined or old Mosquitto
            log.warning("%s can't be used, so amqtt takes its place: %s", mosquitto, error)
        else:
            log.info("%s is %s", NAME, mosquitto)
            return
    _start(_amqtt(broker), broker, children)
    log.info("%s is amqtt", NAME)


def _mosquitto(program: str, broker: Broker, folder: Path) -> Program:
    folder.mkdir(mode=0o700, exist_ok=True)
    config, passwords = folder / "mosquitto.conf", folder / "passwords"
    lines = [f"listener {broker.tcp_port} {broker.host}"]
    if broker.username:
        passwords.touch(0o600)
        passwords.write_text(f"{broker.username}:{hash_password(broker.secret() or '')}\n", "utf-8")
        lines += ["allow_anonymous false", f"password_file {passwords}"]
    else:
        lines += ["allow_anonymous true"]
    if os.geteuid() == 0:
        lines += ["user root"]  # or it becomes a user who can't read these files
    config.write_text(HOUSEHOLD_SETTINGS + "".join(f"{line}\n" for line in lines), "utf-8")
    return Program([program, "-c", config], log_output=True)


def _amqtt(broker: Broker) -> Program:
    settings = json.dumps([broker.host, broker.tcp_port, broker.username, broker.secret()])
    argv = [sys.executable, "-P", "-m", "sensegate.gateway.amqtt_broker"]
    return Program(argv, environment={SETTINGS_VARIABLE: settings}, log_output=True)


def _check_port_is_free(broker: Broker) -> None:
    """Otherwise another program's listener would pass for ours."""
    family = socket.AF_INET6 if ":" in broker.host else socket.AF_INET
    try:
        socket.create_server((broker.host, broker.tcp_port), family=family).close()
    except OSError as error:
        raise SensegateError(
            f"{NAME} can't listen on {broker!r}: {error.strerror}. If a broker already runs "
            "there, remove `embedded` from the config to use it; otherwise choose another `port`"
        ) from error


def _start(program: Program, broker: Broker, children: Children) -> None:
    children.run({NAME: program})
    deadline = time.monotonic() + START_TIMEOUT_S
    while not _listening(broker):
        if children.problems or time.monotonic() > deadline:
            raise SensegateError("; ".join(children.problems) or f"{NAME} did not start listening")
        time.sleep(0.02)
        children.supervise()


def _listening(broker: Broker) -> bool:
    try:
        socket.create_connection((broker.host, broker.tcp_port), timeout=1).close()
    except OSError:
        return False
    return True
