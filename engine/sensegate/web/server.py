"""The dashboard's routes, and the server that listens for them."""

import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from sensegate.errors import SensegateError
from sensegate.mqtt.embedded import is_loopback
from sensegate.pipelines.config import Config
from sensegate.web.commands import Commands
from sensegate.web.feed import Feed
from sensegate.web.guard import Guard, Password, Token
from sensegate.web.local_files import LocalFiles
from sensegate.web.mirror import Mirror
from sensegate.web.pages import Pages
from sensegate.web.token import new_token

PASSWORD_VARIABLE = "SENSEGATE_WEB_PASSWORD"
MIN_PASSWORD = 12  # guesses are not throttled, since a lock-out would also shut a carer out

_PLOTLY = files("plotly") / "package_data" / "plotly.min.js"


class Dashboard:
    """Starts to listen when it is created. Port 0 takes a free one.

    Visitors need the `password` if there is one, and otherwise the `token`, which is part of
    `url`. With neither, it makes a token that lasts until it stops.
    """

    def __init__(
        self,
        config: Config,
        config_file: Path,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        names: Collection[str] = (),
        password: str | None = None,
        token: str | None = None,
    ) -> None:
        _check_password(password, exposed=not all(map(is_loopback, (host, *names))))
        config.mqtt.check()
        self._socket = _listen(host, port)
        login = Password(password) if password else Token(token or new_token())
        origin = _url(host, self._socket.getsockname()[1])
        self.url = origin if password else f"{origin}/?token={login.secret}"
        settings = uvicorn.Config(
            Guard(_app(config, config_file), [urlsplit(origin).netloc, *names], login),
            ws="none",
            log_config=None,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(settings)

    def serve(self) -> None:
        """Until SIGINT or SIGTERM."""
        self._server.run([self._socket])

    @contextmanager
    def in_background(self) -> Iterator[str]:
        thread = threading.Thread(target=self.serve)
        thread.start()
        try:
            yield self.url
        finally:
            self._server.should_exit = True
            thread.join()


def _app(config: Config, config_file: Path) -> Starlette:
    mirror = Mirror(config.prefix)
    feed = Feed(config, mirror)
    commands = Commands(mirror, feed)
    pages = Pages(LocalFiles(config, config_file, mirror), mirror, feed, commands)
    return Starlette(
        routes=[
            Route("/", pages.overview),
            Route("/device/{pipeline}/{device}", pages.device),
            Route("/event/{id}", pages.event),
            Route("/history", pages.history),
            Route("/history.csv", pages.download),
            Route("/gateway", pages.gateway),
            Route("/banner", pages.banner),
            Route("/answer", commands.answer, methods=["POST"]),
            Route("/control", commands.control, methods=["POST"]),
            Route("/plotly.js", _plotly),
            Mount("/static", StaticFiles(packages=[(__package__, "static")])),
        ],
        middleware=[Middleware(GZipMiddleware, compresslevel=1)],
        exception_handlers={HTTPException: pages.error},
        lifespan=lambda _app: feed.running(),
    )


def _plotly(request: Request) -> Response:
    headers = {"cache-control": "private, max-age=86400"}
    return Response(_PLOTLY.read_bytes(), headers=headers, media_type="text/javascript")


def _check_password(password: str | None, exposed: bool) -> None:
    if exposed and not password:
        raise SensegateError(
            "the dashboard shows health data and can silence alarms, so beyond loopback it needs "
            f"a password: set {PASSWORD_VARIABLE}, or give --password-file"
        )
    if password is not None and len(password) < MIN_PASSWORD:
        raise SensegateError(f"the dashboard's password needs {MIN_PASSWORD} characters or more")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: the name can't be encoded
        raise SensegateError(f"can't listen on {host} port {port}: {error}") from error


def _url(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
