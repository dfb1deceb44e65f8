"""How to reach a broker, and what to tell a person when that fails."""

import os
import queue
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar
from urllib.parse import unquote, urlsplit

import paho.mqtt.client as mqtt
from msgspec import Meta, Struct
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from sensegate.errors import SensegateError

PASSWORD_VARIABLE = "SENSEGATE_MQTT_PASSWORD"
CONNECT_TIMEOUT_S = 10.0

_URL_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}

C = TypeVar("C", bound=mqtt.Client)
Port = Annotated[int, Meta(ge=1, le=65535)]


class Tls(Struct, frozen=True, forbid_unknown_fields=True):
    ca_file: Path | None = None  # default: the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            files = ", ".join(str(f) for f in (self.ca_file, self.cert_file, self.key_file) if f)
            raise SensegateError(f"can't load the TLS files {files}: {error}") from error
        return context


class Broker(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Port | None = None
    embedded: bool = False
    embedded_config: Path | None = None  # a Mosquitto config, in place of the generated one
    protocol: Literal[5, "5", "3.1.1"] | None = None  # default: whichever the broker speaks
    username: str | None = None
    password: str | None = None
    password_env: str | None = None
    password_file: Path | None = None
    tls: Tls | bool = False
    websocket_path: Annotated[str, Meta(pattern=r"\A/[!-~]*\Z")] | None = None
    client_id: Annotated[str, Meta(pattern=r"\A[\w-]{1,64}\Z")] | None = None
    keepalive_s: Annotated[int, Meta(ge=5, le=3600)] = 10

    def __post_init__(self) -> None:
        given = [each for each in (self.password, self.password_env, self.password_file) if each]
        if len(given) > 1:
            raise ValueError("give only one of password, password_env and password_file")
        if given and not self.username:
            raise ValueError("a password needs a username")

    def __repr__(self) -> str:
        return f"{self.host}:{self.tcp_port}"  # never the password

    @classmethod
    def from_url(cls, url: str) -> Self:
        """The password may be left out of the URL, and set in the environment."""
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            host, port = parts.hostname, parts.port or _URL_PORTS[parts.scheme]
        except (KeyError, ValueError):
            host = None
        if not host:
            raise SensegateError("a broker's URL is mqtt[s]://[user@]host[:port], or ws[s]://...")
        password = unquote(parts.password or "") or os.environ.get(PASSWORD_VARIABLE)
        return cls(
            host=host,
            port=port,
            username=unquote(parts.username or "") or None,
            password=password if parts.username else None,
            tls=parts.scheme in ("mqtts", "wss"),
            websocket_path=(parts.path or "/mqtt") if parts.scheme in ("ws", "wss") else None,
        )

    @property
    def tcp_port(self) -> int:
        return self.port or (8883 if self.tls else 1883)

    def secret(self) -> str | None:
        if self.password_file:
            return self.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        if self.password_env and self.password_env not in os.environ:
            raise SensegateError("the variable that mqtt.password_env names is not set")
        return os.environ[self.password_env] if self.password_env else self.password

    def client(self, kind: type[C], client_id: str = "", *, v5: bool = False) -> C:
        """A client that is set up but not connected. With an id, its session persists."""
        client = kind(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if v5 else not client_id,
            protocol=mqtt.MQTTv5 if v5 else mqtt.MQTTv311,
            transport="websockets" if self.websocket_path else "tcp",
            reconnect_on_failure=not client_id,
        )
        if self.username:
            client.username_pw_set(self.username, self.secret())
        if self.tls:
            client.tls_set_context((self.tls if isinstance(self.tls, Tls) else Tls()).context())
        if self.websocket_path:
            client.ws_set_options(self.websocket_path)
        return client

    def check(self) -> None:
        """Raise now for a password or a certificate that can't be read."""
        self.client(mqtt.Client)

    def explain(self, failure: Exception | ReasonCode | None) -> str:
        """Why a connection failed. None stands for a broker that hung up or never answered."""
        match failure:
            case ssl.SSLCertVerificationError():
                why = f"its TLS certificate is not trusted ({failure.verify_message})"
            case ssl.SSLError() | ConnectionResetError() if self.tls:
                why = f"the TLS handshake failed; is this its TLS port? ({failure})"
            case ConnectionRefusedError():
                why = "the connection was refused; is a broker running on that port?"
            case socket.gaierror() | UnicodeError():
                why = "no host of that name was found"
            case ReasonCode() if failure in ("Bad user name or password", "Not authorized"):
                why = "it refused the user name or password"
                why = why if self.username else "it wants a user name and password"
            case None:
                why = "it gave no MQTT answer; it may want TLS, a client certificate or WebSockets"
            case _:
                why = str(failure)
        return f"can't connect to the broker at {self!r}: {why}"


@contextmanager
def connected(broker: Broker) -> Iterator[mqtt.Client]:
    """A client on a thread of its own, for the commands that come and go."""
    client = broker.client(mqtt.Client)
    answers: queue.SimpleQueue[ReasonCode | None] = queue.SimpleQueue()
    client.on_connect = lambda _client, _data, _flags, code, _properties: answers.put(code)
    client.on_disconnect = lambda *_: answers.put(None)
    try:
        client.connect(broker.host, broker.tcp_port)
    except (OSError, UnicodeError) as error:
        raise SensegateError(broker.explain(error)) from error
    client.loop_start()
    try:
        try:
            answer = answers.get(timeout=CONNECT_TIMEOUT_S)
        except queue.Empty:
            answer = None
        if answer is None or answer.is_failure:
            raise SensegateError(broker.explain(answer))
        client.on_connect = client.on_disconnect = None
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
