"""The settings of the gateway's own broker, which `gateway/embedded.py` runs."""

import ipaddress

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
        raise SensegateError(
            "the embedded broker promises plain MQTT 3.1.1 only: "
            "remove `tls`, `websocket_path` and `protocol`, or run a broker of your own"
        )
    if (broker.username or not is_loopback(broker.host)) and not broker.secret():
        raise SensegateError(
            f"the embedded broker needs a username and a password to listen on {broker.host}"
        )
