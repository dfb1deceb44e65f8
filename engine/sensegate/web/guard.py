"""Access control. The dashboard shows health data, and can silence an alarm."""

import base64
import hashlib
import hmac
import re
from collections.abc import Collection
from typing import NamedTuple

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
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
_COOKIE_S = 400 * 86400  # the longest that browsers allow


class Token(NamedTuple):
    """A secret that comes in the address as `?token=`, and from then on in a cookie."""

    secret: str

    @property
    def cookie_name(self) -> str:
        """Cookies ignore ports, so two dashboards on one machine need different names."""
        return f"sensegate-{hashlib.sha256(self.secret.encode()).hexdigest()[:8]}"

    def refusal(self, request: HTTPConnection) -> Response | None:
        given = request.query_params.get("token", ""), request.cookies.get(self.cookie_name, "")
        if any(hmac.compare_digest(each.encode(), self.secret.encode()) for each in given):
            return None
        return PlainTextResponse(
            "This dashboard needs its token. Open the whole address that `sensegate web` printed "
            "when it started. It ends in ?token= and some letters.",
            401,
        )

    def headers(self, request: HTTPConnection) -> dict[str, str]:
        """For the response to a request that was let in."""
        if "token" not in request.query_params:
            return {}
        flags = f"Max-Age={_COOKIE_S}; Path=/; HttpOnly; SameSite=Lax"
        return {"set-cookie": f"{self.cookie_name}={self.secret}; {flags}"}


class Password(NamedTuple):
    """A secret that the browser asks for, with any user name."""

    secret: str

    def refusal(self, request: HTTPConnection) -> Response | None:
        if _has_password(request.headers, self.secret):
            return None
        challenge = {"www-authenticate": 'Basic realm="sensegate", charset="UTF-8"'}
        return PlainTextResponse("Sign in with any user name and the password.", 401, challenge)

    def headers(self, request: HTTPConnection) -> dict[str, str]:
        return {}


class Guard:
    """`hosts` are the dashboard's host names, besides loopback and its own address."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], login: Token | Password) -> None:
        self._app, self._login = app, login
        self._hosts = {_name(host) for host in hosts}
        if "" in self._hosts:
            raise SensegateError("--allow-host takes a bare name, such as gateway.local")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        refusal = self._refusal(scope)
        headers = _HEADERS if refusal else _HEADERS | self._login.headers(HTTPConnection(scope))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in headers.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not self._is_ours(headers.get("host", ""), scope["server"][0]):
            return PlainTextResponse("Unknown host name. --allow-host NAME adds one.", 421)
        if _is_cross_site(scope["method"], headers):
            return PlainTextResponse("Requests from another site are refused.", 403)
        return self._login.refusal(HTTPConnection(scope))

    def _is_ours(self, host: str, own_address: str) -> bool:
        """Stops DNS rebinding, in which another site points its own name at this machine."""
        name = _name(host)
        return is_loopback(name) or name in (own_address, *self._hosts)


def _name(host: str) -> str:
    """A Host header in lower case, without its port. Empty if it is malformed."""
    match = re.fullmatch(r"(?:([\w.-]+)|\[([\da-f:.]+)\])(?::\d+)?", host.lower())
    return match[1] or match[2] if match else ""


def _is_cross_site(method: str, headers: Headers) -> bool:
    origin = headers.get("origin")
    if origin is not None and origin.lower().partition("://")[2] != headers["host"].lower():
        return True
    if headers.get("sec-fetch-site") in (None, "same-origin", "none"):
        return False
    # Following a link, as from a notification, is safe: the other site can't read the page.
    return method != "GET" or headers.get("sec-fetch-dest") != "document"


def _has_password(headers: Headers, password: str) -> bool:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    try:
        given = base64.b64decode(encoded, validate=True).partition(b":")[2]
    except ValueError:
        return False
    return scheme.lower() == "basic" and hmac.compare_digest(given, password.encode())
