"""The gateway's own broker, for a demo or a household. It runs in a child process."""

import ipaddress
import json
import subprocess
import sys

from sensegate.errors import SensegateError
from sensegate.mqtt.broker import Broker


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_embedded(broker: Broker) -> None:
    if not broker.embedded:
        return
    if broker.tls or broker.websocket_path or broker.protocol in (5, "5"):
        raise SensegateError("the embedded broker speaks plain MQTT 3.1.1 only")
    if (broker.username or not is_loopback(broker.host)) and not broker.secret():
        raise SensegateError(
            f"the embedded broker needs a username and a password to listen on {broker.host}"
        )


class EmbeddedBroker:
    """The child reads its settings from a pipe, and ends when that closes: it can't be orphaned."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._child: subprocess.Popen[str] | None = None

    def ensure_running(self) -> None:
        if self._child and self._child.poll() is None:
            return
        self.close()
        broker = self._broker
        self._child = child = subprocess.Popen(
            [sys.executable, "-P", "-m", "sensegate.mqtt.embedded_child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is the parent's, which still has goodbyes to publish
        )
        assert child.stdin and child.stdout
        settings = [broker.host, broker.tcp_port, broker.username, broker.secret()]
        print(json.dumps(settings), file=child.stdin, flush=True)
        if (answer := child.stdout.readline().strip()) != "ready":
            self.close()
            raise SensegateError(f"the embedded broker can't listen on {broker!r}: {answer}")

    def close(self) -> None:
        if self._child:
            with self._child as child:
                child.kill()
        self._child = None
