"""The buttons' requests. Each becomes a command that any MQTT client could have sent."""

import asyncio
import secrets
import time
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from sensegate.core.events import MAX_PAUSE_S, Command
from sensegate.errors import SensegateError
from sensegate.formats.device_ids import check_device
from sensegate.web.feed import Feed
from sensegate.web.mirror import Mirror
from sensegate.web.receipts import CommandOutcome, Receipt

RECEIPT_HEADER = "sensegate-receipt"
MAX_BYTES = 2048
MAX_RECEIPTS = 200
REPLY_WITHIN_S = 3.0  # after which the page's refreshes bring the outcome

_STATUS = {"done": 200, "stale": 409, "unsent": 503}


class _Request(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pipeline: str
    device: str
    by: Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f]{1,64}\Z")] = "the dashboard"

    def __post_init__(self) -> None:
        check_device(self.pipeline)
        check_device(self.device)


class AnswerRequest(_Request, frozen=True, kw_only=True):
    """`id` is the newest alarm that the page showed, so a stale page can't clear a newer one."""

    command: Literal["acknowledge", "confirmed", "false_alarm"]
    id: Annotated[str, Meta(pattern=r"\A\w{1,64}\Z")]


class ControlRequest(_Request, frozen=True, kw_only=True):
    command: Literal["test", "pause", "resume"]
    seconds: Annotated[float, Meta(gt=0, le=MAX_PAUSE_S)] | None = None


class Commands:
    def __init__(self, mirror: Mirror, feed: Feed) -> None:
        self._mirror, self._feed = mirror, feed
        self._receipts: dict[str, Receipt] = {}

    async def answer(self, request: Request) -> Response:
        return await self._handle(request, AnswerRequest)

    async def control(self, request: Request) -> Response:
        return await self._handle(request, ControlRequest)

    def message(self, request: Request) -> CommandOutcome | None:
        """What to say of the last command that the requesting page sent."""
        receipt = self._receipts.get(request.headers.get(RECEIPT_HEADER, ""))
        return receipt.message(time.monotonic()) if receipt else None

    async def _handle(
        self, request: Request, schema: type[AnswerRequest] | type[ControlRequest]
    ) -> Response:
        # No form on another site can send this type, whatever headers its browser leaves out.
        if request.headers.get("content-type") != "application/json":
            return PlainTextResponse("A command must be application/json.", 415)
        try:
            wanted: AnswerRequest | ControlRequest = msgspec.json.decode(
                await _body(request), type=schema
            )
        except ValueError as error:
            return PlainTextResponse(f"This command can't be read: {error}.", 400)
        receipt, receipt_id = self._send(wanted), secrets.token_hex(8)
        self._receipts[receipt_id] = receipt
        if len(self._receipts) > MAX_RECEIPTS:
            del self._receipts[next(iter(self._receipts))]
        deadline = time.monotonic() + REPLY_WITHIN_S
        while (outcome := receipt.outcome(now := time.monotonic())).kind == "sending":
            if now > deadline:
                break
            await asyncio.sleep(0.05)
        status = _STATUS.get(outcome.kind, 202)
        return PlainTextResponse(outcome.text, status, {RECEIPT_HEADER: receipt_id})

    def _send(self, wanted: AnswerRequest | ControlRequest) -> Receipt:
        key, now = (wanted.pipeline, wanted.device), time.monotonic()
        if isinstance(wanted, AnswerRequest):
            command = Command(wanted.command, wanted.id, wanted.by)
        else:
            command = Command(wanted.command, by=wanted.by, seconds=wanted.seconds)
        receipt = Receipt(self._mirror, key, command, now)
        try:
            self._check(key, command, now)
            self._feed.command(key, command)
        except SensegateError as error:
            receipt.unsent = str(error)
        return receipt

    def _check(self, key: tuple[str, str], command: Command, now: float) -> None:
        mirror = self._mirror
        if command.id:
            if not any(each.has_event(command.id) for each in mirror.incidents.of(key)):
                raise SensegateError("this alarm is too old to answer")
        elif key not in mirror.device_keys():
            raise SensegateError("the gateway lists no such device")
        # An answer can wait at the broker. A test or a pause that arrived hours late would do harm.
        elif (link := mirror.link(now)).level == "lost":
            raise SensegateError(link.title.lower())


async def _body(request: Request) -> bytes:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES} bytes")
    return body
