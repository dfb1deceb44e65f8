"""A person's answer to an alarm: the command that any MQTT client could send, and its outcome."""

import asyncio
import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from sensegate.core.events import Command
from sensegate.core.incidents import MAX_ANSWERED
from sensegate.errors import SensegateError
from sensegate.formats.device_ids import check_device
from sensegate.pipelines.config import Config
from sensegate.web.feed import Feed
from sensegate.web.mirror import Mirror
from sensegate.web.stored import read_story

MAX_BYTES = 2048
PATIENCE_S = 8.0

_DONE = {
    "acknowledge": "Acknowledged.",
    "confirmed": "Recorded as a real fall.",
    "false_alarm": "Recorded as a false alarm.",
}
_UNCONFIRMED = (
    "Sent, but the gateway has not confirmed it. It must be online, "
    f"and takes answers only for a device's last {MAX_ANSWERED} falls."
)


class Answer(Struct, frozen=True, forbid_unknown_fields=True):
    """It always names its event, so that a stale page can't silence a newer alarm."""

    pipeline: str
    device: str
    command: Literal["acknowledge", "confirmed", "false_alarm"]
    id: Annotated[str, Meta(pattern=r"\A\w{1,64}\Z")]

    def __post_init__(self) -> None:
        check_device(self.pipeline)
        check_device(self.device)


class Answers:
    def __init__(self, config: Config, mirror: Mirror, feed: Feed) -> None:
        self._folder, self._mirror, self._feed = config.state_dir, mirror, feed

    async def post(self, request: Request) -> Response:
        # No form on another site can send this type, whatever headers its browser leaves out.
        if request.headers.get("content-type") != "application/json":
            return PlainTextResponse("An answer is application/json.", 415)
        try:
            answer = msgspec.json.decode(await _body(request), type=Answer)
        except ValueError as error:
            return PlainTextResponse(f"This answer can't be read: {error}.", 400)
        if (answer.pipeline, answer.device) not in self._mirror.devices:
            return PlainTextResponse("Not sent: the gateway lists no such device.", 404)
        was_latched = self._is_latched(answer)
        try:
            self._feed.command((answer.pipeline, answer.device), Command(answer.command, answer.id))
        except SensegateError as error:
            return PlainTextResponse(f"Not sent: {error}.", 503)
        deadline = time.monotonic() + PATIENCE_S
        while not await self._has_taken(answer, was_latched):
            if time.monotonic() > deadline:
                return PlainTextResponse(_UNCONFIRMED, 202)
            await asyncio.sleep(0.1)
        return PlainTextResponse(_DONE[answer.command])

    def _is_latched(self, answer: Answer) -> bool:
        device = self._mirror.devices.get((answer.pipeline, answer.device))
        return bool(device and device.alarm and device.alarm.id == answer.id)

    async def _has_taken(self, answer: Answer, was_latched: bool) -> bool:
        if was_latched or answer.command == "acknowledge":
            return not self._is_latched(answer)
        try:
            story = await run_in_threadpool(read_story, self._folder, answer.id)
        except SensegateError:
            return False
        said = story.example.confirmed if story and story.example else None
        return said == (answer.command == "confirmed")


async def _body(request: Request) -> bytes:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES} bytes")
    return body
