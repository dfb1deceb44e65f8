"""The settings of the gateway's own broker, which `gateway/embedded.py` runs."""

import base64
import hashlib
import ipaddress
import os

from sensegate.errors import SensegateError
from sensegate.mqtt.broker import Broker

HASH_ROUNDS = 101  # Mosquitto's own; it hashes at each login, on its only thread

# As in deploy/mosquitto/sensegate.conf, which gives the reasons.
HOUSEHOLD_SETTINGS = """\
max_queued_messages 1000000
max_queued_bytes 250000000
queue_qos0_messages true
persistent_client_expiration 30d
max_inflight_messages 1000
max_packet_size 1100000
set_tcp_nodelay true
log_type error
log_timestamp false
"""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_embedded(broker: Broker) -> None:
    if broker.embedded_config and not broker.embedded:
        raise SensegateError("`mqtt.embedded_config` needs `embedded: true` beside it")
    if broker.embedded_config or not broker.embedded:
        return
    if broker.tls or broker.websocket_path or broker.protocol in (5, "5"):
        raise SensegateError(
            "the embedded broker promises plain MQTT 3.1.1 only: "
            "remove `tls`, `websocket_path` and `protocol`, or give an `embedded_config`"
        )
    if (broker.username or not is_loopback(broker.host)) and not broker.secret():
        raise SensegateError(
            f"the embedded broker needs a username and a password to listen on {broker.host}"
        )


def hash_password(password: str) -> str:
    """In the form that `mosquitto_passwd` writes."""
    salt = os.urandom(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, HASH_ROUNDS)
    return f"$7${HASH_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
