"""Taps on ntfy's buttons. A phone publishes each to a topic on its server, and we subscribe to it.

Both connect outwards, so the home opens no port.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec
import requests

from sensegate.notify.services import NtfyServer

CONNECT_S = 5.0
SILENCE_S = 100.0  # a server sends a keepalive every 45 s
FIRST_RETRY_S, LAST_RETRY_S = 1.0, 15.0
HISTORY = "24h"
MAX_LINE_BYTES = 1 << 16  # a server's own limit on a message is 4 KB
REFUSED_RETRY_S = 120.0  # a server locks out an address whose logins keep failing

_REFUSALS = (401, 403)
_NO_ACCESS = "ntfy must let everyone write to sensegate-answers-*"

log = logging.getLogger(__name__)


class _Line(msgspec.Struct):
    id: str
    event: str
    message: str = ""


class Replies:
    """`run` takes a thread of its own, and calls `on_reply` there with an id and a token."""

    def __init__(self, server: NtfyServer, topic: str, on_reply: Callable[[str, str], None]):
        self.caught_up = False
        self.problem: str | None = None
        self._server, self._url, self._on_reply = server, f"{server.address}/{topic}", on_reply
        self._write_checked = server.authorization is None

    def run(self) -> None:
        delay_s = FIRST_RETRY_S
        while True:
            began = time.monotonic()
            try:
                self._listen()
            except requests.HTTPError as error:
                status = error.response.status_code if error.response is not None else 0
                self._note(f"ntfy answered HTTP {status} for the reply topic")
                time.sleep(REFUSED_RETRY_S if status in _REFUSALS else 0)
            except (requests.RequestException, ValueError):
                self._note("no connection to ntfy")
            if time.monotonic() - began > LAST_RETRY_S:
                delay_s = FIRST_RETRY_S
            time.sleep(delay_s)
            delay_s = min(2 * delay_s, LAST_RETRY_S)

    def _listen(self) -> None:
        if not self.caught_up:  # a stream doesn't say where the old messages end
            for line in self._lines(poll="1"):
                self._on_reply(line.id, line.message)
            self.caught_up = True
        for line in self._lines():
            if line.event == "message":
                self._on_reply(line.id, line.message)
            else:  # it has opened, or is being kept alive
                self._note(None if self._phones_may_write() else _NO_ACCESS)

    def _phones_may_write(self) -> bool:
        """A button carries no login, since all who can read the message would learn it."""
        if not self._write_checked:
            headers = {"Cache": "no", "Firebase": "no"}
            answer = requests.post(
                self._url, "check", headers=headers, timeout=CONNECT_S, verify=self._server.verify
            )
            self._write_checked = answer.status_code not in _REFUSALS
        return self._write_checked

    def _lines(self, **parameters: str) -> Iterator[_Line]:
        server = self._server
        with requests.get(
            f"{self._url}/json",
            {"since": HISTORY, **parameters},
            headers={"Authorization": server.authorization} if server.authorization else {},
            stream=True,
            timeout=(CONNECT_S, SILENCE_S),
            verify=server.verify,
        ) as response:
            response.raise_for_status()
            rest = b""
            # Byte by byte, since a proxy may pass the stream on without its chunks.
            for byte in response.iter_content(1):
                if byte != b"\n":
                    rest += byte if len(rest) < MAX_LINE_BYTES else b""
                    continue
                with suppress(ValueError, RecursionError):
                    yield msgspec.json.decode(rest, type=_Line)
                rest = b""

    def _note(self, trouble: str | None) -> None:
        problem = trouble and f"the buttons on phones don't work: {trouble}"
        if problem and problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem
