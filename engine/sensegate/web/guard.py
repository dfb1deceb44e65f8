"""Who may ask: the dashboard shows health data, and can silence an alarm."""

import base64
import hmac
import re
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sensegate.errors import SensegateError
from sensegate.mqtt.embedded import is_loopback

_HEADERS = {
    # Plotly styles its charts inline. No script runs but the files served from here.
    "content-security-policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    """`hosts` are the names that the dashboard goes by, besides loopback and its own address."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], password: str | None) -> None:
        self._app, self._password = app, password
        self._hosts = {_name(host) for host in hosts}
        if "" in self._hosts:
            raise SensegateError("--allow-host takes a bare name, such as gateway.local")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, hardened)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._is_ours(headers.get("host", ""), scope["server"][0]):
            return PlainTextResponse("Unknown host name. --allow-host NAME adds one.", 421)
        if _is_cross_site(scope["method"], headers):
            return PlainTextResponse("Requests from another site are refused.", 403)
        if self._password and not _has_password(headers, self._password):
            challenge = {"www-authenticate": 'Basic realm="sensegate", charset="UTF-8"'}
            return PlainTextResponse("Sign in with any user name and the password.", 401, challenge)
        return None

    def _is_ours(self, host: str, own_address: str) -> bool:
        """Another site can point its own name at this machine, and then pass for its origin."""
        name = _name(host)
        return is_loopback(name) or name in (own_address, *self._hosts)


def _name(host: str) -> str:
    """Without its port, and in lower case. Empty for anything but a host and a port."""
    match = re.fullmatch(r"(?:([\w.-]+)|\[([\da-f:.]+)\])(?::\d+)?", host.lower())
    return match[1] or match[2] if match else ""


def _is_cross_site(method: str, headers: Headers) -> bool:
    origin = headers.get("origin")
    if origin is not None and origin.lower().partition("://")[2] != headers["host"].lower():
        return True
    if headers.get("sec-fetch-site") in (None, "same-origin", "none"):
        return False
    # A link to an alarm, as in a notification, changes nothing and shows the other site nothing.
    return method != "GET" or headers.get("sec-fetch-dest") != "document"


def _has_password(headers: Headers, password: str) -> bool:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    try:
        given = base64.b64decode(encoded, validate=True).partition(b":")[2]
    except ValueError:
        return False
    return scheme.lower() == "basic" and hmac.compare_digest(given, password.encode())
