"""What a home has chosen, checked, with its new topics and passwords."""

import re
import secrets
import socket
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from urllib.parse import urlsplit

from sensegate.errors import SensegateError
from sensegate.mqtt.topics import Topics

PIPELINE = "fall"
SENSOR_LOGGER = "sensor-logger"  # the format, and the first level of its topics
# Debian's own Mosquitto service takes 1883 as soon as it is installed.
FIRST_PORTS = {"mqtt": 1884, "websockets": 9001, "dashboard": 8470}

SensorKind = Literal["watch", "phone", "mqtt", "bluetooth"]

_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # typed on a phone, so with no look-alikes


class Recipient(NamedTuple):
    name: str
    url: str
    topic: str | None  # on ntfy, unless the URL is their own


class PlannedWearer(NamedTuple):
    person: Recipient
    kind: SensorKind
    address: str  # of a Bluetooth sensor
    login: str  # also the last level of its topic
    password: str

    @property
    def uses_sensor_logger(self) -> bool:
        return self.kind in ("watch", "phone")

    @property
    def topic(self) -> str:
        if self.uses_sensor_logger:
            return f"{SENSOR_LOGGER}/{self.login}"
        return Topics().samples(PIPELINE, self.login)

    @property
    def device(self) -> str:
        """Sensor Logger sends a watch's samples beside its phone's, as a device of their own."""
        return f"{PIPELINE}/{self.login}{'-watch' if self.kind == 'watch' else ''}"


class HomePlan(NamedTuple):
    folder: Path
    wearers: list[PlannedWearer]
    contacts: list[Recipient]
    ntfy: str
    ping: str | None
    lan: bool
    ports: dict[str, int]
    passwords: dict[str, str]  # of the gateway and the operator
    dashboard_token: str

    @property
    def config(self) -> Path:
        return self.folder / "gateway.yaml"


def make_plan(
    folder: Path,
    wearers: Sequence[str],
    sensors: Sequence[str],
    contacts: Sequence[str],
    ntfy: str,
    ping: str | None,
    lan: bool,
) -> HomePlan:
    """A person is `NAME` or `NAME=URL`. There is a sensor for each wearer, or one for all."""
    ntfy = ntfy_server(ntfy)
    if len(sensors) not in (1, len(wearers)):
        raise SensegateError(f"give one sensor for each of the {len(wearers)} wearers, or just one")
    each_sensor = sensors if len(sensors) > 1 else list(sensors) * len(wearers)
    planned = [
        PlannedWearer(recipient(wearer, ntfy), *sensor_kind(sensor), f"w{number}", _typable())
        for number, (wearer, sensor) in enumerate(zip(wearers, each_sensor, strict=True), 1)
    ]
    phones = {each.person.name: each.person for each in planned}
    people = [phones.get(each.strip()) or recipient(each, ntfy) for each in contacts]
    for group in ([each.person for each in planned], people):
        if len({each.name for each in group}) < len(group):
            raise SensegateError("two people have the same name: add a surname")
    ports = {name: _free_port(first) for name, first in FIRST_PORTS.items()}
    passwords = {"sensegate": secrets.token_urlsafe(24), "operator": _typable()}
    token = secrets.token_urlsafe(24)
    return HomePlan(folder, planned, people, ntfy, ping, lan, ports, passwords, token)


def ntfy_server(text: str) -> str:
    """Such as `https://ntfy.sh`, however it was typed."""
    text = text.strip().rstrip("/")
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        plain = parts.port != 0 and not (parts.path or parts.query or "@" in parts.netloc)
    except ValueError:
        plain = False
    if not (plain and parts.hostname and parts.scheme in ("http", "https")):
        raise SensegateError(
            "an ntfy server's address is https://HOST[:PORT], with no topic or login. "
            "For a login, give each person as NAME=ntfys://USER:PASSWORD@HOST/TOPIC"
        )
    return f"{parts.scheme}://{parts.netloc.lower()}"


def recipient(text: str, ntfy: str) -> Recipient:
    name, equals, url = (part.strip() for part in text.partition("="))
    if not (0 < len(name) <= 64 and name.isprintable()) or "://" in name:
        raise SensegateError("a person is a name of up to 64 characters, or NAME=URL")
    if equals:
        return Recipient(name, url, None)
    topic = f"{re.sub('[^a-z0-9]', '', name.lower())[:12] or 'home'}-{_typable()}"
    return Recipient(name, f"{ntfy.replace('http', 'ntfy', 1)}/{topic}", topic)


def sensor_kind(text: str) -> tuple[SensorKind, str]:
    """The kind, and a Bluetooth sensor's address."""
    word, _, address = (part.strip() for part in text.partition("="))
    for kind in get_args(SensorKind):
        if kind == word.lower() and bool(address) == (kind == "bluetooth"):
            return kind, address
    raise SensegateError(
        f"a sensor is watch, phone, mqtt or bluetooth=ADDRESS, not {text!r}. "
        "`sensegate ble` lists the addresses in range"
    )


def _typable() -> str:
    """99 random bits, in four groups."""
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(4))


def _free_port(first: int) -> int:
    return next(port for port in count(first) if _is_free(port))


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
