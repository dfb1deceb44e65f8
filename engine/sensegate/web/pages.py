"""The pages.

An open page keeps asking for itself, and is sent whole. Nothing is ever queued for a browser,
so one that is slow or stuck holds nothing up.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse

from sensegate.core.events import Event
from sensegate.errors import SensegateError
from sensegate.picture.panels import example_panel
from sensegate.pipelines.config import Config
from sensegate.web import stored
from sensegate.web.device_list import GROUPS, Row, judge, list_devices
from sensegate.web.feed import Feed
from sensegate.web.following import KEPT_EVENTS
from sensegate.web.mirror import Mirror
from sensegate.web.onboarding import sample_sources
from sensegate.web.rendering import templates
from sensegate.web.stored import Filter, Story

REFRESH_HEADER = "sensegate-refresh"
REFRESH_S = 0.7  # held here, since a browser slows the timers of a tab in the background
FIRST_ANSWER_S = 1.0


class Pages:
    def __init__(self, config: Config, config_file: Path, mirror: Mirror, feed: Feed) -> None:
        self._config_file = config_file
        self._config, self._mirror, self._feed = config, mirror, feed

    async def overview(self, request: Request) -> Response:
        await self._attend(request)
        query, mirror = request.query_params, self._mirror
        search, page = query.get("search", "")[:200], query.get("page", "")[:9]
        group = query["show"] if query.get("show") in GROUPS else ""
        number = int(page) if page.isdecimal() else 1
        device_list = list_devices(mirror, search, group, number, time.monotonic())
        sources = list(sample_sources(self._config, self._config_file, mirror))
        return self._render(
            request,
            "overview",
            device_list=device_list,
            groups=GROUPS,
            group=group,
            sources=sources,
        )

    async def device(self, request: Request) -> Response:
        await self._attend(request)
        mirror, key = self._mirror, (request.path_params["pipeline"], request.path_params["device"])
        if (device := mirror.devices.get(key)) is None:
            return self._render(request, "absent", 404, pipeline=key[0], name=key[1])
        following = mirror.follow(key, time.monotonic())
        if not following.has_history:
            following.has_history = True
            self._feed.ask()
            with suppress(SensegateError):  # then its timeline starts now
                folder, wanted = self._config.state_dir, Filter(*key)
                page = await run_in_threadpool(stored.read_page, folder, wanted, KEPT_EVENTS)
                following.note(page.events)
        now, model = time.monotonic(), mirror.models.get(key[0])
        return self._render(
            request,
            "device",
            row=judge(device, mirror.listed_since(now), now),
            live=model and following.live(model),
            timeline=model and following.timeline(model),
            events=following.events[::-1],
        )

    async def event(self, request: Request) -> Response:
        await self._attend(request)
        wanted, folder = request.path_params["id"], self._config.state_dir
        story, trouble = None, None
        try:
            story = await run_in_threadpool(stored.read_story, folder, wanted)
        except SensegateError as error:
            trouble = str(error)
        if not (story := story or self._unstored(wanted)):
            raise HTTPException(404, trouble or "no such event is stored: it may have aged out")
        event, example = story
        device = self._mirror.devices.get((event.pipeline, event.device))
        alarm = device and device.alarm
        fall_t = event.details.get("fall_t", event.t)
        same_fall = alarm and alarm.details.get("fall_t", alarm.t) == fall_t
        return self._render(
            request,
            "event",
            event=event,
            example=example,
            panel=example and example_panel(example),
            active=alarm if same_fall else None,
            replaced=bool(alarm and not same_fall),
            trouble=trouble,
        )

    async def history(self, request: Request) -> Response:
        await self._attend(request)
        wanted, page, trouble = _filter(request), None, None
        try:
            page = await run_in_threadpool(stored.read_page, self._config.state_dir, wanted)
        except SensegateError as error:
            trouble = str(error)
        models = self._mirror.models.values()
        types = {name for model in models for name in model.settings().event_types()}
        return self._render(
            request,
            "history",
            wanted=wanted,
            page=page,
            trouble=trouble,
            pipelines=sorted({*self._config.pipelines, wanted.pipeline or ""} - {""}),
            types=sorted({*types, "silent", "fault", "recovered", wanted.type or ""} - {""}),
        )

    async def download(self, request: Request) -> Response:
        folder, wanted = self._config.state_dir, _filter(request)
        try:
            file = await run_in_threadpool(stored.export_csv, folder, wanted)
        except SensegateError as error:
            raise HTTPException(404, str(error)) from error
        headers = {"content-disposition": 'attachment; filename="sensegate-events.csv"'}
        return StreamingResponse(_pieces(file), headers=headers, media_type="text/csv")

    async def gateway(self, request: Request) -> Response:
        await self._attend(request)
        return self._render(request, "gateway", prefix=self._config.prefix)

    async def banner(self, request: Request) -> Response:
        """Only what every page shows: the contact with the gateway, and the alarms."""
        await self._attend(request)
        return self._render(request, "base")

    async def error(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        await self._attend(request)
        return self._render(request, "error", error.status_code, cause=error.detail)

    async def _attend(self, request: Request) -> None:
        mirror = self._mirror
        if mirror.look(time.monotonic()):
            self._feed.ask()
        if REFRESH_HEADER in request.headers:
            await asyncio.sleep(REFRESH_S)
            return
        deadline = time.monotonic() + FIRST_ANSWER_S
        while (now := time.monotonic()) < deadline and mirror.contact(now).level == "checking":
            await asyncio.sleep(0.05)

    def _unstored(self, wanted_id: str) -> Story | None:
        """An alarm can be answered even when the store is on another machine."""
        return next(
            (Story(each) for each in self._mirror.known_events() if each.id == wanted_id), None
        )

    def _render(self, request: Request, name: str, status: int = 200, /, **values: Any) -> Response:
        mirror, now = self._mirror, time.monotonic()

        def row_of(alarm: Event) -> Row:
            device = mirror.devices[alarm.pipeline, alarm.device]
            return judge(device, mirror.listed_since(now), now)

        html = templates.get_template(f"{name}.html").render(
            request=request,
            mirror=mirror,
            broker=repr(self._config.mqtt),
            contact=mirror.contact(now),
            row_of=row_of,
            alarms=mirror.alarms(),
            unix_now=time.time(),
            **values,
        )
        return HTMLResponse(html, status)


def _filter(request: Request) -> Filter:
    try:
        return Filter.of(request.query_params)
    except SensegateError as error:
        raise HTTPException(400, str(error)) from error


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while piece := file.read(1 << 16):
            yield piece
